"""The ways of using a corpus, and the disk that each takes."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from corpusdock.base import home
from corpusdock.base.threads import cores
from corpusdock.base.units import KIB, Figure
from corpusdock.corpus.corpus import Corpus
from corpusdock.disk import hugging_face
from corpusdock.disk.volumes import Verdict, Volume, volumes, worst
from corpusdock.formats.slices import DataFile
from corpusdock.jobs.status import Settings
from corpusdock.sharding.appending.index import room_bytes
from corpusdock.sharding.appending.obstacles import allows_appends
from corpusdock.sharding.plan.binding import holdout_source
from corpusdock.sharding.plan.partitions import SHARDS_PER_TASK
from corpusdock.sharding.plan.scratch import held_shares, scratch_need, times
from corpusdock.sharding.plan.trial import Trial
from corpusdock.steps.base import CorpusStep
from corpusdock.stores import Place

NOTHING = Figure.exactly(0)
_CARD_BYTES = 64 * KIB
_BYTES_BESIDE_A_SHARD = 5 * KIB
"""Its lines in the manifest and the index, and the rest of its last block on the disk."""


@dataclass(frozen=True)
class Part:
    name: str
    folder: str
    size_bytes: Figure
    """What has yet to be written there."""


@dataclass(frozen=True)
class Way:
    name: str
    """One of stream, download, load_dataset, tokenize and shard."""
    title: str
    parts: list[Part]
    volumes: list[Volume]
    verdict: Verdict

    @classmethod
    def of(cls, name: str, title: str, parts: Sequence[Part], *, over_limit: bool = False) -> "Way":
        """`over_limit` says that it needs more scratch space than it is allowed."""
        used = volumes([(part.folder, part.size_bytes) for part in parts])
        by_room: Verdict = tightest.verdict if (tightest := worst(used)) else "fits"
        return cls(name, title, list(parts), used, "does not fit" if over_limit else by_room)

    @property
    def size_bytes(self) -> Figure:
        return sum((part.size_bytes for part in self.parts), NOTHING)

    @property
    def tightest(self) -> Volume | None:
        return worst(self.volumes)


@dataclass(frozen=True)
class Footprint:
    """What a shard job writes."""

    shards: Figure
    output_bytes: Figure
    scratch_bytes: Figure
    parts: list[Part]
    """The share of that which is local."""


def _shards(trial: Trial) -> Figure:
    options, count = trial.options, NOTHING
    drawn_from = holdout_source(list(trial.splits), options)
    for name, split in trial.splits.items():
        held = list(held_shares(options, split.rows.value).values()) if name == drawn_from else []
        for share in (max(1 - sum(held), 0), *held):
            size = times(split.output_bytes, share)
            value, low, high = (number / options.shard_bytes for number in (size.value, size.low, size.high))
            # Each task ends with a short shard, and a shard may miss its size by some way.
            count += Figure(
                math.ceil(value + max(value // SHARDS_PER_TASK - 1, 0) / 2),
                math.ceil(low / 1.15),
                math.ceil(high / 0.9 + high // SHARDS_PER_TASK),
            )
    return count


def rejects_bytes(trial: Trial) -> Figure:
    """Return the size of the rejects, taking dropped rows to be stored as the source's are, or three times smaller."""
    total = NOTHING
    for part in trial.parts.values():
        rows, kept = part.source_rows, part.rows
        shares = (max(1 - own / max(rows.value, 1), 0) for own in (kept.value, kept.high, kept.low))
        total += Figure(
            *(int(part.stored_bytes * share * scale) for share, scale in zip(shares, (1, 1 / 3, 1.5), strict=True))
        )
    return total


def _index_bytes(trial: Trial) -> Figure:
    """Return the size of the keys that the cache keeps for appends. A step's are not kept if there is no room."""
    if not allows_appends(trial.options):
        return NOTHING
    rows, total = sum((split.source_rows for split in trial.splits.values()), NOTHING), NOTHING
    for step in (step for step in trial.options.all_steps if isinstance(step, CorpusStep)):
        keys, room = times(rows, step.key_bytes), room_bytes()
        total += Figure(keys.value if keys.value <= room else 0, 0, min(keys.high, room))
    return total


def footprint(trial: Trial, destination: Place, settings: Settings, rejects: Place | None = None) -> Footprint:
    remote, shards = destination.store.remote, _shards(trial)
    output = sum((split.output_bytes for split in trial.splits.values()), times(shards, trial.overhead_bytes))
    scratch = scratch_need(
        trial.options,
        trial.splits,
        remote=remote,
        workers=settings.workers or cores(),
        limit_bytes=settings.scratch_limit_bytes,
        rejects=rejects is not None,
    ).size_bytes
    beside = Figure(0, 0, _CARD_BYTES + shards.high * _BYTES_BESIDE_A_SHARD)
    listings_bytes = (3 + len(trial.options.held_out)) * trial.listing_bytes
    scratch += Figure(0, 0, listings_bytes + (beside.high if remote else _CARD_BYTES))
    parts = [] if remote else [Part("Shards", destination.path, output + beside)]
    if rejects and rejects.store.remote:
        scratch += Figure(
            0, 0, min(rejects_bytes(trial).high, 2 * (settings.workers or cores()) * trial.options.shard_bytes)
        )
    elif rejects:
        parts.append(Part("Rejects", rejects.path, rejects_bytes(trial)))
    if not settings.cluster and (index := _index_bytes(trial)).high:
        parts.append(Part("Index for appends", os.fspath(home.cache_dir()), index))
    parts.append(Part("Scratch", os.fspath(settings.scratch or home.scratch_dir()), scratch))
    return Footprint(shards, output, scratch, parts)


def download(corpus: Corpus, files: Sequence[DataFile], folder: str) -> Way:
    entries = {file.entry for file in files}
    if os.path.isdir(folder):
        root = corpus.root

        def is_there(path: str, size_bytes: int) -> bool:
            return os.path.isfile(path) and os.path.getsize(path) == size_bytes

        entries = {one for one in entries if not is_there(os.path.join(folder, root.relative(one)), one.size_bytes)}
    title = "Download the files" if corpus.place.store.remote else "Copy the files"
    return Way.of("download", title, [Part("Files", folder, Figure.exactly(sum(one.size_bytes for one in entries)))])


def loading(
    corpus: Corpus, files: Sequence[DataFile], arrow: Figure, rows: Figure, tokens: Figure | None, *, cached: bool
) -> list[Way]:
    """Return the ways through `datasets`, given the size as Arrow of all that it would read.

    If its Arrow copy is `cached`, it fetches and writes nothing.
    """
    kinds, cache = {file.format for file in files}, os.fspath(hugging_face.datasets_cache())
    if "mds" in kinds:
        return []
    parts, stored_bytes = [], sum(entry.size_bytes for entry in {file.entry for file in files})
    if corpus.place.store.remote:
        folder, size_bytes = hugging_face.still_to_download(corpus, files)
        parts.append(Part("Files", os.fspath(folder), size_bytes))
    path_bytes = len(os.fspath(hugging_face.hub_cache())) + 100 if parts else len(files[0].entry.path) if files else 0
    if kinds & {"image", "audio"}:
        # It keeps the path of each file, and not the content.
        other = max(arrow.value - stored_bytes, 0)
        arrow = Figure.about(other + rows.value * path_bytes, 0.3)
    elif "webdataset" in kinds:
        # Each row is given the path of its tar.
        arrow += times(rows, path_bytes + 4)
    arrow = Figure(arrow.value, int(arrow.low * 0.97), int(arrow.high * 1.05) + _CARD_BYTES)
    parts.append(Part("Arrow", cache, arrow))
    ways = [Way.of("load_dataset", "load_dataset", [replace(p, size_bytes=NOTHING) if cached else p for p in parts])]
    if tokens is not None:
        # `map` writes every column again, with 32-bit ids and an 8-bit attention mask.
        mapped = Part("Tokenised", cache, arrow + times(tokens, 5) + times(rows, 8))
        ways.append(Way.of("tokenize", "load_dataset, then map", [*ways[0].parts, mapped]))
    return ways
