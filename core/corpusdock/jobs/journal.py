"""The job journal: one SQLite file for each host, shared by runners, the command line and the window."""

import secrets
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from corpusdock.base import home
from corpusdock.base.errors import CorpusdockError, DiskFull, NotFound, Unsupported

ACTIVE = ("queued", "running", "waiting")
ENDED = ("done", "cancelled")
_START_UP_S = 20

# Step N brings a journal from version N to N + 1. A released step is never edited.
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
    ]
]


class Settings(Struct, frozen=True, omit_defaults=True):
    """How a job runs. None of it affects the output, so it may differ on a resume."""

    workers: int | None = None
    limit_bytes_per_s: int | None = None
    scratch: str | None = None
    scratch_limit_bytes: int | None = None
    cluster: str | None = None


class JobStatus(Struct, frozen=True, kw_only=True):
    id: str = ""
    kind: str
    source: str
    destination: str
    destination_key: str
    settings: Settings = Settings()
    state: str = "queued"
    """queued, running, waiting, paused, interrupted, failed, cancelled or done."""
    phase: str = ""
    reason: str | None = None
    """Why it is queued or waiting."""
    done_bytes: int = 0
    total_bytes: int = 0
    bytes_per_s: float = 0
    retries: int = 0
    error: str | None = None
    error_kind: str | None = None
    notes: list[str] = []
    """What the user should know about the result, a sentence each."""
    created_at: float = 0
    updated_at: float = 0

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    @property
    def seconds_left(self) -> float | None:
        moving = self.state == "running" and self.bytes_per_s > 0
        return max(self.total_bytes - self.done_bytes, 0) / self.bytes_per_s if moving else None


class Journal:
    """Safe to share between threads. Only the holder of a job's lock changes that job, apart from its request."""

    def __init__(self) -> None:
        # Home folders are often shared between hosts, where SQLite's locks cannot be trusted.
        self.folder = home.state_dir() / socket.gethostname()
        self.folder.mkdir(exist_ok=True)
        self.path = self.folder / "journal.sqlite"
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
        with self.lock("migration"):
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
                raise DiskFull(f"The disk that holds {self.path} is full. Free some space there.") from error
            raise CorpusdockError(f"The job journal {self.path} cannot be used: {error}.") from error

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

    def lock(self, name: str) -> FileLock:
        """Return a lock that the system releases when its process dies. A job's lock is named by its id."""
        return FileLock(self.folder / "locks" / f"{name}.lock", thread_local=False)

    def has_runner(self, job_id: str) -> bool:
        try:
            with self.lock(job_id).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def output_path(self, job_id: str) -> Path:
        """Where a detached runner's own output goes, which is empty unless it crashed."""
        return self.folder / f"{job_id}.log"

    def add(self, identity: str, status: JobStatus, plan: bytes) -> str:
        job_id, now = secrets.token_hex(4), time.time()
        record = msgspec.json.encode(replace(status, id=job_id, created_at=now, updated_at=now))
        with self.transaction():
            self._run("INSERT INTO jobs VALUES (?, ?, ?, NULL, ?)", job_id, identity, now, record)
            self._run("INSERT INTO plans VALUES (?, ?)", job_id, plan)
        return job_id

    def latest(self, identity: str) -> JobStatus | None:
        found = self._run("SELECT id FROM jobs WHERE identity = ? ORDER BY rowid DESC LIMIT 1", identity)
        return self.status(found[0][0]) if found else None

    def _recorded(self, job_id: str) -> JobStatus:
        for (record,) in self._run("SELECT status FROM jobs WHERE id = ?", job_id):
            return msgspec.json.decode(record, type=JobStatus)
        raise NotFound(f"There is no job {job_id!r}. `corpusdock jobs` lists them.")

    def status(self, job_id: str) -> JobStatus:
        return self._observed(self._recorded(job_id))

    def statuses(self) -> list[JobStatus]:
        records = self._run("SELECT status FROM jobs ORDER BY rowid")
        return [self._observed(msgspec.json.decode(record, type=JobStatus)) for (record,) in records]

    def _observed(self, status: JobStatus) -> JobStatus:
        starting = status.state == "queued" and not status.reason and time.time() - status.updated_at < _START_UP_S
        if not status.active or starting or self.has_runner(status.id):
            return status
        # The runner may have ended well since the record was read.
        again = self._recorded(status.id)
        return replace(status, state="interrupted", reason=None, bytes_per_s=0) if again == status else again

    def update(self, job_id: str, **changes: Any) -> JobStatus:
        with self.transaction():
            status = replace(self._recorded(job_id), updated_at=time.time(), **changes)
            self._run("UPDATE jobs SET status = ? WHERE id = ?", msgspec.json.encode(status), job_id)
        return status

    def plan(self, job_id: str) -> bytes:
        return bytes(self._run("SELECT plan FROM plans WHERE job = ?", job_id)[0][0])

    def ask(self, job_id: str, request: str | None) -> None:
        """Leave "pause" or "cancel" for the job's runner, or withdraw it."""
        self._run("UPDATE jobs SET request = ? WHERE id = ?", request, job_id)

    def request(self, job_id: str) -> str | None:
        request: str | None = self._run("SELECT request FROM jobs WHERE id = ?", job_id)[0][0]
        return request

    def marks(self, job_id: str) -> dict[str, dict[str, Any]]:
        """Return all that the job's tasks have saved, by task and name."""
        marks: dict[str, dict[str, Any]] = {}
        for task, name, value in self._run("SELECT task, name, value FROM marks WHERE job = ?", job_id):
            marks.setdefault(task, {})[name] = msgspec.json.decode(value)
        return marks

    def mark(self, job_id: str, task: str, name: str, value: Any) -> None:
        self._run("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)", job_id, task, name, msgspec.json.encode(value))

    def forget(self, job_id: str, task: str) -> None:
        self._run("DELETE FROM marks WHERE job = ? AND task = ?", job_id, task)

    def write_log(self, job_id: str, message: str) -> None:
        self._run("INSERT INTO log VALUES (?, ?, ?)", job_id, time.time(), message)

    def log(self, job_id: str) -> list[tuple[float, str]]:
        return self._run("SELECT time, message FROM log WHERE job = ? ORDER BY rowid", job_id)
