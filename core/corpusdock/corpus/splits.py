"""Sharing files out among splits, by the rules that `datasets` follows."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import takewhile

from corpusdock.corpus.globs import Glob

_KEYWORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "dev", "val"),
    "test": ("test", "testing", "eval", "evaluation"),
}
_IN_FOLDER = ("**/{0}/**", "**/{0}{1}*/**", "**/*{1}{0}/**", "**/*{1}{0}{1}*/**")
_IN_NAME = ("**/{0}{1}*", "**/*{1}{0}{1}*")
_DELIMITER = "[-._ 0-9]"
_SHARDED = re.compile(r"data/([^/]+)-\d{5}-of-\d{5}[^/]*\.[^/]*")
_CONVERTED = re.compile(r"([^/]+)/(partial-)?([\w.]+)(?:-part(\d+))?/\d{4,}\.parquet")


def in_usual_order(splits: dict[str, list[str]]) -> dict[str, list[str]]:
    return {split: splits[split] for split in (*_KEYWORDS, *sorted(splits)) if split in splits}


def starting_with(names: Sequence[str], prefix: str) -> Iterable[str]:
    """Yield those of the sorted `names` that start with `prefix`."""
    rest = (names[index] for index in range(bisect_left(names, prefix), len(names)))
    return takewhile(lambda name: name.startswith(prefix), rest)


def by_globs(names: Sequence[str], patterns: Iterable[str]) -> list[str]:
    """Return the matches among the sorted `names` pattern by pattern, each once."""
    found = (name for glob in map(Glob, patterns) for name in starting_with(names, glob.prefix) if glob.matches(name))
    return list(dict.fromkeys(found))


def by_name(names: Sequence[str]) -> dict[str, list[str]]:
    """Apply the name rules to sorted names. The first rule that matches any file decides."""
    sharded: dict[str, list[str]] = {}
    for name in starting_with(names, "data/"):
        if found := _SHARDED.fullmatch(name):
            sharded.setdefault(found[1], []).append(name)
    if sharded:
        return in_usual_order(sharded)
    holding = {word: [name for name in names if word in name] for words in _KEYWORDS.values() for word in words}
    for rule in (_IN_FOLDER, _IN_NAME):
        splits = {}
        for split, words in _KEYWORDS.items():
            matched = (by_globs(holding[word], (form.format(word, _DELIMITER) for form in rule)) for word in words)
            if files := list(dict.fromkeys(name for part in matched for name in part)):
                splits[split] = files
        if splits:
            return splits
    return {"train": list(names)}


def by_conversion(names: Sequence[str]) -> tuple[dict[str, dict[str, list[str]]], set[tuple[str, str]]]:
    """Return the configs of the Hub's Parquet conversion, and the splits that it cut short.

    Both are empty unless every file is named as the Hub names them.
    """
    matches = [found for found in map(_CONVERTED.fullmatch, names) if found]
    configs: dict[str, dict[str, list[str]]] = {}
    if len(matches) < len(names):
        return {}, set()
    for found in sorted(matches, key=lambda found: int(found[4] or 0)):
        configs.setdefault(found[1], {}).setdefault(found[3], []).append(found[0])
    ordered = sorted(configs, key=lambda config: (config != "default", config))
    return {name: in_usual_order(configs[name]) for name in ordered}, {(f[1], f[3]) for f in matches if f[2]}
