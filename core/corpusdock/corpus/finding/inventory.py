"""The account of every file at an address: read, known not to be data, or left out and reported."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, NotFound, Refused, Unsupported
from corpusdock.base.messages import Message
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB, NAMES_SHOWN, some_of
from corpusdock.corpus.finding.alike import read_alike
from corpusdock.corpus.finding.globs import FileFilter
from corpusdock.corpus.finding.names import is_never_data, is_sidecar
from corpusdock.corpus.layouts.base import Assignment, Splits, Tree
from corpusdock.corpus.layouts.registry import layout_of
from corpusdock.formats.registry import ARCHIVES, FORMATS, MAY_BE_ARCHIVES, format_of, input_formats

if TYPE_CHECKING:
    from corpusdock.corpus.finding.archives import Unpacked

LARGEST_SIDECAR_BYTES = MIB


def is_json_name(name: str) -> bool:
    return name.lower().endswith(".json")


class Inventory:
    """The configs and splits of the files listed so far. Each config is worked out when it is first asked for."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.layout = layout_of(tree)
        self.configs = self.layout.configs()
        self._assignments: dict[str, Assignment] = {}
        self._splits: dict[str, Splits] = {}
        self.archives: dict[str, list[Unpacked]] = {}
        """The zips and tars whose members are read, for each config that has been worked out."""

    @property
    def complete(self) -> bool:
        return self.tree.complete

    def assignment(self, config: str) -> Assignment:
        if config not in self._assignments:
            found = self.layout.assign(config)
            if not self.tree.options.splits and found.splits:
                self._merge_splits(found)
            if self.complete and not found.splits:
                raise self._nothing_to_read(found)
            self.archives[config] = self._unpack(config, found)
            self._refuse_idle_options(found)
            self._assignments[config] = found
        return self._assignments[config]

    def _unpack(self, config: str, found: Assignment) -> "list[Unpacked]":
        tree = self.tree
        if tree.archive or not any(files[0].format in MAY_BE_ARCHIVES for files in found.splits.values() if files):
            return []
        from corpusdock.corpus.finding.archives import unpack

        is_one_file = tree.patterns is not None and len(tree.entries) == 1
        return unpack(tree, found, self.layout.declares_splits(config) and not is_one_file, Inventory)

    def splits(self, config: str) -> Splits:
        """Return the files of each split, in row order."""
        if config not in self._splits:
            splits, threads = self.assignment(config).splits, 1 if self.tree.archive else 8
            alike = ordered_map(partial(read_alike, self.tree), splits.values(), threads)
            self._splits.setdefault(config, dict(zip(splits, alike, strict=True)))
        return self._splits[config]

    def _refuse_idle_options(self, found: Assignment) -> None:
        formats = [files[0].format for files in found.splits.values() if files and files[0].format not in ARCHIVES]
        for name in self.tree.options.options if formats else ():
            if not any(name in FORMATS[kind].options for kind in formats):
                raise Unsupported(
                    f"{self.tree.root.url} is read as {formats[0]}, which has no option {name}.",
                    remedy="Leave the option out, or name another format with {format}.",
                )

    def _merge_splits(self, found: Assignment) -> None:
        merged, seen = [], set[str]()
        for files in found.splits.values():
            merged += [file for file in files if file.entry.path not in seen]
            seen.update(file.entry.path for file in files)
        if len(formats := {file.format for file in merged}) > 1:
            raise Unsupported(
                f"The splits of {self.tree.root.url} are {' and '.join(sorted(formats))}, so they cannot be one.",
                remedy="Leave out {no_splits}.",
            )
        found.splits, found.partial_splits = {"train": merged}, ["train"] if found.partial_splits else []

    def _nothing_to_read(self, found: Assignment) -> Exception:
        tree, url = self.tree, self.tree.root.url
        if found.ambiguous:
            return Refused(self.ambiguity(found.ambiguous))
        if len(tree.names) < len(tree.all_names) and not found.other_formats:
            return NotFound(f"No data file in {url} is left", remedy="by {include} and {exclude}.")
        message = f"{url} holds no data files in a format that Corpusdock reads ({', '.join(input_formats())})."
        if found.other_formats:
            names = some_of(list(found.other_formats))
            remedy = "No format has the suffix of {names}. Name one with {format}: `files` makes a row of each file, "
            remedy += "`text` of each line, and `parallel` reads files side by side."
            return NotFound(message, remedy=remedy, names=names)
        return NotFound(message)

    @cached_property
    def unassigned(self) -> list[str]:
        """The files that may be data, and are in no split of any config. What the user left out is not among them."""
        tree, used = self.tree, set[str]()
        for config in self.configs:
            try:
                found = self.assignment(config)
            except (NotFound, Damaged, Unsupported, Refused):
                continue  # That config's own error is for whoever opens it.
            used.update(tree.entries[name].path for name in found.companions)
            for files in found.splits.values():
                used.update(file.entry.path for file in files)
                # Only its options can tie a file to others.
                used.update(path for file in files if file.options for path in file.stored_paths())
        unused = (name for name in tree.names if tree.entries[name].path not in used)
        own = [name for name in unused if not is_never_data(name) and (format_of(name) or self.size(name))]
        return own + list(self._unread_members)

    @cached_property
    def _unread_members(self) -> dict[str, int]:
        """Their sizes, by their paths through their archives."""
        unpacked = (one for archives in self.archives.values() for one in archives)
        return {f"{one.name}/{name}": one.inventory.size(name) for one in unpacked for name in one.inventory.unassigned}

    def size(self, name: str) -> int:
        return self.tree.entries[name].size_bytes if name in self.tree.entries else self._unread_members[name]

    @cached_property
    def sidecars_like_data(self) -> list[str]:
        """The unread files that are named as sidecars, if they are large or the data has their suffix too."""
        sidecars = list(filter(is_sidecar, self.unassigned))
        if sum(map(self.size, sidecars)) > LARGEST_SIDECAR_BYTES:
            return sidecars
        unread = set(self.unassigned) if sidecars else set()
        has_json = sidecars and any(
            is_json_name(n) and n not in unread and not is_sidecar(n) for n in self.tree.data_names
        )
        return list(filter(is_json_name, sidecars)) if has_json else []

    def unmatched_note(self) -> list[str]:
        tree = self.tree
        inside = [one.inventory.tree for archives in self.archives.values() for one in archives]
        names = [name for own in (tree, *inside) for name in own.all_names]
        idle = [one for one in tree.options.include if not any(map(FileFilter([one], ()).keeps, names))]
        return [Message(f"No file matches {some_of(idle)},", "given to {include}.")] if idle else []

    def unread_note(self) -> list[str]:
        """Name the unassigned files, but for small ones that only describe the others."""
        doubtful = set(self.sidecars_like_data)
        names = [name for name in self.unassigned if not is_sidecar(name) or name in doubtful]
        fact = f"In no split, and not read: {some_of(names)}"
        if len(names) > NAMES_SHOWN:
            return [Message(f"{fact}.", "{list_files} lists them.")]
        return [f"{fact}."] if names else []

    def ambiguity(self, files: Mapping[str, list[str]]) -> str:
        splits = " and ".join(next(iter(files.values())))
        return Message(
            f"The path of {some_of(list(files))} in {self.tree.root.url} says both {splits}.",
            remedy="Rename it, leave it out with {exclude}, or make every file train with {no_splits}.",
        )
