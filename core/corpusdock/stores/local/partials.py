"""The hidden file that is written in place of a local file, until that is whole."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import PureWindowsPath

from corpusdock.stores.checksums import SourceCheck
from corpusdock.stores.files import File
from corpusdock.stores.flow import FilePart, paced, pieces

_WRITING = os.O_WRONLY | getattr(os, "O_BINARY", 0)
_UNSUITED_TO_WINDOWS = re.compile(r'(?i)[<>:"|?*\x00-\x1f]|[. ]$|^(con|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\.|$)')


def suits_windows(path: str) -> bool:
    """Windows takes `a:b` for a hidden stream of `a` and `nul.txt` for a device, and drops a last dot or space."""
    return not any(map(_UNSUITED_TO_WINDOWS.search, PureWindowsPath(path).parts[1:]))


def folder_of(path: str) -> str:
    """Return the folder that holds `path`, with its last separator."""
    return path[: max(path.rfind("/"), path.rfind(os.sep)) + 1]


def _token(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def partial_path(path: str, token: str | None = None) -> str:
    folder = folder_of(path)
    return f"{folder}.corpusdock-{token or _token(path[len(folder) :])}.partial"


def staged_path(path: str) -> str:
    """Where a small file waits for its batch. `A/x` and `a/x` must wait apart, even on a disk that ignores case."""
    return partial_path(path, _token(path))


def create(partial: str) -> int:
    """Return the descriptor of a new, empty file."""
    flags = _WRITING | os.O_CREAT | os.O_EXCL
    try:
        return os.open(partial, flags, 0o666)
    except (FileNotFoundError, FileExistsError):
        os.makedirs(folder_of(partial), exist_ok=True)
    # Whatever has the name is replaced, so that nothing is written through a link.
    with suppress(FileNotFoundError):
        os.unlink(partial)
    return os.open(partial, flags, 0o666)


def reopen(partial: str) -> int:
    return os.open(partial, _WRITING)


def fill(descriptor: int, source: File, part: FilePart, check: SourceCheck | None) -> None:
    """Write a part of `source` at its own offset. Nothing is synced."""
    if part.start:
        os.lseek(descriptor, part.start, os.SEEK_SET)
    done = 0
    for data in pieces(source, part.start, part.stop):
        # A remote file is paced as it is read.
        for piece in [data] if source.store.remote else paced(data):
            written = 0
            while written < len(piece):
                written += os.write(descriptor, piece[written:])
            part.progress(done := done + written)
        if check:
            check.update(data)
