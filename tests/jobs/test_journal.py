"""The SQL and records here are what version 1 wrote. They never change: a later version has to migrate them."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest

import corpusdock as cd
from tests.transfer.helpers import MIB, noise

VERSION_1 = """
PRAGMA journal_mode = WAL;
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, identity TEXT NOT NULL, created_at REAL NOT NULL, request TEXT, status BLOB NOT NULL
);
CREATE INDEX jobs_by_identity ON jobs (identity);
CREATE TABLE plans (job TEXT PRIMARY KEY, plan BLOB NOT NULL);
CREATE TABLE marks (
    job TEXT NOT NULL, task TEXT NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (job, task, name)
) WITHOUT ROWID;
CREATE TABLE log (job TEXT NOT NULL, time REAL NOT NULL, message TEXT NOT NULL);
CREATE INDEX log_by_job ON log (job);
INSERT INTO jobs VALUES ('0000abcd', 'identity', 1.0, NULL, CAST('{"id": "0000abcd", "kind": "copy",
    "source": "ROOT/in", "destination": "ROOT/out", "destination_key": "file||||ROOT/out/",
    "settings": {"limit_bytes_per_s": 900000000}, "state": "running", "phase": "Copying", "reason": null,
    "lacks_credentials": false, "done_bytes": 8388608, "total_bytes": 9437184, "done_files": 0, "total_files": 1,
    "bytes_per_s": 5.0, "retries": 2, "error": null, "error_kind": null, "notes": [],
    "created_at": 1.0, "queued_at": 1.0, "updated_at": 2.0}' AS BLOB));
INSERT INTO plans VALUES ('0000abcd', CAST('{"source": {"spec": {"scheme": "file"}, "path": "ROOT/in"},
    "root": "ROOT/in", "pinned": {"scheme": "file"}, "destination": {"spec": {"scheme": "file"}, "path": "ROOT/out"},
    "choice": {}, "entries": [{"path": "ROOT/in/blob", "size_bytes": 9437184, "version": "9437184-MTIME"}],
    "left_out": [], "configs": {}, "replaceable": [], "yielding": [],
    "overwrite": false, "public": false, "card": false}' AS BLOB));
INSERT INTO marks VALUES
    ('0000abcd', '', 'begun', CAST('true' AS BLOB)),
    ('0000abcd', 'send/blob', 'partial', CAST('"0123"' AS BLOB)),
    ('0000abcd', 'send/blob', 'part/1', CAST('"0123"' AS BLOB));
INSERT INTO log VALUES ('0000abcd', 1.5, 'Copying');
PRAGMA user_version = 1;
"""


def write_journal(home, script):
    (folder := home / "state" / socket.gethostname()).mkdir(parents=True)
    with closing(sqlite3.connect(folder / "journal.sqlite")) as journal:
        journal.executescript(script)


def test_a_job_of_version_1_resumes_inside_its_file(home, tmp_path):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    (tmp_path / "in/blob").write_bytes(blob := noise(9 * MIB))
    # These are not the source's bytes, which shows that the part is not copied again.
    (tmp_path / "out/.corpusdock-0123.partial").write_bytes(bytes(8 * MIB))
    root, mtime = json.dumps(tmp_path.as_posix())[1:-1], (tmp_path / "in/blob").stat().st_mtime_ns
    write_journal(home, VERSION_1.replace("ROOT", root).replace("MTIME", str(mtime)))
    (status,) = cd.list_jobs()
    assert (status.state, status.done_bytes, status.retries) == ("interrupted", 8 * MIB, 2)
    job = cd.get_job(status.id)
    job.run()
    assert (tmp_path / "out/blob").read_bytes() == bytes(8 * MIB) + blob[8 * MIB :]
    assert job.log()[0] == (1.5, "Copying")


def test_a_later_journal_is_left_alone(home):
    write_journal(home, "PRAGMA user_version = 999")
    with pytest.raises(cd.Unsupported, match="later Corpusdock"):
        cd.list_jobs()
