"""What a shard job will do, decided before its first byte."""

import msgspec
from msgspec import Struct

from corpusdock.base.errors import Refused
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.layout import is_data
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST, read_manifest
from corpusdock.formats.shapes import pack_schema
from corpusdock.formats.slices import Slice
from corpusdock.jobs.submit import digest
from corpusdock.pipeline.options import ShardOptions
from corpusdock.pipeline.planner import divide, piece_bytes
from corpusdock.pipeline.trial import try_on_sample
from corpusdock.stores import File, Place, StoreSpec
from corpusdock.transfer.ends import End, refuse_overlap


class Portion(Struct, frozen=True):
    """The input of one task."""

    split: str
    slices: list[Slice]
    piece_bytes: int


class ShardPlan(Struct, frozen=True, kw_only=True):
    source: End
    pinned: StoreSpec
    destination: End
    options: ShardOptions
    fingerprint: str
    schema: bytes
    """Inferred from a sample, so the job may have to widen it."""
    passes_lines: bool
    portions: list[Portion]
    config: str
    split: str | None
    unassigned: list[str]
    replaces: list[str]
    """The files of an earlier output, by their paths from the destination."""
    public: bool


def fingerprint(corpus: Corpus, options: ShardOptions) -> str:
    files = {
        split: [(corpus.place.relative(file.entry), file.entry.size_bytes, file.entry.version) for file in found]
        for split, found in corpus.files().items()
    }
    return digest([files, msgspec.to_builtins(options)])


def check_destination(destination: Place, *, overwrite: bool) -> list[str]:
    """Refuse a destination that holds anything to lose. Return the files of our own that may be replaced."""
    there = destination.contents()
    if INCOMPLETE in there:
        raise Refused(f"Another job has not finished writing {destination.url}. Resume or cancel it first.")
    ours = read_manifest(File(destination.store, there[MANIFEST])).paths() if MANIFEST in there else []
    own = set(ours)
    for name in there:
        if is_data(name) and name not in own:
            raise Refused(
                f"{destination.url} already holds data that Corpusdock did not write, such as {name}. "
                "Choose an empty folder."
            )
    ours = [name for name in ours if name in there]
    if ours and not overwrite:
        raise Refused(f"{destination.url} already holds a sharded corpus. Use --overwrite to replace it.")
    return ours


def plan_shard(
    corpus: Corpus, destination: Place, options: ShardOptions, *, overwrite: bool, public: bool
) -> ShardPlan:
    source, files = corpus.place, corpus.files()
    refuse_overlap(source, destination, [])
    destination.store.uploader().check(destination.path, public=public)
    replaces = check_destination(destination, overwrite=overwrite)
    refuse_overlap(source, destination, map(destination.child, replaces))
    for file in (file for split in files.values() for file in split if file.entry.link):
        if Place(source.store, file.entry.path).key.startswith(destination.key):
            raise Refused(
                f"{source.store.url(file.entry.path)} links into {destination.url}. Choose another destination."
            )
    trial = try_on_sample(corpus, options)
    return ShardPlan(
        source=End.of(source),
        pinned=source.store.pinned(),
        destination=End.of(destination),
        options=options,
        fingerprint=fingerprint(corpus, options),
        schema=pack_schema(trial.schema),
        passes_lines=trial.passes_lines,
        portions=[
            Portion(split, slices, piece_bytes(options, trial.splits[split]))
            for split, found in files.items()
            for slices in divide(source.store, found, options, trial.splits[split])
        ],
        config=corpus.config,
        split=corpus.chosen_split,
        unassigned=corpus.unassigned,
        replaces=replaces,
        public=public,
    )
