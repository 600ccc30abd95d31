"""The SHA-256 of each value in a column, with no loop in Python and without its lock."""

import numpy as np
import pyarrow as pa
import stringzilla
from numpy.typing import NDArray

from corpusdock.formats.bytes.ragged import cut

_AT_A_TIME = 4096
"""Each value has a state of its own, and this many fit in the processor's cache."""


def sha256_of_each(values: pa.Array) -> NDArray[np.uint8]:
    """Return a row of 32 bytes for each value of a large binary array that has no nulls."""
    digests = np.empty((len(values), 32), np.uint8)
    for at in range(0, len(values), _AT_A_TIME):
        count = min(_AT_A_TIME, len(values) - at)
        bounds = np.frombuffer(values.buffers()[1], np.int64, count + 1, 8 * (values.offset + at))
        # StringZilla ignores where a slice of an array starts, so it is given a whole array.
        part = cut(memoryview(values.buffers()[2] or b"")[bounds[0] : bounds[-1]], bounds - bounds[0])
        stringzilla.Sha256s(count).update(stringzilla.Strs(part, view=True)).digest(out=digests[at : at + count])
    return digests
