"""Turning a request into a job, so that the same request finds the same job again."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec

from corpusdock.base.errors import Refused
from corpusdock.jobs.handle import Job
from corpusdock.jobs.journal import ENDED, JobStatus, Journal


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def submit(
    draft: JobStatus,
    identity: Any,
    plan: Callable[[], tuple[Any, int]],
    *,
    still_done: Callable[[bytes, dict[str, dict[str, Any]]], bool],
    restart: bool,
    start: bool,
) -> Job:
    """Return the unfinished job with this identity, or a finished one whose result stands, or else a new one.

    `identity` is everything that affects the output. `plan` returns a new job's plan and its size in bytes, or
    refuses. `still_done` is given a finished job's plan and marks.
    """
    journal = Journal()
    key = digest([draft.kind, identity])
    with journal.lock(key[:32]):
        earlier = journal.latest(key)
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
            content, total_bytes = plan()
            job_id = journal.add(
                key, msgspec.structs.replace(draft, total_bytes=total_bytes), msgspec.json.encode(content)
            )
    job = Job(journal, job_id)
    return job.resume() if start else job
