"""Opening a corpus for a command that shows its rows."""

from typing import Any

import corpusdock as cd
from corpusdock.cli.output import warn

_NAMES_SHOWN = 3


def opened(url: str, *, whole: bool = True, **opening: Any) -> "cd.Corpus":
    """Open a corpus and print its notes. If the answer is to cover the `whole` split, name the files that it omits."""
    corpus = cd.open(url, **opening)
    for note in corpus.notes:
        warn(note)
    if whole and (names := corpus.unassigned):
        more = f" and {len(names) - _NAMES_SHOWN:,} more, which `info` lists" * (len(names) > _NAMES_SHOWN)
        warn(f"In no split, and not read: {', '.join(names[:_NAMES_SHOWN])}{more}.")
    return corpus
