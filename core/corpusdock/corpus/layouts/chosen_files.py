"""The files of one format that are to be read, and making splits of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from corpusdock.base.messages import Message
from corpusdock.base.units import KIB, some_of
from corpusdock.corpus.finding import names as naming
from corpusdock.corpus.layouts import parallel_sets
from corpusdock.corpus.layouts.base import Assignment, Tree
from corpusdock.formats.options import with_usual_names
from corpusdock.formats.slices import DataFile

if TYPE_CHECKING:
    from corpusdock.corpus.layouts.media.folder import MediaFolder

_A_FEW_TEXTS, _DOCUMENT_BYTES = 3, 64 * KIB


def mds_files(tree: Tree) -> dict[str, DataFile]:
    """Return the shards that MDS indexes list, in their order, by name."""
    indexed = any(name.rpartition("/")[2] == "index.json" for name in tree.all_names)
    if not indexed:
        return {}
    from corpusdock.formats.mds import index as mds_index

    return mds_index.data_files({name: tree.file(name) for name in tree.all_names})


@dataclass(frozen=True)
class FormatChoice:
    tree: Tree
    format: str
    names: list[str]
    """The files to share out among the splits. For media they are the rows' deciders."""
    others: list[str] = field(default_factory=list)
    """Files that may be data, and were passed over for their format without being asked to."""
    indexed: Mapping[str, DataFile] = field(default_factory=dict)
    media: "MediaFolder | None" = None
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For parallel files, the set that each of `names` is the first of."""

    def as_one_split(self, split: str, options: Mapping[str, Any] | None = None) -> Assignment:
        found = self.assign({split: self.names}, options or {})
        found.other_formats = dict.fromkeys(self.others, split)
        return found

    def assign(self, groups: Mapping[str, list[str]], options: Mapping[str, Any]) -> Assignment:
        """Make splits of groups of `names`. `options` are for their reader."""
        found, options = Assignment(notes=self._notes()), with_usual_names(options) | self.tree.options.options
        if encoding := self.tree.options.encoding:
            options["encoding"] = encoding
        for split, names in groups.items():
            if self.media:
                places = {name: place for place, name in enumerate(names)}
                rows = [row for row in self.media.rows if row.decider in places]
                files = [row.file for row in sorted(rows, key=lambda row: -1 if row.described else places[row.decider])]
            elif self.indexed:
                wanted = set(names)
                files = [file for name, file in self.indexed.items() if name in wanted]
            else:
                files = [self._data_file(name, options) for name in names]
            if files:
                found.splits[split] = files
        if self.media:
            found.companions += [one.name for one in self.media.descriptions]
        if self.indexed:
            found.companions += [name for name in self.tree.all_names if name.rpartition("/")[2] == "index.json"]
        return found

    def _notes(self) -> list[str]:
        tree = self.tree
        if self.media:
            return self.media.notes()
        if tree.options.format or self.format not in ("parallel", "text"):
            return []
        if self.format == "parallel":
            fact = f"{some_of(list(self.columns[self.names[0]].values()))} are read side by side, a column each."
            return [Message(fact, "To read one after another, use {format} text.")]
        if sets := parallel_sets.possible_sets(tree, self.names):
            fact = f"{some_of(list(sets[0].values()))} are read one after another."
            return [Message(fact, "If their lines belong together, use {format} parallel.")]
        if len(self.names) > _A_FEW_TEXTS and tree.size_bytes(self.names) < _DOCUMENT_BYTES * len(self.names):
            fact = f"Each line of {len(self.names):,} small text files is a row."
            return [] if tree.options.options else [Message(fact, "For a row a file, use {format} files.")]
        return []

    def _data_file(self, name: str, shared_options: Mapping[str, Any]) -> DataFile:
        folder, _, base = name.rpartition("/")
        entries, options = self.tree.entries, dict(shared_options)
        if self.format == "files":
            return DataFile(entries[name], self.format, options | {"path": name}, 1)
        if name in self.columns:
            options["links"] = {column: msgspec.to_builtins(entries[own]) for column, own in self.columns[name].items()}
        if "=" in folder and (values := naming.partitions(folder)):
            options["partitions"] = values
        if self.format == "csv" and naming.is_spark_part(base):
            options["spark"] = True
        is_table = self.format == "text" and "sep" in options and not self.tree.options.format
        return DataFile(entries[name], "csv" if is_table else self.format, options)
