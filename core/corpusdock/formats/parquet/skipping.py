"""Finding the row groups in which no row can meet a condition."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import pyarrow as pa

from corpusdock.base.threads import ordered_map
from corpusdock.formats.conditions import Bounds
from corpusdock.formats.parquet.footer import Footer
from corpusdock.formats.parquet.statistics import bounds_of
from corpusdock.formats.schema.labels import class_names

_FIRST_TRIALS = 2
_MOST_TRIALS = 16


def stated_bounds(footer: Footer, schema: pa.Schema, groups: Sequence[int], names: Sequence[str]) -> dict[str, Bounds]:
    """Return the bounds of those of some columns that have any to go by."""
    # Class numbers are changed to those of the split as they are read.
    labelled = {path[0] for path in class_names(schema.metadata)}
    bounds = {}
    for field in schema:
        if field.name in names and field.name not in labelled:
            with suppress(pa.ArrowException, OSError, ValueError, OverflowError):
                if found := bounds_of(footer, groups, field):
                    bounds[field.name] = found
    return bounds


def tried(groups: Sequence[int], may_match: Callable[[int], bool], threads: int) -> Iterator[bool]:
    """Yield whether each group may match. Trials are made a few at a time, and less often while they save nothing."""
    waiting, left, size, pause = iter(groups), len(groups), _FIRST_TRIALS, 0
    while left > 0:
        verdicts = list(ordered_map(may_match, islice(waiting, size), threads))
        yield from verdicts
        pause = 2 * pause + size if all(verdicts) else 0
        yield from (True for _ in islice(waiting, pause))
        left -= size + pause
        size = _FIRST_TRIALS if pause else min(2 * size, _MOST_TRIALS)
