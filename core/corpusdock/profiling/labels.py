"""The text of the few values that turn out to be common, among any number that are counted by their hashes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusdock.base.control import current

Hashes = NDArray[np.uint64]

_SCHEMA = pa.schema({"hash": pa.uint64(), "label": pa.large_string()})


class Labels:
    """Remembers some text for each hash that is added. Past `room_bytes`, in a file."""

    def __init__(self, path: Path, room_bytes: int) -> None:
        self.path, self.room_bytes = path, room_bytes
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0

    def add(self, hashes: Hashes, labels: pa.Array) -> None:
        self._held.append(pa.record_batch([pa.array(hashes), labels], schema=_SCHEMA))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes > self.room_bytes:
            with self.path.open("ab") as file:
                file.writelines(batch.serialize() for batch in self._held)
            self._held, self._held_bytes = [], 0

    def _batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._held
        if self.path.exists():
            with pa.OSFile(str(self.path)) as file:
                for message in pa.ipc.MessageReader.open_stream(file):
                    yield pa.ipc.read_record_batch(message, _SCHEMA)

    def of(self, hashes: Hashes) -> list[str]:
        found: dict[int, str] = {}
        wanted = pa.array(np.unique(hashes))
        for batch in self._batches():
            if len(found) == len(wanted):
                break
            current().check()
            found.update(zip(*batch.filter(pc.is_in(batch["hash"], wanted)).to_pydict().values(), strict=True))
        return [found[key] for key in hashes.tolist()]


class Repeats:
    """Tells which hashes may have come before, in `room_bytes` of memory. It errs only by saying so of too many."""

    def __init__(self, room_bytes: int) -> None:
        bits = room_bytes.bit_length() - 1
        self._seen = np.zeros(1 << bits, bool)
        self._shift = np.uint64(64 - bits)

    def among(self, hashes: Hashes) -> NDArray[np.bool_]:
        slots = (hashes >> self._shift).view(np.int64)
        found: NDArray[np.bool_] = self._seen[slots]
        self._seen[slots] = True
        ordered = np.sort(hashes)
        twice = pa.array(ordered[1:][ordered[1:] == ordered[:-1]])
        found |= np.array(pc.is_in(pa.array(hashes), twice), bool)
        return found
