"""The .deb, installed over that of an earlier release. CORPUSDOCK_TEST_OLD_DEB is the path of that one."""

import json
import os
from pathlib import Path

import pytest

import corpusdock as cd
from tests.packaging.helpers import built, run
from tests.support.corpora import documents, jsonl, parquet_rows
from tests.support.waiting import wait_until

OLD_DEB = os.environ.get("CORPUSDOCK_TEST_OLD_DEB")

pytestmark = [pytest.mark.timeout(1200), pytest.mark.skipif(not OLD_DEB, reason="needs CORPUSDOCK_TEST_OLD_DEB")]


def jobs(debian):
    return {job["id"]: job for job in debian.ask("jobs")}


def paused_once(debian, pattern, *command):
    """Start a slow job, and pause it once it has written a file that matches."""
    (job,) = debian.ask(*command, "--limit-rate", "500kB", "--detach")
    wait_until(lambda: list(debian.home.glob(pattern)) and jobs(debian)[job["id"]]["done_bytes"], "some progress")
    debian.ask("jobs", "pause", job["id"])
    wait_until(lambda: jobs(debian)[job["id"]]["state"] == "paused", "the job to pause")
    return job["id"]


def test_keeps_jobs_and_settings(bare_debian, s3):
    debian, rows = bare_debian, documents(30_000)
    files = {f"{n:02}.jsonl": jsonl(rows[n * 1_000 :][:1_000]) for n in range(30)}
    url = s3.put(files)
    debian.install(Path(OLD_DEB))
    assert debian.ask("doctor")[0]["versions"]["corpusdock"] != cd.__version__
    debian.ask("connections", "save", "lab", "--endpoint", os.environ["AWS_ENDPOINT_URL"], "--region", "us-east-1")
    run(*debian.as_user("corpusdock", "jobs", "limit", 5))
    (finished,) = debian.ask("shard", f"{url}/00.jsonl", "finished")
    copy = paused_once(debian, "copied/*.jsonl", "copy", url, "copied", "--src-connection", "lab")
    shard = paused_once(
        debian, "sharded/**/*.parquet", "shard", url, "sharded", "--shard-size", "100kB", "--src-connection", "lab"
    )
    before, settings = jobs(debian), debian.home / ".config/corpusdock/settings.json"
    copied = {path: path.stat().st_mtime_ns for path in debian.home.glob("copied/*.jsonl")}
    assert 0 < len(copied) < len(files)

    debian.install(built(".deb"))
    (report,) = debian.ask("doctor")
    assert (report["versions"]["corpusdock"], report["problems"], report["connections"]) == (
        cd.__version__,
        [],
        ["lab"],
    )
    assert json.loads(settings.read_text())["most_running_jobs"] == 5
    assert [path.name for path in debian.folder.glob("opt/corpusdock/_internal/corpusdock-*")] == [
        f"corpusdock-{cd.__version__}.dist-info"
    ]
    after = jobs(debian)
    assert {id_: job["state"] for id_, job in after.items()} == {
        finished["id"]: "done",
        copy: "paused",
        shard: "paused",
    }
    assert after[copy]["done_bytes"] == before[copy]["done_bytes"]
    assert debian.ask("verify", "finished")[0]["rows"] == 1_000

    for job in (copy, shard):
        debian.ask("jobs", "resume", job)
        assert debian.ask("jobs", "wait", job)[0]["state"] == "done"
    assert {path.name: path.read_bytes() for path in debian.home.glob("copied/*")} == files
    assert {path: path.stat().st_mtime_ns for path in copied} == copied
    assert parquet_rows({f"data/{path.name}": path.read_bytes() for path in debian.home.glob("sharded/data/*")}) == rows
