"""A sandboxed DuckDB connection, which can read only the Arrow data and the files that it is given."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock

from corpusdock.base import home
from corpusdock.base.control import Control, current
from corpusdock.base.errors import CorpusdockError, DiskFull, Unsupported, UsageError, os_errors
from corpusdock.base.threads import cores, spawn

if TYPE_CHECKING:
    import duckdb

R = TypeVar("R")

MEMORY_PER_THREAD_MB = 400
MOST_THREADS = 8
_POLL_S = 0.05
_FOR_FILES = (
    # The first would answer `min` and `max` from a file's statistics, which can be wrong about zero's sign and NaN.
    # The second would scan twice where `top_rows` has already left little to scan.
    "SET disabled_optimizers = 'statistics_propagation,late_materialization'",
    # The system caches local files already.
    "SET enable_external_file_cache = false",
    # A profile says how many bytes were read.
    "SET enable_profiling = 'no_output'",
)

FileChoice = Callable[["duckdb.DuckDBPyConnection"], Sequence[str]]
"""Returns the files that a connection may open. It may use that connection to parse SQL, but never to run any."""


def connect(allowed: FileChoice | None = None, **settings: str | int) -> "duckdb.DuckDBPyConnection":
    """Return a connection with no other files, network, extensions or Python variables, and no way to turn them on."""
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # The default is a folder in the working directory, which SQL could then read and write.
            "temp_directory": "",
            **settings,
        }
    )
    if allowed and (paths := allowed(connection)):
        connection.execute("SET allowed_paths = ?", [list(paths)])
        connection.execute("; ".join(_FOR_FILES))
    # `config` is applied in an order that differs between systems, and the last two here forbid the others.
    # The host's own time zone would make a cluster, or a resume elsewhere, keep other rows than a query showed.
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true")
    return connection


@contextmanager
def sql_errors() -> Iterator[None]:
    """Turn DuckDB's complaints into one line."""
    import duckdb

    try:
        yield
    except duckdb.PermissionException as error:
        raise UsageError("SQL cannot use files, the network or extensions. Read from the table `data`.") from error
    except duckdb.OutOfMemoryException as error:
        raise Unsupported(
            "The SQL needs more memory than it is allowed. Select fewer columns, or add a LIMIT."
        ) from error
    except duckdb.Error as error:
        reason = " ".join(re.sub(r"^[\w ]+ Error: ", "", str(error)).split("\n\nLINE ")[0].split())[:500]
        if "No space left" in reason:
            raise DiskFull(f"The disk that holds {home.scratch_dir()} is full. Free some space there.") from error
        if reason.startswith("Table with name"):
            reason = f"{reason.partition('!')[0]}. The rows are in the table `data`."
        kind = CorpusdockError if isinstance(error, duckdb.IOException | duckdb.InternalException) else UsageError
        raise kind(f"The SQL cannot be run: {reason}") from error


def attended(step: Callable[[], R], control: Control, interrupt: Callable[[], None] = lambda: None) -> R:
    """Return `step()`, or raise at once on a cancel or Ctrl-C, even while it waits on a silent connection."""
    control.check()
    with control.active():
        future = spawn(step)
    try:
        while not wait([future], _POLL_S).done:
            control.check()
    except BaseException:
        interrupt()
        wait([future], 0.5)
        raise
    return future.result()


@dataclass(frozen=True)
class Session:
    database: "duckdb.DuckDBPyConnection"
    control: Control

    def run(self, step: Callable[[], R]) -> R:
        with sql_errors():
            return attended(step, self.control, self.database.interrupt)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder in our scratch space, and then remove it. If this process is killed, `clean` does."""
    try:
        spill = TemporaryDirectory(prefix="sql-", dir=home.scratch_dir(), ignore_cleanup_errors=True)
    except (OSError, CorpusdockError):
        # A read-only home folder is no reason not to read.
        with os_errors("The temporary folder"):
            spill = TemporaryDirectory(prefix="corpusdock-sql-", ignore_cleanup_errors=True)
    # The lock tells `clean` that the folder is in use.
    with spill, FileLock(Path(spill.name, "lock"), thread_local=False):
        home.mark_as_ours(Path(spill.name))
        yield Path(spill.name)


@contextmanager
def session(
    control: Control | None = None, *, one_thread: bool = False, allowed: FileChoice | None = None
) -> Iterator[Session]:
    """Open a connection whose memory is bounded. It spills to a folder of its own in our scratch space."""
    threads = min(cores(), MOST_THREADS)
    with scratch_folder() as folder:
        database = connect(
            allowed,
            temp_directory=str(folder),
            threads=1 if one_thread else threads,
            memory_limit=f"{max(threads, 2) * MEMORY_PER_THREAD_MB}MB",
            arrow_lossless_conversion=True,
            arrow_large_buffer_size=True,
        )
        try:
            yield Session(database, control or current())
        finally:
            database.interrupt()
            # Closing waits for DuckDB's threads, and one of them may be in a read that has stalled.
            wait([spawn(database.close)], 0.3)
