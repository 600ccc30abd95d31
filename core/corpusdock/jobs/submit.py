"""Turning a request into a job, so that the same request finds the same job again."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from corpusdock.base.control import current
from corpusdock.base.errors import Refused
from corpusdock.jobs.handle import Job
from corpusdock.jobs.journal import Journal
from corpusdock.jobs.status import ENDED, JobStatus


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


@contextmanager
def _alone(journal: Journal, key: str) -> Iterator[None]:
    while True:
        with journal.claim(key[:32]) as held:
            if held:
                yield
                return
        current().sleep(0.05)


def submit(
    draft: JobStatus,
    identity: Any,
    plan: Callable[[], tuple[Any, dict[str, int]]],
    *,
    still_done: Callable[[bytes, dict[str, dict[str, Any]]], bool],
    restart: bool,
    start: bool,
    untouched: Callable[[dict[str, dict[str, Any]]], bool] = lambda marks: False,
) -> Job:
    """Return the unfinished job with this identity, or a finished one whose result stands, or else a new one.

    `identity` is everything that affects the output. `plan` returns a new job's plan and the sizes for its status, or
    refuses. `still_done` is given a finished job's plan and marks. `untouched` is given a failed job's marks, and
    says whether it stopped before its first write, in which case it is planned afresh.
    """
    journal = Journal()
    key = digest([draft.kind, identity])
    with _alone(journal, key):
        earlier = journal.latest(key)
        if earlier and earlier.state == "failed" and untouched(journal.marks(earlier.id)):
            journal.remove(earlier.id)
            earlier = None
        if earlier and earlier.state not in ENDED and restart:
            earlier = Job(journal, earlier.id).cancel()
            if earlier.state not in ENDED:
                raise Refused(f"Job {earlier.id} cannot be cleared away for a restart. {earlier.error}")
        if earlier and earlier.state not in ENDED:
            job_id = earlier.id
            # The scratch folder holds the work done so far, so it stays where it is.
            settings = msgspec.structs.replace(draft.settings, scratch=earlier.settings.scratch)
            journal.update(job_id, settings=settings)
        elif (
            earlier
            and earlier.state == "done"
            and not restart
            and still_done(journal.plan(earlier.id), journal.marks(earlier.id))
        ):
            job_id = earlier.id
        else:
            content, sizes = plan()
            job_id = journal.add(key, msgspec.structs.replace(draft, **sizes), msgspec.json.encode(content))
    job = Job(journal, job_id)
    return job.resume() if start else job
