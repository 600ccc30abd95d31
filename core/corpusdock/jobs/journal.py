"""The job journal: one SQLite file for each host, shared by runners, the command line and the window."""

import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from corpusdock.base.errors import CorpusdockError, Damaged, DiskFull, NotFound, Unsupported, os_errors
from corpusdock.base.messages import Message
from corpusdock.jobs.locks import JOURNAL, JobLocks
from corpusdock.jobs.status import JobStatus as JobStatus
from corpusdock.jobs.status import Settings as Settings

_START_UP_S = 10
_RESERVE_BYTES = 256 << 10
_MARK = "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)"

# Step N brings a journal from version N to N + 1. A released step is never edited.
# The version covers what the rows hold too: statuses, plans, marks, and what a saved position means.
_MIGRATIONS = [
    [
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY, identity TEXT NOT NULL, created_at REAL NOT NULL, request TEXT, status BLOB NOT NULL
        )""",
        "CREATE INDEX jobs_by_identity ON jobs (identity)",
        "CREATE TABLE plans (job TEXT PRIMARY KEY, plan BLOB NOT NULL)",
        """CREATE TABLE marks (
            job TEXT NOT NULL, task TEXT NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL,
            PRIMARY KEY (job, task, name)
        ) WITHOUT ROWID""",
        "CREATE TABLE log (job TEXT NOT NULL, time REAL NOT NULL, message TEXT NOT NULL)",
        "CREATE INDEX log_by_job ON log (job)",
    ],
    # The tables are as they were. A shard plan now says which rules made it, and an older one is planned again.
    [],
]


class Journal(JobLocks):
    """Safe to share between threads. Only the holder of a job's lock changes that job, apart from its request."""

    def __init__(self) -> None:
        super().__init__()
        self.bell = self.folder / "bell"
        """A folder in which a file is written whenever a job is added, changes state or error, or is removed."""
        with os_errors(self.folder):
            self.bell.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / JOURNAL
        self._guard = threading.RLock()
        with self._errors():
            self._db = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        self._run("PRAGMA synchronous = NORMAL")
        if self._run("PRAGMA user_version")[0][0] != len(_MIGRATIONS):
            self._migrate()

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def _migrate(self) -> None:
        with self._lock("migration"):
            version = self._run("PRAGMA user_version")[0][0]
            if version > len(_MIGRATIONS):
                raise Unsupported(f"The job journal {self.path} was written by a later Corpusdock. Upgrade to use it.")
            self._run("PRAGMA journal_mode = WAL")
            with self.transaction():
                for step in _MIGRATIONS[version:]:
                    for statement in step:
                        self._run(statement)
                self._run(f"PRAGMA user_version = {len(_MIGRATIONS)}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                # The next write can then reuse the log's space from its start.
                with suppress(sqlite3.Error, AttributeError):
                    self._db.rollback()
                    self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
                raise DiskFull(f"The disk that holds {self.path} is full. Free some space there.") from error
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(str(error)) from error
            raise CorpusdockError(f"The job journal {self.path} cannot be used: {error}.") from error

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(
            f"The job journal {self.path} is damaged ({cause}), so its jobs cannot be resumed.",
            remedy="Run a job's command again with {restart}, which sets the journal aside and begins a new one.",
        )

    def check(self) -> None:
        """Read all of the journal, and raise `Damaged` unless it is sound."""
        if (verdict := self._run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self._damaged(" ".join(verdict.split()))
        self.statuses()

    def _status_from(self, record: bytes) -> JobStatus:
        try:
            return msgspec.json.decode(record, type=JobStatus)
        except (msgspec.DecodeError, TypeError, UnicodeDecodeError) as error:
            raise self._damaged(str(error)) from error

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._guard, self._errors():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._guard:
            if self._db.in_transaction:
                yield
                return
            self._run("BEGIN IMMEDIATE")
            try:
                yield
                self._run("COMMIT")
            finally:
                self._db.rollback()

    def reserve(self) -> None:
        """Set room aside inside the journal's files, so that a job can still say that their disk is full."""
        with self._guard, suppress(DiskFull):
            self._run("INSERT OR REPLACE INTO plans VALUES ('', zeroblob(?))", _RESERVE_BYTES)
            self._run("DELETE FROM plans WHERE job = ''")
            self._run("PRAGMA wal_checkpoint(PASSIVE)")

    def _ring(self) -> None:
        with suppress(OSError):
            (self.bell / "rung").write_bytes(b".")

    def output_path(self, job_id: str) -> Path:
        """Where a detached runner's own output goes, which is empty unless it crashed."""
        return self.folder / f"{job_id}.log"

    def add(self, identity: str, status: JobStatus, plan: bytes) -> str:
        job_id, now = secrets.token_hex(4), time.time()
        record = msgspec.json.encode(replace(status, id=job_id, created_at=now, queued_at=now, updated_at=now))
        with self.transaction():
            self._run("INSERT INTO jobs VALUES (?, ?, ?, NULL, ?)", job_id, identity, now, record)
            self._run("INSERT INTO plans VALUES (?, ?)", job_id, plan)
        self._ring()
        return job_id

    def remove(self, job_id: str) -> None:
        with self.transaction():
            for table in ("plans", "marks", "log"):
                self._run(f"DELETE FROM {table} WHERE job = ?", job_id)
            self._run("DELETE FROM jobs WHERE id = ?", job_id)
        self.output_path(job_id).unlink(missing_ok=True)
        self._ring()

    def latest(self, identity: str) -> JobStatus | None:
        found = self._run("SELECT id FROM jobs WHERE identity = ? ORDER BY rowid DESC LIMIT 1", identity)
        return self.status(found[0][0]) if found else None

    def _recorded(self, job_id: str) -> JobStatus:
        for (record,) in self._run("SELECT status FROM jobs WHERE id = ?", job_id):
            return self._status_from(record)
        raise NotFound(f"There is no job {job_id!r}.", remedy="{list_jobs} lists them.")

    def status(self, job_id: str) -> JobStatus:
        return self._observed(self._recorded(job_id))

    def statuses(self) -> list[JobStatus]:
        records = self._run("SELECT status FROM jobs ORDER BY rowid")
        return [self._observed(self._status_from(record)) for (record,) in records]

    def _observed(self, status: JobStatus) -> JobStatus:
        starting = status.state == "queued" and not status.reason and time.time() - status.updated_at < _START_UP_S
        if not status.active or starting or self.has_runner(status.id):
            return status
        # The runner may have ended well since the record was read.
        again = self._recorded(status.id)
        return replace(status, state="interrupted", reason=None, bytes_per_s=0) if again == status else again

    def update(self, job_id: str, **changes: Any) -> JobStatus:
        with self.transaction():
            before = self._recorded(job_id)
            status = _with_plain_texts(replace(before, updated_at=time.time(), **changes))
            self._run("UPDATE jobs SET status = ? WHERE id = ?", msgspec.json.encode(status), job_id)
        if (status.state, status.error, status.queued_at) != (before.state, before.error, before.queued_at):
            self._ring()
        return status

    def plan(self, job_id: str) -> bytes:
        return bytes(self._run("SELECT plan FROM plans WHERE job = ?", job_id)[0][0])

    def replan(self, job_id: str, plan: bytes) -> None:
        """Give a job a new plan, and drop all that it had saved under the old."""
        with self.transaction():
            self._run("UPDATE plans SET plan = ? WHERE job = ?", plan, job_id)
            self._run("DELETE FROM marks WHERE job = ?", job_id)

    def ask(self, job_id: str, request: str | None) -> None:
        """Leave "pause" or "cancel" for the job's runner, or withdraw it."""
        self._run("UPDATE jobs SET request = ? WHERE id = ?", request, job_id)

    def request(self, job_id: str) -> str | None:
        found = self._run("SELECT request FROM jobs WHERE id = ?", job_id)
        return found[0][0] if found else None

    def marks(self, job_id: str) -> dict[str, dict[str, Any]]:
        """Return all that the job's tasks have saved, by task and name."""
        marks: dict[str, dict[str, Any]] = {}
        for task, name, value in self._run("SELECT task, name, value FROM marks WHERE job = ?", job_id):
            marks.setdefault(task, {})[name] = msgspec.json.decode(value)
        return marks

    def mark(self, job_id: str, task: str, name: str, value: Any) -> None:
        self._run(_MARK, job_id, task, name, msgspec.json.encode(value))

    def mark_all(self, job_id: str, name: str, values: dict[str, Any]) -> None:
        """Save a mark of that name for each task in `values`: all of them, or none."""
        if len(values) <= 1:
            # Each call into SQLite gives up the GIL, so one row goes without the calls that frame a transaction.
            for task, value in values.items():
                self.mark(job_id, task, name, value)
            return
        rows = [(job_id, task, name, msgspec.json.encode(value)) for task, value in values.items()]
        with self.transaction(), self._errors():
            self._db.executemany(_MARK, rows)

    def forget(self, job_id: str, task: str, *, but: str | None = None) -> None:
        self._run("DELETE FROM marks WHERE job = ? AND task = ? AND name IS NOT ?", job_id, task, but)

    def write_log(self, job_id: str, message: str) -> None:
        self._run("INSERT INTO log VALUES (?, ?, ?)", job_id, time.time(), message)

    def log(self, job_id: str) -> list[tuple[float, str]]:
        return self._run("SELECT time, message FROM log WHERE job = ? ORDER BY rowid", job_id)


def set_aside_if_damaged() -> None:
    """Rename a damaged journal, so that the next use begins a new one."""
    locks = JobLocks()
    with locks.claim("setting-aside") as alone:
        try:
            Journal().check()
            return
        except Damaged:
            if not alone:
                raise
        name = f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{JOURNAL}"
        with os_errors(locks.folder):
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    (locks.folder / f"{JOURNAL}{suffix}").replace(locks.folder / f"{name}{suffix}")


def _with_plain_texts(status: JobStatus) -> JobStatus:
    """Return the status with each `Message` as a plain string, and its parts in `remedies`."""
    texts = filter(None, [status.error, status.reason, *status.notes])
    messages = [text if isinstance(text, Message) else status.message(text) for text in texts]
    return replace(
        status,
        error=status.error and str(status.error),
        reason=status.reason and str(status.reason),
        notes=[str(note) for note in status.notes],
        remedies={str(message): message.fields for message in messages if message.names},
    )
