"""Seeded keys for rows, which decide holdouts and shuffled order, and digests for finding duplicates."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusdock.base.errors import Refused
from corpusdock.base.units import plural
from corpusdock.formats.json_text import json_text
from corpusdock.pipeline.options import Holdout

Keys = NDArray[np.uint64]
KEY_RANGE = 2**64
_BIN_SHIFT = 48
_BYTES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def row_keys(ids: Keys, seed: int, purpose: str) -> Keys:
    """Return evenly spread keys. Every step can be undone, so two rows never share one."""
    keys = ids
    for salt in np.frombuffer(hashlib.sha256(f"{purpose}:{seed}".encode()).digest()[:16], "<u8"):
        # The mixing function of SplitMix64.
        keys = keys ^ salt
        keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> np.uint64(31)
    return keys


def places(keys: Keys, bounds: Sequence[int]) -> NDArray[np.intp]:
    """Return the holdout of each key: the first whose bound is above it, or `len(bounds)` for none."""
    return np.searchsorted(np.array(bounds, np.uint64), keys, side="right")


def likely_bounds(holdouts: Sequence[Holdout]) -> list[int]:
    """Return bounds that give each holdout its fraction, give or take chance."""
    return [min(int(share * KEY_RANGE), KEY_RANGE - 1) for share in accumulate(one.fraction for one in holdouts)]


def exact_counts(holdouts: Sequence[Holdout], rows: int) -> list[int]:
    counts = [one.rows or max(round(one.fraction * rows), 1) for one in holdouts]
    if sum(counts) >= rows:
        raise Refused(
            f"The holdouts need {plural(sum(counts), 'row')} and must leave some, but there are {rows:,} to draw from. "
            "Make them smaller."
        )
    return counts


def exact_bounds(counts: Sequence[int], keys: Callable[[], Iterable[Keys]]) -> list[int]:
    """Return bounds that give each holdout exactly its count. Two passes over `keys` keep the memory small."""
    histogram = np.zeros(KEY_RANGE >> _BIN_SHIFT, np.int64)
    for part in keys():
        histogram += np.bincount((part >> np.uint64(_BIN_SHIFT)).astype(np.intp), minlength=len(histogram))
    ends, ranks = histogram.cumsum(), list(accumulate(counts))
    bins = np.searchsorted(ends, ranks, side="right")
    near = np.sort(np.concatenate([part[np.isin(part >> np.uint64(_BIN_SHIFT), bins)] for part in keys()]))
    starts = np.searchsorted(near, bins.astype(np.uint64) << np.uint64(_BIN_SHIFT))
    return [int(key) for key in near[starts + ranks - (ends - histogram)[bins]]]


def digests(values: pa.ChunkedArray, wanted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Return the SHA-256 of each wanted value, one to a row. None may be null.

    A faster hash has collisions that anyone can make, and each would lose a row.
    """
    chunks = [(chunk if chunk.type in _BYTES else json_text(chunk)).cast(pa.large_binary()) for chunk in values.chunks]
    spelt, sha256 = pa.chunked_array(chunks, pa.large_binary()), hashlib.sha256
    found = [sha256(value).digest() for value in (spelt if wanted.all() else spelt.filter(wanted)).to_pylist()]
    return np.frombuffer(b"".join(found), np.uint8).reshape(-1, 32)
