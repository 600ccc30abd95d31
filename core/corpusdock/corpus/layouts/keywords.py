"""The words in a path that name a split."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_KEYWORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "dev", "val"),
    "test": ("test", "testing", "eval", "evaluation"),
}
_SPLIT_OF = {word: split for split, words in _KEYWORDS.items() for word in words}
_KEYWORD = re.compile(rf"(?<![^-._ 0-9])(?:{'|'.join(_SPLIT_OF)})(?![^-._ 0-9])")


def in_usual_order(splits: Mapping[str, T]) -> dict[str, T]:
    return {split: splits[split] for split in (*_KEYWORDS, *sorted(splits)) if split in splits}


def splits_in(part: str) -> list[str]:
    """Return the splits that the name of one file or folder mentions."""
    words = _KEYWORD.findall(part.lower())
    return list(dict.fromkeys(_SPLIT_OF[word] for word in words)) if words else []


@lru_cache(maxsize=1024)
def nearest_splits(folder: str) -> list[str]:
    """Return the splits of the innermost part of a folder's path that mentions any."""
    return next(filter(None, map(splits_in, reversed(folder.split("/")))), [])


@lru_cache(maxsize=1024)
def split_folder(folder: str) -> str | None:
    """Return the split of the outermost part of a folder's path that is a keyword and nothing else."""
    return next((_SPLIT_OF[part] for part in folder.lower().split("/") if part in _SPLIT_OF), None)


def row_order(name: str, split: str) -> tuple[int, int, int]:
    """Return where a file comes in its split: as in `datasets`, by where its keyword stands and how it is spelt."""
    folder, _, base = name.rpartition("/")
    if in_folder := _folder_rank(folder, split):
        return 0, *in_folder
    return 1, *(_rank(base, split) or (0, 0))


@lru_cache(maxsize=1024)
def _folder_rank(folder: str, split: str) -> tuple[int, int] | None:
    return min(filter(None, (_rank(part, split) for part in folder.split("/"))), default=None)


def _rank(part: str, split: str) -> tuple[int, int] | None:
    """A keyword alone comes first, then one at the start, at the end, and in the middle."""
    words, part = _KEYWORDS[split], part.lower()
    ranks = (
        (words.index(found[0]), 2 * (found.start() > 0) + (found.end() < len(part)))
        for found in _KEYWORD.finditer(part)
        if found[0] in words
    )
    return min(ranks, default=None)


def as_datasets_would(names: Sequence[str]) -> dict[str, list[str]]:
    """Return the splits that `datasets` and the Hub make of these names, which may leave some out or repeat them.

    They know keywords in lower case only, and look at the names of files only if no folder has one.
    """
    folders, file = slice(None, -1), slice(-1, None)
    for parts in (folders, file):
        splits: dict[str, list[str]] = {}
        for name in names:
            for split in {_SPLIT_OF[word] for part in name.split("/")[parts] for word in _KEYWORD.findall(part)}:
                splits.setdefault(split, []).append(name)
        if splits:
            return in_usual_order(splits)
    return {"train": list(names)}
