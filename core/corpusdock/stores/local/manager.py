"""Managing local files. A symbolic link is deleted or renamed itself, and what it leads to is never touched."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from corpusdock.base.errors import Refused, os_errors
from corpusdock.stores.base import Entry, join
from corpusdock.stores.local.syncing import sync_folder
from corpusdock.stores.local.upload import nearest_existing
from corpusdock.stores.managers import Manager

_HOLD_HOMES = (Path("/home"), Path("/Users"))


class LocalManager(Manager):
    has_links = True

    def describe(self, path: str) -> Entry:
        if os.path.islink(path):
            return Entry(path, link=os.path.realpath(path))
        is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
        return Entry(path, link=path) if is_special else self.store.stat(path)

    def files(self, folder: str) -> Iterator[Entry]:
        with os_errors(self.store.url(folder)):
            names = sorted(os.listdir(folder))
        for name in names:
            entry = self.describe(join(folder, name))
            yield from [entry] if entry.kind == "file" else self.files(entry.path)

    def refuse_root(self, path: str) -> None:
        real, home = Path(os.path.realpath(path)), Path(os.path.realpath(Path.home()))
        if os.path.ismount(real):
            kind = "the root of a disk"
        elif real == home or real.parent in _HOLD_HOMES:
            kind = "a home folder"
        elif home.is_relative_to(real) or real in _HOLD_HOMES:
            kind = "above a home folder"
        else:
            return
        raise Refused(f"{self.store.url(path)} is {kind}, which is never emptied. Name a folder in it.")

    def make_folder(self, path: str) -> None:
        self.uploader.check(path, public=True)
        with os_errors(self.store.url(path)):
            os.makedirs(path, exist_ok=True)

    def remove_empty(self, folder: str) -> None:
        for inner, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(inner)

    def can_rename(self, path: str, new_path: str) -> bool:
        self.uploader.check(os.path.dirname(new_path), public=True)
        with os_errors(self.store.url(path)):
            return os.lstat(path).st_dev == nearest_existing(new_path).stat().st_dev

    def rename(self, path: str, new_path: str) -> bool:
        with os_errors(self.store.url(path)):
            Path(new_path).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.rename(path, new_path)
            except OSError as error:
                if error.errno == errno.EXDEV:
                    return False
                raise
        sync_folder(Path(new_path).parent)
        return True
