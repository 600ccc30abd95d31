"""Gathering sent files into commits, for a store that needs them."""

import threading
import time

from corpusdock.base.errors import Refused
from corpusdock.stores.uploads import Sent, Uploader

_USUAL_FILES = 100
_MOST_FILES = 1000
_MOST_INLINE_BYTES = 50_000_000
# The Hub has been seen to allow 128 commits an hour.
_SHORTEST_GAP_S = 36
_LONGEST_DELAY_S = 600


class Commits:
    """Commits often enough that no content waits long without a name, and rarely enough for the commit quota.

    Threads may share it. When files come faster than the quota allows, the commits grow.
    """

    def __init__(self, uploader: Uploader, message: str) -> None:
        self._uploader = uploader
        self._message = message
        self._pending: list[Sent] = []
        self._inline_bytes = 0
        self._refusal: Refused | None = None
        self._since = time.monotonic()
        self._guard = threading.Lock()

    def add(self, sent: Sent) -> None:
        if not self._uploader.needs_commit:
            return
        with self._guard:
            self._pending.append(sent)
            self._inline_bytes += sent.size_bytes if sent.inline else 0
            count, age_s = len(self._pending), time.monotonic() - self._since
            full = count >= _MOST_FILES or self._inline_bytes > _MOST_INLINE_BYTES
            if full or age_s > (_SHORTEST_GAP_S if count >= _USUAL_FILES else _LONGEST_DELAY_S):
                self._commit()

    def flush(self) -> None:
        """Commit what is left, and raise if any file so far found another in its way."""
        with self._guard:
            self._commit()
        if self._refusal:
            raise self._refusal

    def _commit(self) -> None:
        batch, self._pending, self._inline_bytes = self._pending, [], 0
        try:
            if batch:
                self._uploader.commit(self._message, add=batch)
        except Refused as error:
            self._refusal = self._refusal or error
        finally:
            self._since = time.monotonic()
