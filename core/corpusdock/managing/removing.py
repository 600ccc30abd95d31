"""Deleting a file or a folder. Many files are a job."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from corpusdock.base.errors import Refused
from corpusdock.base.units import plural
from corpusdock.jobs.run import Run
from corpusdock.jobs.status import JobStatus
from corpusdock.jobs.submit import submit
from corpusdock.jobs.tasks import Task, TaskContext
from corpusdock.managing.outcome import Affected, affected, describe, locate_exactly, refuse_busy, through_job
from corpusdock.stores import Entry, Place
from corpusdock.stores.managers import manager_of
from corpusdock.transfer.deleting import BATCH_FILES, delete_planned
from corpusdock.transfer.ends import End
from corpusdock.transfer.executor import Steps


class RemovalPlan(msgspec.Struct, frozen=True):
    target: End
    entries: list[Entry]
    is_folder: bool

    def carry_out(self, progress: Callable[[Sequence[Entry]], None] = lambda batch: None) -> list[str]:
        place = self.target.place()
        notes = delete_planned(place, self.entries, progress)
        manager = manager_of(place.store)
        if self.is_folder:
            manager.remove_empty(place.path) if place.path else manager.remove_root()
        return (
            notes + [f"The repo's history still holds {'them' if self.is_folder else 'it'}."] * place.store.dataset_repo
        )


def _files_in(place: Place, *, recursive: bool) -> list[Entry]:
    manager = manager_of(place.store)
    if place.path or not manager.has_buckets:
        manager.refuse_root(place.path)
    files = manager.files(place.path)
    first = next(files, None)
    if first is None:
        return []
    manager.refuse_root(place.path)
    if not recursive:
        raise Refused(f"{place.url} is a folder that holds files.", remedy="Use {recursive} to delete all of them.")
    return [first, *files]


def rm(
    url: str | os.PathLike[str],
    *,
    recursive: bool = False,
    dry_run: bool = False,
    confirm: Callable[[Affected], object] | None = None,
    connection: str | None = None,
    start: bool = True,
) -> Affected:
    """Delete a file, an empty folder or bucket, or with `recursive` a folder and all that is in it.

    `confirm` is shown what would go, and raises to prevent it. Nothing else is deleted, whatever appears meanwhile.
    Over 1,000 files are a job, which runs in this process, or without `start` is left to the caller.
    """
    place = locate_exactly(url, connection)
    found = describe(place)
    entries = [found] if found.kind == "file" else _files_in(place, recursive=recursive)
    refuse_busy(place)
    result, plan = affected(place, entries), RemovalPlan(End.of(place), entries, found.kind == "folder")
    if dry_run:
        return result
    if confirm:
        confirm(result)
    # The journal cannot hold a name that is not text.
    if len(entries) <= BATCH_FILES or any("\ufffd" in name for name in result.names):
        return replace(result, done=True, notes=plan.carry_out())
    ends: dict[str, Any] = {"source": place.url, "destination": place.url, "destination_key": place.key}
    job = submit(
        JobStatus(kind="delete", dest_connection=connection, **ends),
        [place.key],
        lambda: (plan, {"total_bytes": result.size_bytes}),
        still_done=lambda saved, marks: False,
        # What is left has just been listed and agreed to, which an earlier plan has not.
        restart=True,
        start=False,
    )
    return through_job(result, job, start=start)


class RemovalWork:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.plan = msgspec.json.decode(run.plan, type=RemovalPlan)

    def options(self) -> dict[str, Any]:
        return {"recursive": True}

    def carry_out(self) -> list[str]:
        def delete(plan: RemovalPlan, context: TaskContext) -> list[str]:
            done_bytes = 0

            def report(batch: Sequence[Entry]) -> None:
                nonlocal done_bytes
                context.progress(done_bytes := done_bytes + sum(entry.size_bytes for entry in batch))
                context.check()

            return plan.carry_out(report)

        self.run.phase("Deleting")
        task = Task("delete", "", self.plan, sum(entry.size_bytes for entry in self.plan.entries))
        notes: list[str] = self.run.execute([task], Steps(1, delete))[0]
        return notes

    def clean_up(self) -> list[str]:
        return [f"Some of the {plural(len(self.plan.entries), 'file')} may have been deleted already."]
