"""The contract for reading from a store."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from corpusdock.base.errors import Changed, NotFound, UsageError
from corpusdock.base.process import resolve

if TYPE_CHECKING:
    from corpusdock.stores.uploads import Uploader


class Connection(Struct, frozen=True, omit_defaults=True):
    """How to reach a service. It names where credentials are found and never holds them."""

    name: str | None = None
    endpoint: str | None = None
    profile: str | None = None
    region: str | None = None
    anonymous: bool = False
    requester_pays: bool = False
    credentials: str | None = None
    """A short hash that tells which of the environment's credentials were in use. It reveals nothing of them."""
    options: tuple[tuple[str, str], ...] = ()
    """The names and values of its service's own `options`."""

    def option(self, name: str) -> str | None:
        return dict(self.options).get(name)


class StoreSpec(Struct, frozen=True, omit_defaults=True):
    """All that another process needs to reach the same store. Safe to write in the journal."""

    scheme: str
    root: str = ""
    """The bucket, or "datasets/org/name". Empty for the local store."""
    revision: str | None = None
    connection: Connection = Connection()


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    """A file or folder. `path` starts at the store's root and uses forward slashes."""

    path: str
    size_bytes: int = 0
    version: str = ""
    """Differs whenever the content does."""
    kind: Literal["file", "folder"] = "file"
    checksum: str | None = None
    """The store's own, as "algorithm:hex", where a listing gives it."""
    link: str | None = None
    """Where the file really is, when the way to it leads through a symbolic link."""
    private: bool | None = None
    """Of a repo or bucket, where the list of them says. Such a list may give its size too."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Store(ABC):
    """One bucket, repo or file system. Safe to share between threads.

    Every method raises only `CorpusdockError`s. A store that cannot be reached raises; it never looks empty.
    """

    remote: ClassVar[bool] = True
    holds_files: ClassVar[bool] = True
    dataset_repo: ClassVar[bool] = False
    """Whether it is one dataset with branches and a card, which `load_dataset` opens by name."""
    uploader_class: ClassVar[str | None] = None
    """Its `Uploader`, as "module:Class". A store without one is read-only."""
    manager_class: ClassVar[str] = "corpusdock.stores.managers:Manager"
    lists: ClassVar[bool] = True
    """Whether it can list a folder. If not, its files are known only by name."""

    def __init__(self, spec: StoreSpec) -> None:
        self.spec = spec
        self.dates: dict[str, float] = {}
        """By path, when the entries were last changed that were listed a level at a time."""

    def modified(self, entry: Entry) -> float | None:
        """Return when an entry from a listing of one level was last changed, in seconds since 1970, if it said.

        That is no part of an `Entry`, which plans compare: a date can move while the content does not.
        """
        return self.dates.get(entry.path)

    def change_key(self, entry: Entry) -> str:
        """Return a mark of a file's state. Unlike its version, it may differ while the content does not."""
        return entry.version

    def cache_key(self, entry: Entry) -> str:
        """Return a key for what is learnt of a file, which no other content of that file can have."""
        return self.change_key(entry)

    def canonical_root(self) -> str:
        """Return the one spelling of `spec.root`, where the service answers to several. This may ask the service."""
        return self.spec.root

    def pinned(self) -> StoreSpec:
        """Return a spec that goes on seeing what this object sees, where the store keeps history."""
        return self.spec

    @abstractmethod
    def url(self, path: str) -> str:
        """Return the address that users know `path` by."""

    @abstractmethod
    def stat(self, path: str) -> Entry:
        """Describe a file or folder, or raise `NotFound`."""

    @abstractmethod
    def pages(self, folder: str, *, recursive: bool = False) -> Iterator[list[Entry]]:
        """List `folder` a page at a time, fetching each only when it is asked for.

        One level holds files and folders; a recursive listing holds files alone. Callers that need an order sort.
        A folder that does not exist raises `NotFound`.
        """

    @abstractmethod
    def stream(self, entry: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        """Make one attempt at a non-empty range of exactly that version, or raise `Changed`.

        Callers go through `File`, which retries from the offset reached and checks the length.
        """

    def peek(self, path: str, size_bytes: int) -> tuple[bytes, str | None] | None:
        """Make one attempt at the start of a file that has not been listed yet, where that can save a round trip.

        Also return the version that was read, unless the store can see only one.
        """
        return None

    def check_readable(self, entries: Iterable[Entry]) -> None:  # noqa: B027
        """Raise if one of these files, which this object listed, is in an archive that has to be restored first."""

    def uploader(self) -> "Uploader":
        """Return the writing half of this store."""
        if self.uploader_class is None:
            raise UsageError(f"{self.url('')} can only be read. Choose another destination.")
        uploader: Uploader = resolve(self.uploader_class)(self)
        return uploader

    def changed(self, entry: Entry) -> Changed:
        return Changed(
            f"{self.url(entry.path)} changed while it was being read.", remedy="Open it again, or use {restart}."
        )

    def missing(self, path: str) -> NotFound:
        return NotFound(f"{self.url(path)} does not exist. Check the path.")


class RootList(Store):
    """The level above buckets or repos. It can be listed one level at a time, and nothing else."""

    holds_files = False

    @abstractmethod
    def children(self, folder: str) -> Iterator[list[Entry]]:
        """Yield the folders directly inside `folder`, a page at a time."""

    def pages(self, folder: str, *, recursive: bool = False) -> Iterator[list[Entry]]:
        if recursive:
            raise self._no_files(folder)
        yield from self.children(folder)

    def stat(self, path: str) -> Entry:
        raise self._no_files(path)

    def stream(self, entry: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        raise self._no_files(entry.path)

    def uploader(self) -> "Uploader":
        raise self._no_files("")

    def _no_files(self, path: str) -> UsageError:
        return UsageError(
            f"{self.url(path)} names no bucket or repo.",
            remedy="Give s3://bucket/prefix or hf://datasets/org/name; {list_folder} shows what there is.",
        )


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder and name else folder or name


def folders_above(path: str) -> list[str]:
    """Return the folders that hold `path`, the outermost first: "a" and "a/b" for "a/b/c"."""
    return list(accumulate(path.split("/")[:-1], lambda above, name: f"{above}/{name}"))
