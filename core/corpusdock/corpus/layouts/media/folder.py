"""Media files, and all that describes them, as rows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from corpusdock.base.cached import cached_property
from corpusdock.base.messages import Message
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB, some_of
from corpusdock.corpus.finding.names import is_auxiliary, is_never_data
from corpusdock.corpus.layouts import keywords
from corpusdock.corpus.layouts.base import Tree
from corpusdock.corpus.layouts.media.captions import find_captions
from corpusdock.corpus.layouts.media.tables import Description, MediaNames, describe
from corpusdock.formats import media_rows
from corpusdock.formats.registry import format_of, is_media_metadata
from corpusdock.formats.slices import DataFile

_TABLES = ("csv", "jsonl", "parquet", "text")
_TABLES_LOOKED_AT = 12
_LARGEST_TABLE_BYTES = 256 * MIB
_LIKELY_TABLE = re.compile(r"meta|caption|label|trans|manifest", re.I)
_SHARD_FOLDER = re.compile(r"\d{5}")


@dataclass(frozen=True)
class MediaRow:
    file: DataFile
    decider: str
    """The file whose path gives the row its split: its table if that names one, and otherwise its media."""
    described: bool


def _folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def _preferred(tables: list[Description]) -> list[Description]:
    """Tables that are named for splits come first. Unless one says train, others may describe the rest of the files."""
    named = [one for one in tables if keywords.nearest_splits(one.name)]
    plain = [one for one in tables if not keywords.nearest_splits(one.name)]
    if any("train" in keywords.nearest_splits(one.name) for one in named):
        return named
    # list_eval_partition.csv names every file, as list_attr.csv does, and is no test split.
    if len(named) == 1 and any(one.files == named[0].files for one in plain):
        return plain
    taken = {name for one in named for name in one.files}
    return named + [one for one in plain if taken.isdisjoint(one.files)]


class MediaFolder:
    def __init__(self, tree: Tree, kind: str, media: Sequence[str], others: Sequence[str]) -> None:
        """`others` are the files that may describe the `media`."""
        self.tree, self.kind = tree, kind
        self.ignored = list(others) if tree.options.options.get("drop_metadata") else []
        """Files that are about the media and are not read, which is no reason to refuse a job."""
        others = [] if self.ignored else others
        self._captions = find_captions(tree, media, others)
        self.companions = {name for own in self._captions.values() for name in own.values()}
        self.media = [name for name in media if name not in self.companions]
        # A row may name a file that `include` or `exclude` leaves out. That row is then left out with it.
        unwanted = set(tree.all_names) - set(tree.names) if tree.filter.active else set()
        self._unwanted = {name for name in unwanted if format_of(name) == kind}
        self.descriptions = self._describe([name for name in others if name not in self.companions])
        self.companions.update(found.name for found in self.descriptions)

    def _describe(self, others: list[str]) -> list[Description]:
        tree = self.tree
        stated = list(filter(is_media_metadata, others))
        tables = stated or sorted(filter(self._may_describe, others), key=self._rank)
        names = MediaNames([*self.media, *self._unwanted] if tables else [])

        def looked_at(some: list[str]) -> list[Description]:
            threads = 16 if tree.root.store.remote and not tree.archive else 1
            return list(filter(None, ordered_map(lambda name: describe(tree, name, self.kind, names), some, threads)))

        found = looked_at(tables[:_TABLES_LOOKED_AT])
        found += looked_at(tables[_TABLES_LOOKED_AT:]) if found else []
        if stated:
            return found
        telling = [one for one in found if not one.is_list]
        chosen, seen = [], set[tuple[object, ...]]()
        for one in _preferred(telling):
            split = keywords.nearest_splits(one.name)
            files = {(name, *split) for name in one.files}
            # A second table about the same files would repeat them.
            if one.column is None or seen.isdisjoint(files):
                chosen.append(one)
                seen |= files
        self.ignored += {one.name for one in found} - {one.name for one in chosen}
        return sorted(chosen, key=lambda one: one.name)

    def _may_describe(self, name: str) -> bool:
        is_table = format_of(name) in _TABLES and not is_never_data(name) and not is_auxiliary(name)
        return is_table and self.tree.complete and self.tree.entries[name].size_bytes <= _LARGEST_TABLE_BYTES

    @staticmethod
    def _rank(name: str) -> tuple[bool, bool, int]:
        return not keywords.nearest_splits(name), not _LIKELY_TABLE.search(name), len(name)

    def notes(self) -> list[str]:
        if not (guessed := [one for one in self.descriptions if one.column]):
            return []
        names = some_of([one.name for one in guessed])
        fact = f"Each row of {names} is joined to the {self.kind} file that its column {guessed[0].column!r} names."
        return [Message(fact, "To read the table alone, name its format with {format}.")]

    @cached_property
    def class_folders(self) -> set[str]:
        """The folders that are classes like their neighbours, though named like a split: bus, car, train."""
        siblings = defaultdict[str, list[str]](list)
        for folder in set(map(_folder_of, self.media)) - {""}:
            siblings[posixpath.dirname(folder)].append(folder)
        found = set()
        for parent, folders in siblings.items():
            worded = [folder for folder in folders if keywords.splits_in(posixpath.basename(folder))]
            exact = {keywords.split_folder(posixpath.basename(folder)) for folder in worded} - {None}
            if keywords.split_folder(parent) or (len(exact) < 2 and len(folders) - len(worded) >= max(len(worded), 2)):
                found.update(worded)
        return found

    @cached_property
    def splits_of(self) -> Callable[[str], list[str]]:
        """A test of a row's `decider`. Names of files say what is shown or heard, unless each has a split's word."""
        all_named = all(keywords.splits_in(posixpath.basename(name)) for name in self.media)
        tables = {one.name for one in self.descriptions}

        def splits_of(name: str) -> list[str]:
            folder, _, base = name.rpartition("/")
            if name in tables:
                return keywords.nearest_splits(name)
            folder = posixpath.dirname(folder) if folder in self.class_folders else folder
            if split := keywords.split_folder(folder):
                return [split]
            return keywords.splits_in(base) if all_named and not tables else keywords.nearest_splits(folder)

        return splits_of

    @cached_property
    def rows(self) -> list[MediaRow]:
        """Those of the tables in order, and then the files that no table mentions."""
        tree, known, rows, mentioned = self.tree, {*self.media, *self._unwanted}, [], set[str]()
        entries = {name: tree.entries[name] for name in known}
        for one in self.descriptions:
            source, has_split = tree.file(one.name), keywords.nearest_splits(one.name)
            for file, names in media_rows.described_rows(source, one.table, one.folder, self.kind, entries.get):
                mentioned.update(names)
                first = next((name for name in names if name in known), one.name)
                if first not in self._unwanted:
                    rows.append(MediaRow(self._captioned(file, first), one.name if has_split else first, True))
        return rows + list(self._plain_rows([name for name in self.media if name not in mentioned]))

    def _plain_rows(self, names: list[str]) -> Iterator[MediaRow]:
        unlabelled = self.descriptions or self.tree.options.options.get("drop_labels")
        folders = () if unlabelled else set(map(_folder_of, names))
        classed = {folder for folder in folders if self._is_class(folder)}
        labels = media_rows.labels_of(posixpath.join(folder, "file") for folder in classed)
        for name in names:
            own = labels if _folder_of(name) in classed else []
            file = media_rows.file_row(self.tree.entries[name], self.kind, name, own)
            yield MediaRow(self._captioned(file, name), name, False)

    def _is_class(self, folder: str) -> bool:
        base = posixpath.basename(folder)
        if self._captions and _SHARD_FOLDER.fullmatch(base):
            return False
        return folder in self.class_folders or not keywords.splits_in(base)

    def _captioned(self, file: DataFile, name: str) -> DataFile:
        if own := self._captions.get(name):
            file.options["captions"] = {column: msgspec.to_builtins(self.tree.entries[n]) for column, n in own.items()}
            if encoding := self.tree.options.encoding:
                file.options["encoding"] = encoding
        return file
