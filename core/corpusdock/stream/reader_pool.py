"""The threads that read ahead for a stream. They retry network faults, pause for a fork, and stop at exit."""

import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from itertools import islice
from logging import getLogger
from typing import Any, TypeVar
from weakref import WeakSet

from corpusdock.base.control import Control
from corpusdock.base.threads import spawn
from corpusdock.jobs.tasks import PATIENCE_S, STALL_S

T = TypeVar("T")
log = getLogger("corpusdock.stream")
_WORTH_TELLING_S = 2
_WAIT_BEFORE_FORK_S = 10


class RetryingControl(Control):
    """Waits out a fault for as long as a job would."""

    def __init__(self) -> None:
        super().__init__(patience_s=PATIENCE_S, stall_s=STALL_S)
        _controls.add(self)
        _cancel_at_exit(os.getpid())

    def wait(self, reason: str, seconds: float) -> None:
        if seconds >= _WORTH_TELLING_S:
            log.warning("%s Trying again in %.0f s.", reason, seconds)
        super().wait(reason, seconds)

    def run(self, step: Callable[[], T]) -> T:
        with self.active():
            return step()


_controls: WeakSet[RetryingControl] = WeakSet()
_under_way: set[Future[Any]] = set()


def patiently(items: Iterable[T]) -> Generator[T, None, None]:
    """Yield `items`, retrying network faults while fetching them. The caller's own `Control` is not affected."""
    control, source = RetryingControl(), iter(items)
    try:
        # Popping leaves no reference here, so that the taker can free each item.
        while taken := control.run(lambda: list(islice(source, 1))):
            yield taken.pop()
    finally:
        control.cancel()


class ReaderPool:
    """Threads that each do the steps of some lanes, in order."""

    def __init__(self, threads: int) -> None:
        self._control, self._pid = RetryingControl(), os.getpid()
        self._threads = [ThreadPoolExecutor(1, "corpusdock-stream") for _ in range(threads)]

    def submit(self, lane: int, step: Callable[[], T]) -> Future[T]:
        future = self._threads[lane % len(self._threads)].submit(copy_context().run, self._control.run, step)
        _under_way.add(future)
        future.add_done_callback(_under_way.discard)
        return future

    def close(self) -> None:
        if os.getpid() == self._pid:
            self._control.cancel()
            for thread in self._threads:
                thread.shutdown(wait=False, cancel_futures=True)


@cache
def _cancel_at_exit(pid: int) -> None:
    """Python joins every pool's threads before `atexit` runs, and one that waits out a fault would hold it for hours.

    It dismisses all idle threads first, so the end of one is the sign.
    """

    def watch() -> None:
        idle = ThreadPoolExecutor(1, "corpusdock-exit")
        try:
            idle.submit(threading.current_thread).result().join()
        finally:
            for control in list(_controls):
                control.cancel()

    spawn(watch)


def _forget_parent() -> None:
    _controls.clear()
    _under_way.clear()


if hasattr(os, "register_at_fork"):
    # A lock that a reading thread holds at a fork stays locked in the child.
    os.register_at_fork(before=lambda: wait(_under_way.copy(), _WAIT_BEFORE_FORK_S), after_in_child=_forget_parent)
