"""The progress of a file that goes from one remote store to another, in which fetching counts as much as sending.

An uploader fetches megabytes before it sends any, so under a rate limit the bytes sent stand still for long.
"""

import threading
from collections.abc import Generator
from dataclasses import dataclass, field

from corpusdock.stores import Entry, File, Store
from corpusdock.stores.checksums import Progress


@dataclass(frozen=True)
class _Counted(File):
    fetched: Progress = field(kw_only=True, compare=False)

    def stream(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        for data in super().stream(start, stop):
            if self.content is None:
                self.fetched(len(data))
            yield data


class Relayed:
    """Read `source`, and give the bytes sent so far to `sent`."""

    def __init__(self, store: Store, entry: Entry, progress: Progress) -> None:
        self.source: File = _Counted(store, entry, fetched=self._fetched)
        self._progress = progress
        self._fetched_bytes = self._sent_bytes = 0
        self._guard = threading.Lock()

    def _fetched(self, more_bytes: int) -> None:
        with self._guard:
            self._fetched_bytes = min(self._fetched_bytes + more_bytes, self.source.size_bytes)
        self._report()

    def sent(self, done_bytes: int) -> None:
        with self._guard:
            # What an earlier run sent is not fetched again.
            self._sent_bytes, self._fetched_bytes = done_bytes, max(self._fetched_bytes, done_bytes)
        self._report()

    def _report(self) -> None:
        self._progress((self._fetched_bytes + self._sent_bytes) // 2)
