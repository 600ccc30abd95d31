"""The threads that work through one list of tasks, and what an error does to the rest of the list."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from corpusdock.base.errors import CorpusdockError
from corpusdock.base.threads import spawn
from corpusdock.jobs.batches import Batch, Batching
from corpusdock.jobs.tasks import Executor, Task, TaskContext

_TICK_S = 0.05
_MOST_FAILURES_IN_A_ROW = 50
_SETTLE_EVERY_S = 0.5
_BRISK_TASKS_PER_S = 2000


@dataclass
class Execution:
    executor: Executor
    waiting: deque[Task]
    context: Callable[[Task], TaskContext]
    record: Callable[[list[tuple[Task, Any]]], None]
    """Saves the receipts of some tasks."""
    done: Callable[[Task, Any], None]
    log: Callable[[str], None]
    per_file: bool
    batching: Batching | None
    sparing: bool
    errors: list[Exception] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._halt = threading.Event()
        self._failures_in_a_row = self._begun = 0
        self._batch = self.batching and Batch(self.batching, self._finish)
        self._threads: dict[int, Future[None]] = {}
        self._wanted_threads = 1 if self.sparing else self.executor.slots

    def carry_out(self, stopped: threading.Event, is_over: Callable[[], bool]) -> None:
        """Return when every task has ended, or `stopped` is set and they have stopped. If `is_over`, do not wait."""
        settling: list[Future[None]] = []
        settled_at = time.monotonic()
        try:
            while True:
                self._start_threads()
                begun, since = self._begun, time.monotonic()
                busy = wait([*self._threads.values(), *settling], _TICK_S).not_done
                if stopped.is_set() or self._halt.is_set():
                    self._halt.set()
                    self.executor.close()
                    if is_over():
                        return
                ended = not busy and (self._halt.is_set() or not self.waiting)
                if ended and (not self._batch or self._batch.is_empty):
                    return
                now = time.monotonic()
                if self._batch and self._batch.is_settling:
                    settled_at = now
                elif self._batch and (ended or now > settled_at + _SETTLE_EVERY_S):
                    settling, settled_at = [*(one for one in settling if not one.done()), spawn(self._settle)], now
                elif self.sparing:
                    self._adjust_threads(brisk=self._begun - begun > _BRISK_TASKS_PER_S * (now - since))
        finally:
            self.executor.close()

    def _adjust_threads(self, *, brisk: bool) -> None:
        """Tasks that wait for a disk go faster side by side. Those that never wait would only fight over the GIL."""
        count = self._wanted_threads
        self._wanted_threads = max(count - 1, 1) if brisk else min(count * 2, self.executor.slots)

    def _start_threads(self) -> None:
        for number in range(min(self._wanted_threads, len(self._threads) + len(self.waiting))):
            has_ended = number not in self._threads or self._threads[number].done()
            if has_ended and self.waiting and not self._halt.is_set():
                self._threads[number] = spawn(partial(self._work, number))

    def _work(self, number: int) -> None:
        while number < self._wanted_threads and not self._halt.is_set():
            try:
                task = self.waiting.popleft()
            except IndexError:
                return
            self._begun += 1
            self._attempt(task, self.batching)

    def _attempt(self, task: Task, batching: Batching | None) -> None:
        context = self.context(task)
        context.stopped = self._halt
        fails_alone = self.per_file
        try:
            staged = batching and batching.stage(task, context)
            receipt = None if staged else self.executor.run(task, context)
            fails_alone, self._failures_in_a_row = False, 0
            if staged and self._batch:
                self._run_singly(self._batch.add(task))
            else:
                self._finish([(task, receipt)])
        except Exception as error:
            self._fail(error, alone=fails_alone)

    def _settle(self) -> None:
        try:
            self._run_singly(self._batch.settle() if self._batch else [])
        except Exception as error:
            self._fail(error, alone=False)

    def _run_singly(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if not self._halt.is_set():
                self._attempt(task, None)

    def _finish(self, finished: list[tuple[Task, Any]]) -> None:
        self.record(finished)
        for task, receipt in finished:
            self.done(task, receipt)

    def _fail(self, error: Exception, *, alone: bool) -> None:
        self._failures_in_a_row += 1
        if not self._halt.is_set():
            self.errors.append(error)
            self.log(str(error))
        if not alone or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW or not isinstance(error, CorpusdockError):
            self._halt.set()
