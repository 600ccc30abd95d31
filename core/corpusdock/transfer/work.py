"""Carrying out a copy: compare what is already there, hash where the store needs it first, then send and commit."""

import shutil
from contextlib import suppress
from typing import Any

import msgspec

from corpusdock.base.errors import Cancelled, CorpusdockError, Damaged, DiskFull
from corpusdock.base.messages import Message
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB, format_size
from corpusdock.jobs.run import RECEIPT, Run
from corpusdock.jobs.submit import digest
from corpusdock.jobs.tasks import Task, TaskContext
from corpusdock.stores import Entry, File, Place
from corpusdock.stores.base import join
from corpusdock.stores.checksums import Progress, checksum_of
from corpusdock.stores.flow import MOST_REQUESTS
from corpusdock.stores.local.upload import nearest_existing
from corpusdock.stores.managers import manager_of
from corpusdock.stores.registry import connect
from corpusdock.stores.uploads import Sending, Sent, Vanished
from corpusdock.transfer.choice import choose
from corpusdock.transfer.commits import Commits
from corpusdock.transfer.deleting import delete_planned, describes_data
from corpusdock.transfer.ends import added_since
from corpusdock.transfer.executor import Steps
from corpusdock.transfer.notes import added_note, copied_notes, left_out_note
from corpusdock.transfer.plan import CopyPlan, present, versions_at
from corpusdock.transfer.relaying import Relayed
from corpusdock.transfer.small_files import SmallFiles

BEGUN = "begun"
"""The mark that comes before the first write."""
VERSIONS = "versions"
_READERS = 8
_BULK_BYTES = 100_000_000
_SMALL_BYTES = 4 * MIB


def untouched(marks: dict[str, dict[str, Any]]) -> bool:
    """Return whether a job with these marks stopped before its first write."""
    return BEGUN not in marks.get("", {})


class CopyWork:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.plan = plan = msgspec.json.decode(run.plan, type=CopyPlan)
        self.root = Place(connect(plan.pinned), plan.root)
        self.destination = plan.destination.place()
        self.uploader = self.destination.store.uploader()
        self.manager = manager_of(self.destination.store)
        self.wanted = plan.targets()
        self._is_local = not self.root.store.remote and not self.destination.store.remote
        self.slots = run.settings.workers or (_READERS if self._is_local else MOST_REQUESTS)
        self._in_bulk = sum(e.size_bytes for e in plan.entries if e.size_bytes <= _SMALL_BYTES) > _BULK_BYTES
        self._different: set[str] = set()

    def options(self) -> dict[str, Any]:
        plan, choice = self.plan, self.plan.choice
        given = {
            "config": choice.config,
            "split": choice.split,
            "include": list(choice.include),
            "exclude": list(choice.exclude),
            "card": plan.card,
            "overwrite": plan.overwrite,
            "delete": plan.surplus is not None,
            "public": plan.public or self.run.settings.public,
        }
        return {name: value for name, value in given.items() if value}

    def _key(self, entry: Entry) -> str:
        return f"send/{self.root.relative(entry)}"

    def _path(self, entry: Entry) -> str:
        return self.destination.child(self.plan.new_name or self.root.relative(entry))

    def receipt(self, entry: Entry) -> Sent | None:
        saved = self.run.marks.get(self._key(entry), {}).get(RECEIPT)
        return msgspec.convert(saved, Sent) if saved else None

    def _may_replace(self, path: str) -> bool:
        return self.plan.overwrite or path in self.plan.replaceable

    def _must_rewrite(self, path: str) -> bool:
        """Whether the right bytes at `path` are not enough: a mirror may replace or delete what a link leads to."""
        return self.plan.surplus is not None and self.manager.has_links and bool(self.manager.describe(path).link)

    def carry_out(self) -> list[str]:
        run, plan = self.run, self.plan
        notes: list[str] = [Message.from_fields(fields) for fields in run.get("closing_notes") or []]
        if not notes:
            added = self._added() if run.resumed else []
            self._forget_rewritten()
            self.uploader.check_inside(self.destination.path, self.wanted)
            if run.resumed or self.uploader.needs_commit:
                self.uploader.check(plan.destination.path, public=plan.public or run.settings.public)
            try:
                notes = self._copy()
            except Vanished as error:
                run.log(str(error))
                notes = self._copy()
            notes += self._delete_surplus(added) + added_note(added)
            run.put("closing_notes", [Message.of(note).fields for note in notes])
        if self.destination.store.dataset_repo:
            from corpusdock.transfer.hub_card import card_notes

            notes = [*notes, *card_notes(plan)]
        versions = [sent and sent.version for sent in map(self.receipt, self.wanted.values())]
        run.put(VERSIONS, digest(versions) if all(versions) else versions_at(plan.destination.place(), self.wanted))
        return list(notes)

    def _delete_surplus(self, added: list[str]) -> list[str]:
        """`added` names the files that the source has gained since, which are no longer surplus."""
        gained = set(added)
        doomed = [entry for entry in self.plan.surplus or () if self.destination.relative(entry) not in gained]
        if not doomed:
            return []
        self.run.phase("Deleting")
        destination = self.plan.destination.place()
        notes = delete_planned(destination, doomed)
        for top in {name.partition("/")[0] for name in map(destination.relative, doomed) if "/" in name}:
            self.manager.remove_empty(join(destination.path, top))
        return notes

    def _forget_rewritten(self) -> None:
        """Start again on the files that may have new bytes under their old size and time."""
        pairs = zip(self.plan.entries, self.plan.change_marks, strict=False) if self.run.resumed else ()
        compared = {key.split("/", 2)[2]: key for key in self.run.marks if key.startswith("compare/")}
        for entry, planned in pairs:
            mark, name = self.root.store.change_key(entry), f"change mark/{entry.path}"
            if mark != planned and mark != self.run.get(name):
                path = self._path(entry)
                self.uploader.abandon(path, self.run.marks.get(self._key(entry), {}))
                for key in filter(None, (self._key(entry), f"hash/{entry.path}", compared.get(path))):
                    self.run.forget(key)
                self.run.put(name, mark)

    def _added(self) -> list[str]:
        """Raise if an input has changed, and return the names of files that a new plan would add."""
        others = {entry.path for entry in added_since(self.plan.source, self.plan.entries)}
        now = choose(self.plan.source.place(), self.plan.choice).entries if others else []
        return [self.root.relative(entry) for entry in now if entry.path in others]

    def _copy(self) -> list[str]:
        run, plan = self.run, self.plan
        there = present(plan.destination.place(), self.wanted)
        uncommitted = []
        for path, entry in self.wanted.items():
            if not (sent := self.receipt(entry)):
                continue
            if self.uploader.needs_commit:
                uncommitted += [sent] if path not in there or there[path].checksum != sent.checksum else []
            elif path not in there or there[path].size_bytes != sent.size_bytes:
                run.forget(self._key(entry))
        identical = self._compare(there)
        del there
        kept = sorted(self._different.intersection(plan.yielding))
        if not run.get(BEGUN):
            for path in sorted(self._different.difference(kept)):
                if not self._may_replace(path):
                    raise self.uploader.in_the_way(path)
            run.put(BEGUN, True)
            for name in plan.left_out:
                run.log(f"Left out {name}")
        skipped = {self.wanted[path].path for path in (*identical, *kept)}
        entries = [entry for entry in plan.entries if entry.path not in skipped]
        if run.resumed:
            # A small file that was cut short saved nothing to go on from, and may not be sent the same way again.
            self._abandon([path for path, entry in self.wanted.items() if self._key(entry) not in run.marks])
        self.uploader.create(public=plan.public)
        self._hash(entries)
        try:
            self._send_all(entries, uncommitted)
        except Vanished as error:
            for path in error.paths:
                run.forget(self._key(self.wanted[path]))
            raise
        unchecked = sum(1 for sent in map(self.receipt, entries) if sent and not sent.checksum)
        notes = copied_notes(entries, unchecked=unchecked, identical=len(identical), kept=kept)
        return notes + left_out_note(plan.left_out)

    def _compare(self, there: dict[str, Entry]) -> list[str]:
        """Return the paths that already hold the right bytes, and note those that hold others."""
        paths = [path for path, entry in self.wanted.items() if path in there and not self.receipt(entry)]
        self._different = set()
        if not paths:
            return []
        self.run.phase("Comparing")

        def same(path: str, context: TaskContext) -> bool:
            entry, existing = self.wanted[path], there[path]
            if self._must_rewrite(path):
                return False
            # Reading ahead takes memory, so only small files are read many at a time.
            with self.uploader.flow.in_flight(min(entry.size_bytes, 10 * MIB)):
                found = File(self.root.store, entry)
                return existing.kind == "file" and self.uploader.holds(existing, found, context.progress)

        tasks = [Task(f"compare/{there[path].version}/{path}", "", path, there[path].size_bytes) for path in paths]
        results = self.run.execute(tasks, Steps(self.slots, same), per_file=True, sparing=self._is_local)
        self._different = {path for path, result in zip(paths, results, strict=True) if not result}
        identical = [path for path in paths if path not in self._different]
        self._abandon(identical)
        return identical

    def _hash(self, entries: list[Entry]) -> None:
        algorithm = self.uploader.checksum_needed_first()
        large = [e for e in entries if algorithm and e.size_bytes > _SMALL_BYTES and not self.receipt(e)]
        if not algorithm or not large:
            return
        self.run.phase("Hashing")

        def hash_file(entry: Entry, context: TaskContext) -> str | None:
            try:
                return checksum_of(File(self.root.store, entry), algorithm, context.progress)
            except Cancelled:
                raise
            except CorpusdockError:
                return None  # Sending it fails in the same way, without holding up the others.

        tasks = [Task(f"hash/{entry.path}", "", entry, entry.size_bytes) for entry in large]
        self.run.execute(tasks, Steps(_READERS, hash_file), per_file=True)

    def _send_all(self, entries: list[Entry], uncommitted: list[Sent]) -> None:
        run, commits = self.run, Commits(self.uploader, "Upload files with Corpusdock")
        run.phase("Copying")
        for sent in uncommitted:
            commits.add(sent)
        tasks = [Task(self._key(entry), "", entry, entry.size_bytes) for entry in entries]
        # In a mirror the card, the index and the manifest change only when the shards that they name are there.
        first = [task for task in tasks if not describes_data(task.payload)] if self.plan.surplus is not None else []
        staging = self.uploader.staging()
        small_files = SmallFiles(self.root.store, staging, self._unopposed_path, self._may_replace) if staging else None
        try:
            for stage in filter(None, (first, tasks)):
                run.execute(
                    stage,
                    Steps(self.slots, self._send),
                    per_file=True,
                    batching=small_files,
                    sparing=self._is_local,
                    done=lambda task, receipt: commits.add(msgspec.convert(receipt, Sent)),
                )
        except (Cancelled, Vanished):
            raise
        except CorpusdockError:
            with suppress(CorpusdockError):
                commits.flush()
            raise
        finally:
            if staging:
                staging.close()
        run.phase("Finishing")
        commits.flush()
        if not self.destination.store.remote:
            # This syncs the names. A file that was found identical may have got its name just before a kill.
            self.uploader.commit("", add=[Sent(path, entry.size_bytes) for path, entry in self.wanted.items()])

    def _unopposed_path(self, entry: Entry) -> str:
        """Return where a file goes, or raise if a different one is known to be in its way."""
        path = self._path(entry)
        if path in self._different and not self._may_replace(path):
            raise self.uploader.in_the_way(path)
        return path

    def _send(self, entry: Entry, context: TaskContext) -> Sent:
        path = self._unopposed_path(entry)
        source = File(self.root.store, entry)
        progress: Progress = context.progress
        if self.root.store.remote and self.destination.store.remote:
            relayed = Relayed(self.root.store, entry, context.progress)
            source, progress = relayed.source, relayed.sent
        if checksum := self.run.marks.get(f"hash/{entry.path}", {}).get(RECEIPT):
            source = source.with_checksum(checksum)
        sending = Sending(
            self._may_replace(path),
            saved=context.saved,
            save=context.save,
            progress=progress,
            in_bulk=self._in_bulk,
        )
        try:
            try:
                return self.manager.copy(source, path, sending) or self.uploader.send(source, path, sending)
            except Damaged as error:
                context.log(f"Trying once more: {error}")
                return self.uploader.send(source, path, sending)
        except DiskFull as error:
            raise (error if self.destination.store.remote else self._shortage(error)) from None

    def _shortage(self, error: DiskFull) -> DiskFull:
        folder = nearest_existing(self.destination.path)
        progress = self.run.progress()
        needed = progress["total_bytes"] - progress["done_bytes"] - shutil.disk_usage(folder).free
        # A quota, or another disk, may be the one that is full.
        return (
            DiskFull(f"The disk that holds {folder} is full. Free {format_size(needed)} there.")
            if needed > 0
            else error
        )

    def _abandon(self, paths: list[str]) -> None:
        def abandon(path: str) -> None:
            self.uploader.abandon(path, self.run.marks.get(self._key(self.wanted[path]), {}))

        # Only a local file can have been begun without a mark.
        remote = self.destination.store.remote
        begun = [path for path in paths if self._key(self.wanted[path]) in self.run.marks] if remote else paths
        list(ordered_map(abandon, begun, threads=16) if remote else map(abandon, begun))

    def clean_up(self) -> list[str]:
        if self.run.get(BEGUN):
            self._abandon([path for path, entry in self.wanted.items() if not self.receipt(entry)])
        return []
