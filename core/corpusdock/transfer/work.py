"""Carrying out a copy: one task a file."""

from typing import Any

import msgspec
from msgspec import Struct

from corpusdock.base.units import format_size, plural
from corpusdock.jobs.run import RECEIPT, Run
from corpusdock.jobs.tasks import Task, TaskContext, Threads
from corpusdock.stores import Entry, File, StoreSpec, connect
from corpusdock.stores.uploads import Sending, Sent
from corpusdock.transfer.commits import Commits
from corpusdock.transfer.ends import added_since
from corpusdock.transfer.plan import CopyPlan, choose_files

_FILES_AT_ONCE = 32
_NAMES_IN_A_NOTE = 5


class SendFile(Struct, frozen=True):
    source: StoreSpec
    entry: Entry
    destination: StoreSpec
    path: str
    replace: bool


def send_file(payload: Any, context: TaskContext) -> Sent:
    order = msgspec.convert(payload, SendFile)
    sending = Sending(order.replace, saved=context.saved, save=context.save, progress=context.progress)
    return connect(order.destination).uploader().send(File(connect(order.source), order.entry), order.path, sending)


def some_of(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")


class CopyWork:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.plan = msgspec.json.decode(run.plan, type=CopyPlan)
        self.uploader = self.plan.destination.place().store.uploader()

    def carry_out(self) -> list[str]:
        run, plan = self.run, self.plan
        source = plan.source.place()
        added: list[Entry] = []
        if run.resumed:
            added, _ = choose_files(source, added_since(plan.source, (item.entry for item in plan.items)))
            self.uploader.check(plan.destination.path, public=plan.public)
        else:
            run.put("begun", True)
            for name in plan.left_out:
                run.log(f"Left out {name}")
        self.uploader.create(public=plan.public)
        run.phase("Copying")
        tasks = [
            Task(
                item.path,
                f"{__name__}:send_file",
                SendFile(plan.pinned, item.entry, plan.destination.spec, item.path, plan.overwrite),
                item.entry.size_bytes,
            )
            for item in plan.items
            if not item.identical
        ]
        commits = Commits(self.uploader, "Upload files with Corpusdock")
        for task in tasks:
            if receipt := run.marks.get(task.key, {}).get(RECEIPT):
                commits.add(msgspec.convert(receipt, Sent))
        run.execute(
            tasks,
            Threads(run.settings.workers or _FILES_AT_ONCE),
            keep_going=True,
            done=lambda task, receipt: commits.add(msgspec.convert(receipt, Sent)),
        )
        run.phase("Finishing")
        commits.flush()
        run.put("versions", destination_versions(plan))

        notes = [f"Copied {plural(len(tasks), 'file')}, {format_size(sum(task.size_bytes for task in tasks))}."]
        if identical := len(plan.items) - len(tasks):
            notes.append(f"Skipped {plural(identical, 'file')} already there and identical.")
        if plan.left_out:
            notes.append(f"Left out as hidden, or linked from outside the source: {some_of(plan.left_out)}.")
        if added:
            notes.append(f"Added since the job began, and not copied: {some_of([source.relative(e) for e in added])}.")
        return notes

    def clean_up(self) -> None:
        for item in self.plan.items:
            saved = self.run.marks.get(item.path, {})
            if RECEIPT not in saved:
                self.uploader.abandon(item.path, saved)


def destination_versions(plan: CopyPlan) -> list[str | None]:
    there = {entry.path: entry.version for entry in plan.destination.place().contents().values()}
    return [there.get(item.path) for item in plan.items]
