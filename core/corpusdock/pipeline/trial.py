"""A shard job tried on a sample, through the real reader, transforms and writer.

Both the plan and the estimate rest on it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from corpusdock.base.errors import UsageError
from corpusdock.base.units import KIB, MIB, Figure
from corpusdock.corpus.access import scan_shape
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.sampling import Sample, take_sample
from corpusdock.corpus.tokenizing import INPUT_IDS, Packer
from corpusdock.formats.base import Block, Lines
from corpusdock.formats.registry import writer_for
from corpusdock.formats.shapes import join_rows
from corpusdock.formats.slices import Slice
from corpusdock.pipeline.options import ShardOptions
from corpusdock.pipeline.recipe import Batch, Recipe, as_table, carried_columns, joined, row_count, weight
from corpusdock.pipeline.where import matches

LARGEST_PIECE_BYTES = 4 * MIB
_POOLED_BYTES = 256 * KIB
_SMALLEST_BLOCK_BYTES = 256 * KIB
_SCANNED_FOR_A_COLUMN_BYTES = 256 * MIB


@dataclass(frozen=True)
class SplitTrial:
    """The figures of one of the source's splits, holdouts included. All but the first two are after the filter."""

    stored_bytes: int
    source_rows: Figure
    rows: Figure
    expanded_bytes: Figure
    carried_bytes: Figure
    """What a shuffle would spill, without its keys."""
    output_bytes: Figure
    piece_bytes: int
    """How much to encode at a time, so that about eight pieces or more make a shard."""
    block_bytes: int
    """How much to read at a time, which is less where tokenising makes rows grow."""


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    splits: dict[str, SplitTrial]
    overhead_bytes: int
    """What a shard holds beyond its pieces."""


@dataclass(frozen=True)
class _Tried:
    source_rows: int = 0
    rows: int = 0
    expanded_bytes: int = 0
    carried_bytes: int = 0
    finished_bytes: int = 0
    output_bytes: int = 0
    overhead_bytes: int = 0


class _Scales:
    size_bytes = 0

    def write(self, data: Any, /) -> int:
        size = memoryview(data).nbytes
        self.size_bytes += size
        return size


def holdout_source(splits: Sequence[str], options: ShardOptions) -> str | None:
    """Return the split that holdouts are drawn from, if there are any."""
    if not options.holdouts:
        return None
    for holdout in options.holdouts:
        if holdout.name.lower() in map(str.lower, splits):
            raise UsageError(
                f"The corpus already has a split {holdout.name!r}. Give the holdout another name, "
                "or leave that split out with --split."
            )
    if len(splits) > 1 and "train" not in splits:
        raise UsageError(
            f"There is no train split to draw holdouts from. Choose one of {', '.join(splits)} with --split."
        )
    return "train" if "train" in splits else splits[0]


def try_on_sample(corpus: Corpus, options: ShardOptions) -> Trial:
    files = corpus.files()
    holdout_source(list(files), options)
    passes_lines = (
        writer_for(options.to).takes_lines
        and options.columns is None
        and options.tokenizer is None
        and all(file.format == "jsonl" for split in files.values() for file in split)
    )
    carried = carried_columns(options, passes_lines)
    hint = None if passes_lines or options.where or carried is None else [*carried, *filter(None, [options.dedup])]
    samples = {name: take_sample(corpus.place.store, split, hint) for name, split in files.items()}
    recipe, source = _recipe(corpus, options, samples, passes_lines)
    splits, overhead_bytes = {}, 0
    for name, sample in samples.items():
        tried = _try_probes(recipe, sample, source)
        overhead_bytes = max([overhead_bytes, *(one.overhead_bytes for one in tried)])
        splits[name] = _scaled(sample, tried, options, sum(file.entry.size_bytes for file in files[name]))
    return Trial(recipe, splits, overhead_bytes)


def _recipe(
    corpus: Corpus, options: ShardOptions, samples: Mapping[str, Sample], passes_lines: bool
) -> tuple[Recipe, pa.Schema]:
    source = join_rows(sample.shape() for sample in samples.values()).schema()
    try:
        return Recipe.for_source(options, source, passes_lines), source
    except UsageError:
        # The column may be in rows that the sample missed. Looking is worth it unless a typo would cost minutes.
        slices = [Slice(file) for split in corpus.files().values() for file in split]
        whole = all(sample.whole for sample in samples.values())
        if whole or sum(part.size_bytes for part in slices) > _SCANNED_FOR_A_COLUMN_BYTES:
            raise
    source = scan_shape(corpus.place.store, slices).schema()
    return Recipe.for_source(options, source, passes_lines), source


def _try_probes(recipe: Recipe, sample: Sample, source: pa.Schema) -> list[_Tried]:
    tried = [_try(recipe, probe.blocks, source) for probe in sample.probes]
    apart = sum(one.output_bytes for one in tried)
    if len(tried) < 2 or not 0 < apart < _POOLED_BYTES:
        return tried
    # A piece of a few rows is mostly headers, and the job will gather tiny files into full pieces.
    together = _try(recipe, [block for probe in sample.probes for block in probe.blocks], source).output_bytes
    return [replace(one, output_bytes=one.output_bytes * together // apart) for one in tried]


def _try(recipe: Recipe, blocks: Sequence[Block], source: pa.Schema) -> _Tried:
    if not blocks:
        return _Tried()
    options, decoded = recipe.options, recipe.decode(blocks)[0]
    rows: Batch = decoded.rows
    source_rows = row_count(rows)
    if options.where:
        rows = as_table(rows).filter(matches(options.where, decoded.table))
    if not (count := row_count(rows)):
        return _Tried(source_rows)
    finished = joined([recipe.finish(rows)])
    spread = 1.0
    if options.pack and recipe.tokenizer and not isinstance(finished, Lines):
        packer = Packer(options.pack, recipe.tokenizer.type)
        if len(sequences := packer.add(finished[INPUT_IDS])):
            # The tokens left over are output too.
            finished, spread = pa.table({INPUT_IDS: sequences}), 1 + len(packer.rest) / sequences.values.nbytes
    piece, scales = recipe.writer.encode(finished, "0"), _Scales()
    recipe.writer.write([piece], lambda suffix: scales)
    expanded_bytes = weight(finished)
    if recipe.passes_lines:
        expanded_bytes = sum(block.decode(source, partial=True).table.nbytes for block in blocks)
        expanded_bytes = expanded_bytes * count // source_rows
    return _Tried(
        source_rows,
        count,
        round(expanded_bytes * spread),
        weight(rows) + 8 * count * isinstance(rows, Lines),
        round(weight(finished) * spread),
        round(piece.size_bytes * spread),
        max(scales.size_bytes - recipe.writer.measure()(piece), 0),
    )


def _scaled(sample: Sample, tried: Sequence[_Tried], options: ShardOptions, stored_bytes: int) -> SplitTrial:
    def kept(figure: Figure) -> Figure:
        # A sample says nothing of how many rows repeat.
        return figure if options.dedup is None else Figure(figure.value, 0, figure.high)

    source_rows = sample.total([one.source_rows for one in tried])
    if sample.known_rows is not None:
        source_rows = Figure.exactly(sample.known_rows)
    output_bytes = sample.total([one.output_bytes for one in tried]).value
    finished_bytes = sample.total([one.finished_bytes for one in tried]).value
    carried = sample.total([one.carried_bytes for one in tried])
    expansion, growth = max(finished_bytes / max(output_bytes, 1), 1), max(finished_bytes / max(carried.value, 1), 1)
    piece_bytes = int(max(min(options.shard_bytes * expansion / 8, LARGEST_PIECE_BYTES), KIB // 4))
    return SplitTrial(
        stored_bytes=stored_bytes,
        source_rows=source_rows,
        rows=kept(sample.total([one.rows for one in tried]) if options.where else source_rows),
        expanded_bytes=kept(sample.total([one.expanded_bytes for one in tried])),
        carried_bytes=kept(carried),
        output_bytes=kept(Figure.about(output_bytes, 0.25)),
        piece_bytes=piece_bytes,
        block_bytes=max(int(piece_bytes / growth), _SMALLEST_BLOCK_BYTES),
    )
