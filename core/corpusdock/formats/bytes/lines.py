"""Cutting a text file, plain or compressed, into runs of whole lines."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Unsupported
from corpusdock.base.units import GIB, MIB
from corpusdock.formats.base import Damage, Reading
from corpusdock.formats.bytes.codecs import BrokenStream
from corpusdock.formats.bytes.scanning import Ints, line_ends
from corpusdock.formats.bytes.text_file import Parts, TextFile

LARGEST_ROW_BYTES = GIB
_LONG_ROW_BYTES = 16 * MIB
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class LineRun:
    """Whole lines. Only the last of a file may lack its line feed."""

    data: memoryview
    stored_bytes: int
    offset: int
    """Where it starts in the uncompressed text."""
    first_line: int | None
    """Its first line's number, known when the file is read from the start."""
    noun: str = "line"

    @cached_property
    def ends(self) -> Ints:
        """Where each line ends, which is just past its line feed."""
        return line_ends(self.data)

    @property
    def line_count(self) -> int:
        return len(self.ends)

    def position(self, line: int, offset: int) -> str:
        """Say where a line is in the file, given its index and offset in this run."""
        if self.first_line is None:
            return f"byte {self.offset + offset:,}"
        return f"{self.noun} {self.first_line + line:,}"


def check_row_size(url: str, size_bytes: int) -> None:
    if size_bytes > LARGEST_ROW_BYTES:
        raise Unsupported(f"{url} has a row of over 1 GiB, which is the limit.")


class _Text:
    """The part of a file's text that has been read and not yet taken."""

    def __init__(self, url: str, parts: Parts) -> None:
        self._url = url
        self._parts = parts
        self._data = b""
        self._at = 0
        self._stored_bytes = 0
        self.broken: BrokenStream | None = None

    def _pieces(self, size: int) -> Iterator[tuple[memoryview, int]]:
        """Remove `size` bytes and the rest of the line they end in. Yield each piece with its share of the file."""
        end = 0
        while not end and (self._at < len(self._data) or self._refill()):
            start = self._at
            end = self._data.find(b"\n", start + max(size - 1, 0)) + 1
            self._at = end or len(self._data)
            share = self._stored_bytes * (self._at - start) // (len(self._data) - start)
            self._stored_bytes -= share
            size -= self._at - start
            yield memoryview(self._data)[start : self._at], share

    def skip_line(self, most_bytes: int | None) -> int:
        """Drop the rest of a line and return its length, or give up once past `most_bytes`."""
        length = 0
        for piece, _ in self._pieces(1):
            length += len(piece)
            if most_bytes is not None and length > most_bytes:
                break
        return length

    def take(self, size: int) -> tuple[memoryview, int]:
        """Return `size` bytes and the rest of the line they end in, and their share of the file."""
        taken: list[memoryview] = []
        overflow = bytearray()
        length = stored_bytes = 0
        for piece, share in self._pieces(size):
            taken.append(piece)
            length, stored_bytes = length + len(piece), stored_bytes + share
            check_row_size(self._url, length - size)
            if length > size + _LONG_ROW_BYTES:
                # Joining at the end would hold a very long row twice.
                overflow += b"".join(taken)
                taken.clear()
        # Unlike `bytes.join`, NumPy lets other threads run while it copies.
        data = np.concatenate(taken).data if len(taken) > 1 else taken[0] if taken else memoryview(overflow)
        if self.broken:
            # The last line before a break may be only the start of one.
            data = data[: bytes(data).rfind(b"\n") + 1]
        return data, stored_bytes

    def _refill(self) -> bool:
        try:
            for data, stored_bytes in self._parts:
                self._data, self._at, self._stored_bytes = data, 0, self._stored_bytes + stored_bytes
                if data:
                    return True
        except BrokenStream as error:
            self.broken = error
        return False


def line_runs(file: TextFile, reading: Reading) -> Iterator[LineRun | Damage]:
    """Yield the lines that start in the range, and last a `Damage` if the text breaks off.

    Where runs are cut depends on the text alone, never on how it arrived. If the text cannot be entered midway, all
    of it belongs to the range that starts at 0.
    """
    file.expect(reading)
    if reading.midway:
        yield from cut_runs(file.file.url, reading.midway.parts(), reading)
    elif file.seekable:
        yield from cut_runs(file.file.url, file.parts(max(reading.start - 1, 0), reading.stop), reading)
    elif not reading.start:
        yield from cut_runs(file.file.url, file.parts(), replace(reading, stop=None))


def cut_runs(url: str, parts: Parts, reading: Reading, noun: str = "line") -> Iterator[LineRun | Damage]:
    """Cut `parts`, which begin one byte before the range unless it starts at 0."""
    offset, stop = max(reading.start - 1, 0), reading.stop
    text = _Text(url, parts)
    line: int | None = 1
    if reading.midway:
        offset, line = reading.midway.offset, reading.midway.line
    elif reading.start:
        offset, line = offset + text.skip_line(None if stop is None else stop - offset), None
    for size in reading.block_sizes():
        if stop is not None and (size := min(size, stop - offset)) <= 0:
            break
        data, stored_bytes = text.take(size)
        if not data:
            break
        is_last = len(data) < size
        if not offset and data[:3] == _BOM:
            data, offset = data[3:], 3
        run = LineRun(data, stored_bytes, offset, line, noun)
        if is_last:
            yield run
            break
        offset, line = offset + len(data), line and line + run.line_count
        yield run
    if text.broken:
        yield Damage(url, f"byte {text.broken.offset:,}", text.broken.cause)
