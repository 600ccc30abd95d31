"""Carrying out a shard job: write and stage every shard, then publish them together."""

import base64
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from corpusdock.base.errors import CorpusdockError, Misfit, Refused, os_errors
from corpusdock.base.units import format_size, plural
from corpusdock.corpus import in_memory
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.layout import discover
from corpusdock.corpus.manifest import STAGING, Manifest
from corpusdock.formats.shapes import join_rows, pack_schema, unpack_schema, unpack_shape
from corpusdock.jobs.handle import Job
from corpusdock.jobs.journal import Journal
from corpusdock.jobs.run import PUBLISHING, Run
from corpusdock.pipeline.recipe import Recipe
from corpusdock.sharding.destination import check_destination, shard_patterns
from corpusdock.sharding.dispatch import Dispatcher
from corpusdock.sharding.orders import ROWS, FromSource
from corpusdock.sharding.plan import ShardPlan, entries_of
from corpusdock.sharding.publish import Publication
from corpusdock.sharding.space import Space
from corpusdock.sharding.spilling import scan_portion, scatter_portion
from corpusdock.sharding.stages import Outcome, Stages
from corpusdock.sharding.staging import uploads_in
from corpusdock.sharding.writing import staged_in, write_shards
from corpusdock.stores import Place
from corpusdock.stores.uploads import Vanished
from corpusdock.transfer.commits import Commits
from corpusdock.transfer.ends import added_since
from corpusdock.transfer.work import some_of

# Shards of a schema that proved too narrow keep their own keys and names, so the two generations never mix.
_SAMPLED, _WIDENED = "s", "w"


class ShardWork:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.plan = msgspec.json.decode(run.plan, type=ShardPlan)
        self.destination = self.plan.destination.place()
        self.uploader = self.destination.store.uploader()
        self.staging = self.destination.child(f"{STAGING}-{run.id}")

    @property
    def _schema(self) -> bytes:
        widened = self.run.get("schema")
        return base64.b64decode(widened) if widened else self.plan.schema

    @property
    def _generation(self) -> str:
        return _WIDENED if self.run.get("schema") else _SAMPLED

    def _recipe(self) -> Recipe:
        return Recipe(self.plan.options, unpack_schema(self._schema), self.plan.passes_lines)

    def carry_out(self) -> list[str]:
        run, plan = self.run, self.plan
        added: list[str] = []
        if run.resumed or self.uploader.needs_commit:
            self.uploader.check(plan.destination.path, public=plan.public or run.settings.public)
        if not self._can_publish():
            added = self._check_source() if run.resumed else []
            run.put("outcome", None)
            if folder := self.uploader.direct_path(self.staging):
                with os_errors(folder):
                    folder.mkdir(parents=True, exist_ok=True)
            dispatcher = self._dispatcher()
            self.uploader.create(public=plan.public)
            if lost := self._lost():
                run.log(f"Writing again {plural(len(lost), 'staged file')} that the destination no longer has.")
                self._forget(lost, dispatcher)
            run.put("outcome", self._stage(dispatcher))
        if not run.get(PUBLISHING):
            manifest = self._publication().manifest
            if not manifest.splits:
                cause = f" that meet --where {plan.options.where}" if plan.options.where else " to write"
                self._remove_staged()
                raise Refused(f"{plan.source.place().url} has no rows{cause}.")
            # Someone may have put files there while the shards were being written.
            names = [*shard_patterns(self._recipe().writer, manifest.splits), *manifest.index_files]
            overwrite = plan.overwrite or run.settings.overwrite
            run.put("replaces", check_destination(self.destination, names, overwrite=overwrite))
            run.put(PUBLISHING, True)
        run.phase("Publishing")
        manifest = self._publish()
        self._clear_failed_jobs()
        notes = self._notes(manifest, added)
        in_memory.discard(plan.source.path)
        return notes

    def _can_publish(self) -> bool:
        """Return whether publishing has begun, and every shard is still there under one name or the other."""
        if not (self.run.get(PUBLISHING) and self.run.get("outcome")):
            return False
        sizes = {entry.path: entry.size_bytes for entry in self.plan.destination.place().contents().values()}
        moves = self._publication().moves
        return all(sent.size_bytes in (sizes.get(sent.path), sizes.get(path)) for sent, path in moves)

    def _lost(self) -> set[str]:
        """Return the staged files that were recorded and are gone, as when someone deleted the destination."""
        if self.uploader.needs_commit:
            return set()  # They may be waiting for their commit, which reports any that have vanished.
        own = [saved for key, saved in self.run.marks.items() if key.startswith(f"{self._generation}/")]
        recorded = {file.sent.path for saved in own for record in staged_in(saved) for file in record.files}
        return recorded and recorded - set(self._in_staging())

    def _check_source(self) -> list[str]:
        """Raise if an input has changed, and return the names of data files added since the plan was made."""
        pinned = self.plan.entries()
        if not added_since(self.plan.source, pinned.values()):
            return []
        place = self.plan.source.place()
        corpus = Corpus(place, discover(place), self.plan.config, self.plan.split)
        return [corpus.root.relative(entry) for entry in entries_of(corpus) if entry.path not in pinned]

    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self.run, self.plan, self._schema, self._generation, self.staging)

    def _stage(self, dispatcher: Dispatcher) -> Outcome:
        run, plan = self.run, self.plan
        if not run.get("misfit"):
            try:
                return self._write(dispatcher)
            except Misfit as error:
                run.log(str(error))
                run.put("misfit", True)
        if not run.get("schema"):
            scans = [
                dispatcher.task(scan_portion, f"p{one.index}", one.split, [FromSource(one)]) for one in plan.portions
            ]
            shapes = dispatcher.execute("Scanning for the final schema", scans)
            source = join_rows(map(unpack_shape, shapes)).schema()
            recipe = Recipe.for_source(plan.options, source, plan.passes_lines)
            self._remove_staged()
            run.put("schema", pack_schema(recipe.schema))
            Space(str(run.scratch), None).remove(_SAMPLED)
            dispatcher = self._dispatcher()
        return self._write(dispatcher)

    def _write(self, dispatcher: Dispatcher) -> Outcome:
        while True:
            commits = Commits(self.uploader, "Stage shards")
            try:
                outcome = Stages(dispatcher, commits).carry_out()
                commits.flush()
            except Vanished as error:
                self.run.log(str(error))
                self._forget(set(error.paths), dispatcher)
            else:
                return outcome

    def _forget(self, paths: set[str], dispatcher: Dispatcher) -> None:
        """Have the shards at `paths` written again."""
        # Spilled rows are freed as their shards are staged, so they have to be read again too.
        spilled = self.plan.options.shuffle or bool(self.plan.options.holdouts)
        for key, saved in list(self.run.marks.items()):
            writes = f"/{write_shards.__name__}/" in key or f"/{scatter_portion.__name__}/" in key
            if writes and (spilled or any(f.sent.path in paths for one in staged_in(saved) for f in one.files)):
                for path, upload in uploads_in(saved).items():
                    self.uploader.abandon(path, upload)
                self.run.forget(key)
        dispatcher.space.remove(ROWS)

    def _publication(self) -> Publication:
        outcome = msgspec.convert(self.run.get("outcome"), Outcome)
        staged = {
            split: [record for key in keys for record in staged_in(self.run.marks[key])]
            for split, keys in outcome.writers.items()
        }
        return Publication(self.plan, self._recipe(), staged, outcome, self.run.scratch)

    def _in_staging(self) -> list[str]:
        return [entry.path for entry in Place(self.plan.destination.place().store, self.staging).contents().values()]

    def _publish(self) -> Manifest:
        publication = self._publication()
        publication.publish(self.run.get("replaces"), self._in_staging())
        self.uploader.remove_folder(self.staging)
        return publication.manifest

    def _remove_staged(self) -> None:
        for saved in list(self.run.marks.values()):
            finished = {file.sent.path for record in staged_in(saved) for file in record.files}
            for path, upload in uploads_in(saved).items():
                if path not in finished:
                    self.uploader.abandon(path, upload)
        if staged := self._in_staging():
            self.uploader.commit("Remove staged shards", delete=staged)
        self.uploader.remove_folder(self.staging)

    def _clear_failed_jobs(self) -> None:
        """Cancel the failed jobs that this one has taken the place of, which frees what they had staged."""
        journal = Journal()
        for status in journal.statuses():
            superseded = status.kind == "shard" and status.destination_key == self.destination.key
            if superseded and status.state == "failed" and not journal.marks(status.id).get("", {}).get(PUBLISHING):
                with suppress(CorpusdockError):
                    Job(journal, status.id).cancel()

    def clean_up(self) -> list[str]:
        if whole := self._can_publish():
            # Some shards have their final names, and an earlier output may be half gone. The only whole state is ahead.
            self._publish()
        else:
            self._remove_staged()
        in_memory.discard(self.plan.source.path)
        return [f"Publishing had begun, so it was finished: {self.destination.url} is whole."] if whole else []

    def _notes(self, manifest: Manifest, added: Sequence[str]) -> list[str]:
        plan, counts = self.plan, manifest.counts
        shards = [shard for split in manifest.splits.values() for shard in split]
        rows, size = sum(shard.rows for shard in shards), format_size(sum(shard.size_bytes for shard in shards))
        notes = [
            f"Wrote {plural(rows, 'row')} in {plural(sum(bool(shard.rows) for shard in shards), 'shard')}, {size}."
        ]
        for name, noun, sentence in (
            ("skipped", "damaged row", f"Skipped {{}}; `corpusdock jobs show {self.run.id}` lists them."),
            ("filtered", "row", "The filter left out {}."),
            ("duplicates", "duplicate row", "Removed {}."),
            ("null_texts", "row", "The text was null in {}."),
            ("padding", "end-of-document token", "Filled the last sequences with {}."),
        ):
            if name in counts:
                notes.append(sentence.format(plural(counts[name], noun)))
        for first, second, values in manifest.shared_values:
            both = f"{plural(values, 'value')} of {plan.options.dedup}"
            notes.append(f"Duplicates across splits: {first} and {second} share {both}, kept in both.")
        if plan.options.holdouts:
            sizes = (f"{split} {sum(shard.rows for shard in found):,}" for split, found in manifest.splits.items())
            notes.append(f"Rows by split: {', '.join(sizes)}.")
        if empty := [split for split in plan.output_splits if split not in manifest.splits]:
            notes.append(f"Came out empty, and not written: {', '.join(empty)}.")
        if plan.unassigned:
            notes.append(f"In no split, and not sharded: {some_of(plan.unassigned)}.")
        if added:
            notes.append(f"Added since the job began, and not sharded: {some_of(list(added))}.")
        return notes + plan.notes
