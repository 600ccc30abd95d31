"""Finishing small tasks many at a time, so that they share one sync of the disk and one write of the journal."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from corpusdock.jobs.tasks import Task, TaskContext

# A kill loses at most the batch that is being settled and the one that is filling.
_MOST_TASKS = 2000
_MOST_BYTES = 16_000_000


class Batching(Protocol):
    """A cheaper way to do some tasks, in two steps. A task that either step turns down is run in the usual way."""

    def stage(self, task: Task, context: TaskContext) -> bool:
        """Do what the task cannot share with others, and return whether that was possible. Any thread may call it."""

    def settle(self, tasks: Sequence[Task]) -> dict[str, Any]:
        """Make staged work last, and return the receipts by key of the tasks that are now done. Calls never overlap."""


class Batch:
    """The tasks that are staged and not yet settled. Threads may share it."""

    def __init__(self, batching: Batching, record: Callable[[list[tuple[Task, Any]]], None]) -> None:
        self._batching = batching
        self._record = record
        self._tasks: list[Task] = []
        self._size_bytes = 0
        self._guard = threading.Lock()
        self._settling = threading.Lock()

    @property
    def is_settling(self) -> bool:
        return self._settling.locked()

    @property
    def is_empty(self) -> bool:
        return not self._tasks

    def _is_full(self) -> bool:
        return len(self._tasks) >= _MOST_TASKS or self._size_bytes >= _MOST_BYTES

    def add(self, task: Task) -> list[Task]:
        """Add a staged task. If that fills the batch, do as `settle` does, which holds back a thread that is ahead."""
        with self._guard:
            self._tasks.append(task)
            self._size_bytes += task.size_bytes
        return self.settle(only_if_full=True) if self._is_full() else []

    def settle(self, *, only_if_full: bool = False) -> list[Task]:
        """Settle and record the tasks so far. Return those that were turned down."""
        with self._settling:
            with self._guard:
                if not self._tasks or (only_if_full and not self._is_full()):
                    return []
                tasks, self._tasks, self._size_bytes = self._tasks, [], 0
            receipts = self._batching.settle(tasks)
            self._record([(task, receipts[task.key]) for task in tasks if task.key in receipts])
        return [task for task in tasks if task.key not in receipts]
