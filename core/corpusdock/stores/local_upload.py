"""Writing local files: under a hidden name, synced, checked, then renamed."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from corpusdock.base.control import current
from corpusdock.base.errors import Damaged, Denied, Refused, os_errors
from corpusdock.base.units import MIB
from corpusdock.stores.files import File
from corpusdock.stores.uploads import Sending, Sent, Uploader, checksum_of

_SYNC_EVERY_BYTES = 32 * MIB


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut. Windows cannot open a folder, and does not need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def nearest_existing(path: str | Path) -> Path:
    return next(folder for folder in (Path(path), *Path(path).parents) if os.path.exists(folder))


def _partial(path: str) -> Path:
    final = Path(path)
    return final.with_name(f".corpusdock-{hashlib.sha256(os.fsencode(final.name)).hexdigest()[:16]}.partial")


class LocalUploader(Uploader):
    def check(self, folder: str, *, public: bool) -> None:
        existing = nearest_existing(folder)
        if not existing.is_dir():
            raise Refused(f"{existing} is a file, so it cannot hold the output. Choose a folder.")
        if not os.access(existing, os.W_OK):
            raise Denied(f"You do not have permission to write in {existing}.")

    def send(self, source: File, path: str, sending: Sending) -> Sent:
        partial = _partial(path)
        with os_errors(self.store.url(path)):
            if not sending.replace and os.path.lexists(path):
                if not self.holds(self.store.stat(path), source):
                    raise self.in_the_way(path)
                return Sent(path, source.size_bytes, source.entry.checksum)
            partial.parent.mkdir(parents=True, exist_ok=True)
            self._fill(partial, source, sending)
            checksum = self._verify(partial, source, sending)
            partial.replace(path)
            sync_folder(partial.parent)
        return Sent(path, source.size_bytes, checksum)

    def _fill(self, partial: Path, source: File, sending: Sending) -> None:
        with partial.open("ab") as out:
            done = synced = min(sending.saved.get("synced_bytes", 0), out.tell())
            out.truncate(done)
            for data in source.chunks(done):
                current().pace(0 if source.store.remote else len(data))
                done += out.write(data)
                sending.progress(done)
                if done - synced >= _SYNC_EVERY_BYTES:
                    out.flush()
                    os.fsync(out.fileno())
                    sending.save("synced_bytes", synced := done)
            out.flush()
            os.fsync(out.fileno())

    def _verify(self, partial: Path, source: File, sending: Sending) -> str | None:
        expected = source.entry.checksum or ""
        algorithm = expected.partition(":")[0]
        if algorithm not in ("sha256", "git"):
            return None
        if checksum_of(File(self.store, self.store.stat(partial.as_posix())), algorithm) != expected:
            sending.save("synced_bytes", 0)
            partial.unlink()
            raise Damaged(f"{source.url} arrived with the wrong checksum. Run the job again to fetch it afresh.")
        return expected

    def abandon(self, path: str, saved: Mapping[str, Any]) -> None:
        with os_errors(self.store.url(path)):
            _partial(path).unlink(missing_ok=True)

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
        for folder in {Path(path).parent for _, path in move}:
            sync_folder(folder)
        for path in delete:
            with os_errors(self.store.url(path)):
                Path(path).unlink(missing_ok=True)

    def remove_folder(self, path: str) -> None:
        with suppress(OSError):
            os.rmdir(path)

    def direct_path(self, path: str) -> Path:
        return Path(path)
