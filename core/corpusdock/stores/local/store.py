"""The local file system as a store."""

import os
import stat
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice

from corpusdock.base.errors import Unsupported, from_os_error, os_errors
from corpusdock.base.units import MIB
from corpusdock.stores.base import Entry, Store, join

PAGE_ENTRIES = 1000
_READ_BYTES = 16 * MIB
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


def _entry(path: str, status: os.stat_result, linked: bool = False) -> Entry | None:
    """Describe a file or folder. Pipes, sockets and devices are neither."""
    link = os.path.realpath(path) if linked else None
    if stat.S_ISDIR(status.st_mode):
        return Entry(path, kind="folder", link=link)
    return Entry(path, status.st_size, _version(status), link=link) if stat.S_ISREG(status.st_mode) else None


class LocalStore(Store):
    uploader_class = "corpusdock.stores.local.upload:LocalUploader"
    manager_class = "corpusdock.stores.local.manager:LocalManager"
    remote = False

    def url(self, path: str) -> str:
        return os.path.normpath(path)

    def stat(self, path: str) -> Entry:
        try:
            entry = _entry(path, os.stat(path))
        except OSError as error:
            raise from_os_error(error, self.url(path)) from error
        if entry is None:
            raise Unsupported(f"{self.url(path)} is not a regular file or folder.")
        return entry

    def change_key(self, entry: Entry) -> str:
        # `cp -p`, rsync and tar can give new content the old size and time, but cannot set this one.
        try:
            return f"{entry.version}-{os.stat(entry.path).st_ctime_ns}"
        except OSError:
            return entry.version

    def modified(self, entry: Entry) -> float | None:
        with suppress(OSError):
            return os.stat(entry.path).st_mtime
        return None

    def pages(self, folder: str, *, recursive: bool = False) -> Iterator[list[Entry]]:
        entries = self._walk(folder, False, {os.path.realpath(folder)}) if recursive else self._level(folder, False)
        while page := list(islice(entries, PAGE_ENTRIES)):
            yield page

    def _level(self, folder: str, linked: bool) -> Iterator[Entry]:
        with os_errors(self.url(folder)), os.scandir(folder) as scan:
            # With the slash, a walk comes out in the order of whole paths, as on S3.
            items = sorted(scan, key=lambda item: item.name + "/" * item.is_dir())
        prefix = join(folder, "x")[:-1]
        for item in items:
            path = prefix + item.name
            try:
                entry = _entry(path, item.stat(), linked or item.is_symlink())
            except FileNotFoundError:
                # A broken link stays in the listing, so that reading it fails instead of shortening a corpus.
                entry = Entry(path, 1, link=os.path.realpath(path)) if item.is_symlink() else None
            except OSError as error:
                raise from_os_error(error, self.url(path)) from error
            if entry:
                yield entry

    def _walk(self, folder: str, linked: bool, above: set[str]) -> Iterator[Entry]:
        for entry in self._level(folder, linked):
            if entry.kind == "file":
                yield entry
            elif (real := entry.link or os.path.realpath(entry.path)) not in above:
                yield from self._walk(entry.path, entry.link is not None, above | {real})

    def stream(self, entry: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        # A file object, or spelling out the address before an error needs it, costs more than reading a small file.
        try:
            descriptor = os.open(entry.path, _READING)
            try:
                if start:
                    os.lseek(descriptor, start, os.SEEK_SET)
                while start < stop:
                    data = os.read(descriptor, min(stop - start, _READ_BYTES))
                    if not data or _version(os.fstat(descriptor)) != entry.version:
                        raise self.changed(entry)
                    start += len(data)
                    yield data
            finally:
                os.close(descriptor)
        except OSError as error:
            raise from_os_error(error, self.url(entry.path)) from error
