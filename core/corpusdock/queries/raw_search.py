"""Ruling rows out of a search by their bytes, which is many times quicker than parsing or a regular expression."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import stringzilla
from numpy.typing import NDArray

from corpusdock.queries.caseless import TURKISH_MARKS, folded, foldings

_LONGEST_ANCHOR = 12
_TRIED_HITS = 64
_LEAST_BYTES_A_HIT = 256
"""Where hits are any closer, going from one to the next costs more than ruling out the rest saves."""
_MISSED = "[\u1e00-\u1eff]"
"""Ignoring case, StringZilla 5.3 misses some texts with these letters, such as ỷż, so it is not given them."""

Finder = Callable[[memoryview, bytes], int]


def _escape_digits(character: str) -> str:
    """Return what follows the first `\\u` of a character's escape in JSON, as a regular expression."""
    return f"{ord(character):04x}" if character.isascii() else re.escape(json.dumps(character)[3:-1])


class RawNeedle:
    """Finds the values that may hold some text.

    JSON is searched for the longest run of letters and digits in the text, since a line that holds the text has either
    that run or an escape of one of its characters.
    """

    def __init__(self, text: str, *, match_case: bool, in_json: bool) -> None:
        anchor = text if match_case else max(re.split(_MISSED, folded(text)), key=len)
        if in_json:
            anchor = max(re.findall(r"[^\W_]+", anchor), key=len, default="")[:_LONGEST_ANCHOR]
        self._anchor = anchor.encode()
        self._find: Finder = stringzilla.find if match_case else stringzilla.utf8_uncased_search
        marks = TURKISH_MARKS if "i" in anchor and not match_case else ""
        self._marks = [mark.encode() for mark in marks]
        """StringZilla folds case as we do, but for these."""
        self._escapes = None
        if in_json:
            letters = {*anchor, *marks}
            if not match_case:
                others = [each for each in foldings() if not letters.isdisjoint(folded(each))]
                letters.update(others, (each.upper() for each in anchor if each.isascii()))
            self._escapes = rf"\\u(?i:{'|'.join(map(_escape_digits, sorted(letters)))})"

    def candidates(self, values: pa.Array) -> NDArray[np.bool_]:
        """Return which values of a large string or large binary array may hold the text. They must be UTF-8."""
        if not self._anchor or not len(values):
            return np.ones(len(values), bool)
        # A null may have any bytes under it.
        values = values.fill_null("") if values.null_count else values
        _, offsets, buffer = values.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset).data
        data, found = memoryview(buffer or b"")[: bounds[-1]], np.zeros(len(values), bool)
        _mark_holders(found, data, bounds, self._find, self._anchor)
        for mark in self._marks:
            _mark_holders(found, data, bounds, stringzilla.find, mark)
        if self._escapes and stringzilla.find(data[bounds[0] :], b"\\u") >= 0:
            found |= pc.match_substring_regex(values, self._escapes).to_numpy(zero_copy_only=False)
        return found


def _mark_holders(found: NDArray[np.bool_], data: memoryview, bounds: memoryview, find: Finder, needle: bytes) -> None:
    """Search all the values as one text, and mark each in which a hit starts."""
    following = hits = 0
    while (at := find(data[bounds[following] :], needle)) >= 0:
        following = bisect_right(bounds, bounds[following] + at, following)
        found[following - 1] = True
        hits += 1
        if hits >= _TRIED_HITS and bounds[following] - bounds[0] < hits * _LEAST_BYTES_A_HIT:
            found[following:] = True
            return
