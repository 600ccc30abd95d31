"""Making a shard job's tasks, and choosing where they run."""

import os
from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from corpusdock.base.errors import NotFound, os_errors
from corpusdock.base.threads import cores
from corpusdock.base.units import GIB, MIB
from corpusdock.disk.leftovers import staging_path
from corpusdock.jobs.run import RECEIPT, Run
from corpusdock.jobs.tasks import Executor, Task, TaskContext, Threads
from corpusdock.jobs.workers import Workers
from corpusdock.sharding.plan.plan import ShardPlan
from corpusdock.sharding.plan.scratch import scratch_need
from corpusdock.sharding.run.preparing import prepared_steps
from corpusdock.sharding.run.scratch_space import ScratchSpace
from corpusdock.sharding.run.spans import spans_of
from corpusdock.sharding.run.spill_files import DIVIDED
from corpusdock.sharding.run.spill_tasks import Spilled
from corpusdock.sharding.run.task_spec import DRAFTS, INPUTS, FromSource, Input, TaskSource, TaskSpec, pipelines_of
from corpusdock.stores import Entry, File, StoreSpec
from corpusdock.stores.registry import connect
from corpusdock.transfer.ends import End

_WORTH_A_PROCESS_BYTES = 64 * MIB
_WORTH_A_PROCESS_WITHOUT_LOCK_BYTES = GIB
_CORES_FOR_ONE_PROCESS = 4
_WORTH_A_PROCESS_TASKS = 4
_MOST_THREADS = min(max(cores(), 6), 16)
"""For each step of a task. Every thread has blocks or pieces in flight, so this bounds a task's memory."""
_MOST_THREADS_TOKENISING = 4
_THREADS_ON_A_CLUSTER = 2


class _Check(Struct, frozen=True):
    token_path: str
    token: str
    sources: list[tuple[StoreSpec, Entry]]
    destinations: list[End]
    public: bool


def check_worker(payload: Any, _context: TaskContext) -> None:
    """Raise unless this host, with its own credentials, reaches the scratch folder, the source and the destination."""
    check = msgspec.convert(payload, _Check)
    path = Path(check.token_path)
    if not path.is_file() or check.token not in path.read_text():
        raise NotFound(
            "It does not see the job's scratch folder.", remedy="Give {scratch} a folder on storage that all share."
        )
    for store, entry in check.sources:
        File(connect(store), entry).read(0, 1)
    for destination in (end.place() for end in check.destinations):
        destination.store.uploader().check(destination.path, public=check.public)
        if not destination.store.remote and not os.path.isdir(destination.path):
            raise NotFound(f"It does not see {destination.url}. Choose a destination on storage that all share.")


class Dispatcher:
    """Serves one generation of a job: its tasks under the schema from the sample, or under the widened one."""

    def __init__(self, run: Run, plan: ShardPlan, sources: list[TaskSource], generation: str) -> None:
        self.run, self.plan = run, plan
        self._sources, self._generation = sources, generation
        self.space = ScratchSpace(str(run.scratch / generation), run.settings.scratch_limit_bytes)
        self.space.remove(DRAFTS, DIVIDED)
        self._kept_bytes: dict[str, int] = {}
        self._options = plan.options.with_steps(prepared_steps(run, plan.options.listed_steps()))
        self.pipelines = pipelines_of(
            self._options, sources, plan.pipeline_bytes, plan.passes_lines, bool(plan.rejects)
        )
        self._spans = spans_of(self.pipelines[0], bool(plan.rejects))
        self._workers = run.settings.workers or cores()
        if run.settings.cluster:
            self._workers = self._check_cluster(run.settings.cluster)
        self.need = scratch_need(
            self._options,
            plan.splits,
            remote=plan.destination.place().store.remote,
            workers=self._workers,
            limit_bytes=run.settings.scratch_limit_bytes,
            rejects=bool(plan.rejects),
        )

    def advance(self, kind: str, number: int = 0) -> None:
        """Say which part of the whole job the next tasks are."""
        self.run.span(*self._spans[kind, number], self.plan.source_bytes)

    def get(self, name: str) -> Any:
        return self.run.get(f"{self._generation}/{name}")

    def put(self, name: str, value: Any) -> None:
        self.run.put(f"{self._generation}/{name}", value)

    def keep(self, name: str, value: Any) -> str:
        """Write what is too long for a task's message to a file that the task can read, and return its path."""
        content, folder = msgspec.json.encode(value), self.space.folder(INPUTS, "all")
        self._kept_bytes[name] = len(content)
        self.space.claim(folder, sum(self._kept_bytes.values()))
        with os_errors(folder):
            (folder / ".new").write_bytes(content)
            os.replace(folder / ".new", folder / name)
        return str(folder / name)

    def named(self, function: Callable[..., Any], label: str, payload: Any, size_bytes: int = 0) -> Task:
        name = function.__name__
        return Task(f"{self._generation}/{name}/{label}", f"{function.__module__}:{name}", payload, size_bytes)

    def task(
        self,
        function: Callable[..., Any],
        label: str,
        split: str,
        inputs: Sequence[Input],
        **more: Any,
    ) -> Task:
        plan = self.plan
        delivered = plan.of_rejects() if more.get("reviews") else plan
        destination, extends = delivered.destination, delivered.extends
        spec = TaskSpec(
            label=label,
            inputs_path=self.keep(label, inputs),
            space=self.space,
            sources=self._sources,
            source_bytes=plan.pipeline_bytes,
            options=self._options,
            passes_lines=plan.passes_lines,
            rejects=bool(plan.rejects),
            piece_bytes=plan.splits[plan.origin(split)].piece_bytes,
            block_bytes=plan.splits[plan.origin(split)].block_bytes,
            threads=1,
            split=split,
            drawn_from=plan.drawn_from,
            destination=destination.spec,
            staging=f"{staging_path(destination.place(), self.run.id)}/{self._generation}",
            schema=extends.schema if extends and not delivered.passes_lines else b"",
            appends=extends.appends + 1 if extends else 0,
            overhead_bytes=plan.overhead_bytes,
            overlaps=self.need.overlaps,
            **more,
        )
        return self.named(function, label, spec, sum(given.size_bytes for given in inputs))

    def spill(
        self, phase: str, function: Callable[..., Any], sources: Sequence[FromSource], prefix: str, **more: Any
    ) -> dict[str, Spilled]:
        """Run a spilling task on each partition, and return their receipts by label."""
        tasks = [
            self.task(function, f"{prefix}p{source.partition.index}", source.partition.split, [source], **more)
            for source in sources
        ]
        receipts = self.execute(phase, tasks)
        return {task.payload.label: msgspec.convert(one, Spilled) for task, one in zip(tasks, receipts, strict=True)}

    def execute(self, phase: str, tasks: Sequence[Task], *, writes: bool = False, **callbacks: Any) -> list[Any]:
        """Run the tasks that are left, and return every receipt."""
        left = [task.size_bytes for task in tasks if RECEIPT not in self.run.marks.get(task.key, {})]
        if not left:
            return [self.run.marks[task.key][RECEIPT] for task in tasks]
        self.run.phase(phase)
        settings = self.run.settings
        limited = settings.scratch_limit_bytes and (writes or not isinstance(tasks[0].payload, TaskSpec))
        executor = self._executor(min(self.need.slots if limited else self._workers, len(left)), left)
        most = _MOST_THREADS_TOKENISING if writes and self._options.tokenizers else _MOST_THREADS

        def with_threads(task: Task) -> Task:
            if not isinstance(task.payload, TaskSpec):
                return task
            share = ceil(self._workers * max(task.size_bytes / max(sum(left), 1), 1 / executor.slots))
            threads = _THREADS_ON_A_CLUSTER if settings.cluster else min(share, self._workers, most)
            return replace(task, payload=replace(task.payload, threads=threads))

        return self.run.execute([with_threads(task) for task in tasks], executor, **callbacks)

    def _executor(self, slots: int, sizes: Sequence[int]) -> Executor:
        if address := self.run.settings.cluster:
            from corpusdock.jobs.cluster import Cluster

            return Cluster(address, slots)
        # One task uses many cores by itself, so processes pay only when several have real work.
        beside_the_largest = sum(sizes) - max(sizes)
        asked_for = self.run.settings.workers and len(sizes) >= _WORTH_A_PROCESS_TASKS
        unlocked = self._workers <= _CORES_FOR_ONE_PROCESS and not any(s.holds_lock for s in self.pipelines[0].steps)
        worth_bytes = _WORTH_A_PROCESS_WITHOUT_LOCK_BYTES if unlocked else _WORTH_A_PROCESS_BYTES
        if slots > 1 and (beside_the_largest > worth_bytes or asked_for):
            return Workers(slots)
        return Threads(min(slots, 2))

    def _check_cluster(self, address: str) -> int:
        """Raise unless every worker can do this job. Return how many tasks to run at once."""
        from corpusdock.jobs.cluster import Cluster

        self.run.phase("Checking the cluster")
        plan, token = self.plan, uuid4().hex
        entries = {partition.source: partition.slices[0].file.entry for partition in plan.partitions}
        sources = [(plan.sources[index].pinned, entry) for index, entry in entries.items()]
        destinations = [end for end in (plan.destination, plan.rejects) if end]
        check = _Check(self.keep("check", token), token, sources, destinations, plan.public)
        cluster = Cluster(address, 1)
        try:
            slots = cluster.check(self.named(check_worker, "", check), self.run.control)
        finally:
            cluster.close()
        return self.run.settings.workers or slots
