"""From a task's inputs to batches that have been through a pass's steps, in parallel and repeatably.

Blocks are gathered into batches by their size, and a copyable one stands alone. So a resume that starts at one of them
reads the same again.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice

import numpy as np
import pyarrow as pa
from msgspec import structs

from corpusdock.base.errors import Changed, Damaged
from corpusdock.base.threads import ordered_map, prefetch
from corpusdock.base.units import KIB
from corpusdock.formats.base import Block, Reading
from corpusdock.formats.slices import Slice, read_slices
from corpusdock.sharding.plan.copying import copied_group_bytes
from corpusdock.sharding.run.spill_files import in_key_ranges, keys_of, read_segments
from corpusdock.sharding.run.task_spec import Checkpoint, FromSource, FromSpill, TaskSpec
from corpusdock.steps.base import Indexes
from corpusdock.steps.batch import Batch
from corpusdock.steps.engine import Pass, Pipeline
from corpusdock.steps.tokens.tokenizers import has_ids
from corpusdock.steps.verdicts import is_kept, places_of
from corpusdock.stores import Store
from corpusdock.stores.registry import connect

_ROW_BITS = 38
"""Where no survey counts the rows, an id is a slice's number followed by the row's number in that slice."""

SOURCE_INDEX = "\0source"
"""A column that goes with rows of several sources until they are finished, so that each one's tokens are counted."""

_Blocks = list[tuple[int, int, Block]]
"""Each block comes with the index of its slice, and its index in that slice."""


def read_source(
    spec: TaskSpec, pipeline: Pipeline, stage: Pass, given: FromSource, start: Checkpoint, pool: ThreadPoolExecutor
) -> Iterator[tuple[Checkpoint, Batch]]:
    """Yield each batch of a partition, with the position where it starts. No step has been run on it yet.

    Rows have their ids and any saved verdicts. Those that were dropped stay only for a task that writes the rejects.
    """
    options, partition, verdicts, store = (
        spec.options,
        given.partition,
        given.verdicts,
        connect(spec.sources[given.partition.source].store),
    )
    columns = None if stage.with_lines else stage.columns
    reading = Reading(
        columns=columns, first_block_bytes=spec.block_bytes, block_bytes=spec.block_bytes, threads=spec.threads
    )
    if stage is pipeline.main:
        reading = replace(reading, where=pipeline.condition(stage), copied_bytes=copied_group_bytes(options))
    blocks = read_slices(store, partition.slices[start.slice :], reading, eager=True)
    blocks = dropwhile(lambda found: found[:2] < (0, start.block), blocks)

    def decode(gathered: tuple[Checkpoint, _Blocks]) -> tuple[Checkpoint, list[tuple[int, int, int, int]], Batch]:
        checkpoint, own = gathered
        batch, counts = pipeline.decode_all([block for _, _, block in own], stage)
        for damage in batch.damage:
            if not damage.is_skipped(bad_rows=options.skip_bad_rows, bad_files=options.skip_bad_files):
                raise Damaged(str(damage), remedy=f"Mend it, or use {damage.remedy}.")
        sizes = [(*found[:2], *count) for found, count in zip(own, counts, strict=True)]
        return checkpoint, sizes, batch

    first_id = verdicts.first_row if verdicts else 0
    next_id = first_id if start.row_id is None else start.row_id
    slice_row = start.slice_row
    gathered = prefetch(_gather(blocks, start, spec.block_bytes))
    # Decoding a remote block may wait for the network, which must not hold up the task's other work.
    for checkpoint, sizes, batch in ordered_map(decode, gathered, spec.threads, shared=None if store.remote else pool):
        checkpoint, at, starts = structs.replace(checkpoint, row_id=next_id, slice_row=slice_row), 0, []
        for slice_index, block_index, count, unread in sizes:
            if not block_index and not pipeline.surveys:
                next_id = (partition.first_slice + slice_index) << _ROW_BITS
            slice_row = slice_row if block_index else 0
            starts.append((next_id, partition.slices[slice_index], slice_row))
            batch.ids[at : at + count] = np.arange(next_id, next_id + count, dtype=np.uint64)
            at, next_id, slice_row = at + count, next_id + count + unread, slice_row + count + unread
        batch.locate = partial(_place, store, starts)
        if verdicts:
            if next_id > first_id + verdicts.rows:
                break
            batch.verdicts = saved = verdicts.read(next_id - at - first_id, at)
            if not spec.reviews:
                batch.keep(is_kept(saved))
            if partition.split == spec.drawn_from:
                batch.places = places_of(saved, len(options.held_out))
        yield checkpoint, batch
    if verdicts and next_id != first_id + verdicts.rows:
        raise Changed(
            f"{store.url(partition.slices[0].file.entry.path)}, or a file after it, gave other rows when read again.",
            remedy="Use {restart} to begin again.",
        )


def _place(store: Store, starts: Sequence[tuple[int, Slice, int]], id_: int) -> str:
    """`starts` has each block's first id, its slice, and its first row's number there."""
    first_id, part, first_row = next(start for start in reversed(starts) if start[0] <= id_)
    place = f"row {first_row + id_ - first_id:,} of {store.url(part.file.entry.path)}"
    return f"{place}, counted from byte {part.start:,}" if part.start else place


def _gather(
    blocks: Iterable[tuple[int, int, Block]], start: Checkpoint, size_bytes: int
) -> Iterator[tuple[Checkpoint, _Blocks]]:
    held: _Blocks = []
    checkpoint, weight, done_bytes = start, 0, start.done_bytes
    for slice_index, block_index, block in blocks:
        if held and block.is_copyable:
            yield checkpoint, held
            held, weight = [], 0
        if not held:
            checkpoint = Checkpoint(start.input, start.slice + slice_index, block_index, done_bytes=done_bytes)
        held.append((start.slice + slice_index, block_index, block))
        weight += max(block.weight_bytes, KIB)
        done_bytes += block.stored_bytes
        if weight >= size_bytes * 0.6 or block.is_copyable:
            yield checkpoint, held
            held, weight = [], 0
    if held:
        yield checkpoint, held


def read_spilled(spec: TaskSpec, given: FromSpill, start: Checkpoint) -> Iterator[tuple[Checkpoint, Batch]]:
    """Yield rows that were spilled after the main pass, in the order that they are to be written in."""

    def parts() -> Iterator[tuple[pa.Table, Indexes | None]]:
        if not given.by_key:
            yield from ((table, None) for table in read_segments(given.bucket))
            return
        step = max(given.bucket.rows * spec.block_bytes // max(given.size_bytes, 1), 1)
        for table in in_key_ranges(given.bucket, spec.space):
            ranked, rows = np.argsort(keys_of(table)), table.remove_column(table.num_columns - 1)
            yield from ((rows, ranked[at : at + step]) for at in range(0, len(ranked), step))

    done_bytes, no_ids = start.done_bytes, np.empty(0, np.uint64)
    for block, (table, chosen) in islice(enumerate(parts()), start.block, None):
        yield Checkpoint(start.input, block=block, done_bytes=done_bytes), Batch(table, no_ids, chosen)
        done_bytes += given.size_bytes * len(table if chosen is None else chosen) // given.bucket.rows


def carried(spec: TaskSpec, pipeline: Pipeline, source: FromSource, batch: Batch) -> pa.Table:
    """Return what goes on from the main pass. Rows that have been dropped are still in it."""
    table = pipeline.output_columns(batch)
    if len(spec.sources) == 1 or not has_ids(pipeline.finished_schema):
        return table
    return table.append_column(SOURCE_INDEX, pa.array(np.full(table.num_rows, source.partition.source, np.uint16)))


def by_split(spec: TaskSpec, source: FromSource, batch: Batch) -> dict[str, Indexes | None]:
    """Return the kept rows of a batch, by the split of the output that they go to. None stands for every row."""
    split = source.partition.split
    if batch.places is None:
        return {split: batch.kept}
    indexes, names = batch.indexes, [*(holdout.name for holdout in spec.options.held_out), split]
    places = batch.places[indexes]
    return {name: indexes[places == place] for place, name in enumerate(names)}
