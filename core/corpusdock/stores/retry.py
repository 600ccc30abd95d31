"""The one place where transient faults are retried."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from corpusdock.base.control import current
from corpusdock.base.errors import Transient

T = TypeVar("T")

LONGEST_PAUSE_S = 30
_WRONG_ANSWER_PATIENCE_S = 60


class WrongAnswer(Transient):
    """The server is there but answered wrongly. Once may be chance; waiting out a day of it would be pointless."""


class Backoff:
    """Paces the attempts at one step, for as long as the current `Control` has patience."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, because the step has made progress."""
        self._failures = 0
        self._waited_s = self._wrong_s = 0.0

    def after(self, error: Transient) -> None:
        """Wait until the next attempt is due, or raise `error` if there is to be none."""
        control = current()
        pause_s = min(0.1 * 2 ** min(self._failures, 16), LONGEST_PAUSE_S) * random.uniform(0.5, 1)
        pause_s += error.retry_after_s or 0
        self._failures += 1
        self._waited_s += pause_s
        self._wrong_s = self._wrong_s + pause_s if isinstance(error, WrongAnswer) else 0
        if self._waited_s > control.patience_s or self._wrong_s > _WRONG_ANSWER_PATIENCE_S:
            raise error
        control.wait(str(error), pause_s)


def retrying(step: Callable[[], T]) -> T:
    """Return what `step` returns. It must be harmless to repeat."""
    backoff = Backoff()
    while True:
        current().check()
        try:
            return step()
        except Transient as error:
            backoff.after(error)


def retry_after_s(header: str | None) -> float | None:
    """Return the wait that a Retry-After header asks for, in seconds or as a date."""
    from email.utils import mktime_tz, parsedate_tz

    if header and header.strip().isdecimal():
        return float(header)
    date = parsedate_tz(header) if header else None
    return max(mktime_tz(date) - time.time(), 0) if date else None
