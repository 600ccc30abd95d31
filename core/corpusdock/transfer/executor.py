"""Running the tasks of a copy in the runner's own threads."""

from collections.abc import Callable
from typing import Any

from corpusdock.jobs.tasks import Task, TaskContext, patiently, plain


class Steps:
    """An executor for a copy, whose tasks share the runner's connections and so its batches and limits."""

    def __init__(self, slots: int, step: Callable[[Any, TaskContext], Any]) -> None:
        self.slots = slots
        self._step = step

    def run(self, task: Task, context: TaskContext) -> Any:
        return plain(patiently(lambda: self._step(task.payload, context), context))

    def close(self) -> None:
        """A thread stops by itself, when its context is cancelled."""
