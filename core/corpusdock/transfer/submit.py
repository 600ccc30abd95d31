"""Starting a copy."""

import os
from typing import Any

import msgspec

from corpusdock.base.units import parse_size
from corpusdock.jobs.handle import Job
from corpusdock.jobs.journal import JobStatus, Settings
from corpusdock.jobs.submit import submit
from corpusdock.stores import locate
from corpusdock.transfer.ends import listing
from corpusdock.transfer.plan import CopyPlan, choose_files, plan_copy
from corpusdock.transfer.work import destination_versions


def copy(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    public: bool = False,
    restart: bool = False,
    limit_rate: str | int | None = None,
    src_connection: str | None = None,
    dest_connection: str | None = None,
    start: bool = True,
) -> Job:
    """Copy a file, or a folder's contents, into the folder `destination`. The same call again resumes the job.

    The job runs in a process of its own, unless `start` is false: then call `job.run()` or `job.resume()`.
    """
    origin, target = locate(source, src_connection), locate(destination, dest_connection)
    settings = Settings(limit_bytes_per_s=None if limit_rate is None else parse_size(limit_rate))

    def plan() -> tuple[CopyPlan, int]:
        made = plan_copy(origin, target, overwrite=overwrite, public=public)
        return made, sum(item.entry.size_bytes for item in made.items if not item.identical)

    def still_done(saved: bytes, marks: dict[str, dict[str, Any]]) -> bool:
        earlier = msgspec.json.decode(saved, type=CopyPlan)
        unchanged = choose_files(origin, listing(origin))[0] == [item.entry for item in earlier.items]
        return unchanged and destination_versions(earlier) == marks[""]["versions"]

    draft = JobStatus(
        kind="copy", source=origin.url, destination=target.url, destination_key=target.key, settings=settings
    )
    return submit(draft, [origin.key, target.key, overwrite], plan, still_done=still_done, restart=restart, start=start)
