"""Some rows of a split, drawn by a seed."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa

from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import MIB
from corpusdock.corpus.rows import seek_index
from corpusdock.corpus.rows.access import Page, Widening
from corpusdock.corpus.rows.index import count_rows
from corpusdock.corpus.sampling.sampler import PROBE_BYTES, can_enter
from corpusdock.formats.base import Block, Midway, Reading
from corpusdock.formats.schema.shapes import empty_table, take_rows
from corpusdock.formats.slices import DataFile, Slice, blocks_of, open_reader
from corpusdock.stores import Store

_RUNS = 32
_DRAWN_WHOLE_BYTES = 8 * MIB


class _Run(NamedTuple):
    part: Slice
    midway: Midway | None = None
    """With this, the part's `stop` is in the uncompressed text."""


def random_rows(store: Store, files: Sequence[DataFile], count: int, seed: int, columns: Sequence[str] | None) -> Page:
    """Draw rows from all of a small split, or from short runs at random places in a large one."""
    chance = random.Random(seed)
    ends = list(accumulate(file.entry.size_bytes for file in files))
    if all(file.rows == 1 for file in files):
        drawn = sorted(chance.sample(range(len(files)), min(count, len(files))))
        runs = [_Run(Slice(files[index])) for index in drawn]
    elif ends[-1] <= _DRAWN_WHOLE_BYTES and len(files) <= 4 * _RUNS:
        runs = [_Run(Slice(file)) for file in files]
    else:
        runs = _random_runs(store, files, ends, chance)
    whole = ends[-1] <= _DRAWN_WHOLE_BYTES if files else True

    cut_short: list[_Run] = []

    def read(run: _Run) -> list[Block]:
        part, midway = run
        reader = open_reader(store, part.file, fetch_small=True)
        reading = Reading(part.start, part.stop, columns, 0, PROBE_BYTES, PROBE_BYTES, look=True, midway=midway)
        blocks, rows, weight = [], 0, 0
        for block in blocks_of(reader, reading):
            blocks.append(block)
            rows, weight = rows + count_rows(block)[0], weight + block.weight_bytes
            # A reader that can be entered but not split would read on into the next slice.
            if not (reader.splittable or midway) and part.stop and weight + 2 * PROBE_BYTES > part.size_bytes:
                break
            if rows >= quota and (not whole or weight > 4 * _DRAWN_WHOLE_BYTES / len(runs)):
                cut_short.append(run)
                break
        return blocks

    quota = -(-2 * count // max(len(runs), 1))
    decoder = Widening(columns)
    # Each way into a gzip file holds a copy of its index.
    threads = min(cores(), 8) if any(run.midway for run in runs) else _RUNS
    blocks = [block for found in ordered_map(read, runs, threads) for block in found]
    for block in blocks:
        decoder.decode(block)
    decoded = [decoder.decode(block) for block in blocks]
    table = pa.concat_tables([rows.table for rows in decoded] or [empty_table(decoder.schema)])
    table = take_rows(table, sorted(chance.sample(range(table.num_rows), min(count, table.num_rows))))
    # Fewer runs than were asked for means that several random places fell in one stream or row group.
    entered = (run.midway or can_enter(store, run.part.file) for run in cut_short)
    from_start = bool(cut_short) and (len(runs) < _RUNS // 2 or not all(entered))
    return Page(0, table, [damage for rows in decoded for damage in rows.damage], estimated=True, from_start=from_start)


def _random_runs(store: Store, files: Sequence[DataFile], ends: list[int], chance: random.Random) -> list[_Run]:
    """Return runs that do not overlap, one from each equal stretch of the split's bytes."""
    starts: dict[int, list[int]] = {}
    for step in range(_RUNS):
        position = int(ends[-1] * (step + chance.random()) / _RUNS)
        index = min(bisect_right(ends, position), len(files) - 1)
        starts.setdefault(index, []).append(position - ends[index] + files[index].entry.size_bytes)

    def cut(index: int) -> list[_Run]:
        file, inside = files[index], sorted(set(starts[index]))
        if not can_enter(store, file):
            # Remotely, each way in would cost megabytes.
            ways = [] if store.remote else seek_index.scattered(store, file, inside, random.Random(inside[0]))
            stops = [*(way.offset for way in ways[1:]), None]
            entered = [_Run(Slice(file, 0, stop), way) for way, stop in zip(ways, stops, strict=False)]
            return entered or [_Run(Slice(file))]
        if groups := sorted(start for start, _ in open_reader(store, file).row_groups() or []):
            inside = sorted({groups[max(bisect_right(groups, start) - 1, 0)] for start in inside})
        elif not open_reader(store, file).splittable:
            inside = sorted({start - start % (2 * PROBE_BYTES) for start in inside})
        return [_Run(Slice(file, start, stop)) for start, stop in zip(inside, [*inside[1:], None], strict=True)]

    return [run for runs in ordered_map(cut, starts, _RUNS) for run in runs]
