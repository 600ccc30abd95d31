"""Checking the checksums of a column chunk's pages, for a reader that would pass over them."""

import re

from isal.isal_zlib import crc32

from corpusdock.formats.parquet.thrift import read_struct_at
from corpusdock.stores import File

# Field numbers of a page header, from parquet.thrift.
_STORED_BYTES, _CHECKSUM = 3, 4
_WITH_CHECKSUM = re.compile(rb"(?:\x15[\x80-\xff]*[\x00-\x7f]){4}")
"""How a header starts if it has the integer fields 1 to 4. The rest of it may be kilobytes long."""
_START_BYTES = 24


def has_checksums(file: File, start: int) -> bool:
    """Whether the chunk at `start` has them, going by its first page."""
    return bool(_WITH_CHECKSUM.match(file.read(start, start + _START_BYTES)))


def verify(file: File, start: int, stop: int) -> None:
    """Raise `ValueError` unless each page of a chunk has the checksum that it states."""
    chunk, at = file.read(start, stop), 0
    while at < len(chunk):
        header, at = read_struct_at(chunk, at)
        size, stated = (header.get(number, (None, None))[1] for number in (_STORED_BYTES, _CHECKSUM))
        if not isinstance(size, int) or not isinstance(stated, int) or size < 0:
            raise ValueError("A page has no size or no checksum.")
        if crc32(memoryview(chunk)[at : at + size]) != stated & 0xFFFF_FFFF:
            raise ValueError("A page has another checksum than it states.")
        at += size
