"""The estimate: a shard job's plan, not yet run, beside the other ways of using a corpus."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from corpusdock.base.errors import Damaged
from corpusdock.base.messages import Message
from corpusdock.base.threads import cores
from corpusdock.base.units import Figure, format_size
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.rows.access import sound
from corpusdock.corpus.sampling.prefix_drift import unlikeness
from corpusdock.corpus.sampling.sample import Sample
from corpusdock.disk.hugging_face import loaded_copy
from corpusdock.disk.volumes import Verdict, Volume
from corpusdock.jobs.status import Settings
from corpusdock.sharding.estimate.alternatives import alternatives
from corpusdock.sharding.estimate.growing_sample import GrowingSample, GrowingSamples
from corpusdock.sharding.estimate.recommend import Recommendation, recommend_format
from corpusdock.sharding.estimate.ways import NOTHING, Way, download, footprint, loading
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.plan.binding import Part, holdout_source
from corpusdock.sharding.plan.planning import Request
from corpusdock.sharding.plan.sources import splits_of
from corpusdock.sharding.plan.trial import ProbeResult, Trial, try_on
from corpusdock.steps.base import CorpusStep
from corpusdock.steps.engine import drops_rows, first_of
from corpusdock.steps.holdout import Holdout
from corpusdock.steps.shuffle import Shuffle
from corpusdock.steps.tokens.tokenize import Tokenize
from corpusdock.stores import Place
from corpusdock.stores.local.upload import LocalUploader

_NOTEWORTHY_DOUBT = 0.01


@dataclass(frozen=True)
class Estimate:
    download_bytes: Figure
    """Of Parquet, only the columns that are read."""
    rows: Figure
    expanded_bytes: Figure
    """The chosen rows and columns as Arrow."""
    output_bytes: Figure
    peak_bytes: Figure
    """The most local disk that the shard job uses at once."""
    free_bytes: int
    """On the volume where the job is tightest."""
    scratch_bytes: Figure
    """The part of the peak that is scratch space."""
    scratch_limit_bytes: int | None
    recommendation: Recommendation
    tokens: Figure | None
    shards: Figure
    ways: list[Way]
    """The shard job is the last."""
    seconds: float
    """Roughly how long the job takes, at the rates at which the sample was read and written."""
    prefix_only: bool
    """Whether the figures rest on the start of files that cannot be entered midway."""
    notes: list[str]
    alternatives: list[str]
    """What would fit, if the job may not. Only a final estimate has any."""
    final: bool
    refusal: str | None = None
    """Why the shard job would be refused for leaving rows out, if it would."""

    @property
    def volumes(self) -> list[Volume]:
        return self.ways[-1].volumes

    @property
    def _over_limit(self) -> bool:
        return _exceeds(self.scratch_bytes, self.scratch_limit_bytes)

    @property
    def fits(self) -> bool:
        """Whether the job fits even at the top of its range."""
        return not self._over_limit and all(volume.needed_bytes.high <= volume.room_bytes for volume in self.volumes)

    @property
    def verdict(self) -> Verdict:
        return self.ways[-1].verdict

    @property
    def summary(self) -> str:
        if self._over_limit:
            limit = format_size(self.scratch_limit_bytes or 0)
            return f"It needs {self.scratch_bytes.as_size()} of scratch space, and the limit is {limit}."
        return tightest.summary if (tightest := self.ways[-1].tightest) else ""


def _exceeds(need: Figure, limit_bytes: int | None) -> bool:
    return limit_bytes is not None and need.value > limit_bytes


def estimate_request(
    request: Request, settings: Settings, *, allow_partial: bool, only_final: bool
) -> Iterator[Estimate]:
    """Yield a first estimate at once, and tighter ones as more is read."""
    # The uploader's whole check would want leave to write, which an estimate does not need.
    if not (target := request.destination).store.remote:
        LocalUploader(target.store).nearest_folder(target.path)
    objections = [source.corpus.objection(allow_partial=allow_partial) for source in request.sources]
    holdout_source(splits_of(request.sources), request.options)
    growing = GrowingSamples(request.sources, request.options, rejects=request.rejects is not None)
    for final in growing.rounds():
        if final or not only_final:
            yield replace(_estimate(growing, request, settings, final), refusal=next(filter(None, objections), None))


def _refuse_unreadable(samples: Mapping[str, Sample], schema: pa.Schema, options: ShardOptions) -> None:
    blocks = (
        [] if options.skip_bad_files and schema.names else [b for sample in samples.values() for b in sample.broken]
    )
    if not schema.names:
        blocks += [block for sample in samples.values() for probe in sample.probes for block in probe.blocks]
    for block in blocks:
        sound(block.decode(pa.schema([]), partial=True))


def _notes(samples: Mapping[Part, Sample], trial: Trial, prefix_only: bool) -> list[str]:
    notes, options = list[str](), trial.options
    pairs = [pair for name, tried in trial.tried.items() for pair in zip(samples[name].probes, tried, strict=True)]
    if damage := [found for probe, one in pairs if probe.exact for found in one.damage]:
        if not any(one.source_rows for _, one in pairs):
            raise Damaged(str(damage[0]))
        notes.append(Message(str(damage[0]), f"A job stops at such damage, unless it is given {damage[0].remedy}."))
    counts = {name: [one.source_rows for one in tried] for name, tried in trial.tried.items()}
    if any(unlikeness(samples[name].probes, rows) > 1 for name, rows in counts.items()):
        notes.append("Only the start of these files can be sampled, and the rest seems unlike it. Go by the ranges.")
    elif prefix_only:
        notes.append("Only the start of these files can be sampled. If the rest is unlike it, the ranges may not hold.")
    if first_of(options.all_steps, CorpusStep) and not all(sample.whole for sample in samples.values()):
        notes.append("A sample shows few of the duplicates. The top of each range assumes that there are none.")
    if any(map(drops_rows, options.all_steps)) and not any(one.rows for _, one in pairs):
        notes.append("No row of the sample meets the filter.")
    return notes


def _loaded_bytes(
    sample: Sample, tried: Sequence[ProbeResult], schema: pa.Schema, columns: Sequence[str] | None
) -> Figure:
    """Return a split's size in the cache of `datasets`, which stores a dictionary column as its values."""
    sizes = [dict(one.source_bytes) for one in tried]
    if coded := pa.schema([field for field in schema if pa.types.is_dictionary(field.type)]):
        for found, table in zip(sizes, sample.tables(coded), strict=True):
            found.update({field.name: table[field.name].cast(field.type.value_type).nbytes for field in coded})
    amounts = [sum(size for name, size in found.items() if not columns or name in columns) for found in sizes]
    return sample.total(amounts, [one.source_rows for one in tried])


def _loading_notes(corpus: Corpus, copy: Path | None) -> list[str]:
    if copy:
        return [f"load_dataset has its Arrow copy already, in {copy}."]
    splits = corpus.select().files()
    if corpus.chosen_split is None or len(splits) == 1:
        return []
    stored = format_size(sum(entry.size_bytes for entry in {f.entry for files in splits.values() for f in files}))
    return [
        f"The load_dataset figure holds if data_files= names this split alone. With split=, it still loads every "
        f"split, from {stored} of files."
    ]


def _other_ways(
    growing: GrowingSample, trial: Trial, target: Place, tokens: Figure | None
) -> tuple[list[Way], list[str]]:
    """Return the ways of using a corpus without a job, and notes on them."""
    corpus, samples, schema = growing.corpus, growing.samples(), growing.schema()
    files = [file for split in corpus.files().values() for file in split]
    # `load_dataset` reads every column, unless it is given some of a Parquet file's.
    given = trial.options.columns if corpus.format == "parquet" else None
    loaded = sum(
        (_loaded_bytes(samples[name], tried, schema, given) for (_, name), tried in trial.tried.items()), NOTHING
    )
    if not any(map(pa.types.is_dictionary, schema.types)):
        loaded = _recorded(growing, trial) or loaded
    # Given some columns, `load_dataset` makes a copy of its own.
    copy = None if given else loaded_copy(corpus)
    source_rows = sum((split.source_rows for split in trial.parts.values()), NOTHING)
    through_datasets = loading(
        corpus, files, loaded, source_rows, tokens if trial.options.tokenizers else None, cached=copy is not None
    )
    fetching = download(corpus, files, os.getcwd() if target.store.remote else target.path)
    ways = [Way.of("stream", "Stream it", []), fetching, *through_datasets]
    return ways, _loading_notes(corpus, copy) if through_datasets else []


def _recorded(growing: GrowingSample, trial: Trial) -> Figure | None:
    """Return the size as Arrow from the source's manifest, if the job passes on every row and column."""
    steps = trial.pipelines[0].steps
    whole_rows = all(isinstance(step, Holdout | Shuffle | Tokenize) for step in steps) and trial.options.columns is None
    recorded = growing.recorded_arrow_bytes() if whole_rows else None
    return Figure.exactly(recorded) if recorded else None


def _estimate(growing: GrowingSamples, request: Request, settings: Settings, final: bool) -> Estimate:
    sources, target, samples, schemas = request.sources, request.destination, growing.samples(), growing.schemas()
    for one, schema in zip(growing.each, schemas, strict=True):
        _refuse_unreadable(one.samples(), schema, request.options)
    retry = partial(try_on, sources, samples=samples, schemas=schemas, rejects=request.rejects is not None)
    started = time.perf_counter()
    trial = retry(request.options, weigh=True)
    trial_s = time.perf_counter() - started
    options, parts = trial.options, trial.parts.values()
    expanded = sum((part.expanded_bytes for part in parts), NOTHING)
    tokens = sum((part.tokens for part in parts), NOTHING) if options.output_tokenizer or options.only_ids else None
    ways, notes = list[Way](), list[str]()
    if len(sources) == 1:
        ways, notes = _other_ways(growing.each[0], trial, target, tokens)
        expanded = _recorded(growing.each[0], trial) or expanded
    job = footprint(trial, target, settings, request.rejects)
    over_limit = _exceeds(job.scratch_bytes, settings.scratch_limit_bytes)
    ways.append(Way.of("shard", f"Shard to {options.to}", job.parts, over_limit=over_limit))
    fetched = [one.download_bytes(own.columns) for one, own in zip(growing.each, trial.pipelines, strict=True)]
    blocks = [(block, probe) for sample in samples.values() for probe in sample.probes for block in probe.blocks]
    scale = sum(block.weight_bytes * probe.scale for block, probe in blocks)
    work_s = trial_s * scale / max(sum(block.weight_bytes for block, _ in blocks), 1)
    link_s = sum(
        size.value / max(one.bytes_per_s, 1) * one.corpus.place.store.remote
        for size, one in zip(fetched, growing.each, strict=True)
    )
    prefix_only = any(sample.doubt > _NOTEWORTHY_DOUBT for sample in samples.values())
    tightest = ways[-1].tightest
    found = Estimate(
        download_bytes=sum(fetched, NOTHING),
        rows=sum((part.rows for part in parts), NOTHING),
        expanded_bytes=expanded,
        output_bytes=job.output_bytes,
        peak_bytes=ways[-1].size_bytes,
        free_bytes=tightest.free_bytes if tightest else 0,
        scratch_bytes=job.scratch_bytes,
        scratch_limit_bytes=settings.scratch_limit_bytes,
        recommendation=recommend_format(expanded.value),
        tokens=tokens,
        shards=job.shards,
        ways=ways,
        seconds=max(work_s * cores() / (settings.workers or cores()), link_s),
        prefix_only=prefix_only,
        notes=[*(note for one in sources for note in one.corpus.notes), *_notes(samples, trial, prefix_only), *notes],
        alternatives=[],
        final=final,
    )
    if not final or found.fits:
        return found
    return replace(found, alternatives=list(alternatives(trial, samples, retry, target, settings, request.rejects)))
