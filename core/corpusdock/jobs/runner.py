"""The runner: the one process that holds a job's lock, does its work and writes its status."""

import shutil
import time
import traceback
from collections.abc import Callable
from concurrent.futures import wait

from filelock import Timeout

from corpusdock.base.control import Control
from corpusdock.base.errors import CorpusdockError
from corpusdock.base.process import resolve
from corpusdock.base.threads import spawn
from corpusdock.jobs.journal import ENDED, JobStatus, Journal
from corpusdock.jobs.run import Run, Work
from corpusdock.jobs.tasks import patiently

MOST_RUNNING_JOBS = 3
TICK_S = 0.2
_GRACE_S = 1

_KINDS = {"copy": "corpusdock.transfer.work:CopyWork", "shard": "corpusdock.sharding.work:ShardWork"}

Watch = Callable[[JobStatus], None]


def run_job(journal: Journal, job_id: str, watch: Watch = lambda status: None) -> bool:
    """Run a job until it ends or is asked to stop. Return False at once if another runner has it."""
    lock = journal.lock(job_id)
    try:
        # Anyone who reads a status holds the lock for an instant.
        lock.acquire(timeout=0.5, poll_interval=0.01)
    except Timeout:
        return False
    try:
        _run_locked(journal, job_id, watch)
    except KeyboardInterrupt:
        journal.update(job_id, state="paused", reason=None, bytes_per_s=0)
        raise
    finally:
        lock.release()
    return True


def _run_locked(journal: Journal, job_id: str, watch: Watch) -> None:
    if journal.status(job_id).state in ENDED:
        return
    while not journal.request(job_id) and not _admit(journal, job_id):
        watch(journal.status(job_id))
        time.sleep(TICK_S)
    ending = {} if journal.request(job_id) else _carry_out(journal, journal.status(job_id), watch)
    request = journal.request(job_id)
    if ending.get("state") != "done" and request == "cancel":
        ending = _clean_up(journal, journal.status(job_id))
    with journal.transaction():
        status = journal.update(job_id, phase="", reason=None, bytes_per_s=0, **(ending or {"state": "paused"}))
        journal.ask(job_id, None)
        journal.write_log(job_id, status.error or status.state.capitalize())


def _admit(journal: Journal, job_id: str) -> bool:
    """Mark the job as running if its turn has come; otherwise say what it is waiting for."""
    with journal.transaction():
        statuses = journal.statuses()
        own = next(status for status in statuses if status.id == job_id)
        running = [status for status in statuses if status.state in ("running", "waiting") and status is not own]
        reason = None
        if len(running) >= MOST_RUNNING_JOBS:
            reason = f"{len(running)} other jobs are running."
        for other in running:
            keys = sorted((own.destination_key, other.destination_key))
            if keys[1].startswith(keys[0]):
                reason = f"Job {other.id} is writing to {other.destination}."
        if reason is None or reason != own.reason:
            journal.update(job_id, state="queued" if reason else "running", reason=reason, error=None, error_kind=None)
    return reason is None


def _work(status: JobStatus, run: Run) -> Work:
    work: Work = resolve(_KINDS[status.kind])(run)
    return work


def _carry_out(journal: Journal, status: JobStatus, watch: Watch) -> dict[str, object]:
    """Return the fields that end the job, or none if it was asked to stop."""
    run = Run(journal, status)
    outcome = spawn(lambda: patiently(lambda: _work(status, run).carry_out(), run.control))
    try:
        while wait([outcome], TICK_S).not_done:
            watch(journal.update(status.id, **run.progress()))
            if journal.request(status.id):
                return {}
        journal.update(status.id, **run.progress())
        notes = outcome.result()
    except Exception as error:
        return _failure(journal, status.id, error)
    finally:
        run.control.cancel()
        wait([outcome], _GRACE_S)
        run.over = True
    shutil.rmtree(run.scratch, ignore_errors=True)
    total = journal.status(status.id).total_bytes
    return {"state": "done", "done_bytes": total, "notes": notes}


def _clean_up(journal: Journal, status: JobStatus) -> dict[str, object]:
    run = Run(journal, status)
    shutil.rmtree(run.scratch, ignore_errors=True)
    try:
        with Control().active():
            _work(status, run).clean_up()
    except Exception as error:
        return _failure(journal, status.id, error)
    return {"state": "cancelled", "error": None, "error_kind": None}


def _failure(journal: Journal, job_id: str, error: Exception) -> dict[str, object]:
    if not isinstance(error, CorpusdockError):
        journal.write_log(job_id, "".join(traceback.format_exception(error)))
        error = CorpusdockError(f"The job failed unexpectedly ({error!r}). Its log has the details.")
    return {"state": "failed", "error": str(error), "error_kind": type(error).__name__}


def main(job_id: str) -> None:
    run_job(Journal(), job_id)
