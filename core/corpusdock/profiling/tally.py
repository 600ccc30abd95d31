"""Exact counts of any number of values, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusdock.base.control import current

Numbers = NDArray[Any]
Counts = tuple[Numbers, NDArray[np.int64]]
"""Different values in ascending order, and how often each occurs."""

_FENCE_STEP = 256


def _counted(values: Numbers) -> Counts:
    """Sort `values` in place, and count them."""
    values.sort()
    is_bound = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    if is_bound.all():
        return values, np.ones(len(values), np.int64)
    bounds = np.flatnonzero(is_bound)
    return values[bounds[:-1]], np.diff(bounds)


def _merged(parts: list[Counts]) -> Counts:
    if len(parts) == 1:
        return parts[0]
    # Sorting values alone is several times quicker than taking their counts along, and most counts are 1.
    values, counts = _counted(np.concatenate([own for own, _ in parts]))
    for own_values, own_counts in parts:
        repeated = np.flatnonzero(own_counts > 1)
        counts[np.searchsorted(values, own_values[repeated])] += own_counts[repeated] - 1
    return values, counts


@dataclass(frozen=True)
class _Run:
    """Values in ascending order in a file, followed by their counts."""

    path: Path
    offset: int
    length: int
    value_type: np.dtype[Any]
    count_type: np.dtype[Any]

    def values(self, start: int, stop: int) -> Numbers:
        offset = self.offset + start * self.value_type.itemsize
        return np.fromfile(self.path, self.value_type, stop - start, offset=offset)

    def read(self, start: int, stop: int) -> Counts:
        offset = self.offset + self.length * self.value_type.itemsize + start * self.count_type.itemsize
        counts = np.fromfile(self.path, self.count_type, stop - start, offset=offset)
        return self.values(start, stop), counts.astype(np.int64)

    def cuts(self, pivots: Numbers) -> list[int]:
        return [0, *np.searchsorted(self.values(0, self.length), pivots).tolist(), self.length]


class Tally:
    """Counts numbers of one type, none of them NaN. Past `room` of them, sorted runs go to the file at `path`."""

    def __init__(self, path: Path, room: int) -> None:
        self.path, self.room, self.total = path, room, 0
        self._waiting: list[Numbers] = []
        self._waiting_count = 0
        self._held: list[Counts] = []
        self._runs: list[_Run] = []
        self._fences: list[Numbers] = []
        """Every so many values of each run, from which the runs are cut into equal ranges."""
        self._ends: list[Any] = []

    def add(self, values: Numbers) -> None:
        if len(values):
            self._waiting.append(values)
            self.total += len(values)
            self._waiting_count += len(values)
        if self._waiting_count >= self.room:
            self._count()
            if len(self._held[0][0]) > self.room // 4:
                self._spill()

    def _count(self) -> None:
        if self._waiting:
            values, counts = _counted(np.concatenate(self._waiting))
            self._waiting, self._waiting_count = [], 0
            self._held = [_merged([*self._held, (values, counts)])]
            self._ends = [min([values[0], *self._ends]), max([values[-1], *self._ends])]

    def _spill(self) -> None:
        values, counts = self._held.pop()
        counts = counts.astype(np.min_scalar_type(counts.max()))
        with self.path.open("ab") as file:
            self._runs.append(_Run(self.path, file.tell(), len(values), values.dtype, counts.dtype))
            file.writelines([values.data, counts.data])
        self._fences.append(values[::_FENCE_STEP].copy())

    def ends(self) -> list[Any]:
        """Return the least and the greatest value, if there is any."""
        self._count()
        return self._ends

    def counts(self) -> Iterator[Counts]:
        """Yield all the values in ascending order, a range at a time."""
        self._count()
        if not self._fences:
            yield from self._held
            return
        if self._held:
            self._spill()
        step = max(self.room // _FENCE_STEP, len(self._fences))
        pivots = np.unique(np.sort(np.concatenate(self._fences))[step::step])
        cuts = [run.cuts(pivots) for run in self._runs]
        for number in range(len(pivots) + 1):
            current().check()
            ranges = ((run, own[number], own[number + 1]) for run, own in zip(self._runs, cuts, strict=True))
            if parts := [run.read(start, stop) for run, start, stop in ranges if start < stop]:
                yield _merged(parts)
