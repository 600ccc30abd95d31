"""Giving staged shards their final names. Every step may be repeated.

The order is: a marker that says "incomplete", the shards, removal of the output being replaced, then the index files,
the card and the manifest, and last the removal of the marker.
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from corpusdock.base.errors import NotFound, os_errors
from corpusdock.corpus.card import CARD
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST, Manifest
from corpusdock.formats.base import Shard
from corpusdock.formats.shapes import pack_schema
from corpusdock.pipeline.recipe import Recipe
from corpusdock.sharding.card import write_card
from corpusdock.sharding.plan import ShardPlan
from corpusdock.sharding.stages import Outcome
from corpusdock.sharding.staging import local_file
from corpusdock.sharding.writing import Staged
from corpusdock.stores.uploads import Sending, Sent


class Publication:
    def __init__(
        self, plan: ShardPlan, recipe: Recipe, staged: Mapping[str, Sequence[Staged]], outcome: Outcome, scratch: Path
    ) -> None:
        self._plan = plan
        self._scratch = scratch
        self._place = plan.destination.place()
        self._uploader = self._place.store.uploader()
        self._writer = writer = recipe.writer
        self.moves: list[tuple[Sent, str]] = []
        splits: dict[str, list[Shard]] = {}
        for split, records in staged.items():
            shards = [record for record in records if record.files]
            for index, record in enumerate(shards):
                for number, file in enumerate(record.files):
                    name = writer.shard_stem(split, index, len(shards)) + file.suffix
                    self.moves.append((file.sent, self._place.child(name)))
                    # A shard's rows are counted against its first file.
                    rows, arrow_bytes = (0, 0) if number else (record.rows, record.arrow_bytes)
                    shard = Shard(name, rows, file.sent.size_bytes, file.sha256, arrow_bytes, record.facts)
                    splits.setdefault(split, []).append(shard)
        self._index_files = writer.index_files(splits) if splits else {}
        self.manifest = Manifest(
            format=plan.options.to,
            fingerprint=plan.fingerprint,
            options=plan.options.published(),
            schema=b"" if plan.passes_lines else pack_schema(writer.schema),
            splits=splits,
            index_files={name: hashlib.sha256(content).hexdigest() for name, content in self._index_files.items()},
            counts=dict(sorted(outcome.counts.items())),
            shared_values=outcome.shared,
        )

    def publish(self, replaces: Sequence[str], in_staging: Sequence[str]) -> None:
        """`replaces` names the files of an earlier output. Whatever in the staging folder is not a shard is removed."""
        place, commit = self._place, self._uploader.commit
        commit("Begin to publish shards", add=[self._send(INCOMPLETE, b"Corpusdock has not finished this corpus.\n")])
        kept = set(self.manifest.paths())
        replaced = [place.child(name) for name in replaces if name not in kept]
        leftovers = sorted(set(in_staging) - {sent.path for sent, _ in self.moves})
        commit("Publish shards", move=self.moves, delete=[*replaced, *leftovers])
        for folder in {name.rpartition("/")[0] for name in replaces} - {""}:
            self._uploader.remove_folder(place.child(folder))
        files = {**self._index_files, CARD: self._card(), MANIFEST: self.manifest.encode()}
        sent = [self._send(name, content) for name, content in files.items()]
        commit("Publish the card and manifest", add=sent, delete=[place.child(INCOMPLETE)])

    def _send(self, name: str, content: bytes) -> Sent:
        path = self._scratch / "publish" / name
        with os_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return self._uploader.send(local_file(path), self._place.child(name), Sending(replace=True))

    def _card(self) -> bytes:
        place = self._plan.destination.place()
        try:
            existing = place.file(CARD).read()
        except NotFound:
            existing = None
        return write_card(existing, place.store.url(place.child(CARD)), self._writer, self.manifest.splits)
