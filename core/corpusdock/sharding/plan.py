"""What a shard job will do, decided before its first byte."""

import hashlib

from msgspec import Struct

from corpusdock.base.errors import Refused
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB, Figure, format_size
from corpusdock.corpus.corpus import Corpus
from corpusdock.estimating.guard import checked_footprint
from corpusdock.estimating.volumes import refuse_unless_room
from corpusdock.formats.shapes import pack_schema
from corpusdock.jobs.status import Settings
from corpusdock.jobs.submit import digest
from corpusdock.pipeline.options import ShardOptions
from corpusdock.pipeline.planner import Portion, divide
from corpusdock.pipeline.trial import SplitTrial, Trial, holdout_source, try_on_sample
from corpusdock.sharding.destination import check_apart, check_destination, shard_patterns
from corpusdock.stores import Entry, File, Place, StoreSpec
from corpusdock.transfer.ends import End

_MOST_SHARDS_FORESEEN = 200_000
_FINGERPRINTED_FILES = 16
_FINGERPRINTED_BYTES = MIB // 2


class ShardPlan(Struct, frozen=True, kw_only=True):
    source: End
    pinned: StoreSpec
    destination: End
    options: ShardOptions
    fingerprint: str
    schema: bytes
    """The columns to read. They are inferred from a sample, so the job may have to widen them."""
    passes_lines: bool
    portions: list[Portion]
    splits: dict[str, SplitTrial]
    drawn_from: str | None
    """The split that holdouts come from."""
    overhead_bytes: int
    config: str
    split: str | None
    unassigned: list[str]
    notes: list[str] = []
    """The corpus's own."""
    overwrite: bool
    public: bool
    output_bytes: int = 0
    """What it is expected to add to a local destination."""
    scratch_bytes: int = 0
    """The scratch space that is reserved for it."""

    @property
    def output_splits(self) -> list[str]:
        return [*self.splits, *(holdout.name for holdout in self.options.holdouts)]

    def origin(self, split: str) -> str:
        """Return the source's split that a split of the output has its rows from."""
        return split if split in self.splits else self.drawn_from or split

    def entries(self) -> dict[str, Entry]:
        return {part.file.entry.path: part.file.entry for portion in self.portions for part in portion.slices}


def entries_of(corpus: Corpus) -> list[Entry]:
    return [file.entry for split in corpus.files().values() for file in split]


def fingerprint(corpus: Corpus) -> str:
    """Digest the source's relative names, sizes, and both ends of some files.

    Times and the store's own versions are left out, so that every copy of a corpus gives the same manifest.
    """
    root, entries = corpus.root, entries_of(corpus)
    names = {
        split: [(root.relative(f.entry), f.entry.size_bytes) for f in found] for split, found in corpus.files().items()
    }
    chosen = entries[:: -(-len(entries) // _FINGERPRINTED_FILES)]
    share = _FINGERPRINTED_BYTES // len(chosen) // 2

    def ends(entry: Entry) -> str:
        file = File(corpus.place.store, entry)
        return hashlib.sha256(file.read(0, share) + file.read(max(share, entry.size_bytes - share))).hexdigest()

    return digest([names, list(ordered_map(ends, chosen, _FINGERPRINTED_FILES))])


def _refuse_over_limit(scratch: Figure, options: ShardOptions, limit_bytes: int | None) -> None:
    if limit_bytes is not None and scratch.value > limit_bytes:
        advice = "Raise the limit, or choose a smaller --shard-size."
        if options.shuffle or options.dedup is not None:
            advice = "A shuffle spills every row, and dedup 40 bytes for each. Raise the limit, or do without."
        limit = format_size(limit_bytes)
        raise Refused(f"The job needs {scratch.as_size()} of scratch space, and --scratch-limit is {limit}. {advice}")


def _fewest_shards(trial: Trial, options: ShardOptions, destination: Place) -> dict[str, int]:
    """Return the paths and sizes of the least that the job may write."""
    sizes: dict[str, int] = {}
    for name, split in trial.splits.items():
        count = min(split.output_bytes.low // options.shard_bytes, _MOST_SHARDS_FORESEEN)
        stems = (trial.recipe.writer.shard_stem(name, index, count) for index in range(count))
        sizes |= dict.fromkeys(map(destination.child, stems), options.shard_bytes)
    return sizes


def plan_shard(
    corpus: Corpus, destination: Place, options: ShardOptions, settings: Settings, *, ignore_space: bool
) -> ShardPlan:
    source, files, overwrite, public = corpus.place, corpus.files(), settings.overwrite, settings.public
    check_apart(corpus, destination)
    destination.store.uploader().check(destination.path, public=public)
    trial = try_on_sample(corpus, options)
    splits = [*files, *(holdout.name for holdout in options.holdouts)]
    check_destination(destination, shard_patterns(trial.recipe.writer, splits), overwrite=overwrite)
    need = checked_footprint(corpus, trial, destination, settings)
    _refuse_over_limit(need.scratch_bytes, options, settings.scratch_limit_bytes)
    if not ignore_space:
        advice = "`corpusdock estimate`, with the same options and --dest, says what would fit."
        refuse_unless_room([(part.folder, part.size_bytes) for part in need.parts], advice)
    if destination.store.remote:
        destination.store.uploader().check_limits(_fewest_shards(trial, options, destination))
    return ShardPlan(
        source=End.of(source),
        pinned=source.store.pinned(),
        destination=End.of(destination),
        options=options,
        fingerprint=fingerprint(corpus),
        schema=pack_schema(trial.recipe.schema),
        passes_lines=trial.recipe.passes_lines,
        portions=divide(source.store, files, options, trial.splits),
        splits=trial.splits,
        drawn_from=holdout_source(list(files), options),
        overhead_bytes=trial.overhead_bytes,
        config=corpus.config,
        split=corpus.chosen_split,
        unassigned=corpus.unassigned,
        notes=corpus.notes,
        overwrite=overwrite,
        public=public,
        output_bytes=0 if destination.store.remote else need.output_bytes.value,
        scratch_bytes=need.scratch_bytes.high,
    )
