"""The record that `shard` leaves beside its output. A leading dot hides it from other loaders."""

from typing import Any

import msgspec
from msgspec import Struct

from corpusdock.base.errors import Damaged, Unsupported
from corpusdock.corpus.markers import INCOMPLETE as INCOMPLETE
from corpusdock.corpus.markers import MANIFEST as MANIFEST
from corpusdock.corpus.markers import STAGING as STAGING
from corpusdock.formats.base import Shard
from corpusdock.stores import File

VERSION = 1


class Manifest(Struct, frozen=True, kw_only=True):
    """It holds no time, job id, path or endpoint: it is published, and equal runs must give equal bytes."""

    version: int = VERSION
    format: str
    fingerprint: str
    """A digest of the source's relative file names, their sizes and a sample of their bytes."""
    options: dict[str, Any]
    schema: bytes
    """The Arrow schema, serialised. Empty where JSON lines were passed through unparsed."""
    splits: dict[str, list[Shard]]
    """Those that have rows."""
    index_files: dict[str, str] = {}
    """The SHA-256 of each further file that the format's readers need."""
    counts: dict[str, int] = {}
    """Rows that were "skipped", "filtered", "duplicates" or "null_texts", and tokens of "padding"; none is zero."""
    shared_values: list[tuple[str, str, int]] = []
    """Two splits, and how many values of the dedup column are in both."""

    def paths(self) -> list[str]:
        """Return every file that the job wrote, apart from the card and this one."""
        return [*(shard.path for shards in self.splits.values() for shard in shards), *self.index_files]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


class _Versioned(Struct):
    version: int


def read_manifest(file: File) -> Manifest:
    content = file.read()
    try:
        if msgspec.json.decode(content, type=_Versioned).version > VERSION:
            raise Unsupported(f"{file.url} was written by a later Corpusdock. Upgrade to read it.")
        return msgspec.json.decode(content, type=Manifest)
    except msgspec.DecodeError as error:
        raise Damaged(f"{file.url} is not a valid manifest ({error}).") from error
