"""The one place where transient faults are retried."""

import random
from collections.abc import Callable
from typing import TypeVar

from corpusdock.base.control import current
from corpusdock.base.errors import Transient

T = TypeVar("T")

LONGEST_PAUSE_S = 30


class Backoff:
    """Paces the attempts at one step, for as long as the current `Control` has patience."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, because the step has made progress."""
        self._failures = 0
        self._waited_s = 0.0

    def after(self, error: Transient) -> None:
        """Wait until the next attempt is due, or raise `error` if there is to be none."""
        control = current()
        pause_s = min(0.1 * 2 ** min(self._failures, 16), LONGEST_PAUSE_S) * random.uniform(0.5, 1)
        pause_s += error.retry_after_s or 0
        self._failures += 1
        self._waited_s += pause_s
        if self._waited_s > control.patience_s:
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
