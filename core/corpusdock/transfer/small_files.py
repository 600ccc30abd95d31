"""Copying small files in batches, to a store where that is cheaper."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from corpusdock.base.errors import Damaged
from corpusdock.jobs.tasks import Task, TaskContext, patiently
from corpusdock.stores import Entry, File, Store
from corpusdock.stores.uploads import Sent, Staging


class SmallFiles:
    """The `Batching` of a copy, whose tasks each hold an entry of `source`."""

    def __init__(
        self,
        source: Store,
        staging: Staging,
        path_of: Callable[[Entry], str],
        may_replace: Callable[[str], bool],
    ) -> None:
        self._source = source
        self._staging = staging
        self._path_of = path_of
        self._may_replace = may_replace
        self._staged: dict[str, Sent] = {}

    def stage(self, task: Task, context: TaskContext) -> bool:
        source, path = File(self._source, task.payload), self._path_of(task.payload)
        try:
            sent = patiently(lambda: self._staging.stage(source, path, context.progress), context)
        except Damaged as error:
            context.log(f"Trying once more: {error}")
            return False
        if sent:
            self._staged[task.key] = sent
        return sent is not None

    def settle(self, tasks: Sequence[Task]) -> dict[str, Any]:
        staged = [self._staged.pop(task.key) for task in tasks]
        arrived = self._staging.settle([(sent, self._may_replace(sent.path)) for sent in staged])
        receipts = zip(tasks, msgspec.to_builtins(staged), arrived, strict=True)
        return {task.key: receipt for task, receipt, is_there in receipts if is_there}
