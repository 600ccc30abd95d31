"""A job, as the library presents it."""

import subprocess
import time
from typing import Self

from corpusdock.base import process
from corpusdock.base.errors import Cancelled, CorpusdockError, Refused, rebuild
from corpusdock.base.threads import spawn
from corpusdock.jobs.journal import ENDED, JobStatus, Journal
from corpusdock.jobs.runner import Watch, run_job

_POLL_S = 0.05


class Job:
    """A handle on a job in the journal. Dropping it, or ending the program, does not stop the job."""

    def __init__(self, journal: Journal, job_id: str) -> None:
        self._journal = journal
        self.id = job_id

    def __repr__(self) -> str:
        status = self.status()
        return f"<Job {self.id}: {status.kind} to {status.destination}, {status.state}>"

    def status(self) -> JobStatus:
        return self._journal.status(self.id)

    @property
    def state(self) -> str:
        return self.status().state

    def log(self) -> list[tuple[float, str]]:
        """Return the job's log, as times and messages."""
        return self._journal.log(self.id)

    def _queue(self) -> bool:
        """Get ready for a new runner, and return whether one is needed."""
        while self._journal.request(self.id) == "pause" and self._journal.has_runner(self.id):
            time.sleep(_POLL_S)
        with self._journal.transaction():
            if self.state in ENDED or self._journal.has_runner(self.id):
                return False
            if self._journal.request(self.id) == "pause":
                self._journal.ask(self.id, None)
            self._journal.update(self.id, state="queued", reason=None, error=None, error_kind=None)
        return True

    def resume(self) -> Self:
        """Start or continue the job in a process of its own, unless it is running or has ended."""
        if self.state == "cancelled":
            raise Refused(f"Job {self.id} was cancelled. Start it afresh with its original command.")
        if self._queue():
            with self._journal.output_path(self.id).open("ab") as output:
                runner = process.start(
                    "runner", self.id, detached=True, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
            spawn(runner.wait)
        return self

    def run(self, watch: Watch = lambda status: None) -> JobStatus:
        """Do the job in this process, so that it stops when the process does. Raises as `wait` does.

        If another process is already running it, this waits for that one.
        """
        if self._queue():
            run_job(self._journal, self.id, watch)
        return self.wait(watch=watch)

    def wait(self, timeout: float | None = None, *, watch: Watch = lambda status: None) -> JobStatus:
        """Return the final status once the job is done, or raise whatever stopped it short of that."""
        status = self._settle(timeout, watch)
        if status.state == "failed":
            raise rebuild(status.error_kind or "", status.error or "")
        if status.state == "cancelled":
            raise Cancelled(f"Job {self.id} was cancelled.")
        if status.state != "done":
            raise CorpusdockError(f"Job {self.id} is {status.state}. Continue with `corpusdock jobs resume {self.id}`.")
        return status

    def _settle(self, timeout: float | None = None, watch: Watch = lambda status: None) -> JobStatus:
        deadline = None if timeout is None else time.monotonic() + timeout
        while (status := self.status()).active:
            watch(status)
            if deadline is not None and time.monotonic() > deadline:
                raise TimeoutError(f"Job {self.id} is still {status.state}.")
            time.sleep(_POLL_S)
        watch(status)
        return status

    def pause(self) -> JobStatus:
        """Stop the job, keeping what it has done, and return once it has stopped."""
        return self._stop("pause") if self.state not in ("failed", "paused") else self.status()

    def cancel(self) -> JobStatus:
        """Stop the job for good and remove its temporary files. Files that it has published stay."""
        return self._stop("cancel")

    def _stop(self, request: str) -> JobStatus:
        if self.state not in ENDED:
            self._journal.ask(self.id, request)
            # With no runner to see the request, or one that ends without seeing it, it is carried out here.
            while self._journal.request(self.id) and self.state not in ENDED:
                if self._journal.has_runner(self.id) or not run_job(self._journal, self.id):
                    time.sleep(_POLL_S)
        return self.status()


def list_jobs() -> list[JobStatus]:
    """Return the status of every job on this host, oldest first."""
    return Journal().statuses()


def get_job(job_id: str) -> Job:
    journal = Journal()
    return Job(journal, journal.status(job_id).id)
