"""Limits on the bytes and requests in flight, cutting files into parts, and batching requests."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import Generic, NamedTuple, TypeVar

from corpusdock.base.control import current
from corpusdock.base.errors import Transient
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.stores.files import File

T = TypeVar("T")
R = TypeVar("R")

IN_FLIGHT_BYTES = 60_000_000
"""All that a kill can cost, and all that is held in memory."""
MOST_REQUESTS = 256
_PARTS_AT_ONCE = 12
_GATHER_S = 0.03


class Gate:
    """Lets threads through in order, while their weights fit its capacity. One may always pass alone."""

    def __init__(self, capacity: float) -> None:
        self.capacity = capacity
        self.load = 0.0
        self._waiting: deque[tuple[float, threading.Event]] = deque()
        self._guard = threading.Lock()

    def _admit(self) -> None:
        while self._waiting and (not self.load or self.load + self._waiting[0][0] <= self.capacity):
            weight, admitted = self._waiting.popleft()
            self.load += weight
            admitted.set()

    @contextmanager
    def take(self, weight: int = 1) -> Iterator[None]:
        turn = weight, threading.Event()
        with self._guard:
            self._waiting.append(turn)
            self._admit()
        try:
            while not turn[1].wait(0.5):
                current().check()
            current().check()
            yield
        finally:
            with self._guard:
                if turn[1].is_set():
                    self.load -= weight
                else:
                    self._waiting.remove(turn)
                self._admit()


class Turns:
    """Lets the parts of a file through one at a time, by number from 1. Unless `needed`, it holds none up."""

    def __init__(self, needed: bool) -> None:
        self._needed = needed
        self._next = 1
        self._ended: set[int] = set()
        self._changed = threading.Condition()

    @contextmanager
    def take(self, number: int) -> Iterator[None]:
        try:
            with self._changed:
                while self._needed and not self._changed.wait_for(lambda: self._next >= number, 0.5):
                    current().check()
            yield
        finally:
            self.end(number)

    def end(self, number: int) -> None:
        """Give up a turn, whether or not it was taken. A part that fails must, or later ones would hang."""
        with self._changed:
            self._ended.add(number)
            while self._next in self._ended:
                self._next += 1
            self._changed.notify_all()


class FilePart(NamedTuple):
    number: int
    """From 1."""
    start: int
    stop: int
    progress: Callable[[int], None]
    """Takes the bytes of this part that have moved."""


class Flow:
    """The limits that all the files of one uploader share."""

    def __init__(self) -> None:
        self._bytes = Gate(IN_FLIGHT_BYTES)
        self._requests = Gate(MOST_REQUESTS)
        self.large_files = Gate(_PARTS_AT_ONCE)

    def in_flight(self, size_bytes: int) -> AbstractContextManager[None]:
        """Wait for room for that many bytes. Under a rate limit there is less, so that parts finish one by one."""
        limit = current().limit
        self._bytes.capacity = min(max(2 * limit.bytes_per_s, 16 * MIB), IN_FLIGHT_BYTES) if limit else IN_FLIGHT_BYTES
        return self._bytes.take(max(size_bytes, IN_FLIGHT_BYTES // MOST_REQUESTS))

    def request(self, attempt: Callable[[], R]) -> R:
        """Make one attempt. Faults halve the number allowed at once, so a slow link or busy server gets fewer."""
        gate = self._requests
        with gate.take():
            try:
                result = attempt()
            except Transient:
                gate.capacity = max(gate.load // 2, 4)
                raise
            gate.capacity = min(gate.capacity + 1, MOST_REQUESTS)
            return result


def in_parts(
    size_bytes: int, part_bytes: int, move: Callable[[FilePart], R], progress: Callable[[int], None]
) -> Generator[R, None, None]:
    """Call `move` on several parts of a file at once, and yield the results in order."""
    guard, total = threading.Lock(), 0

    def one(start: int) -> R:
        stop, counted = min(start + part_bytes, size_bytes), 0

        def report(done_bytes: int) -> None:
            nonlocal total, counted
            with guard:
                total, counted = total + done_bytes - counted, done_bytes
            progress(total)

        result = move(FilePart(start // part_bytes + 1, start, stop, report))
        report(stop - start)
        return result

    return ordered_map(one, range(0, size_bytes, part_bytes), _PARTS_AT_ONCE, ahead=1024)


def paced(data: bytes) -> Iterator[bytes]:
    """Yield `data` in pieces, at the job's rate."""
    control = current()
    step = (32 if control.limit else 1024) * KIB
    for start in range(0, len(data), step):
        piece = data[start : start + step]
        if control.limit:
            control.pace(len(piece))
        control.check()
        yield piece


def pieces(file: File, start: int, stop: int) -> Iterator[bytes]:
    """Yield a range of a file, holding little of it at once."""
    if file.store.remote:
        yield from file.stream(start, stop)
    else:
        for at in range(start, stop, MIB):
            yield file.read(at, min(at + MIB, stop))


class Batcher(Generic[T, R]):
    """Turns the calls that many threads make at about the same time into one."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._open: tuple[list[T], Future[Sequence[R]]] | None = None
        self._guard = threading.Lock()
        self._turn = Gate(2)

    def call(self, item: T, handle: Callable[[list[T]], Sequence[R]]) -> R:
        """`handle` returns a result for each item. The first thread of a batch calls its own, for all of them."""
        with self._guard:
            if self._open is None or len(self._open[0]) >= self._most:
                self._open = [], Future()
            items, results = batch = self._open
            index = len(items)
            items.append(item)
        if index == 0:
            try:
                with self._turn.take():
                    seen = 0
                    while seen < len(items) < self._most:
                        seen = len(items)
                        current().sleep(_GATHER_S)
                    self._close(batch)
                    results.set_result(handle(items))
            except BaseException as error:
                self._close(batch)
                results.set_exception(error)
        return results.result()[index]

    def _close(self, batch: object) -> None:
        with self._guard:
            if self._open is batch:
                self._open = None
