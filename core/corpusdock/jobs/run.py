"""One run of a job: what a kind of job uses to carry out its plan, and the progress that results."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from corpusdock.base import home
from corpusdock.base.control import RateLimit
from corpusdock.base.errors import Cancelled, CorpusdockError, DiskFull
from corpusdock.base.units import plural
from corpusdock.jobs.batches import Batching
from corpusdock.jobs.execution import Execution
from corpusdock.jobs.journal import Journal
from corpusdock.jobs.status import JobStatus
from corpusdock.jobs.tasks import Executor, JobControl, Task, TaskContext, patiently, plain

RECEIPT = "receipt"
PUBLISHING = "publishing"
"""The mark of a job that has begun to change what readers see, so that it can no longer just be dropped."""
_JOB = ""
_RATE_WINDOW_S = 5
_REPEAT_IN_LOG_S = 600


class Work(Protocol):
    """A kind of job. It is built from the saved plan, as `Work(run)`."""

    def carry_out(self) -> list[str]:
        """Do whatever is left, and return notes for the user. Any step may be cut short by a kill."""

    def options(self) -> dict[str, Any]:
        """Return the keywords that would start this job again, apart from those of every kind of job."""

    def clean_up(self) -> list[str]:
        """Remove what an unfinished job has left behind, and return notes for the user."""


class Run:
    def __init__(self, journal: Journal, status: JobStatus) -> None:
        self.id = status.id
        self.settings = status.settings
        self.plan = journal.plan(status.id)
        self.marks = journal.marks(status.id)
        """What each task has saved. Its receipt, once it has one, is under `RECEIPT`."""
        self.resumed = bool(self.marks)
        self.was_cancelled = status.state == "cancelled"
        rate = status.settings.limit_bytes_per_s
        self.control = JobControl(partial(self._report, _JOB), RateLimit(rate) if rate else None)
        self.over = False
        """Set once the runner has let go of the job. A thread that is still stuck may then record nothing."""
        self._journal = journal
        self._guard = threading.Lock()
        self._phase, self._retries = "Checking", status.retries
        self._total_bytes, self._finished_bytes = status.total_bytes, status.done_bytes
        self._span: tuple[float, float, int] | None = None
        self._reached_bytes = status.done_bytes
        self._partial_bytes: dict[str, int] = {}
        self._waits: dict[str, tuple[str, float]] = {}
        self._history: deque[tuple[float, int]] = deque()
        self._moved_at = self._lacked_credentials_at = 0.0
        self._files = [status.done_files, status.total_files]
        self._logged_at: dict[str, float] = {}

    @property
    def scratch(self) -> Path:
        """This job's own scratch folder, which the runner removes when the job ends."""
        return Path(self.settings.scratch or home.scratch_dir()) / f"corpusdock-{self.id}"

    def get(self, name: str) -> Any:
        return self.marks.get(_JOB, {}).get(name)

    def put(self, name: str, value: Any) -> None:
        """Record something about the job as a whole."""
        self._report(_JOB, "save", name, plain(value))

    def replan(self, plan: bytes) -> None:
        """Begin afresh under a new plan."""
        self._journal.replan(self.id, plan)
        self.plan, self.marks, self.resumed, self._reached_bytes = plan, {}, False, 0

    def forget(self, key: str) -> None:
        """Drop all that a task has saved, so that it starts afresh."""
        self._journal.forget(self.id, key)
        self.marks.pop(key, None)

    def log(self, message: str) -> None:
        self._report(_JOB, "log", message)

    def phase(self, name: str) -> None:
        if name != self._phase:
            self._phase = name
            self.log(name)

    def span(self, start: float, stop: float, total_bytes: int) -> None:
        """Have the next tasks move the progress between two fractions of `total_bytes`. It then never goes back."""
        with self._guard:
            self._span, self._total_bytes, self._finished_bytes = (start, stop, total_bytes), 0, 0
            self._partial_bytes.clear()

    def execute(
        self,
        tasks: Sequence[Task],
        executor: Executor,
        *,
        per_file: bool = False,
        batching: Batching | None = None,
        sparing: bool = False,
        done: Callable[[Task, Any], None] = lambda task, receipt: None,
        saved: Callable[[Task, str, Any], None] = lambda task, name, value: None,
    ) -> list[Any]:
        """Run the tasks that have no receipt yet, and return every receipt in order. Progress follows these tasks.

        The first error stops the others and is raised. With `per_file`, each task counts as a file, its receipt
        replaces its other marks, and the others go on after an error unless they all seem to be failing.

        Each task is offered to `batching` first. With `sparing`, the executor's slots fill only while tasks are slow.

        `done` is called from other threads, after each new receipt is saved, and so is `saved`, after each mark that
        a task saves on its way. An error from `done` stops everything.
        """
        waiting = deque(task for task in tasks if RECEIPT not in self.marks.get(task.key, {}))
        with self._guard:
            self._total_bytes = sum(task.size_bytes for task in tasks)
            self._finished_bytes = self._total_bytes - sum(task.size_bytes for task in waiting)
            self._partial_bytes.clear()
            self._history.clear()
            self._files = [len(tasks) - len(waiting), len(tasks)] if per_file else [0, 0]
        context, record = partial(self._context, saved), partial(self._record, per_file)
        execution = Execution(executor, waiting, context, record, done, self.log, per_file, batching, sparing)
        execution.carry_out(self.control.stopped, lambda: self.over)
        errors = execution.errors
        self.control.check()
        if len(errors) > 1 and per_file and all(isinstance(error, CorpusdockError) for error in errors):
            # The first error keeps its class, which is what callers react to.
            errors[0].args = (f"{errors[0]} {plural(len(errors) - 1, 'other file')} failed too; see the job's log.",)
        if errors:
            raise errors[0]
        return [self.marks[task.key][RECEIPT] for task in tasks]

    def _context(self, saved: Callable[[Task, str, Any], None], task: Task) -> TaskContext:
        def report(event: str, *values: Any) -> None:
            self._report(task.key, event, *values)
            if event == "save":
                saved(task, *values)

        return TaskContext(dict(self.marks.get(task.key, {})), report, self.control.limit)

    def _record(self, per_file: bool, finished: list[tuple[Task, Any]]) -> None:
        self._save(RECEIPT, {task.key: receipt for task, receipt in finished})
        for task, receipt in finished:
            if per_file and len(self.marks[task.key]) > 1:
                self.marks[task.key] = {RECEIPT: receipt}
                with suppress(DiskFull):
                    self._journal.forget(self.id, task.key, but=RECEIPT)
        with self._guard:
            for task, _ in finished:
                self._files[0] += per_file
                self._partial_bytes.pop(task.key, None)
                self._finished_bytes += task.size_bytes
            self._moved_at = time.monotonic()

    def _save(self, name: str, values: dict[str, Any]) -> None:
        """Save one mark of each of some tasks, which are given by their keys."""
        if self.over:
            raise Cancelled("The job has stopped.")
        patiently(lambda: self._journal.mark_all(self.id, name, values), self.control)
        for key, value in values.items():
            self.marks.setdefault(key, {})[name] = value

    def _report(self, key: str, event: str, *values: Any) -> None:
        if event == "save":
            self._save(values[0], {key: values[1]})
        elif event == "log":
            with suppress(DiskFull):
                self._journal.write_log(self.id, values[0])
        elif event == "lacks credentials":
            self._lacked_credentials_at = time.monotonic()
        elif event == "progress":
            with self._guard:
                if values[0] > self._partial_bytes.get(key, 0):
                    self._partial_bytes[key], self._moved_at = values[0], time.monotonic()
        elif event == "wait":
            reason, seconds = values
            now = time.monotonic()
            with self._guard:
                repeated = reason in self._logged_at and now - self._logged_at[reason] < _REPEAT_IN_LOG_S
                if not repeated:
                    self._logged_at[reason] = now
                self._waits[key] = reason, max(now + seconds, self._waits.get(key, ("", 0))[1])
                self._retries += 1
            if not repeated:
                self.log(f"Trying again: {reason}")

    def progress(self) -> dict[str, Any]:
        """Return the fields of the job's status that change as it runs."""
        now = time.monotonic()
        with self._guard:
            done = min(self._finished_bytes + sum(self._partial_bytes.values()), self._total_bytes)
            total = self._total_bytes
            if self._span:
                (start, stop, total), share = self._span, done / max(self._total_bytes, 1)
                done = self._reached_bytes = max(self._reached_bytes, int(total * (start + (stop - start) * share)))
            self._waits = {key: (why, until) for key, (why, until) in self._waits.items() if until > now - 0.5}
            reason = next((why for why, _ in self._waits.values()), None) if now - self._moved_at > 0.5 else None
            if self._moved_at:
                self._history.append((now, done))
            while self._history and self._history[0][0] < now - _RATE_WINDOW_S:
                self._history.popleft()
            then, before = self._history[0] if self._history else (now, done)
        return {
            "state": "waiting" if reason else "running",
            "phase": self._phase,
            "reason": reason,
            "lacks_credentials": bool(reason) and now - self._lacked_credentials_at < _RATE_WINDOW_S,
            "done_files": self._files[0],
            "total_files": self._files[1],
            "done_bytes": done,
            "total_bytes": total,
            "bytes_per_s": (done - before) / (now - then) if now > then else 0,
            "retries": self._retries,
        }
