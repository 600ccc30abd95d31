"""The one path from stored files to blocks, shared by previews, samples, jobs and streams."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct, structs

from corpusdock.base.errors import Damaged
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB
from corpusdock.formats.base import Block, Damage, DamagedBlock, Reader, Reading, damaged_block
from corpusdock.formats.partitions import PartitionedReader
from corpusdock.formats.registry import reader_for
from corpusdock.stores import Entry, File, Store
from corpusdock.stores.files import FIRST_READ_BYTES

SMALL_FILE_BYTES = 256 * KIB

_fetched: deque[File] = deque(maxlen=4)
"""Files whose first bytes were fetched to learn their format. Each serves the next reader of that very entry."""
_fetched_lock = threading.Lock()


class DataFile(Struct, frozen=True, omit_defaults=True):
    """A file of a corpus, pinned to one version, with all that its reader has to be told."""

    entry: Entry
    format: str
    options: dict[str, Any] = {}
    rows: int | None = None
    """Known without reading the file, from an index or a manifest."""

    @property
    def row_format(self) -> str:
        """The format of its rows, which for an archive is that of its members."""
        return str(self.options["members"][0]["format"]) if "members" in self.options else self.format

    def stored_paths(self) -> list[str]:
        """Return the files in the store that its rows need: itself, and any captions, table and further columns."""
        linked = (*self.options.get("links", {}).values(), *self.options.get("captions", {}).values())
        table = [self.options["table"]] if "table" in self.options else []
        return list(dict.fromkeys([self.entry.path, *(entry["path"] for entry in linked), *table]))

    def paths(self) -> list[str]:
        """Return the `stored_paths`, with an archive's members in its place."""
        members = msgspec.convert(self.options.get("members", []), list[DataFile]) or [self]
        return [path for member in members for path in member.stored_paths()]


class Slice(Struct, frozen=True, omit_defaults=True):
    """A byte range of a file, whose rows can be read alone."""

    file: DataFile
    start: int = 0
    stop: int | None = None

    @property
    def size_bytes(self) -> int:
        return (self.file.entry.size_bytes if self.stop is None else self.stop) - self.start


def fetch_head(file: File) -> bytes:
    """Return a file's first bytes, and keep them for its first reader."""
    size_bytes = SMALL_FILE_BYTES if file.size_bytes <= SMALL_FILE_BYTES else FIRST_READ_BYTES
    file = file.with_head(size_bytes)
    with _fetched_lock:
        _fetched.append(file)
    return file.read(0, size_bytes)


def _take_head(entry: Entry) -> tuple[Entry, bytes] | None:
    with _fetched_lock:
        for place, file in enumerate(_fetched):
            if file.entry is entry:
                del _fetched[place]
                return file.head
    return None


def open_reader(
    store: Store,
    data_file: DataFile,
    *,
    fetch_small: bool = False,
    fetch_whole: bool = False,
    head_bytes: int = 0,
    eager: bool = False,
    narrow: bool = False,
    hurried: bool = False,
) -> Reader:
    """With `fetch_small` a small remote file is fetched now, in one request, and with `fetch_whole` any is.

    `head_bytes` fetches that much of the start of a larger one.
    `eager` promises that ranges will be read to their ends, so it is not worth starting with small requests.
    `narrow` keeps the read-ahead short, for a caller with many files open.
    """
    file = File(store, data_file.entry, head=_take_head(data_file.entry), eager=eager, narrow=narrow, hurried=hurried)
    if store.remote and (fetch_whole or ((fetch_small or eager) and file.size_bytes <= SMALL_FILE_BYTES)):
        file = file.in_memory()
    elif store.remote and head_bytes:
        file = file.with_head(head_bytes)
    return reader_of(file, data_file.format, data_file.options)


def reader_of(file: File, kind: str, options: dict[str, Any]) -> Reader:
    reader = reader_for(kind)(file, options)
    return PartitionedReader(reader) if "partitions" in options else reader


def blocks_of(reader: Reader, reading: Reading) -> Iterator[Block]:
    """Yield a reader's blocks, with a file that is unreadable as a whole reported as damage like any other."""
    left_bytes = (reader.file.size_bytes if reading.stop is None else reading.stop) - reading.start
    try:
        for block in reader.blocks(reading):
            if isinstance(block, DamagedBlock) and block.damage.lost_bytes is None:
                block.damage = structs.replace(block.damage, lost_bytes=max(left_bytes, 0))
            left_bytes -= block.stored_bytes
            yield block
            del block
    except Damaged as error:
        yield damaged_block(Damage.of(reader.file.url, error, max(left_bytes, 0)))


def read_slices(
    store: Store,
    slices: Iterable[Slice],
    reading: Reading,
    *,
    eager: bool = False,
    on_footer: Callable[[DataFile, Reader], object] = lambda file, reader: None,
) -> Iterator[tuple[int, int, Block]]:
    """Yield every block of `slices` in order, with the index of its slice and its index in that slice.

    Small remote files are fetched ahead, so this is for callers that will read to the end. `on_footer` is given
    each remote file whose footer has been fetched for `reading.where`.
    """

    def opened(part: Slice) -> tuple[Slice, Reader]:
        reader = open_reader(store, part.file, eager=eager, fetch_small=True)
        if reading.where and store.remote and part.file.format == "parquet":
            # Of most files only the footer may be read, so these are fetched together. `blocks_of` reports damage.
            with suppress(Damaged):
                reader.row_count()
                on_footer(part.file, reader)
        return part, reader

    readers = ordered_map(opened, slices, threads=16, ahead=32) if store.remote else map(opened, slices)
    for slice_index, (part, reader) in enumerate(readers):
        if (part.start, part.stop) != (reading.start, reading.stop):
            reading_of_part = replace(reading, start=part.start, stop=part.stop)
        else:
            reading_of_part = reading
        for block_index, block in enumerate(blocks_of(reader, reading_of_part)):
            yield slice_index, block_index, block
