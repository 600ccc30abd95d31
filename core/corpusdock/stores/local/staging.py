"""Writing many small local files: each under a hidden name, then one sync for them all, and only then their names."""

import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from corpusdock.base.units import MIB
from corpusdock.stores.checksums import Progress, SourceCheck
from corpusdock.stores.files import File
from corpusdock.stores.flow import FilePart, Flow
from corpusdock.stores.local.partials import create, fill, folder_of, staged_path, suits_windows
from corpusdock.stores.local.syncing import Syncer, sync_folders
from corpusdock.stores.uploads import Sent, Staging

_LARGEST_BYTES = MIB


class LocalStaging(Staging):
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._syncer = Syncer()
        self._partials: dict[str, str] = {}

    def stage(self, source: File, path: str, progress: Progress) -> Sent | None:
        size_bytes = source.size_bytes
        if size_bytes > _LARGEST_BYTES or (os.name == "nt" and not suits_windows(path)):
            return None
        check, partial = SourceCheck(source), staged_path(path)
        try:
            with self._flow.in_flight(size_bytes) if source.store.remote else nullcontext():
                descriptor = create(partial)
                try:
                    self._syncer.expect(folder_of(path))
                    fill(descriptor, source, FilePart(1, 0, size_bytes, progress), check)
                finally:
                    os.close(descriptor)
            sent = Sent(path, size_bytes, check.finish_file(partial))
        except BaseException as error:
            _discard(partial)
            if isinstance(error, OSError):
                return None
            raise
        self._partials[path] = partial
        return sent

    def settle(self, staged: Sequence[tuple[Sent, bool]]) -> list[bool]:
        partials = [self._partials.pop(sent.path) for sent, _ in staged]
        unsynced = self._syncer.sync(partials)
        named = []
        for partial, (sent, replace) in zip(partials, staged, strict=True):
            named.append(partial not in unsynced and _rename(partial, sent.path, replace=replace))
            if not named[-1]:
                _discard(partial)
        # A new name that a power cut loses is noticed on resuming. An old file that comes back may not be.
        sync_folders({folder_of(sent.path) for sent, replace in staged if replace})
        return named

    def close(self) -> None:
        self._syncer.close()


def _rename(partial: str, path: str, *, replace: bool) -> bool:
    if not replace and os.path.lexists(path):
        return False
    try:
        os.replace(partial, path)
    except OSError:
        return False
    return True


def _discard(partial: str) -> None:
    with suppress(OSError):
        os.unlink(partial)
