"""The errors that Corpusdock raises, one class for each way a caller reacts.

A message is a sentence that names the object and, where there is one, the next step.
"""

import errno
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from corpusdock.base.messages import Message, MessageFields

KeyPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value in a recipe."""


class CorpusdockError(Exception):
    """The root of every error raised on purpose. The arguments are those of `Message`."""

    culprit: object = None
    """The step that is at fault, if one is. For a recipe it is the keys that lead there, such as `("steps", 2)`."""
    unplaced: Message | None = None
    """For a recipe, the message without its place and with its options as data, for a form that shows both itself."""

    def __init__(self, fact: str, remedy: str = "", option: str | None = None, **values: str) -> None:
        self.message = Message(fact, remedy, option, **values) if remedy or option else Message.of(fact)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)


class UsageError(CorpusdockError, ValueError):
    """An argument makes no sense, whatever the data holds."""


class NotFound(CorpusdockError):
    """A file, folder, bucket, repo, split or job does not exist."""


class Denied(CorpusdockError):
    """The store refused the credentials, or they lack a permission."""


class MissingCredentials(Denied):
    """No credentials were found. A job waits for them."""


class Transient(CorpusdockError):
    """A fault that may pass by itself, so the step is worth repeating."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Changed(CorpusdockError):
    """A file is no longer the version that was listed."""


class Damaged(CorpusdockError):
    """A file or row does not follow its format."""


class Misfit(CorpusdockError):
    """Some rows cannot be held by a schema without changing a value."""

    @classmethod
    def of(cls, column: str) -> "Misfit":
        return cls(f"The column {column!r} holds values that do not fit the schema seen so far.")


class Unsupported(CorpusdockError):
    """The data is sound, but past a stated limit or of a kind that cannot be read or written."""


class Refused(CorpusdockError):
    """Going on would destroy or expose data, or would not fit."""


class Incomplete(CorpusdockError):
    """The corpus is the output of a job that has not finished."""


class DiskFull(CorpusdockError):
    """A volume has no room. A job waits for some."""


class Cancelled(CorpusdockError):
    """The work was asked to stop."""


class CorpusWarning(UserWarning):
    """Some files are left unread, or a guess was made in reading them. It comes before the work."""


def announce(notes: Iterable[str]) -> None:
    """Give each note as a `CorpusWarning`."""
    for note in notes:
        warnings.warn(note, CorpusWarning, stacklevel=3)


def rebuild(kind: str, fields: MessageFields) -> CorpusdockError:
    """Return the error of the class named `kind`, as another process reported it."""
    found, message = globals().get(kind), Message.from_fields(fields)
    known = isinstance(found, type) and issubclass(found, CorpusdockError)
    error: CorpusdockError = found(message) if known else CorpusdockError(message)  # type: ignore[misc]
    return error


def from_os_error(error: OSError, path: object) -> CorpusdockError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFull(f"The disk that holds {path} is full. Free some space there.")
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return NotFound(f"{path} does not exist. Check the path.")
    if isinstance(error, PermissionError):
        return Denied(f"You do not have permission to use {path}.")
    return CorpusdockError(f"{path} cannot be used: {error.strerror or error}.")


@contextmanager
def os_errors(path: object) -> Iterator[None]:
    """Translate the operating system's complaints about `path`."""
    try:
        yield
    except OSError as error:
        raise from_os_error(error, path) from error
