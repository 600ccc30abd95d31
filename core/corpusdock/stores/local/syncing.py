"""Making what has been written survive a power cut."""

import os
import re
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.stores.local.partials import folder_of

_AT_ONCE = 16
_FEWEST_FOR_WHOLE_VOLUME = 32
_MOST_UNWRITTEN_BYTES = 128 * MIB
# On others, such as FUSE, syncing the volume promises less than syncing each file does.
_SYNCED_WHOLE = ("ext4", "xfs", "btrfs", "f2fs")


def sync_folder(folder: str | Path) -> None:
    """Make the names in `folder` survive a power cut. Windows cannot open a folder, and does not need to."""
    _sync(folder, os.O_RDONLY)


def sync_folders(folders: Collection[str]) -> None:
    _sync_each(list(folders), os.O_RDONLY)


def _sync(path: str | Path, flags: int) -> bool:
    try:
        descriptor = os.open(path, flags)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def _sync_each(paths: list[str], flags: int) -> set[str]:
    """Return the paths that failed. Syncs that overlap share the file system's commits and the disk's flushes."""

    def failures(some: list[str]) -> list[str]:
        return [path for path in some if not _sync(path, flags)]

    shares = [paths[start::_AT_ONCE] for start in range(min(_AT_ONCE, len(paths)))]
    failed = ordered_map(failures, shares, _AT_ONCE) if len(shares) > 1 else map(failures, shares)
    return {path for some in failed for path in some}


class Syncer:
    """Syncs many small files at once.

    On Linux one `syncfs` writes them all in a few large requests, which is cheaper than a sync of each. It also
    waits for whatever other programs have written, so it is used only while that is little.
    """

    def __init__(self) -> None:
        self._devices: dict[str, int] = {}
        self._volumes: dict[int, int | None] = {}
        """By device, an open folder, where the volume can be synced whole."""
        self._opened: list[int] = []

    def expect(self, folder: str) -> None:
        """Call this before writing in `folder`, since `syncfs` may not report failures from before it is opened."""
        if folder in self._devices:
            return
        device = os.stat(folder).st_dev
        if device not in self._volumes:
            self._volumes.setdefault(device, self._open_volume(folder))
        self._devices[folder] = device

    def _open_volume(self, folder: str) -> int | None:
        if _syncfs_reports_failures():
            with suppress(OSError):
                self._opened.append(descriptor := os.open(folder, os.O_RDONLY))
                return descriptor if _file_system_of(descriptor) in _SYNCED_WHOLE else None
        return None

    def sync(self, paths: Iterable[str]) -> set[str]:
        """Sync files that have been written and closed, and return those that failed. Calls must not overlap."""
        by_device: dict[int, list[str]] = {}
        for path in paths:
            by_device.setdefault(self._devices[folder_of(path)], []).append(path)
        left = [some for device, some in by_device.items() if not self._sync_volume(device, len(some))]
        # Windows syncs only a file that is open for writing.
        return _sync_each([path for some in left for path in some], os.O_WRONLY)

    def _sync_volume(self, device: int, files: int) -> bool:
        descriptor = self._volumes[device]
        if descriptor is None or files < _FEWEST_FOR_WHOLE_VOLUME or not _little_is_unwritten():
            return False
        import ctypes

        if ctypes.CDLL(None).syncfs(descriptor) == 0:
            return True
        # A failure is reported once and names no file. It may be that of a file in the next batch.
        self._volumes[device] = None
        return False

    def close(self) -> None:
        self._volumes = dict.fromkeys(self._volumes)
        while self._opened:
            os.close(self._opened.pop())


def _syncfs_reports_failures() -> bool:
    if sys.platform != "linux":
        return False
    return [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 8]


def _file_system_of(descriptor: int) -> str | None:
    mount = re.search(rb"^mnt_id:\s*(\d+)", Path(f"/proc/self/fdinfo/{descriptor}").read_bytes(), re.MULTILINE)
    kind = mount and re.search(rb"^%b .*? - (\S+)" % mount[1], Path("/proc/self/mountinfo").read_bytes(), re.MULTILINE)
    return kind[1].decode() if kind else None


def _little_is_unwritten() -> bool:
    with suppress(OSError):
        found = re.findall(rb"^(?:Dirty|Writeback): *(\d+) kB", Path("/proc/meminfo").read_bytes(), re.MULTILINE)
        return bool(found) and sum(map(int, found)) * KIB <= _MOST_UNWRITTEN_BYTES
    return False
