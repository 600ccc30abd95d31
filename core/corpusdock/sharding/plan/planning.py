"""Checking a request before any work, and making its plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from corpusdock.base.errors import Refused, UsageError
from corpusdock.base.messages import Message
from corpusdock.base.units import Figure, format_size
from corpusdock.corpus.card_configs import DEFAULT_CONFIG
from corpusdock.corpus.manifest import Build
from corpusdock.disk.volumes import refuse_unless_room
from corpusdock.formats.schema.shapes import pack_schema
from corpusdock.jobs.status import Settings
from corpusdock.sharding.appending.planning import Appending, build_to_extend, divide_sources, refuse_unless_appendable
from corpusdock.sharding.appending.recipe_digests import recipe_digests
from corpusdock.sharding.estimate.guard import checked_footprint
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.output.destination import check_apart, check_destination
from corpusdock.sharding.output.replacement import Output
from corpusdock.sharding.plan.binding import holdout_source
from corpusdock.sharding.plan.inputs import entries_of, source_state
from corpusdock.sharding.plan.partitions import divide
from corpusdock.sharding.plan.plan import REJECTS_OPTIONS, RULES, PlannedSource, ShardPlan, output_of
from corpusdock.sharding.plan.sources import OpenSource, splits_of
from corpusdock.sharding.plan.trial import Trial, try_on_sample
from corpusdock.steps.base import CorpusStep
from corpusdock.steps.engine import first_of
from corpusdock.steps.holdout import SPLIT_NAME_RULE, is_split_name
from corpusdock.stores import File, Place
from corpusdock.transfer.ends import End

_MOST_SHARDS_FORESEEN = 200_000


def _check_split_names(source: OpenSource, names: list[str]) -> None:
    for name in source.files:
        if not is_split_name(name) or [other.lower() for other in names].count(name.lower()) > 1:
            raise Refused(
                f"{source.corpus.url} has a split named {name!r}, which `datasets` could not load. A name has "
                f"{SPLIT_NAME_RULE}, and differs from the others by more than case.",
                remedy="Rename it, choose another with {split}, or make every file train with {no_splits}.",
            )


def _refuse_over_limit(scratch: Figure, options: ShardOptions, limit_bytes: int | None) -> None:
    if limit_bytes is not None and scratch.value > limit_bytes:
        advice = "Raise the limit, or choose a smaller {shard_size}."
        if options.shuffles or first_of(options.all_steps, CorpusStep):
            advice = "A shuffle spills every row, and dedup 24 bytes for each. Raise the limit, or do without."
        limit = format_size(limit_bytes)
        raise Refused(f"is {limit}, and the job needs {scratch.as_size()} of scratch space.", advice, "scratch_limit")


def _fewest_shards(trial: Trial, options: ShardOptions, destination: Place) -> dict[str, int]:
    """Return the paths and sizes of the least that the job may write."""
    sizes: dict[str, int] = {}
    for name, split in trial.splits.items():
        count = min(split.output_bytes.low // options.shard_bytes, _MOST_SHARDS_FORESEEN)
        stems = (trial.writer.shard_stem(name, index, count) for index in range(count))
        sizes |= dict.fromkeys(map(destination.child, stems), options.shard_bytes)
    return sizes


@dataclass(frozen=True)
class Request:
    """What a job is asked to do."""

    sources: Sequence[OpenSource]
    destination: Place
    options: ShardOptions
    config: str = DEFAULT_CONFIG
    """The output's."""
    rejects: Place | None = None
    recipe: str | None = None
    append: bool = False


def _first_file(sources: Sequence[OpenSource]) -> File | None:
    files = ((one, file) for split in splits_of(sources) for one in sources for file in one.files.get(split, ()))
    return next((File(source.store, file.entry) for source, file in files), None)


def _check_rejects(request: Request, rejects: Place, output: Output, job_id: str) -> None:
    destination = request.destination
    if rejects.key.startswith(destination.key) or destination.key.startswith(rejects.key):
        raise Refused(f"The rejects, {rejects.url}, would be mixed with {destination.url}. Choose a folder beside it.")
    try:
        rejects.store.uploader().check(rejects.path, public=False)
    except Refused as error:
        raise Refused(f"Rejects are never made public. {error.message.fact} Choose another place.") from error
    check_destination(rejects, output, REJECTS_OPTIONS.writer(pa.schema([])), job_id=job_id)


def _rejects_to_extend(rejects: Place, config: str, splits: Sequence[str], restart: bool) -> Build | None:
    build = build_to_extend(rejects, config, splits, recover=restart)
    if build and (build.recipe or build.report):
        raise Refused(f"{rejects.url} holds a corpus, not rejects. Choose another place for them.")
    return build


def plan_shard(
    request: Request, settings: Settings, *, ignore_space: bool, restart: bool, allow_partial: bool, job_id: str = ""
) -> ShardPlan:
    """`job_id` is given for a job that is being planned again."""
    sources, destination, rejects = request.sources, request.destination, request.rejects
    overwrite, public, splits = settings.overwrite, settings.public, splits_of(sources)
    if request.append and overwrite:
        raise UsageError("keeps what is there.", "Leave out {overwrite}.", option="append")
    for source in sources:
        if objection := source.corpus.objection(allow_partial=allow_partial):
            raise Refused(objection)
        _check_split_names(source, splits)
        source.store.check_readable(entries_of(source.files))
        for place in filter(None, (destination, rejects)):
            check_apart(source.corpus, place)
    destination.store.uploader().check(destination.path, public=public)
    states = [source_state(source.corpus) for source in sources]
    extends = extends_rejects = division = None
    if request.append:
        refuse_unless_appendable(sources, request.options)
        extends = build_to_extend(destination, request.config, splits, recover=restart)
    if extends:
        division = divide_sources(
            destination,
            request.config,
            extends,
            sources,
            request.options,
            afresh=restart,
            on_cluster=bool(settings.cluster),
        )
        extends_rejects = _rejects_to_extend(rejects, request.config, splits, restart) if rejects else None
    sampled = division.sampled if division else sources
    trial = try_on_sample(sampled, request.options, rejects=rejects is not None)
    trial = division.scaled(trial) if division else trial
    options, every_split = trial.options, all(source.corpus.chosen_split is None for source in sources)
    output = output_of(request.config, splits, every_split, options, overwrite, restart, extends)
    check_destination(destination, output, trial.writer, job_id=job_id)
    if rejects:
        dropped = output_of(request.config, splits, every_split, REJECTS_OPTIONS, overwrite, restart, extends_rejects)
        _check_rejects(request, rejects, dropped, job_id)
    need = checked_footprint(sampled, trial, destination, settings, rejects)
    _refuse_over_limit(need.scratch_bytes, options, settings.scratch_limit_bytes)
    if not ignore_space:
        advice = "{run_estimate} says what would fit."
        refuse_unless_room([(part.folder, part.size_bytes) for part in need.parts], advice)
    if destination.store.remote:
        destination.store.uploader().check_limits(_fewest_shards(trial, options, destination))
    planned = [
        PlannedSource(
            options=source.options,
            end=End.of(source.corpus.place),
            pinned=source.store.pinned(),
            root=source.corpus.root.path,
            opening=source.corpus.options,
            config=source.corpus.config,
            split=source.corpus.chosen_split,
            state=states[index],
            schema=pack_schema(trial.pipelines[index].schema),
            splits={split: trial.parts[index, split] for split in source.files},
        )
        for index, source in enumerate(sources)
    ]
    return ShardPlan(
        rules=RULES,
        sources=planned,
        destination=End.of(destination),
        rejects=End.of(rejects) if rejects else None,
        options=options,
        recipe=request.recipe,
        passes_lines=trial.pipelines[0].passes_lines,
        partitions=divide(
            division.new if division else sources, options, trial.parts, division.surveyed if division else ()
        ),
        splits=trial.splits,
        drawn_from=holdout_source(splits, options),
        overhead_bytes=trial.overhead_bytes,
        output_config=request.config,
        notes=[Message.of(note).fields for source in sources for note in source.corpus.notes],
        overwrite=overwrite,
        public=public,
        restart=restart,
        allow_partial=allow_partial,
        output_bytes=0 if destination.store.remote else need.output_bytes.value,
        scratch_bytes=need.scratch_bytes.high,
        recipe_digests=extends.recipe if extends else recipe_digests(sources, options, _first_file(sources)),
        append=request.append,
        appending=division.appending if division else None,
        appending_rejects=Appending(extends_rejects) if extends_rejects else None,
    )
