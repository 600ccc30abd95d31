"""Finding text in any letter case, by Unicode's full case folding. All four Turkish i's count as one letter."""

import re
from collections import defaultdict
from functools import cache

import numpy as np

_DOT_ABOVE = "\u0307"
TURKISH_MARKS = f"İı{_DOT_ABOVE}"
"""The characters that `folded` treats otherwise than Unicode does."""
_ANY_I = f"[iIİı]{_DOT_ABOVE}?"
_LAST_CASED = 0x1E943
_LONGEST_FOLDING = 3


def folded(text: str) -> str:
    return text.casefold().replace(f"i{_DOT_ABOVE}", "i").replace("ı", "i")


@cache
def foldings() -> list[str]:
    """Return the characters beyond ASCII that folding changes."""
    every = np.arange(0x80, _LAST_CASED + 1, dtype="<u4").tobytes().decode("utf-32-le", "ignore")
    runs = (every[start : start + 128] for start in range(0, len(every), 128))
    return [each for run in runs if folded(run) != run for each in run if folded(each) != each]


@cache
def _ligatures() -> dict[str, str]:
    """Return the characters that fold to several, such as ß, by what they fold to."""
    found = defaultdict[str, str](str)
    for character in foldings():
        if len(several := character.casefold()) > 1:
            found[several] += character
    return dict(found)


def _pattern(text: str, longest: int) -> str:
    parts, start = [], 0
    while start < len(text):
        runs = (text[start : start + length] for length in range(longest, 1, -1))
        run = next((run for run in runs if run in _ligatures()), text[start])
        if len(run) > 1:
            parts.append(f"(?:[{_ligatures()[run]}]|{_pattern(run, len(run) - 1)})")
        else:
            parts.append(_ANY_I if run == "i" else re.escape(run))
        start += len(run)
    return "".join(parts)


def caseless_pattern(text: str) -> str:
    """Return a regular expression that means the same to Python, Arrow and DuckDB."""
    pattern = _pattern(folded(text), _LONGEST_FOLDING)
    # Ligatures are paired from the left, which would miss the ß of "sß".
    return f"(?i){pattern}" if text.isascii() else f"(?i){pattern}|{re.escape(text)}"
