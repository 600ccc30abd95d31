"""The contract for writing to a store."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from corpusdock.base.errors import CorpusdockError, Refused
from corpusdock.stores.base import Entry, Store, StoreSpec
from corpusdock.stores.checksums import Progress, algorithm_of
from corpusdock.stores.checksums import checksum_of as checksum_of
from corpusdock.stores.files import File
from corpusdock.stores.flow import Flow

TEMPORARY = ".corpusdock-"
"""How the names of our own temporary files and folders begin."""
_OWN_NAMES = re.compile(rf"(^|/){re.escape(TEMPORARY)}(incomplete$|(staging|check|try)-[0-9a-z]+(/|$))")


def is_temporary(path: str) -> bool:
    """Return whether a path is ours to delete for good, history and all. A user's name that only looks alike is not."""
    return bool(_OWN_NAMES.search(path))


class Sent(Struct, frozen=True, omit_defaults=True):
    """The receipt for a file whose bytes have all arrived."""

    path: str
    size_bytes: int
    checksum: str | None = None
    """What the store confirmed, as "algorithm:hex". None where only size and version could be checked."""
    inline: tuple[StoreSpec, Entry] | None = None
    """The source of a small file that travels inside the commit instead."""
    version: str | None = None
    """What a listing will show, where the store said."""
    only_if_absent: bool = False
    """The commit must not replace a different file."""
    history_id: str | None = None
    """What the store goes on knowing this content by once it has been replaced, where it keeps and bills old ones."""


class Vanished(CorpusdockError):
    """The store dropped content that waited too long for its commit. Those `paths` must be sent again."""

    def __init__(self, message: str, paths: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.paths = paths


@dataclass(frozen=True)
class Sending:
    """What one upload may do, and where it keeps what a later attempt needs."""

    replace: bool = False
    source_is_temporary: bool = False
    """The source may be gone by the time of the commit."""
    saved: Mapping[str, Any] = field(default_factory=dict)
    """All that earlier attempts passed to `save`."""
    save: Callable[[str, Any], None] = lambda name, value: None
    progress: Progress = lambda done_bytes: None
    in_bulk: bool = False
    """The job has so many small files that they should not all travel inside commits."""
    read_often: bool = False
    """It is a card or an index, which belongs in ordinary storage whatever class the connection chooses."""


class Staging(ABC):
    """Sends small files in two steps, where many can share the cost of the second.

    A file that either step turns down has left nothing behind. `Uploader.send` then sends it, or says what is wrong.
    `Uploader.abandon` removes one that was staged and never settled.
    """

    @abstractmethod
    def stage(self, source: File, path: str, progress: Progress) -> Sent | None:
        """Write and verify a file out of sight, and return what its receipt will be. Any thread may call it."""

    @abstractmethod
    def settle(self, staged: Sequence[tuple[Sent, bool]]) -> list[bool]:
        """Give staged files their names, and return which got them. Each comes with whether it may replace a file.

        Calls must not overlap.
        """

    @abstractmethod
    def close(self) -> None: ...


class Uploader(ABC):
    """Every method may be repeated after a crash, and nothing incomplete ever appears under its final name."""

    needs_commit: ClassVar[bool] = False
    """Whether a sent file stays invisible until `commit` adds it."""
    own_files: ClassVar[tuple[str, ...]] = ()
    """Paths that the store writes by itself."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.flow = Flow()

    @abstractmethod
    def check(self, folder: str, *, public: bool) -> None:
        """Raise if `folder` could not, or should not, be written. Changes nothing."""

    def check_rights(self, folder: str, path: str | None = None) -> None:  # noqa: B027
        """Raise, naming what is missing, unless the credentials may write `path` in `folder`.

        With no `path` they must be able to write, read, rename and delete there, as sharding does. Unlike `check`,
        this may write something and remove it again, so it is only for work that is about to start.
        """

    def check_inside(self, folder: str, paths: Iterable[str]) -> None:  # noqa: B027
        """Raise if writing or deleting one of these paths would touch something outside `folder`."""

    def check_content(self, files: Mapping[str, File]) -> None:  # noqa: B027
        """Raise if the store would refuse what one of these files holds. They are given by their paths in the store."""

    def check_limits(self, sizes_bytes: Mapping[str, int]) -> None:  # noqa: B027
        """Raise if the store could not hold these paths: those to be written, and those already beside them."""

    def checksum_needed_first(self) -> str | None:
        """Return the algorithm, if `send` has to read a file through for its checksum before sending any of it."""
        return None

    def create(self, *, public: bool) -> None:  # noqa: B027
        """Make the repo, where the store needs one."""

    @abstractmethod
    def send(self, source: File, path: str, sending: Sending) -> Sent:
        """Upload and verify one file, carrying on from `sending.saved`.

        Without `sending.replace`, a different file that has appeared at `path` raises `Refused`.
        """

    def staging(self) -> Staging | None:
        """Return a cheaper way to send many small files, if the store has one. The caller closes it."""
        return None

    @abstractmethod
    def abandon(self, path: str, saved: Mapping[str, Any]) -> None:
        """Remove what an unfinished `send` left behind."""

    @abstractmethod
    def commit(
        self,
        message: str,
        *,
        add: Sequence[Sent] = (),
        move: Sequence[tuple[Sent, str]] = (),
        delete: Sequence[str] = (),
    ) -> None:
        """Make sent files visible, give files their new paths (replacing what is there), then delete files.

        `Vanished`, and `Refused` for a file that is in the way, are raised once the other added files are in.
        """

    def erase_replaced(self, sent: Sent) -> None:  # noqa: B027
        """Remove from the store's history a stand-in that we wrote and have since replaced."""

    def remove_folder(self, path: str) -> None:  # noqa: B027
        """Remove what is left of a folder that has no files: the folder itself, or a temporary one's history."""

    def direct_path(self, path: str) -> Path | None:
        """Return where `path` can be written in place, which saves a copy through scratch space."""
        return None

    def stored_checksum(self, entry: Entry) -> str | None:
        """Return the store's own checksum for that version of a file."""
        return entry.checksum

    def is_sure_of(self, entry: Entry, checksum: str) -> bool:
        """Return whether `stored_checksum` truly used this algorithm, so that a mismatch proves a difference."""
        return True

    def holds(self, existing: Entry, source: File, progress: Progress = lambda done_bytes: None) -> bool:
        """Return whether `existing` has the same bytes as `source`, downloading neither if a checksum can decide."""
        if existing.size_bytes != source.size_bytes or not source.size_bytes:
            return existing.size_bytes == source.size_bytes
        here, ours = File(self.store, existing), self.stored_checksum(existing)
        other, theirs = self, None
        if source.store.uploader_class:
            other = source.store.uploader()
            theirs = other.stored_checksum(source.entry)
        if ours and ours == theirs:
            return True
        if ours and algorithm_of(ours) == algorithm_of(theirs):
            if self.is_sure_of(existing, ours) and other.is_sure_of(source.entry, ours):
                return False
            ours = theirs = None
        ways = [(source, ours, self, existing), (here, theirs, other, source.entry)]
        for file, expected, owner, entry in sorted(ways, key=lambda way: way[0].store.remote):
            if expected and not (algorithm_of(expected) == "xet" and file.store.remote):
                if checksum_of(file, algorithm_of(expected), progress) == expected:
                    return True
                if owner.is_sure_of(entry, expected):
                    return False
        first = checksum_of(source, "sha256", lambda done: progress(done // 2))
        return first == checksum_of(here, "sha256", lambda done: progress((source.size_bytes + done) // 2))

    def not_a_folder(self, path: str) -> Refused:
        return Refused(f"{self.store.url(path)} is a file, so it cannot hold the output. Choose a folder.")

    def in_the_way(self, path: str) -> Refused:
        return Refused(f"{self.store.url(path)} already exists and differs.", remedy="Use {overwrite} to replace it.")
