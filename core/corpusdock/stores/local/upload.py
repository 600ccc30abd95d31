"""Writing local files: under a hidden name, synced, checked, then renamed."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from corpusdock.base.control import current
from corpusdock.base.errors import Damaged, Denied, Refused, from_os_error, os_errors
from corpusdock.base.units import MIB
from corpusdock.stores.checksums import SourceCheck
from corpusdock.stores.files import File
from corpusdock.stores.flow import FilePart, in_parts
from corpusdock.stores.local.partials import create, fill, folder_of, partial_path, reopen, staged_path, suits_windows
from corpusdock.stores.local.staging import LocalStaging
from corpusdock.stores.local.syncing import sync_folder as sync_folder
from corpusdock.stores.local.syncing import sync_folders
from corpusdock.stores.uploads import Sending, Sent, Staging, Uploader

_PART_BYTES = 8 * MIB


def release_cached(file: IO[bytes], stop: int) -> None:
    """Start writing a file's first `stop` bytes to disk, and drop from the page cache those that are there.

    Terabytes of output would otherwise push all else out of memory, and each sync would wait for a whole file.
    """
    if advise := getattr(os, "posix_fadvise", None):
        with suppress(OSError):
            advise(file.fileno(), 0, stop, os.POSIX_FADV_DONTNEED)


def nearest_existing(path: str | Path) -> Path:
    return next(folder for folder in (Path(path), *Path(path).parents) if os.path.exists(folder))


class LocalUploader(Uploader):
    def nearest_folder(self, folder: str) -> Path:
        """Return the folder, or the nearest above it that exists. Raise if a file is in the way."""
        existing = nearest_existing(folder)
        if not existing.is_dir():
            raise self.not_a_folder(existing.as_posix())
        return existing

    def check(self, folder: str, *, public: bool) -> None:
        existing = self.nearest_folder(folder)
        if not os.access(existing, os.W_OK):
            raise Denied(f"You do not have permission to write in {existing}.")

    def check_inside(self, folder: str, paths: Iterable[str]) -> None:
        real = Path(os.path.realpath(folder))
        for parent in sorted(set(map(folder_of, paths))):
            if not (target := Path(os.path.realpath(parent))).is_relative_to(real):
                raise Refused(
                    f"{self.store.url(parent)} leads through a link to {target}, which is outside the destination. "
                    "Remove the link, or choose another destination."
                )

    def send(self, source: File, path: str, sending: Sending) -> Sent:
        if os.name == "nt" and not suits_windows(path):
            raise Refused(f"Windows does not allow the name {path}.", remedy="Leave the file out with {exclude}.")
        with os_errors(self.store.url(path)):
            if self._already_there(source, path, sending):
                self.abandon(path, sending.saved)
                return Sent(path, source.size_bytes, source.entry.checksum)
            check = SourceCheck(source)
            if source.size_bytes > _PART_BYTES:
                with self.flow.large_files.take():
                    partial = self._fill_in_parts(source, path, sending, check)
            else:
                partial = partial_path(path)
                self._fill(lambda: create(partial), source, FilePart(1, 0, source.size_bytes, sending.progress), check)
            try:
                checksum = check.finish_file(partial)
                # A long download leaves time for something else to take the name.
                self._already_there(source, path, sending)
            except (Damaged, Refused):
                os.unlink(partial)
                raise
            current().check()
            os.replace(partial, path)
            # A new name that a power cut loses is noticed on resuming, so it can wait for `commit`.
            if sending.replace:
                sync_folder(folder_of(path))
        return Sent(path, source.size_bytes, checksum)

    def staging(self) -> Staging:
        return LocalStaging(self.flow)

    def _already_there(self, source: File, path: str, sending: Sending) -> bool:
        if sending.replace or not os.path.lexists(path):
            return False
        if not os.path.isfile(path) or not self.holds(self.store.stat(path), source):
            raise self.in_the_way(path)
        return True

    def _fill(self, opened: Callable[[], int], source: File, part: FilePart, check: SourceCheck | None) -> None:
        with self.flow.in_flight(part.stop - part.start):
            descriptor = opened()
            try:
                fill(descriptor, source, part, check)
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _fill_in_parts(self, source: File, path: str, sending: Sending, check: SourceCheck) -> str:
        # The token ties the saved parts to one file, which no other job writes and which is not remade if deleted.
        token = sending.saved.get("partial")
        if not token or not os.path.exists(partial_path(path, token)):
            sending.save("partial", token := secrets.token_hex(8))
            os.close(create(partial_path(path, token)))
        partial = partial_path(path, token)
        size_before = os.path.getsize(partial)

        def fetch(part: FilePart) -> int:
            name = f"part/{part.number}"
            if sending.saved.get(name) != token or size_before < part.stop:
                self._fill(lambda: reopen(partial), source, part, None)
                sending.save(name, token)
            return part.stop

        # Parts arrive in any order. Reading back behind them, from the page cache, hashes what is really in the file.
        with open(partial, "rb", buffering=0) as written:
            for stop in in_parts(source.size_bytes, _PART_BYTES, fetch, sending.progress):
                while check.hashing and (data := written.read(min(stop - written.tell(), MIB))):
                    current().check()
                    check.update(data)
                release_cached(written, stop)
        return partial

    def abandon(self, path: str, saved: Mapping[str, Any]) -> None:
        for partial in (partial_path(path, saved.get("partial")), staged_path(path)):
            try:
                os.unlink(partial)
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                raise from_os_error(error, self.store.url(path)) from error

    def commit(
        self,
        message: str,
        *,
        add: Sequence[Sent] = (),
        move: Sequence[tuple[Sent, str]] = (),
        delete: Sequence[str] = (),
    ) -> None:
        for sent, path in move:
            with os_errors(self.store.url(sent.path)):
                if os.path.exists(sent.path) or not os.path.exists(path):
                    Path(path).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(sent.path, path)
        sync_folders({folder_of(sent.path) for sent in add} | {folder_of(path) for _, path in move})
        for path in delete:
            with os_errors(self.store.url(path)):
                Path(path).unlink(missing_ok=True)

    def remove_folder(self, path: str) -> None:
        with suppress(OSError):
            os.rmdir(path)

    def direct_path(self, path: str) -> Path:
        return Path(path)
