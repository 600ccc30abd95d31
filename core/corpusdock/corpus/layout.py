"""Which files make up which split."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from corpusdock.base.errors import Incomplete, NotFound, Unsupported
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST, STAGING
from corpusdock.formats.registry import FORMATS, format_of
from corpusdock.formats.slices import DataFile
from corpusdock.stores import Entry, Place

DEFAULT_CONFIG = "default"
_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_NOT_DATA = {"README.md", "config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json"}
_SHARDED = re.compile(r"data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*")


@dataclass(frozen=True)
class Layout:
    format: str
    configs: Mapping[str, Mapping[str, list[DataFile]]]
    """The files of each split of each config, in row order. The default config is first."""
    unassigned: list[str] = field(default_factory=list)


def is_data(relative: str) -> bool:
    *folders, name = relative.split("/")
    hidden = name.startswith(".") or any(folder.startswith((".", "__")) for folder in folders)
    return not hidden and name not in _NOT_DATA and format_of(name) is not None


def discover(place: Place) -> Layout:
    entry = place.store.stat(place.path)
    if entry.kind == "file":
        found = format_of(entry.name)
        if found is None:
            raise Unsupported(f"{place.url} is not in a format that Corpusdock reads ({', '.join(FORMATS)}).")
        return Layout(found, {DEFAULT_CONFIG: {"train": [DataFile(entry, found)]}})
    entries = dict(sorted((place.relative(entry), entry) for entry in place.walk()))
    data = {name: entry for name, entry in entries.items() if is_data(name)}
    if INCOMPLETE in entries or (MANIFEST not in entries and any(name.startswith(STAGING) for name in entries)):
        raise Incomplete(f"{place.url} is incomplete: the job that writes it has not finished. Resume that job.")
    if not data:
        raise NotFound(f"{place.url} holds no data files in a format that Corpusdock reads ({', '.join(FORMATS)}).")
    counts = Counter(format_of(name) for name in data)
    chosen = max(FORMATS, key=lambda name: counts[name])
    splits = _splits({name: entry for name, entry in data.items() if format_of(name) == chosen})
    assigned = {name for names in splits.values() for name in names}
    files = {split: [DataFile(data[name], chosen) for name in names] for split, names in splits.items()}
    return Layout(chosen, {DEFAULT_CONFIG: files}, [name for name in data if name not in assigned])


def _splits(files: Mapping[str, Entry]) -> dict[str, list[str]]:
    """Apply the name rules of `datasets`: the first one that matches any file decides."""
    sharded: dict[str, list[str]] = {}
    for name in files:
        if found := _SHARDED.fullmatch(name):
            sharded.setdefault(found[1], []).append(name)
    if sharded:
        return {split: sharded[split] for split in (*_KEYWORDS, *sorted(sharded)) if split in sharded}
    for rule in (r"(?:^|[-._ 0-9/])(?:{})(?:[-._ 0-9][^/]*)?/", r"(?:^|[-._ 0-9/])(?:{})[-._ 0-9][^/]*$"):
        splits = {
            split: [name for name in files if re.search(rule.format(words), name)] for split, words in _KEYWORDS.items()
        }
        if any(splits.values()):
            return {split: names for split, names in splits.items() if names}
    return {"train": list(files)}
