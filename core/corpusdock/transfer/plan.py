"""What a copy will do, decided before its first byte."""

import os
from pathlib import Path

from msgspec import Struct

from corpusdock.base.errors import Incomplete, NotFound
from corpusdock.base.threads import ordered_map
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST
from corpusdock.stores import Entry, File, Place, StoreSpec
from corpusdock.transfer.ends import End, listing, refuse_overlap

_SENT_THOUGH_HIDDEN = (".gitattributes", MANIFEST)


class Item(Struct, frozen=True, omit_defaults=True):
    entry: Entry
    path: str
    """Its path in the destination store."""
    existing: Entry | None = None
    identical: bool = False


class CopyPlan(Struct, frozen=True, kw_only=True):
    source: End
    pinned: StoreSpec
    destination: End
    items: list[Item]
    left_out: list[str]
    overwrite: bool
    public: bool


def _is_left_out(source: Place, entry: Entry) -> bool:
    *folders, name = source.relative(entry).split("/")
    if entry.path == source.path:
        return False
    if any(folder.startswith(".") for folder in folders) or (name.startswith(".") and name not in _SENT_THOUGH_HIDDEN):
        return True
    if entry.link is None:
        return False
    root, target = Path(os.path.realpath(source.path)), Path(entry.link)
    # The Hub's cache keeps each file of snapshots/REVISION as a link into the blobs folder beside snapshots.
    blobs = [folder.parent / "blobs" for folder in root.parents if folder.name == "snapshots"]
    if target.is_relative_to(root):
        return any(part.startswith(".") for part in target.relative_to(root).parts)
    return not any(target.is_relative_to(folder) for folder in blobs)


def choose_files(source: Place, entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """Return the files to send, and the names of those that are hidden or lead out of the source."""
    chosen: list[Entry] = []
    left_out: list[str] = []
    for entry in entries:
        if _is_left_out(source, entry):
            left_out.append(source.relative(entry))
        else:
            chosen.append(entry)
    return chosen, left_out


def plan_copy(source: Place, destination: Place, *, overwrite: bool, public: bool) -> CopyPlan:
    entries, left_out = choose_files(source, listing(source))
    if INCOMPLETE in left_out:
        raise Incomplete(f"{source.url} is incomplete: the job that writes it has not finished. Resume that job.")
    if not entries:
        raise NotFound(f"{source.url} holds no files to copy{', only hidden ones' if left_out else ''}.")
    paths = [destination.child(source.relative(entry)) for entry in entries]
    refuse_overlap(source, destination, paths)
    uploader = destination.store.uploader()
    uploader.check(destination.path, public=public)
    there = {entry.path: entry for entry in destination.contents().values()}

    def compare(pair: tuple[Entry, str]) -> Item:
        entry, path = pair
        existing = there.get(path)
        identical = existing is not None and uploader.holds(existing, File(source.store, entry))
        if existing and not identical and not overwrite:
            raise uploader.in_the_way(path)
        return Item(entry, path, existing, identical)

    pairs = zip(entries, paths, strict=True)
    items = list(ordered_map(compare, pairs, threads=8) if there else map(compare, pairs))
    return CopyPlan(
        source=End.of(source),
        pinned=source.store.pinned(),
        destination=End.of(destination),
        items=items,
        left_out=left_out,
        overwrite=overwrite,
        public=public,
    )
