"""Dividing a split into runs of slices, one for each task. The number of workers plays no part."""

from collections.abc import Sequence

from corpusdock.base.units import KIB, MIB
from corpusdock.formats.slices import DataFile, Slice, open_reader
from corpusdock.pipeline.options import ShardOptions
from corpusdock.pipeline.trial import SplitTrial
from corpusdock.stores import Store

SHARDS_PER_TASK = 12
"""Each task ends with one short shard, so this keeps the short ones rare."""
LARGEST_PIECE_BYTES = 8 * MIB


def piece_bytes(options: ShardOptions, trial: SplitTrial) -> int:
    """Return how much decoded data to encode at a time, so that about eight pieces or more make a shard."""
    expansion = max(trial.expanded_bytes.value / max(trial.output_bytes.value, 1), 1)
    return int(max(min(options.shard_bytes * expansion / 8, LARGEST_PIECE_BYTES), KIB))


def divide(store: Store, files: Sequence[DataFile], options: ShardOptions, trial: SplitTrial) -> list[list[Slice]]:
    task_count = max(trial.output_bytes.value // (SHARDS_PER_TASK * options.shard_bytes), 1)
    target = -(-trial.stored_bytes // task_count)
    runs: list[list[Slice]] = [[]]
    room = target
    for file in files:
        start, size = 0, file.entry.size_bytes
        splittable = open_reader(store, file).splittable
        while splittable and size - start > room * 1.25 + 1 and room > 0:
            runs[-1].append(Slice(file, start, start + room))
            runs.append([])
            start, room = start + room, target
        runs[-1].append(Slice(file, start))
        if (room := room - (size - start)) <= target // 10:
            runs.append([])
            room = target
    last = runs.pop()
    if runs and sum(part.size_bytes for part in last) < target / 2:
        runs[-1] += last
    else:
        runs.append(last)
    return runs
