"""A place is a path in a store. This module finds the store for an address."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from corpusdock.base.errors import NotFound, Refused
from corpusdock.base.process import resolve
from corpusdock.stores import urls
from corpusdock.stores.base import Entry, Store, StoreSpec, join
from corpusdock.stores.connections import connection_for
from corpusdock.stores.files import File

_STORES = {
    "file": "corpusdock.stores.local:LocalStore",
    "s3": "corpusdock.stores.s3:S3Store",
    "hf": "corpusdock.stores.hub:HubStore",
}


def connect(spec: StoreSpec) -> Store:
    """Return a fresh view of a store. It is cheap: connections are shared within a process."""
    store: Store = resolve(_STORES[spec.scheme])(spec)
    return store


@dataclass(frozen=True)
class Place:
    store: Store
    path: str

    @property
    def url(self) -> str:
        return self.store.url(self.path)

    @property
    def key(self) -> str:
        """Equal for two spellings of one place, and a prefix of the key of everything inside it."""
        spec = self.store.spec
        path = self.path if self.store.remote else os.path.realpath(self.path).replace(os.sep, "/")
        return f"{spec.scheme}|{spec.connection.endpoint or ''}|{spec.root}|{spec.revision or ''}|{path}/".replace(
            "|/", "|"
        )

    def child(self, relative: str) -> str:
        """Return the path of something inside this place, refusing a name that would lead out of it."""
        parts = relative.replace("\\", "/").split("/") if os.name == "nt" else relative.split("/")
        if any(part in ("", ".", "..") or "\0" in part for part in parts) or os.path.splitdrive(relative)[0]:
            raise Refused(f"The name {relative!r} does not stay inside {self.url}, so it is not used.")
        return join(self.path, relative)

    def relative(self, entry: Entry) -> str:
        """Return the path of `entry` from here; for the place itself, its name."""
        return entry.path[len(join(self.path, "x")) - 1 :] if entry.path != self.path else entry.name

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


def locate(url: str | os.PathLike[str], connection: str | None = None) -> Place:
    """Return the place at `url`, through the saved connection of that name or else the usual settings."""
    address = urls.parse(url)
    spec = StoreSpec(address.scheme, address.root, address.revision, connection_for(address.scheme, connection))
    return Place(connect(spec), address.path)


def ls(url: str | os.PathLike[str], *, connection: str | None = None) -> Iterator[Entry]:
    """Yield what is directly inside a folder, as the store sends it. A file lists as itself."""
    place = locate(url, connection)
    try:
        for page in place.store.pages(place.path):
            yield from page
    except NotFound:
        yield place.store.stat(place.path)
