"""Deciding whether a job can add to what a destination holds, and which files it has to read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Struct

from corpusdock.base.errors import Refused
from corpusdock.base.units import Figure, some_of
from corpusdock.corpus.manifest import Build
from corpusdock.formats.schema.shapes import unpack_schema
from corpusdock.formats.slices import DataFile
from corpusdock.sharding.appending.columns import fitted
from corpusdock.sharding.appending.index import Index, Memory, SeenFile
from corpusdock.sharding.appending.new_files import find_old_files
from corpusdock.sharding.appending.obstacles import obstacle
from corpusdock.sharding.appending.recipe_digests import difference, recipe_digests
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.output.replacement import find_written
from corpusdock.sharding.plan import in_memory
from corpusdock.sharding.plan.scratch import times
from corpusdock.sharding.plan.sources import OpenSource, splits_of
from corpusdock.sharding.plan.trial import SplitTrial, Trial
from corpusdock.steps.base import CorpusStep
from corpusdock.steps.engine import blamed, first_of
from corpusdock.stores import File, Place

_REBUILD = "Build the corpus again with {overwrite}."


class Appending(Struct, frozen=True):
    """What a job adds to."""

    build: Build
    memory: Memory = Memory()
    """Of the old files as they are now, and of their keys."""


@dataclass(frozen=True)
class Division:
    """The sources of an append, each three times with different files."""

    appending: Appending
    new: list[OpenSource]
    surveyed: list[OpenSource]
    """The old files, if their keys have to be found again."""
    sampled: list[OpenSource]
    """The new files, and one old file of each split, so that the steps see the columns that they saw before."""

    def scaled(self, trial: Trial) -> Trial:
        """Return a trial of the `sampled` files with the figures of the new ones. Refuse rows that will not fit."""
        if (schema := self.appending.build.schema) and not trial.pipelines[0].passes_lines:
            for probe in (one for tried in trial.tried.values() for one in tried if one.finished is not None):
                fitted(probe.finished, unpack_schema(schema))
        parts = {}
        for (index, split), tried in trial.parts.items():
            size_bytes = sum(file.entry.size_bytes for file in self.new[index].files[split])
            parts[index, split] = _scaled(tried, size_bytes)
        return replace(trial, parts=parts)


def _scaled(trial: SplitTrial, size_bytes: int) -> SplitTrial:
    share = size_bytes / max(trial.stored_bytes, 1)
    figures: dict[str, Any] = {
        name: times(figure, share) for name, figure in vars(trial).items() if isinstance(figure, Figure)
    }
    return replace(trial, stored_bytes=size_bytes, **figures)


def build_to_extend(destination: Place, config: str, splits: Sequence[str], *, recover: bool) -> Build | None:
    """Return the build that wrote some of these splits, if one did."""
    written = find_written(destination, destination.contents(), recover=recover, job_id="")
    builds = [build for own in written.configs if own.config == config for build in own.builds]
    found = [build for build in builds if build.covers(splits)]
    if len(found) > 1:
        raise Refused(
            f"Different jobs wrote {some_of(splits)} of {destination.url}.", remedy="Append to each with {split}."
        )
    return found[0] if found else None


def refuse_unless_appendable(sources: Sequence[OpenSource], options: ShardOptions) -> None:
    for step in options.all_steps:
        with blamed(step):
            if cause := obstacle(step):
                raise Refused(f"The step {step.name} cannot be appended to: {cause}.", remedy=_REBUILD)
    if any(in_memory.holds(source.corpus.root.path) for source in sources):
        raise Refused(
            "An append goes by which files are new, and rows from memory, a pipe or a whole query are in none.",
            remedy=_REBUILD,
        )


def divide_sources(
    destination: Place,
    config: str,
    build: Build,
    sources: Sequence[OpenSource],
    options: ShardOptions,
    *,
    afresh: bool,
    on_cluster: bool,
) -> Division:
    """With `afresh`, nothing that this host remembers is relied on. A cluster's workers cannot see its keys."""
    url = destination.url
    if not build.recipe:
        raise Refused(
            f"{url} does not record what it was made from: Corpusdock 0.1.0 wrote it, it holds rejects, or some of its "
            "splits have been replaced.",
            remedy=_REBUILD,
        )
    memory = Memory() if afresh else Index(destination).recall(config, build)
    memory = Memory(memory.files) if on_cluster else memory
    old = find_old_files(url, sources, build.inputs, memory.files)
    first_digest = next((digest for digests in build.inputs.values() for digest in digests), None)
    first = next((File(sources[one.source].store, one.file.entry) for one in old if one.digest == first_digest), None)
    if changed := difference(build.recipe, recipe_digests(sources, options, first)):
        raise Refused(
            f"{url} was made by another recipe: {changed}.",
            remedy="Append with the recipe that made it, or build it again with {overwrite}.",
        )
    # A file that a card lists twice is one object twice, and is old or new as a whole.
    known = {(one.source, one.split, id(one.file)) for one in old}
    new, surveyed, sampled = list[OpenSource](), list[OpenSource](), list[OpenSource]()
    for index, source in enumerate(sources):
        before: dict[str, list[DataFile]] = {split: [] for split in source.files}
        added: dict[str, list[DataFile]] = {split: [] for split in source.files}
        for split, files in source.files.items():
            for file in files:
                (before if (index, split, id(file)) in known else added)[split].append(file)
        new.append(replace(source, only=added))
        surveyed.append(replace(source, only=before))
        sampled.append(replace(source, only={split: [*before[split][:1], *added[split]] for split in added}))
    has_new = any(files for source in new for files in source.files.values())
    has_keys = first_of([step.as_run() for step in options.all_steps], CorpusStep) is not None
    if build.drawn_from and "train" in splits_of(sources) and build.drawn_from != "train":
        raise Refused(f"The holdouts of {url} were drawn from {build.drawn_from}, not train.", remedy=_REBUILD)
    contents = {url: seen.content for url, seen in memory.files.items()}
    files_now = {one.url: SeenFile(one.file.entry.version, one.digest, contents.get(one.url, "")) for one in old}
    rebuilds = has_new and has_keys and memory.keys is None
    return Division(Appending(build, Memory(files_now, memory.keys)), new, surveyed if rebuilds else [], sampled)
