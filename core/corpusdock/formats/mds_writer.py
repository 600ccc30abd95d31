"""Writing MDS. A shard begins with the offsets of all its rows, so it is held in memory until it is whole."""

import bz2
import gzip
import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusdock.base.errors import Unsupported
from corpusdock.formats.base import Lines, Piece, Shard, Sink, Writer
from corpusdock.formats.carrying import require_json, schema_text
from corpusdock.formats.codecs import deflate
from corpusdock.formats.json_text import value_bytes
from corpusdock.formats.mds_index import INDEX
from corpusdock.formats.mds_rows import columns_for, decode_rows, encode_rows, loose_columns
from corpusdock.formats.ragged import bounds_of, lengths_of

_LARGEST_OFFSET = 2**32 - 1
_SUFFIXES = {"zstd": "zstd", "gzip": "gz", "bz2": "bz2"}
_HASH = "xxh64"


@dataclass(frozen=True)
class _Body:
    stored: Any
    lengths: NDArray[np.uint32]
    raw_bytes: int
    loose: frozenset[str]


class MdsWriter(Writer):
    """A compressed shard is a run of whole frames or members, which the official reader takes as one."""

    compressions = ("none", "zstd", "gzip", "bz2")
    largest_shard_bytes = _LARGEST_OFFSET

    def __init__(self, schema: pa.Schema, compression: str | None = None) -> None:
        super().__init__(schema, compression)
        require_json(schema, "MDS")
        self._schema_text = schema_text(schema)

    def _pack(self, data: Any) -> Any:
        return bz2.compress(data, self.level or 9) if self.codec == "bz2" else deflate(data, self.codec, self.level)

    def _raw(self, body: _Body) -> Any:
        if self.codec == "zstd":
            return memoryview(pa.decompress(body.stored, body.raw_bytes, "zstd")).cast("B")
        return body.stored if self.codec == "none" else (bz2 if self.codec == "bz2" else gzip).decompress(body.stored)

    def encode(self, rows: pa.Table | Lines, label: str) -> Piece:
        assert not isinstance(rows, Lines)
        return self._piece(rows, loose_columns(rows))

    def _piece(self, table: pa.Table, loose: frozenset[str]) -> Piece:
        rows = encode_rows(table, columns_for(self.schema, loose))
        data, lengths = value_bytes(rows), lengths_of(rows).astype("<u4")
        body = _Body(self._pack(data), lengths, len(data), loose)
        offsets = self._pack(lengths.cumsum(dtype="<u4").tobytes())
        return Piece(len(rows), len(body.stored) + len(offsets), body)

    def _loosened(self, piece: Piece, loose: frozenset[str]) -> Piece:
        """Return the piece as it must be in a shard whose other pieces have nulls in further columns."""
        body: _Body = piece.data
        if body.loose == loose:
            return piece
        bounds, columns = bounds_of(body.lengths), columns_for(self.schema, body.loose)
        return self._piece(decode_rows(self._raw(body), bounds[:-1], bounds[1:], columns, self.schema), loose)

    def measure(self) -> Callable[[Piece], int]:
        pieces: list[Piece] = []
        loose: frozenset[str] = frozenset()
        size_bytes = raw_bytes = 0

        def grown(piece: Piece) -> int:
            nonlocal loose, size_bytes, raw_bytes
            pieces.append(piece)
            uncounted = [piece]
            if len(pieces) == 1 or not piece.data.loose <= loose:
                loose, uncounted = loose | piece.data.loose, pieces
                head = bytes(8) + self._settings(loose)
                size_bytes, raw_bytes = len(self._pack(head)), len(head)
            for counted in (self._loosened(each, loose) for each in uncounted):
                size_bytes += counted.size_bytes
                raw_bytes += counted.data.raw_bytes + 4 * counted.rows
            # However well a shard compresses, its offsets must fit, so past that it counts as too large for any limit.
            return size_bytes if raw_bytes <= _LARGEST_OFFSET else 2 * raw_bytes

        return grown

    def _entry(self, loose: Iterable[str]) -> dict[str, Any]:
        columns: dict[str, Any] = msgspec.to_builtins(columns_for(self.schema, set(loose)))
        del columns["schema"]
        compression = _SUFFIXES.get(self.codec)
        return {**columns, "compression": compression, "format": "mds", "hashes": [_HASH], "version": 2}

    def _settings(self, loose: frozenset[str]) -> bytes:
        return json.dumps({**self._entry(loose), "schema": self._schema_text}, sort_keys=True).encode()

    def write(self, pieces: Iterable[Piece], create: Callable[[str], Sink]) -> dict[str, Any]:
        import xxhash

        waiting = deque(pieces)
        loose = frozenset[str]().union(*(piece.data.loose for piece in waiting))
        bodies: deque[_Body] = deque()
        while waiting:
            bodies.append(self._loosened(waiting.popleft(), loose).data)
        count, settings = sum(len(body.lengths) for body in bodies), self._settings(loose)
        offset = 8 + 4 * count + len(settings)
        raw_bytes = offset + sum(body.raw_bytes for body in bodies)
        if raw_bytes > _LARGEST_OFFSET:
            raise Unsupported("An MDS shard cannot hold 4 GiB before compression. Choose a smaller --shard-size.")
        packed = self.codec != "none"
        out = create(f".mds.{_SUFFIXES[self.codec]}" if packed else ".mds")
        raw_hash, stored_hash = xxhash.xxh64(), xxhash.xxh64()

        def put(raw: Any, stored: Any) -> None:
            raw_hash.update(raw)
            if packed:
                stored_hash.update(stored)
            out.write(stored)

        head = np.array([count, offset], "<u4").tobytes()
        for body in bodies:
            head += (body.lengths.cumsum(dtype="<u4") + np.uint32(offset)).tobytes()
            put(head, self._pack(head))
            head, offset = b"", offset + body.raw_bytes
        put(settings, self._pack(settings))
        while bodies:
            body = bodies.popleft()
            put(self._raw(body), body.stored)
        facts = {"raw_bytes": raw_bytes, "raw_hash": raw_hash.hexdigest(), "loose": sorted(loose)}
        return {**facts, "stored_hash": stored_hash.hexdigest()} if packed else facts

    def shard_stem(self, split: str, index: int, count: int) -> str:
        return f"{split}/shard.{index:05d}"

    def card_pattern(self, split: str) -> None:
        return None

    def index_files(self, splits: Mapping[str, Sequence[Shard]]) -> dict[str, bytes]:
        files = {}
        for split, shards in splits.items():
            limit = max((shard.facts["raw_bytes"] for shard in shards), default=0)
            entries = [{**self._entry(s.facts["loose"]), **_forms(s), "size_limit": limit} for s in shards]
            # The official reader fails on an unknown key in an entry, and ignores one at the top.
            index = {"version": 2, "shards": entries, "corpusdock_schema": self._schema_text}
            files[f"{split}/{INDEX}"] = json.dumps(index, sort_keys=True).encode()
        return files


def _forms(shard: Shard) -> dict[str, Any]:
    name, facts, packed = shard.path.rpartition("/")[2], shard.facts, None
    if "stored_hash" in facts:
        packed = {"basename": name, "bytes": shard.size_bytes, "hashes": {_HASH: facts["stored_hash"]}}
        name = name.rpartition(".")[0]
    raw = {"basename": name, "bytes": facts["raw_bytes"], "hashes": {_HASH: facts["raw_hash"]}}
    return {"samples": shard.rows, "raw_data": raw, "zip_data": packed}
