"""Ordered, bounded parallelism that carries the caller's `Control` into its threads."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """Return how many cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def spawn(function: Callable[[], R]) -> Future[R]:
    """Run `function` on a thread of its own, which never delays the end of the process."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def ordered_map(
    function: Callable[[T], R],
    items: Iterable[T],
    threads: int,
    ahead: int | None = None,
    shared: ThreadPoolExecutor | None = None,
) -> Generator[R, None, None]:
    """Yield `function(item)` in order, with at most `ahead` results made or in the making beyond the one in use.

    An error, whether from `function` or from `items`, is raised in its turn, after every earlier result.
    With `shared`, the work is done by its threads, which the caller shuts down.
    """
    pending: deque[Future[R]] = deque()
    pool = shared or ThreadPoolExecutor(threads)
    source = iter(items)
    try:
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                pending.append(Future())
                pending[-1].set_exception(error)
                break
            pending.append(pool.submit(copy_context().run, function, item))
            del item
            if len(pending) > (threads if ahead is None else ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if not shared:
            pool.shutdown(wait=False, cancel_futures=True)


def prefetch(items: Iterable[T], ahead: int = 1) -> Generator[T, None, None]:
    """Yield `items`, which another thread produces up to `ahead` in advance."""
    ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
    room = threading.Semaphore(ahead)
    abandoned = threading.Event()
    end = object()

    def produce() -> None:
        try:
            for item in items:
                ready.put(item)
                del item
                room.acquire()
                if abandoned.is_set():
                    return
        finally:
            ready.put(end)

    room.acquire()
    producer = spawn(produce)
    try:
        for item in iter(lambda: [ready.get()], None):
            if item[0] is end:
                break
            room.release()
            yield item.pop()
        producer.result()
    finally:
        abandoned.set()
        room.release()
