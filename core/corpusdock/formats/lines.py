"""Cutting a text file, plain or compressed, into runs of whole lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corpusdock.base.errors import Unsupported
from corpusdock.base.units import GIB, format_size
from corpusdock.formats.base import Damage, Reading
from corpusdock.formats.codecs import BrokenStream, inflate
from corpusdock.stores import File

LARGEST_ROW_BYTES = GIB
_BOM = b"\xef\xbb\xbf"
_LINE_FEED = re.compile(b"\n")


@dataclass(frozen=True)
class Run:
    """Whole lines. Only the last of a file may lack its line feed."""

    data: memoryview
    stored_bytes: int
    line_count: int
    offset: int
    """Where it starts in the uncompressed text."""
    first_line: int | None
    """Its first line's number, known when the file is read from the start."""

    def position(self, line: int, offset: int) -> str:
        """Say where a line is in the file, given its index and offset in this run."""
        return f"byte {self.offset + offset:,}" if self.first_line is None else f"line {self.first_line + line:,}"


class _Text:
    """The part of a file's text that has been read and not yet taken."""

    def __init__(self, url: str, parts: Iterator[tuple[bytes, int]]) -> None:
        self._url = url
        self._parts = parts
        self._data = memoryview(b"")
        self._stored_bytes = 0
        self.broken: BrokenStream | None = None

    def take(self, size: int) -> tuple[memoryview, int]:
        """Remove `size` bytes and the rest of the line they end in. Return them, and their share of the file."""
        taken: list[memoryview] = []
        length = stored_bytes = 0
        while self._data or self._refill():
            end = _LINE_FEED.search(self._data, max(size - 1 - length, 0))
            cut = end.end() if end else len(self._data)
            share = self._stored_bytes * cut // len(self._data)
            taken.append(self._data[:cut])
            self._data, self._stored_bytes = self._data[cut:], self._stored_bytes - share
            length, stored_bytes = length + cut, stored_bytes + share
            if end:
                break
            if length - size > LARGEST_ROW_BYTES:
                raise Unsupported(
                    f"{self._url} has a row of over {format_size(LARGEST_ROW_BYTES)}, which is the limit."
                )
        data = taken[0] if len(taken) == 1 else memoryview(b"".join(taken))
        if self.broken:
            # The last line before a break may be only the start of one.
            data = data[: bytes(data).rfind(b"\n") + 1]
        return data, stored_bytes

    def _refill(self) -> bool:
        try:
            data, self._stored_bytes = next(self._parts, (b"", 0))
        except BrokenStream as error:
            self.broken = error
            return False
        self._data = memoryview(data)
        return bool(data)


def line_runs(file: File, codec: str | None, reading: Reading) -> Iterator[Run | Damage]:
    """Yield the lines that start in the range, and last a `Damage` if a compressed stream breaks off.

    Where runs are cut depends on the text alone, never on how it arrived.
    """
    offset = max(reading.start - 1, 0)
    stop = None if codec else reading.stop
    parts = inflate(file, codec) if codec else ((data, len(data)) for data in file.chunks(offset, stop))
    text = _Text(file.url, parts)
    line: int | None = 1
    if reading.start:
        offset, line = offset + len(text.take(1)[0]), None
    for size in reading.block_sizes():
        if stop is not None and (size := min(size, stop - offset)) <= 0:
            break
        data, stored_bytes = text.take(size)
        if not data:
            break
        if not offset and data[:3] == _BOM:
            data, offset = data[3:], 3
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)) + (len(data) > 0 and data[-1] != 10)
        yield Run(data, stored_bytes, count, offset, line)
        offset += len(data)
        line = line and line + count
    if text.broken:
        yield Damage(file.url, f"byte {text.broken.offset:,}", text.broken.cause)
