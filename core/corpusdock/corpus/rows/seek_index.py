"""Where the rows of a large compressed file are, so that a jump need not read all that is before it.

Each index is a file in the cache. It can be made again, so no fault in keeping one is an error.
"""

import os
import random
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_digest

from corpusdock.base import home
from corpusdock.base.errors import CorpusdockError, Damaged
from corpusdock.base.threads import spawn
from corpusdock.base.units import MIB
from corpusdock.corpus.rows import cache
from corpusdock.formats.base import Block, Midway
from corpusdock.formats.bytes import seeking
from corpusdock.formats.json.reader import JsonBlock, JsonlReader
from corpusdock.formats.slices import DataFile, open_reader
from corpusdock.stores import File, Store

SMALLEST_BYTES = 32 * MIB
_DIGEST_BYTES = 16
_FOLDER = "seek-indexes"


class _Mark(Struct, array_like=True, gc=False):
    row: int
    offset: int
    line: int


class _Saved(Struct):
    marks: list[_Mark]
    gzip_states: bytes = b""
    zstd_frames: list[tuple[int, int]] = []


def _path(store: Store, file: DataFile) -> Path:
    return home.cache_dir() / _FOLDER / cache.file_key(store, file).hex()


def kept_files() -> list[Path]:
    return sorted((home.cache_dir() / _FOLDER).glob("*"))


def _is_eligible(file: DataFile) -> bool:
    return file.format == "jsonl" and file.entry.size_bytes >= SMALLEST_BYTES


def exists(store: Store, file: DataFile) -> bool:
    with suppress(OSError, CorpusdockError):
        return _is_eligible(file) and _path(store, file).exists()
    return False


def codec_to_index(store: Store, file: DataFile) -> str | None:
    """Return the codec of a file that could have an index, and has none."""
    with suppress(Damaged):
        if _is_eligible(file) and not exists(store, file):
            reader = open_reader(store, file)
            if isinstance(reader, JsonlReader) and reader.codec_of_lines in ("gzip", "zstd"):
                return reader.codec_of_lines
    return None


class Builder:
    """Is shown a file's blocks as they are counted, while a thread of its own finds where it can be entered."""

    def __init__(self, store: Store, file: DataFile, codec: str) -> None:
        self._store, self._file, self._marks = store, file, list[_Mark]()
        stored = File(store, file.entry)
        if codec == "gzip":
            self._entries = spawn(lambda: _Saved([], gzip_states=seeking.gzip_states(stored)))
        else:
            self._entries = spawn(lambda: _Saved([], zstd_frames=list(seeking.zstd_frames(stored))))

    def add(self, block: Block, first_row: int, *, after_damage: bool) -> None:
        """A jump must not hide damage: neither a row that it passes, nor a break, which is found from the start."""
        if not isinstance(block, JsonBlock):
            self._marks.clear()
        elif first_row and block.run.first_line and not after_damage:
            self._marks.append(_Mark(first_row, block.run.offset, block.run.first_line))

    def save(self) -> None:
        try:
            saved = self._entries.result()
        except Damaged:
            saved = _Saved([])
        else:
            saved.marks = self._marks
        packed = msgspec.msgpack.encode(saved)
        with suppress(OSError, CorpusdockError):
            path = _path(self._store, self._file)
            path.parent.mkdir(exist_ok=True)
            with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(xxh3_128_digest(packed) + packed)
            os.replace(draft.name, path)


def nearest(store: Store, file: DataFile, row: int) -> tuple[int, Midway | None]:
    """Return the last row up to `row` from which the file can be read, and the way in."""
    saved = _load(store, file) if row and exists(store, file) else None
    if saved is None or not (after := bisect_right(saved.marks, row, key=lambda mark: mark.row)):
        return 0, None
    mark = saved.marks[after - 1]
    return mark.row, _way_in(File(store, file.entry), saved, mark)


def scattered(store: Store, file: DataFile, positions: Sequence[int], chance: random.Random) -> list[Midway]:
    """Return a way in near each of some bytes of a file, in order and without repeats.

    Each is soon after a place where the stream can be entered, however far apart those are. There are none if much of
    the file is out of reach, in one long frame or beyond damage.
    """
    if not exists(store, file) or (saved := _load(store, file)) is None or not saved.marks:
        return []
    stored, offsets, chosen = File(store, file.entry), [mark.offset for mark in saved.marks], set()
    entries = seeking.gzip_entries(stored, saved.gzip_states) if saved.gzip_states else saved.zstd_frames
    if entries[-1][1] < stored.size_bytes / 2 or offsets[-1] + seeking.SPACING_BYTES < entries[-1][0]:
        return []
    for position in positions:
        start = entries[max(bisect_right(entries, position, key=lambda entry: entry[1]) - 1, 0)][0]
        if near := range(bisect_left(offsets, start), bisect_left(offsets, start + seeking.SPACING_BYTES)):
            chosen.add(chance.choice(near))
    return [_way_in(stored, saved, saved.marks[place]) for place in sorted(chosen)]


def _way_in(stored: File, saved: _Saved, mark: _Mark) -> Midway:
    if saved.gzip_states:
        parts = partial(seeking.gzip_from, stored, saved.gzip_states, mark.offset)
    else:
        parts = partial(seeking.zstd_from, stored, saved.zstd_frames, mark.offset)
    return Midway(mark.offset, mark.line, parts)


def _load(store: Store, file: DataFile) -> _Saved | None:
    with suppress(OSError, msgspec.DecodeError):
        path = _path(store, file)
        content = memoryview(path.read_bytes())
        if content[:_DIGEST_BYTES] == xxh3_128_digest(content[_DIGEST_BYTES:]):
            return msgspec.msgpack.decode(content[_DIGEST_BYTES:], type=_Saved)
        path.unlink()
    return None
