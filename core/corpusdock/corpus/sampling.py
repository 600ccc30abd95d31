"""A small, fixed sample of a split, spread over its bytes. The same files always give the same sample."""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean, stdev

import pyarrow as pa

from corpusdock.base.errors import Damaged
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB, Figure
from corpusdock.corpus.access import Page, Widening
from corpusdock.corpus.index import count_rows
from corpusdock.formats.base import Block, Reading
from corpusdock.formats.shapes import Shape, empty_table, join_rows
from corpusdock.formats.slices import DataFile, Slice, blocks_of, open_reader
from corpusdock.stores import Store

PROBES = 12
PROBE_BYTES = 256 * KIB
_RUNS = 32
_DRAWN_WHOLE_BYTES = 8 * MIB


@dataclass(frozen=True)
class Probe:
    blocks: list[Block]
    stands_for_bytes: float
    whole: bool
    """It covers all that it stands for."""
    file_rows: int | None

    @property
    def scale(self) -> float:
        return 1 if self.whole else self.stands_for_bytes / max(sum(block.stored_bytes for block in self.blocks), 1)


@dataclass(frozen=True)
class Sample:
    probes: list[Probe]
    known_rows: int | None

    @property
    def whole(self) -> bool:
        return all(probe.whole for probe in self.probes)

    def shape(self) -> Shape:
        return join_rows(block.shape() for probe in self.probes for block in probe.blocks)

    def tables(self, schema: pa.Schema) -> list[pa.Table]:
        """Return the sound rows of each probe."""
        return [
            pa.concat_tables([empty_table(schema), *(block.decode(schema, partial=True).table for block in p.blocks)])
            for p in self.probes
        ]

    def total(self, amounts: Sequence[float]) -> Figure:
        """Scale an amount measured on each probe to the whole split."""
        value = sum(amount * probe.scale for amount, probe in zip(amounts, self.probes, strict=True))
        if self.whole:
            return Figure.exactly(round(value))
        rates = [a * p.scale / max(p.stands_for_bytes, 1) for a, p in zip(amounts, self.probes, strict=True)]
        error = stdev(rates) / len(rates) ** 0.5 / fmean(rates) if len(rates) > 1 and value else 0
        return Figure.about(value, max(0.15, 3 * error))

    def rows(self, tables: Sequence[pa.Table]) -> Figure:
        if self.known_rows is not None:
            return Figure.exactly(self.known_rows)
        return self.total([table.num_rows for table in tables])


def take_sample(store: Store, files: Sequence[DataFile], columns: Sequence[str] | None = None) -> Sample:
    if not files:
        return Sample([], 0)
    ends = list(accumulate(file.entry.size_bytes for file in files))
    if len(files) <= PROBES and ends[-1] <= PROBES * PROBE_BYTES:
        targets = [(index, 0, float(file.entry.size_bytes), True) for index, file in enumerate(files)]
    else:

        def aim(step: int) -> tuple[int, int]:
            position = ends[-1] * step // PROBES
            index = min(bisect_right(ends, position), len(files) - 1)
            inside = position - ends[index] + files[index].entry.size_bytes
            return index, inside if inside and can_enter(store, files[index]) else 0

        aims = Counter(ordered_map(aim, range(PROBES), PROBES))
        weights = {place: hits * ends[-1] / PROBES for place, hits in aims.items()}
        targets = [(index, start, weight, False) for (index, start), weight in weights.items()]

    def probe(target: tuple[int, int, float, bool]) -> Probe:
        index, start, weight, small = target
        reader = open_reader(store, files[index], fetch_small=True)
        budget = 16 * PROBE_BYTES if small else PROBE_BYTES * min(round(weight * PROBES / max(ends[-1], 1)), 4)
        blocks: list[Block] = []
        for begin in dict.fromkeys((start, 0)):
            reading = Reading(begin, columns=columns, first_block_bytes=PROBE_BYTES, block_bytes=PROBE_BYTES)
            for block in blocks_of(reader, reading):
                blocks.append(block)
                if (budget := budget - block.weight_bytes) <= 0:
                    break
            if blocks:
                break
        sound = not any(block.weight_bytes == 0 for block in blocks)
        return Probe(blocks, weight, small and budget > 0, reader.row_count() if sound else None)

    probes = list(ordered_map(probe, targets, threads=PROBES))
    probed = {target[0]: found.file_rows for target, found in zip(targets, probes, strict=True)}
    counts = [probed.get(index) if file.rows is None else file.rows for index, file in enumerate(files)]
    return Sample(probes, None if None in counts else sum(filter(None, counts)))


def can_enter(store: Store, file: DataFile) -> bool:
    try:
        return file.entry.size_bytes > 2 * PROBE_BYTES and open_reader(store, file).enterable
    except Damaged:
        return False


def random_rows(store: Store, files: Sequence[DataFile], count: int, seed: int, columns: Sequence[str] | None) -> Page:
    """Draw rows from all of a small split, or from short runs at random places in a large one."""
    chance = random.Random(seed)
    ends = list(accumulate(file.entry.size_bytes for file in files))
    if all(file.rows == 1 for file in files):
        slices = [Slice(files[index]) for index in sorted(chance.sample(range(len(files)), min(count, len(files))))]
    elif ends[-1] <= _DRAWN_WHOLE_BYTES and len(files) <= 4 * _RUNS:
        slices = list(map(Slice, files))
    else:
        slices = _random_slices(store, files, ends, chance)
    whole = ends[-1] <= _DRAWN_WHOLE_BYTES if files else True

    def run(part: Slice) -> list[Block]:
        reader = open_reader(store, part.file, fetch_small=True)
        blocks, rows, weight = [], 0, 0
        for block in blocks_of(reader, Reading(part.start, part.stop, columns, 0, PROBE_BYTES, PROBE_BYTES)):
            blocks.append(block)
            rows, weight = rows + count_rows(block)[0], weight + block.weight_bytes
            # A reader that can be entered but not split would read on into the next slice.
            if not reader.splittable and part.stop and weight + 2 * PROBE_BYTES > part.size_bytes:
                break
            if rows >= quota and (not whole or weight > 4 * _DRAWN_WHOLE_BYTES / len(slices)):
                break
        return blocks

    quota = -(-2 * count // max(len(slices), 1))
    decoder = Widening(columns)
    blocks = [block for found in ordered_map(run, slices, _RUNS) for block in found]
    for block in blocks:
        decoder.decode(block)
    decoded = [decoder.decode(block) for block in blocks]
    table = pa.concat_tables([rows.table for rows in decoded] or [empty_table(decoder.schema)])
    drawn = sorted(chance.sample(range(table.num_rows), min(count, table.num_rows)))
    table = table.take(pa.array(drawn, pa.int64()))
    return Page(0, table, [damage for rows in decoded for damage in rows.damage], estimated=True)


def _random_slices(store: Store, files: Sequence[DataFile], ends: list[int], chance: random.Random) -> list[Slice]:
    """Return slices that do not overlap, one from each equal stretch of the split's bytes."""
    starts: dict[int, list[int]] = {}
    for step in range(_RUNS):
        position = int(ends[-1] * (step + chance.random()) / _RUNS)
        index = min(bisect_right(ends, position), len(files) - 1)
        starts.setdefault(index, []).append(position - ends[index] + files[index].entry.size_bytes)

    def cut(index: int) -> list[Slice]:
        file, inside = files[index], sorted(set(starts[index]))
        if not can_enter(store, file):
            return [Slice(file)]
        if groups := sorted(start for start, _ in open_reader(store, file).row_groups() or []):
            inside = sorted({groups[max(bisect_right(groups, start) - 1, 0)] for start in inside})
        elif not open_reader(store, file).splittable:
            inside = sorted({start - start % (2 * PROBE_BYTES) for start in inside})
        return [Slice(file, start, stop) for start, stop in zip(inside, [*inside[1:], None], strict=True)]

    return [part for parts in ordered_map(cut, starts, _RUNS) for part in parts]
