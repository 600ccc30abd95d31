"""A text file as UTF-8, whatever its compression, encoding and line ends."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import pyarrow as pa

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, Unsupported
from corpusdock.formats.base import Reading
from corpusdock.formats.bytes.codecs import BrokenStream, inflate
from corpusdock.formats.bytes.pointers import refuse_pointer
from corpusdock.formats.bytes.signatures import codec_in, format_in
from corpusdock.formats.bytes.suffixes import split_codec
from corpusdock.stores import File
from corpusdock.stores.files import FIRST_READ_BYTES

Parts = Iterator[tuple[bytes, int]]
"""Text in pieces, each with the number of stored bytes that it came from."""

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def is_utf8(data: bytes | memoryview) -> bool:
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


class TextFile:
    """The first `head_bytes` decide how all of the file is read, so that every range of it agrees.

    A code page is never guessed: the same bytes are sound text in several, and a wrong guess would alter it silently.
    """

    def __init__(self, file: File, encoding: str | None, *, head_bytes: int = FIRST_READ_BYTES) -> None:
        self.file = file
        self.name, self.named_codec = split_codec(file.entry.name)
        self._named = encoding
        self._head_bytes = head_bytes
        self._first: bytes | None = None

    def expect(self, reading: Reading) -> None:
        """Let one request serve both the head and the first rows."""
        if not reading.start:
            self._fetch_first(FIRST_READ_BYTES)

    def _fetch_first(self, size: int) -> bytes:
        if self._first is None:
            first = self.file.read(0, size)
            refuse_pointer(self.file.url, first)
            if (kind := format_in(first)) not in (None, "warc"):
                raise Damaged(f"{self.file.url} is not text: its first bytes say {kind}. Name that as its `format`.")
            self._first = first
        return self._first

    @cached_property
    def codec(self) -> str | None:
        """What the first bytes say. Where they say nothing and are not text, a codec in the name reports the damage."""
        first = self._fetch_first(self._head_bytes)
        is_text = len(first) > 8 and first[:8].isascii() and b"\0" not in first[:64]
        return codec_in(first) or (None if is_text else self.named_codec)

    def _stored(self, start: int = 0, stop: int | None = None) -> Parts:
        first = b"" if start else self._fetch_first(self._head_bytes)
        rest = () if len(first) == self.file.size_bytes else self.file.chunks(start + len(first), stop)
        chunks = filter(None, chain([first], rest))
        return inflate(self.file, self.codec, chunks) if self.codec else ((data, len(data)) for data in chunks)

    @cached_property
    def _stored_head(self) -> bytes:
        if not self.codec and self.file.size_bytes <= self._head_bytes:
            return self._fetch_first(self._head_bytes)
        head = b""
        # A break is reported after the rows before it.
        with suppress(BrokenStream):
            for data, _ in self._stored():
                if len(head := head + data[: self._head_bytes]) >= self._head_bytes:
                    break
        return head[: self._head_bytes]

    @cached_property
    def encoding(self) -> str:
        head = self._stored_head
        if self._named:
            try:
                "".encode(self._named)
                return codecs.lookup(self._named).name.removesuffix("-sig")
            except (LookupError, TypeError):
                raise Unsupported(f"The encoding {self._named!r}, given for {self.file.url}, is unknown.") from None
        for mark, name in _MARKS.items():
            if head.startswith(mark):
                return name
        if b"\0" in head[:2] and b"\0\0" not in head[:4]:
            return "utf-16-le" if head[0] else "utf-16-be"
        return "utf-8"

    @property
    def seekable(self) -> bool:
        """Whether a byte's place in the text is its place in the file."""
        return self.named_codec is None and self.codec is None and self.encoding == "utf-8"

    @property
    def is_verbatim(self) -> bool:
        """Whether the text is just what decompressing gives."""
        return self.encoding == "utf-8" and not self._ends_lines_with_cr

    @cached_property
    def _utf8_head(self) -> bytes:
        head = self._stored_head
        return head if self.encoding == "utf-8" else head.decode(self.encoding, "ignore").encode()

    @cached_property
    def _ends_lines_with_cr(self) -> bool:
        head = self._utf8_head[:-1]
        # Where the first line ends in LF, later carriage returns are part of the values.
        first = b"\r" in head.partition(b"\n")[0]
        return first and b"\r\n" not in self._utf8_head and head.count(b"\r") > head.count(b"\n")

    @cached_property
    def head(self) -> bytes:
        """The start of the text, without a byte-order mark."""
        head = self._utf8_head.removeprefix(codecs.BOM_UTF8)
        return head.replace(b"\r", b"\n") if self._ends_lines_with_cr else head

    @property
    def head_is_all(self) -> bool:
        return len(self._stored_head) < self._head_bytes

    def parts(self, start: int = 0, likely_stop: int | None = None) -> Parts:
        """Yield the text from `start`, which must be 0 unless `seekable`. Raises `BrokenStream` where it breaks."""
        parts = self._stored(start, likely_stop)
        if self.encoding != "utf-8":
            parts = self._transcoded(parts)
        return ((data.replace(b"\r", b"\n"), used) for data, used in parts) if self._ends_lines_with_cr else parts

    def _transcoded(self, parts: Parts) -> Parts:
        decoder, offset = codecs.getincrementaldecoder(self.encoding)(), 0
        try:
            for data, used in parts:
                yield decoder.decode(data).encode(), used
                offset += used
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            at = offset + getattr(error, "start", 0)
            raise BrokenStream(self.file.url, at, f"is truncated, or is not {self.encoding} text") from error
