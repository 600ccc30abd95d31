"""The contract for writing to a store."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from corpusdock.base.errors import Refused
from corpusdock.stores.base import Entry, Store, StoreSpec
from corpusdock.stores.files import File


class Sent(Struct, frozen=True, omit_defaults=True):
    """The receipt for a file whose bytes have all arrived."""

    path: str
    size_bytes: int
    checksum: str | None = None
    """What the store confirmed, as "algorithm:hex". None where only size and version could be checked."""
    inline: tuple[StoreSpec, Entry] | None = None
    """The source of a small file that travels inside the commit instead."""


@dataclass(frozen=True)
class Sending:
    """What one upload may do, and where it keeps what a later attempt needs."""

    replace: bool = False
    source_is_temporary: bool = False
    """The source may be gone by the time of the commit."""
    saved: Mapping[str, Any] = field(default_factory=dict)
    """All that earlier attempts passed to `save`."""
    save: Callable[[str, Any], None] = lambda name, value: None
    progress: Callable[[int], None] = lambda done_bytes: None


class Uploader(ABC):
    """Every method may be repeated after a crash, and nothing incomplete ever appears under its final name."""

    needs_commit: ClassVar[bool] = False
    """Whether a sent file stays invisible until `commit` adds it."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def check(self, folder: str, *, public: bool) -> None:
        """Raise if `folder` could not, or should not, be written. Changes nothing."""

    def create(self, *, public: bool) -> None:  # noqa: B027
        """Make the repo, where the store needs one."""

    @abstractmethod
    def send(self, source: File, path: str, sending: Sending) -> Sent:
        """Upload and verify one file, carrying on from `sending.saved`.

        Without `sending.replace`, a different file that has appeared at `path` raises `Refused`.
        """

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
        """Make sent files visible, give files their new paths (replacing what is there), then delete files."""

    def remove_folder(self, path: str) -> None:  # noqa: B027
        """Remove a folder if it is empty, where folders exist apart from their files."""

    def direct_path(self, path: str) -> Path | None:
        """Return where `path` can be written in place, which saves a copy through scratch space."""
        return None

    def holds(self, existing: Entry, source: File) -> bool:
        """Return whether `existing` has the same bytes as `source`."""
        if existing.size_bytes != source.size_bytes:
            return False
        algorithm, _, expected = (existing.checksum or "").partition(":")
        if algorithm in ("sha256", "md5", "git"):
            return checksum_of(source, algorithm) == f"{algorithm}:{expected}"
        return checksum_of(source, "sha256") == checksum_of(File(self.store, existing), "sha256")

    def in_the_way(self, path: str) -> Refused:
        return Refused(f"{self.store.url(path)} already exists and differs. Use --overwrite to replace it.")


def checksum_of(file: File, algorithm: str) -> str:
    """Return "algorithm:hex" for a hashlib algorithm, or for "git", the name of a Git blob."""
    known = file.entry.checksum or ""
    if known.startswith(f"{algorithm}:"):
        return known
    digest = hashlib.sha1(b"blob %d\0" % file.size_bytes) if algorithm == "git" else hashlib.new(algorithm)
    for data in file.chunks():
        digest.update(data)
    return f"{algorithm}:{digest.hexdigest()}"
