"""What Corpusdock keeps on the disk, and giving back what nothing needs."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from corpusdock.base import home
from corpusdock.base.errors import os_errors
from corpusdock.estimating import hugging_face
from corpusdock.estimating.volumes import folder_bytes
from corpusdock.jobs.handle import Job
from corpusdock.jobs.journal import Journal
from corpusdock.jobs.status import ENDED, JobStatus

_JOB_PREFIX = "corpusdock-"
_IN_MEMORY = "corpusdock-in-memory"
_UNCLAIMED_FOR_S = 24 * 3600
"""What has no lock or job to speak for it may be in the making, until it has lain unchanged this long."""


@dataclass(frozen=True)
class Storage:
    cache_bytes: int
    scratch_bytes: int
    orphaned_bytes: int
    """The part of the scratch space that no job or query needs."""
    abandoned_jobs: int
    """Cancelled jobs whose unfinished uploads or staged shards are still at their destinations."""
    hugging_face_bytes: int
    free_bytes: int
    """On the volume that holds the scratch folder."""
    cache_folder: str
    scratch_folder: str
    hugging_face_folder: str

    @property
    def freeable_bytes(self) -> int:
        return self.cache_bytes + self.orphaned_bytes


@dataclass(frozen=True)
class Cleaned:
    cache_bytes: int
    scratch_bytes: int
    jobs: int
    """How many cancelled jobs had their leftovers removed from their destinations."""
    problems: list[str]

    @property
    def freed_bytes(self) -> int:
        return self.cache_bytes + self.scratch_bytes


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _is_stale(path: Path) -> bool:
    with suppress(OSError):
        return time.time() - max(inner.lstat().st_mtime for inner in (path, *path.rglob("*"))) > _UNCLAIMED_FOR_S
    return False


def _is_abandoned(spill: Path) -> bool:
    """A query holds the lock in its folder for as long as it lives."""
    if not (spill / "lock").exists():
        return _is_stale(spill)
    try:
        with FileLock(spill / "lock", blocking=False):
            return True
    except (Timeout, OSError):
        return False


def _scratch(journal: Journal) -> Iterator[tuple[Path, bool]]:
    """Yield all that is in the scratch space, and whether it is an orphan."""
    root = home.scratch_dir()
    # Listed before the jobs are, so that a job which starts meanwhile is not taken for unknown.
    found, copies = _children(root), _children(root / _IN_MEMORY)
    xet_journals = _children(home.state_dir() / "uploads")
    jobs = {job.id: job for job in journal.statuses()}
    unfinished = [job for job in jobs.values() if job.state not in ENDED or journal.has_runner(job.id)]
    # A home folder may be shared with hosts whose jobs this one cannot see.
    alone = all(
        other == journal.folder for other in journal.folder.parent.iterdir() if (other / journal.path.name).exists()
    )
    elsewhere = {Path(job.settings.scratch, _JOB_PREFIX + job.id) for job in jobs.values() if job.settings.scratch}
    for path in (*found, *sorted(path for path in elsewhere - set(found) if path.exists())):
        job_id = path.name.removeprefix(_JOB_PREFIX)
        if path.name == _IN_MEMORY:
            sources = {job.source for job in unfinished}
            yield from ((copy, alone and str(copy) not in sources and _is_stale(copy)) for copy in copies)
        elif path.name.startswith("sql-"):
            yield path, _is_abandoned(path)
        elif path.name.startswith(_JOB_PREFIX):
            yield path, jobs[job_id] not in unfinished if job_id in jobs else alone
        else:
            yield path, path.name.startswith("tmp") and _is_stale(path)
    uploading = not alone or any(job.destination.startswith("hf://") for job in unfinished)
    yield from ((path, not uploading) for path in xet_journals)


def _abandoned(journal: Journal) -> list[JobStatus]:
    return [job for job in journal.statuses() if job.state == "cancelled" and job.error]


def _hugging_face_folders() -> list[Path]:
    named = (hugging_face.home(), hugging_face.hub_cache(), hugging_face.datasets_cache(), hugging_face.xet_cache())
    folders = {folder.resolve() for folder in named}
    return [folder for folder in folders if not folders & set(folder.parents)]


def storage() -> Storage:
    """Measure our cache and scratch space, and the Hugging Face cache."""
    journal = Journal()
    scratch = [(folder_bytes(path), orphan) for path, orphan in _scratch(journal)]
    with os_errors(home.scratch_dir()):
        free_bytes = shutil.disk_usage(home.scratch_dir()).free
    return Storage(
        cache_bytes=sum(map(folder_bytes, _children(home.cache_dir()))),
        scratch_bytes=sum(size for size, _ in scratch),
        orphaned_bytes=sum(size for size, orphan in scratch if orphan),
        abandoned_jobs=len(_abandoned(journal)),
        hugging_face_bytes=sum(map(folder_bytes, _hugging_face_folders())),
        free_bytes=free_bytes,
        cache_folder=os.fspath(home.cache_dir()),
        scratch_folder=os.fspath(home.scratch_dir()),
        hugging_face_folder=os.fspath(hugging_face.home()),
    )


def _remove(paths: Sequence[Path], problems: list[str], *, dry_run: bool) -> int:
    freed_bytes = 0
    for path in paths:
        freed_bytes += folder_bytes(path)
        if not dry_run:
            try:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            except FileNotFoundError:
                pass
            except OSError as error:
                problems.append(f"{path} could not be removed: {error.strerror}.")
            freed_bytes -= folder_bytes(path)
    return freed_bytes


def clean(*, dry_run: bool = False) -> Cleaned:
    """Free our cache, orphaned scratch space and what cancelled jobs left at their destinations.

    Whatever a live query or an unfinished job needs stays, be the job paused, interrupted or failed.
    """
    journal, problems = Journal(), list[str]()
    abandoned = _abandoned(journal)
    left = [] if dry_run else [Job(journal, job.id).cancel().error for job in abandoned]
    problems += filter(None, left)
    jobs = len(abandoned) - len(problems)
    cache_bytes = _remove(_children(home.cache_dir()), problems, dry_run=dry_run)
    scratch_bytes = _remove([path for path, orphan in _scratch(journal) if orphan], problems, dry_run=dry_run)
    return Cleaned(cache_bytes, scratch_bytes, jobs, problems)
