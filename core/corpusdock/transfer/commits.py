"""Gathering sent files into commits, for a store that needs them."""

import threading
import time

from corpusdock.stores.uploads import Sent, Uploader

_MOST_FILES = 100
_MOST_INLINE_BYTES = 50_000_000
_LONGEST_DELAY_S = 600


class Commits:
    """Commits often enough that no content waits long without a name, and rarely enough for the commit quota."""

    def __init__(self, uploader: Uploader, message: str) -> None:
        self._uploader = uploader
        self._message = message
        self._pending: list[Sent] = []
        self._since = time.monotonic()
        self._guard = threading.Lock()

    def add(self, sent: Sent) -> None:
        if not self._uploader.needs_commit:
            return
        with self._guard:
            self._pending.append(sent)
            inline_bytes = sum(file.size_bytes for file in self._pending if file.inline)
            overdue = time.monotonic() - self._since > _LONGEST_DELAY_S
            if len(self._pending) >= _MOST_FILES or inline_bytes > _MOST_INLINE_BYTES or overdue:
                self.flush()

    def flush(self) -> None:
        if self._pending:
            self._uploader.commit(self._message, add=self._pending)
        self._pending, self._since = [], time.monotonic()
