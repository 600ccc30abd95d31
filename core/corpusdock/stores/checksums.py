"""Checksums, written "algorithm:hex".

The algorithms are sha256, md5, crc32, "git" (the name of a Git blob), "xet" (which needs a local file), and
"etag/N" (S3's multipart ETag, for parts of N bytes).
"""

import hashlib
from collections.abc import Callable, Iterable

from isal import isal_zlib

from corpusdock.base.errors import CorpusdockError, Damaged
from corpusdock.stores.files import File

Progress = Callable[[int], None]


def algorithm_of(checksum: str | None) -> str:
    return (checksum or "").partition(":")[0]


def multipart_etag(part_md5s: Iterable[bytes]) -> str:
    joined = b"".join(part_md5s)
    return f"{hashlib.md5(joined, usedforsecurity=False).hexdigest()}-{len(joined) // 16}"


class Hasher:
    def __init__(self, algorithm: str, size_bytes: int) -> None:
        self._algorithm = algorithm
        self._crc = self._filled = 0
        self._parts: list[bytes] = []
        self._part_bytes = int(algorithm.partition("/")[2] or 0)
        name = {"git": "sha1", "sha256": "sha256"}.get(algorithm, "md5")
        self._digest = hashlib.new(name, b"blob %d\0" % size_bytes * (algorithm == "git"), usedforsecurity=False)

    def update(self, data: bytes) -> None:
        if self._algorithm == "crc32":
            self._crc = isal_zlib.crc32(data, self._crc)
            return
        view = memoryview(data)
        while self._part_bytes and len(view) > (room := self._part_bytes - self._filled):
            self._digest.update(view[:room])
            self._parts.append(self._digest.digest())
            self._digest, self._filled, view = hashlib.md5(usedforsecurity=False), 0, view[room:]
        self._digest.update(view)
        self._filled += len(view)

    def checksum(self) -> str:
        if self._part_bytes:
            return f"{self._algorithm}:{multipart_etag([*self._parts, self._digest.digest()])}"
        return (
            f"crc32:{self._crc:08x}" if self._algorithm == "crc32" else f"{self._algorithm}:{self._digest.hexdigest()}"
        )


def xet_hash(path: str) -> str:
    import hf_xet

    try:
        return f"xet:{hf_xet.hash_files([path])[0].hash}"
    except (OSError, RuntimeError) as error:
        raise CorpusdockError(f"{path} cannot be read to check it: {error}") from error


def checksum_of(file: File, algorithm: str, progress: Progress = lambda done_bytes: None) -> str:
    if algorithm_of(file.entry.checksum) == algorithm:
        return file.entry.checksum or ""
    if algorithm == "xet":
        return xet_hash(file.entry.path)
    hasher, done = Hasher(algorithm, file.size_bytes), 0
    for data in file.chunks():
        hasher.update(data)
        progress(done := done + len(data))
    return hasher.checksum()


class SourceCheck:
    """Holds the bytes that are read from a remote file to its store's checksum, as they pass."""

    def __init__(self, source: File, *, computed_elsewhere: tuple[str, ...] = ()) -> None:
        self._source = source
        has_checksums = source.store.remote and source.store.uploader_class
        self.expected = source.store.uploader().stored_checksum(source.entry) if has_checksums else None
        self.algorithm = algorithm_of(self.expected)
        self.hashing = self.algorithm not in ("", "xet", *computed_elsewhere)
        self._hasher = Hasher(self.algorithm, source.size_bytes) if self.hashing else None

    def update(self, data: bytes) -> None:
        if self._hasher:
            self._hasher.update(data)

    def finish(self, *computed: str) -> str | None:
        """Return the checksum if it was confirmed, None if it could not be tested, or raise `Damaged`."""
        found = [*computed, self._hasher.checksum()] if self._hasher else computed
        source = self._source
        for checksum in found:
            if checksum == self.expected:
                return checksum
            if algorithm_of(checksum) == self.algorithm and source.store.uploader().is_sure_of(source.entry, checksum):
                raise Damaged(
                    f"{source.url} does not match its store's checksum. Run the job again to fetch it afresh."
                )
        return None

    def finish_file(self, path: str) -> str | None:
        """Do as `finish` does, for bytes that are now in a local file."""
        return self.finish(xet_hash(path)) if self.algorithm == "xet" else self.finish()


def read_checked(source: File) -> bytes:
    """Return the whole of a small file."""
    check, data = SourceCheck(source), source.read()
    check.update(data)
    check.finish()
    return data
