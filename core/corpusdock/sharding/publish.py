"""Giving staged shards their final names. Every step may be repeated.

The order is: a marker that says "incomplete", the shards, removal of the output being replaced, then the index files,
the card and the manifest, and last the removal of the marker.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import pyarrow as pa

from corpusdock.base.errors import NotFound, os_errors
from corpusdock.corpus.card import CARD, join_card, split_card
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST, Manifest
from corpusdock.formats.base import Shard
from corpusdock.formats.shapes import pack_schema
from corpusdock.sharding.plan import ShardPlan
from corpusdock.sharding.staging import local_file
from corpusdock.sharding.tasks import Staged
from corpusdock.stores.uploads import Sending, Sent


class Publication:
    def __init__(
        self, plan: ShardPlan, schema: pa.Schema, staged: Mapping[str, Sequence[Staged]], scratch: Path
    ) -> None:
        self._plan = plan
        self._scratch = scratch
        self._place = plan.destination.place()
        self._uploader = self._place.store.uploader()
        self._writer = writer = plan.options.writer(schema)
        self._moves: list[tuple[Sent, str]] = []
        splits: dict[str, list[Shard]] = {}
        for split, records in staged.items():
            shards = [record for record in records if record.files]
            for index, record in enumerate(shards):
                for number, file in enumerate(record.files):
                    name = writer.shard_stem(split, index, len(shards)) + file.suffix
                    self._moves.append((file.sent, self._place.child(name)))
                    # A shard's rows are counted against its first file.
                    rows, arrow_bytes = (0, 0) if number else (record.rows, record.arrow_bytes)
                    shard = Shard(name, rows, file.sent.size_bytes, file.sha256, arrow_bytes, record.facts)
                    splits.setdefault(split, []).append(shard)
        self._index_files = writer.index_files(splits)
        self.manifest = Manifest(
            format=plan.options.to,
            fingerprint=plan.fingerprint,
            options=msgspec.to_builtins(plan.options),
            schema=b"" if plan.passes_lines else pack_schema(schema),
            splits=splits,
            index_files=list(self._index_files),
            skipped_rows=sum(record.skipped for records in staged.values() for record in records),
        )

    def publish(self, leftovers: Sequence[str]) -> None:
        """`leftovers` are further paths in the staging folder, to be removed."""
        place, commit = self._place, self._uploader.commit
        commit("Begin to publish shards", add=[self._send(INCOMPLETE, b"Corpusdock has not finished this corpus.\n")])
        kept = set(self.manifest.paths())
        replaced = [place.child(name) for name in self._plan.replaces if name not in kept]
        commit("Publish shards", move=self._moves, delete=[*replaced, *leftovers])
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
        """Return a card that names the splits, keeping whatever else a card already there says."""
        try:
            existing = self._plan.destination.place().file(CARD)
            metadata, body = split_card(existing.read().decode(errors="surrogateescape"), existing.url)
        except NotFound:
            metadata, body = {}, "\nSharded with Corpusdock.\n"
        data_files = [{"split": split, "path": self._writer.card_pattern(split)} for split in self.manifest.splits]
        metadata.pop("dataset_info", None)
        metadata["configs"] = [{"config_name": "default", "data_files": data_files}]
        return join_card(metadata, body).encode(errors="surrogateescape")
