"""Reading one version of one file: ranges, a sequential stream, or a seekable file object."""

import io
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import msgspec

from corpusdock.base.control import current
from corpusdock.base.errors import Transient
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.stores.base import Entry, Store
from corpusdock.stores.retry import Backoff

FIRST_READ_BYTES = 128 * KIB
LARGEST_READ_BYTES = 4 * MIB
_READS_BEFORE_FETCHING_AHEAD = 6
_GAP_WORTH_READING_BYTES = 32 * KIB


@dataclass(frozen=True)
class File:
    store: Store
    entry: Entry
    content: bytes | None = field(default=None, repr=False, compare=False)
    head: tuple[Entry, bytes] | None = field(default=None, repr=False, compare=False)
    """The first bytes, fetched already, and the entry that they are from."""
    eager: bool = field(default=False, compare=False)
    """Whether its reader means to read each range to the end."""
    narrow: bool = field(default=False, compare=False)
    """Whether it is one of many being read at once, and so has to hold little."""
    hurried: bool = field(default=False, compare=False)
    """Whether someone is waiting for its first rows, so that a few spare megabytes are better than a round trip."""

    @property
    def url(self) -> str:
        return self.store.url(self.entry.path)

    @property
    def size_bytes(self) -> int:
        return self.entry.size_bytes

    def in_memory(self) -> Self:
        """Return the same file with its content fetched, for one too small to be worth several requests."""
        return replace(self, content=self.read())

    def with_head(self, size_bytes: int) -> Self:
        """Return the same file with its start fetched in one request, where a reader would make several."""
        return replace(self, head=(self.entry, self.read(0, size_bytes)))

    def with_checksum(self, checksum: str) -> Self:
        """Return the same file with a checksum that is already known, so that nothing computes it again."""
        return replace(self, entry=msgspec.structs.replace(self.entry, checksum=checksum))

    def stream(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        """Yield exactly the bytes of a range from one request, carrying on from where a fault cut it."""
        stop = self.size_bytes if stop is None else min(stop, self.size_bytes)
        if self.content is not None:
            yield self.content[start:stop]
            return
        if self.head and self.head[0] is self.entry and (data := self.head[1][start:stop]):
            yield data
            start += len(data)
        control, backoff = current(), Backoff()
        while start < stop:
            control.check()
            try:
                for data in self.store.stream(self.entry, start, stop):
                    if start + len(data) > stop:
                        raise Transient(f"The server sent more of {self.url} than was asked for.")
                    start += len(data)
                    control.read_bytes += len(data)
                    backoff.reset()
                    if control.limit and self.store.remote:
                        control.pace(len(data))
                    control.check()
                    yield data
                if start < stop:
                    raise Transient(f"The connection closed before the end of {self.url}.")
            except Transient as error:
                backoff.after(error)

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        return b"".join(self.stream(start, stop))

    def chunks(self, start: int = 0, likely_stop: int | None = None) -> Generator[bytes, None, None]:
        """Yield the file from `start` to its end, for a reader that may stop at any point.

        Reads start small, grow, and then run ahead in parallel, though never ahead past `likely_stop`.
        """
        middle = self.size_bytes if likely_stop is None else max(start, min(likely_stop, self.size_bytes))
        largest, threads = (MIB, 1) if self.narrow else (LARGEST_READ_BYTES, 4)
        for begin, end in ((start, middle), (middle, self.size_bytes)):
            eager = self.eager and begin == start and likely_stop is not None
            ranges = _growing_ranges(begin, end, largest if eager else FIRST_READ_BYTES, largest)
            for bounds in islice(ranges, (0 if eager else _READS_BEFORE_FETCHING_AHEAD) if self.store.remote else None):
                yield self.read(*bounds)
            yield from ordered_map(lambda bounds: self.read(*bounds), ranges, threads=threads)

    def open(self) -> "RangeReader":
        return RangeReader(self)


def _growing_ranges(start: int, stop: int, size: int, largest: int) -> Iterator[tuple[int, int]]:
    while start < stop:
        yield start, min(start + size, stop)
        start += size
        size = min(size * 2, largest)


class RangeReader(io.RawIOBase):
    """A seekable file whose read-ahead grows at each place that is being read sequentially.

    It keeps several such places, because a columnar reader moves through all of its columns at once.
    """

    MOST_WINDOWS = 4096

    def __init__(self, file: File) -> None:
        self.file = file
        self._position = 0
        self._windows: dict[int, bytes] = {}
        # pyarrow may call from threads of its own, which have no ambient control.
        self._control = current()

    def preload(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Fetch ranges that are about to be read, in parallel, joining those that nearly touch."""
        if not self.file.store.remote or self.file.content is not None:
            return
        joined: list[list[int]] = []
        for start, stop in sorted(ranges):
            if joined and start - joined[-1][1] <= _GAP_WORTH_READING_BYTES:
                joined[-1][1] = max(joined[-1][1], stop)
            else:
                joined.append([start, stop])
        fetched = ordered_map(lambda bounds: self.file.read(*bounds), joined, threads=16)
        self._windows.update((bounds[0], data) for bounds, data in zip(joined, fetched, strict=True))

    def read(self, size: int | None = -1) -> bytes:
        end = self.file.size_bytes
        stop = end if size is None or size < 0 else min(self._position + size, end)
        parts = []
        with self._control.active():
            while self._position < stop:
                start, data = self._window(stop)
                parts.append(data[self._position - start : stop - start])
                self._position += len(parts[-1])
        return b"".join(parts)

    def _window(self, stop: int) -> tuple[int, bytes]:
        at = self._position
        if not self.file.store.remote or self.file.content is not None:
            return at, self.file.read(at, stop)
        ahead = FIRST_READ_BYTES // 2
        finished = None
        for start, data in self._windows.items():
            if start <= at < start + len(data):
                return start, data
            if start + len(data) == at:
                finished = start
        if finished is not None:
            ahead = min(2 * len(self._windows.pop(finished)), LARGEST_READ_BYTES)
        elif len(self._windows) >= self.MOST_WINDOWS:
            del self._windows[next(iter(self._windows))]
        following = min((start for start in self._windows if start > at), default=self.file.size_bytes)
        self._windows[at] = self.file.read(at, min(max(stop, at + ahead), following))
        return at, self._windows[at]

    def readinto(self, buffer: "memoryview | bytearray") -> int:  # type: ignore[override]
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.file.size_bytes)[whence]
        if position < 0:
            raise OSError("The file is shorter than its own offsets say.")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
