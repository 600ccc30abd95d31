"""A small, fixed sample of a split, spread over its bytes. The same files always give the same sample."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa

from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, Figure
from corpusdock.formats.base import Block, Reading
from corpusdock.formats.shapes import Shape, empty_table, join_rows
from corpusdock.formats.slices import DataFile, blocks_of, open_reader
from corpusdock.stores import Store

PROBES = 12
PROBE_BYTES = 256 * KIB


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
        return Figure.exactly(round(value)) if self.whole else Figure.about(value, 0.15)

    def rows(self, tables: Sequence[pa.Table]) -> Figure:
        if self.known_rows is not None:
            return Figure.exactly(self.known_rows)
        return self.total([table.num_rows for table in tables])


def take_sample(store: Store, files: Sequence[DataFile], columns: Sequence[str] | None = None) -> Sample:
    ends = list(accumulate(file.entry.size_bytes for file in files))
    if len(files) <= PROBES and ends[-1] <= PROBES * PROBE_BYTES:
        targets = [(index, 0, float(file.entry.size_bytes), True) for index, file in enumerate(files)]
    else:
        weights: dict[tuple[int, int], float] = {}
        for step in range(PROBES):
            position = ends[-1] * step // PROBES
            index = min(bisect_right(ends, position), len(files) - 1)
            reader = open_reader(store, files[index])
            inside = position - ends[index] + reader.file.size_bytes
            start = inside if reader.splittable and reader.file.size_bytes > 2 * PROBE_BYTES else 0
            weights[index, start] = weights.get((index, start), 0) + ends[-1] / PROBES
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
    counts = {target[0]: found.file_rows for target, found in zip(targets, probes, strict=True)}
    known = len(counts) == len(files) and None not in counts.values()
    return Sample(probes, sum(count or 0 for count in counts.values()) if known else None)
