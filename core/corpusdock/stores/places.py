"""A place is a path in a store. This module finds the place for an address."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from corpusdock.base.errors import Denied, NotFound, Refused, Transient
from corpusdock.stores import urls
from corpusdock.stores.base import Connection, Entry, Store, StoreSpec, join
from corpusdock.stores.connections import connection_for
from corpusdock.stores.files import File
from corpusdock.stores.registry import connect, service_of
from corpusdock.stores.service import Address, Service

_NOT_NAMES = frozenset(("", ".", ".."))


@dataclass(frozen=True)
class Place:
    store: Store
    path: str
    config: str | None = field(default=None, compare=False)
    """With `split`, the part of a corpus that a pasted viewer page was showing."""
    split: str | None = field(default=None, compare=False)

    @property
    def url(self) -> str:
        return self.store.url(self.path)

    @property
    def service(self) -> Service:
        return service_of(self.store.spec.scheme)

    @property
    def name(self) -> str:
        """A short label, for a breadcrumb or a tab."""
        if self.store.remote:
            return self.url.rpartition("/")[2] or self.url
        return PurePath(self.path).name or self.path

    @property
    def parent(self) -> "Place | None":
        """The place one level up, through the same connection: above a bucket or repo is the list that holds it."""
        spec = self.store.spec
        if not self.store.remote:
            above = PurePath(self.path).parent.as_posix()
            return None if above == self.path else Place(self.store, above)
        if self.path:
            return Place(self.store, self.path.rpartition("/")[0])
        if not spec.root or not self.service.index:
            return None
        return Place(connect(StoreSpec(self.service.index, connection=spec.connection)), spec.root.rpartition("/")[0])

    def breadcrumbs(self) -> "list[Place]":
        """Return every place from the top down to this one. Nothing is fetched."""
        trail = [self]
        while above := trail[-1].parent:
            trail.append(above)
        return trail[::-1]

    def enter(self, entry: Entry) -> "Place":
        """Return the place of an entry that was listed here."""
        if self.store.holds_files:
            return Place(self.store, entry.path)
        return place_at(urls.parse(self.store.url(entry.path)), self.store.spec.connection)

    def pages(self) -> Iterator[list[Entry]]:
        """List one level, a page at a time. A file lists as itself."""
        try:
            yield from self.store.pages(self.path)
        except NotFound:
            if not self.store.holds_files:
                raise
            yield [self.store.stat(self.path)]

    @property
    def key(self) -> str:
        """Equal for two spellings of one place, and a prefix of the key of everything inside it."""
        spec = self.store.spec
        path = self.path if self.store.remote else os.path.realpath(self.path).replace(os.sep, "/")
        revision = "" if spec.revision in (None, "main") else spec.revision
        root = self.store.canonical_root()
        return f"{spec.scheme}|{spec.connection.endpoint or ''}|{root}|{revision}|{path}/".replace("|/", "|")

    def child(self, relative: str) -> str:
        """Return the path of something inside this place, refusing a name that would lead out of it."""
        parts = relative.replace("\\", "/").split("/") if os.name == "nt" else relative.split("/")
        if not _NOT_NAMES.isdisjoint(parts) or "\0" in relative or os.path.splitdrive(relative)[0]:
            raise Refused(f"The name {relative!r} does not stay inside {self.url}, so it is not used.")
        return join(self.path, relative)

    def relative(self, entry: Entry) -> str:
        """Return the path of `entry` from here; for the place itself, its name."""
        return entry.name if entry.path == self.path else entry.path[len(self.path.rstrip("/")) + bool(self.path) :]

    def walk(self) -> Iterator[Entry]:
        """Yield every file in this folder and below."""
        for page in self.store.pages(self.path, recursive=True):
            yield from page

    def contents(self) -> dict[str, Entry]:
        """Return every file below by its relative path. A folder that does not exist yet has none."""
        try:
            return {self.relative(entry): entry for entry in self.walk()}
        except NotFound:
            return {}

    def file(self, relative: str) -> File:
        return File(self.store, self.store.stat(self.child(relative)))


def place_at(address: Address, connection: Connection) -> Place:
    store = connect(StoreSpec(address.scheme, address.root, address.revision, connection))
    return Place(store, address.path, address.config, address.split)


def locate(url: str | os.PathLike[str], connection: str | None = None, *, must_exist: bool = False) -> Place:
    """Return the place at `url`, through the saved connection of that name or else the usual settings.

    `must_exist` is for a place that will be read, never for a destination. With it, `org/name` is a Hub repo where no
    local path has that name, and the Hub is asked what a single name stands for.
    """
    if must_exist and (repo := urls.as_name(url)):
        place = place_at(repo, connection_for(repo.scheme, connection))
        try:
            place.store.stat("")
        except (NotFound, Denied, Transient) as error:
            fact = f"{os.path.abspath(url)} does not exist. Read as a {place.service.title} dataset: {error}"
            raise type(error)(fact) from error
        return place
    address = urls.parse(url)
    settings = connection_for(address.scheme, connection)
    return place_at(service_of(address.scheme).complete(address, settings, must_exist=must_exist), settings)


def ls(url: str | os.PathLike[str], *, connection: str | None = None) -> Iterator[Entry]:
    """Yield what is directly inside a folder, as the store sends it. A file lists as itself.

    `s3://` lists buckets, `hf://datasets/org` an owner's datasets, and `hf://` the user and their organisations.
    """
    for page in locate(url, connection, must_exist=True).pages():
        yield from page
