"""Carrying out a shard job: write and stage every shard, then publish them together."""

import base64
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from corpusdock.base.errors import Misfit, Refused
from corpusdock.base.threads import cores
from corpusdock.base.units import MIB, format_size, plural
from corpusdock.corpus.access import choose
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.layout import discover
from corpusdock.corpus.manifest import STAGING, Manifest
from corpusdock.formats.shapes import join_rows, pack_schema, unpack_schema, unpack_shape
from corpusdock.jobs.run import Run
from corpusdock.jobs.tasks import Executor, Task, Threads
from corpusdock.jobs.workers import Workers
from corpusdock.sharding import tasks
from corpusdock.sharding.plan import ShardPlan, check_destination
from corpusdock.sharding.publish import Publication
from corpusdock.sharding.staging import uploads_in
from corpusdock.sharding.tasks import ShardOrder, Staged, staged_in
from corpusdock.stores import Place
from corpusdock.transfer.commits import Commits
from corpusdock.transfer.ends import added_since
from corpusdock.transfer.work import some_of

_WORTH_A_PROCESS_BYTES = 64 * MIB


class ShardWork:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.plan = msgspec.json.decode(run.plan, type=ShardPlan)
        self.uploader = self.plan.destination.place().store.uploader()
        self.staging = self.plan.destination.place().child(f"{STAGING}-{run.id}")
        self.slots = min(run.settings.workers or cores(), len(self.plan.portions))

    @property
    def schema(self) -> pa.Schema:
        widened = self.run.get("schema")
        return unpack_schema(base64.b64decode(widened) if widened else self.plan.schema)

    def carry_out(self) -> list[str]:
        run, plan = self.run, self.plan
        added: list[str] = []
        if not run.get("publishing"):
            if run.resumed:
                added = self._check_source()
                self.uploader.check(plan.destination.path, public=plan.public)
            run.put("begun", True)
            self.uploader.create(public=plan.public)
            self._stage()
            if not any(record.rows for records in self._staged().values() for record in records):
                raise Refused(f"{plan.source.place().url} has no rows to write.")
            # Someone may have put data there while the shards were being written.
            check_destination(plan.destination.place(), overwrite=bool(plan.replaces))
            run.put("publishing", True)
        run.phase("Publishing")
        return self._notes(self._publish(), added)

    def _check_source(self) -> list[str]:
        """Raise if an input has changed, and return the names of data files added since the plan was made."""
        pinned = {part.file.entry.path: part.file.entry for portion in self.plan.portions for part in portion.slices}
        if not added_since(self.plan.source, pinned.values()):
            return []
        place = self.plan.source.place()
        files = Corpus(place, discover(place), self.plan.config, self.plan.split).files().values()
        return [place.relative(file.entry) for split in files for file in split if file.entry.path not in pinned]

    def _tasks(self, function: str) -> list[Task]:
        plan, schema = self.plan, pack_schema(self.schema)
        # Shards of a schema that proved too narrow keep their own keys and names, so the two never mix.
        generation = "w" if self.run.get("schema") else "s"
        return [
            Task(
                f"{function}/{generation}{index}",
                f"{tasks.__name__}:{function}",
                ShardOrder(
                    source=plan.pinned,
                    portion=portion,
                    options=plan.options,
                    schema=schema,
                    passes_lines=plan.passes_lines,
                    destination=plan.destination.spec,
                    staging=self.staging,
                    label=f"{generation}{index:06d}",
                    scratch=str(self.run.scratch),
                    threads=-(-(self.run.settings.workers or cores()) // self.slots),
                ),
                sum(part.size_bytes for part in portion.slices),
            )
            for index, portion in enumerate(plan.portions)
        ]

    def _executor(self) -> Executor:
        size_bytes = sum(part.size_bytes for portion in self.plan.portions for part in portion.slices)
        worthwhile = self.slots > 1 and (self.run.settings.workers or size_bytes > _WORTH_A_PROCESS_BYTES)
        return Workers(self.slots) if worthwhile else Threads(self.slots)

    def _stage(self) -> None:
        if not self.run.get("misfit"):
            try:
                return self._write()
            except Misfit as error:
                self.run.log(str(error))
                self.run.put("misfit", True)
        if not self.run.get("schema"):
            self.run.phase("Scanning for the final schema")
            shapes = self.run.execute(self._tasks("scan_portion"), self._executor())
            schema = choose(join_rows(map(unpack_shape, shapes)).schema(), self.plan.options.columns)
            self.plan.options.writer(schema)
            self._remove_staged()
            self.run.put("schema", pack_schema(schema))
        return self._write()

    def _write(self) -> None:
        self.run.phase("Sharding")
        commits = Commits(self.uploader, "Stage shards")

        def name_shards(task: Task, _receipt: None) -> None:
            for record in staged_in(self.run.marks[task.key]):
                for file in record.files:
                    commits.add(file.sent)

        self.run.execute(self._tasks("write_shards"), self._executor(), done=name_shards)

    def _staged(self) -> dict[str, list[Staged]]:
        staged: dict[str, list[Staged]] = {}
        for portion, task in zip(self.plan.portions, self._tasks("write_shards"), strict=True):
            staged.setdefault(portion.split, []).extend(staged_in(self.run.marks.get(task.key, {})))
        return staged

    def _in_staging(self) -> list[str]:
        return [entry.path for entry in Place(self.plan.destination.place().store, self.staging).contents().values()]

    def _publish(self) -> Manifest:
        staged = self._staged()
        publication = Publication(self.plan, self.schema, staged, self.run.scratch)
        wanted = {file.sent.path for records in staged.values() for record in records for file in record.files}
        publication.publish([path for path in self._in_staging() if path not in wanted])
        self.uploader.remove_folder(self.staging)
        return publication.manifest

    def _remove_staged(self) -> None:
        for saved in list(self.run.marks.values()):
            finished = {file.sent.path for record in staged_in(saved) for file in record.files}
            for path, upload in uploads_in(saved).items():
                if path not in finished:
                    self.uploader.abandon(path, upload)
        self.uploader.commit("Remove staged shards", delete=self._in_staging())
        self.uploader.remove_folder(self.staging)

    def clean_up(self) -> None:
        if self.run.get("publishing"):
            # Some shards have their final names, and an earlier output may be half gone. The only whole state is ahead.
            self._publish()
        else:
            self._remove_staged()

    def _notes(self, manifest: Manifest, added: Sequence[str]) -> list[str]:
        shards = [shard for split in manifest.splits.values() for shard in split]
        rows, size = sum(shard.rows for shard in shards), format_size(sum(shard.size_bytes for shard in shards))
        notes = [
            f"Wrote {plural(rows, 'row')} in {plural(sum(bool(shard.rows) for shard in shards), 'shard')}, {size}."
        ]
        if manifest.skipped_rows:
            count = plural(manifest.skipped_rows, "damaged row")
            notes.append(f"Skipped {count}; `corpusdock jobs show {self.run.id}` lists them.")
        if self.plan.unassigned:
            notes.append(f"In no split, and not sharded: {some_of(self.plan.unassigned)}.")
        if added:
            notes.append(f"Added since the job began, and not sharded: {some_of(list(added))}.")
        return notes
