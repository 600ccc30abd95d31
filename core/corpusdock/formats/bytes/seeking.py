"""Entering a gzip or zstd stream midway: gzip at saved states of its decompressor, and zstd at its frames."""

import io
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from corpusdock.base.control import current
from corpusdock.base.errors import CorpusdockError
from corpusdock.base.units import MIB
from corpusdock.formats.bytes.codecs import BrokenStream, inflate
from corpusdock.formats.bytes.text_file import Parts
from corpusdock.stores import File

SPACING_BYTES = 16 * MIB
"""Of text between the places where a stream can be entered, at the least."""
_MOST_STATES = 500
_USUAL_EXPANSION = 3
_LONGEST_FRAME_BYTES = 256 * MIB

Frames = Sequence[tuple[int, int]]
"""Where a stream can be entered, in the text and in the file."""


@contextmanager
def _gzip(file: File) -> Iterator[Any]:
    import indexed_gzip

    spacing = max(SPACING_BYTES, _USUAL_EXPANSION * file.size_bytes // _MOST_STATES)
    try:
        with indexed_gzip.IndexedGzipFile(
            fileobj=file.open(), spacing=spacing, readbuf_size=MIB, buffer_size=1
        ) as text:
            yield text
    except (OSError, ValueError) as error:
        current().check()
        if isinstance(error.__cause__, CorpusdockError):
            raise error.__cause__ from None
        raise BrokenStream(file.url, 0, "is not valid gzip data") from error


def gzip_states(file: File) -> bytes:
    """Read a gzip file through, and return what `gzip_from` needs."""
    with _gzip(file) as text:
        text.build_full_index()
        text.export_index(fileobj=(saved := io.BytesIO()))
    return saved.getvalue()


def gzip_entries(file: File, states: bytes) -> Frames:
    with _gzip(file) as text:
        text.import_index(fileobj=io.BytesIO(states))
        return list(text.seek_points())


def gzip_from(file: File, states: bytes, offset: int) -> Parts:
    with _gzip(file) as text:
        text.import_index(fileobj=io.BytesIO(states))
        text.seek(offset)
        # Each read starts again from a saved state, so they soon grow.
        size = SPACING_BYTES // 4
        while data := text.read(size):
            yield data, 0
            size = min(4 * size, 4 * SPACING_BYTES)


def zstd_frames(file: File) -> Frames:
    """Return frames at which a file can be entered, up to the first that is too long to be worth it."""
    frames, made = [(0, 0)], 0

    def started(stored_offset: int) -> None:
        if made - frames[-1][0] >= SPACING_BYTES:
            frames.append((made, stored_offset))

    for data, _ in inflate(file, "zstd", on_member=started):
        if (made := made + len(data)) - frames[-1][0] > _LONGEST_FRAME_BYTES:
            break
    return frames


def zstd_from(file: File, frames: Frames, offset: int) -> Parts:
    at, stored_offset = frames[bisect_right(frames, offset, key=lambda frame: frame[0]) - 1]
    for data, used in inflate(file, "zstd", file.chunks(stored_offset)):
        yield data[max(offset - at, 0) :], used
        at += len(data)
