"""The contract for a layout: given the files at an address, say which make up each split."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import NotFound
from corpusdock.corpus.card import Card
from corpusdock.corpus.card_configs import DEFAULT_CONFIG
from corpusdock.corpus.finding.globs import FileFilter
from corpusdock.corpus.finding.names import is_data, is_hidden
from corpusdock.corpus.finding.sniffing import hides_binary_files, sniffed_formats
from corpusdock.corpus.manifest import Manifest
from corpusdock.corpus.open_options import OpenOptions
from corpusdock.formats.archives.base import Archive
from corpusdock.formats.registry import MAY_BE_ARCHIVES, format_of
from corpusdock.formats.slices import DataFile
from corpusdock.stores import Entry, File, Place

Splits = dict[str, list[DataFile]]


@dataclass(frozen=True)
class Tree:
    """The files that have been listed at an address. A file's name is its path from `root`."""

    root: Place
    entries: Mapping[str, Entry]
    complete: bool = True
    """Whether the listing has ended. Until then a split may lack its later files, or have none yet."""
    patterns: Sequence[str] | None = None
    """Where the address is a file or a pattern, what it spells below `root`. `entries` are then in row order."""
    card: Card = field(default_factory=Card)
    manifest: Manifest | None = None
    options: OpenOptions = field(default_factory=OpenOptions)
    archive: Archive | None = None
    """What holds the files, if they are the members of a zip or a tar."""

    @cached_property
    def filter(self) -> FileFilter:
        return FileFilter(self.options.include, self.options.exclude)

    @cached_property
    def all_names(self) -> list[str]:
        return sorted(self.entries) if self.patterns is None else list(self.entries)

    @cached_property
    def names(self) -> list[str]:
        """Those that `include` and `exclude` leave."""
        kept = self.filter.apply(self.all_names)
        if kept or self.archive:
            return kept
        # What `include` asks for may be inside an archive.
        return [n for n in self.all_names if format_of(n) in MAY_BE_ARCHIVES and not self.filter.excludes(n)]

    @cached_property
    def visible_names(self) -> list[str]:
        """Those that are not hidden, or that `include` spells out."""
        return [name for name in self.names if not is_hidden(name) or self.filter.spells_out(name)]

    @cached_property
    def data_names(self) -> list[str]:
        return [name for name in self.names if is_data(name)]

    @cached_property
    def _named_formats(self) -> dict[str, str | None]:
        return {name: format_of(name) for name in self.visible_names}

    @cached_property
    def _sniffed(self) -> dict[str, str]:
        if not self.complete or self.options.format or (self.archive and self.archive.sequential):
            return {}
        store, names = self.root.store, self._named_formats
        if self.archive:
            return sniffed_formats(names, self.file, remote=False, doubt=False)
        doubt = not store.remote or hides_binary_files(store, {name: self.entries[name] for name in names})
        return sniffed_formats(names, self.file, remote=store.remote, doubt=doubt)

    def format_of(self, name: str) -> str | None:
        """Return a file's format, by its first bytes or else by its name."""
        return self._sniffed.get(name) or self._named_formats.get(name) or format_of(name)

    def file(self, name: str) -> File:
        entry = self.entries[name]
        return self.archive.member(entry) if self.archive else File(self.root.store, entry)

    def size_bytes(self, names: Sequence[str]) -> int:
        return sum(self.entries[name].size_bytes for name in names)

    def require(self, name: str, listed_by: str) -> Entry:
        if name not in self.entries:
            raise NotFound(f"{self.root.url} lacks {name}, which {listed_by} lists. Restore that file.")
        return self.entries[name]


@dataclass
class Assignment:
    """The role of each file in one config. A file that has none here is reported as unread, unless it is never data."""

    splits: Splits = field(default_factory=dict)
    """In row order."""
    companions: list[str] = field(default_factory=list)
    """Files that are read for what they say about others, such as an index or captions."""
    without_split: list[str] = field(default_factory=list)
    """Files in the corpus's format whose names give them no split."""
    ambiguous: dict[str, list[str]] = field(default_factory=dict)
    """Files whose names give them several splits, with those splits."""
    other_formats: dict[str, str | None] = field(default_factory=dict)
    """Files that would be read if they were in the corpus's format, each with its split if it has one."""
    partial_splits: list[str] = field(default_factory=list)
    """Splits that are known to hold only the start of their source."""
    notes: list[str] = field(default_factory=list)
    """Guesses that a user has to hear of, a sentence each."""


class Layout(ABC):
    """One way of arranging files. A new one is made whenever the listing has grown, so making one must be cheap."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @abstractmethod
    def recognises(self) -> bool:
        """Return whether the files are arranged in this way, or raise if they must not be read at all."""

    def configs(self) -> list[str]:
        """Return the names of the configs, the default first."""
        return [DEFAULT_CONFIG]

    def declares_splits(self, config: str) -> bool:
        """Return whether the names of the splits are known without listing their files."""
        return False

    @abstractmethod
    def assign(self, config: str) -> Assignment:
        """Share out the files of one config. Only those in `tree.names` may be given to a split."""


def starting_with(names: Sequence[str], prefix: str) -> Iterator[str]:
    """Yield those of the sorted `names` that start with `prefix`."""
    rest = (names[index] for index in range(bisect_left(names, prefix), len(names)))
    return takewhile(lambda name: name.startswith(prefix), rest)
