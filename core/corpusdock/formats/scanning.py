"""Finding certain bytes in a block of text."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusdock.base.units import MIB

Ints = NDArray[np.int64]


def positions(data: Any, test: Callable[[NDArray[np.uint8]], NDArray[np.bool_]]) -> Ints:
    """Return where the bytes that pass `test` are. It is given a megabyte at a time, however long a row is."""
    codes = np.frombuffer(data, np.uint8)
    found = [test(codes[at : at + MIB]).nonzero()[0] + at for at in range(0, len(codes), MIB)]
    return np.concatenate([np.empty(0, np.int64), *found])


def line_ends(data: bytes | memoryview) -> Ints:
    """Return where each line ends: just past its line feed, which only the last may lack."""
    ends = positions(data, lambda codes: codes == 10) + 1
    return np.append(ends, len(data)) if data and data[-1] != 10 else ends
