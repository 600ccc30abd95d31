"""Faults in the process, the network and the disk, on every route."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

import corpusdock as cd
from corpusdock.jobs import tasks
from corpusdock.jobs.journal import Journal
from tests.support.commands import PROGRAM, corpusdock, kill_when, past
from tests.support.waiting import wait_until
from tests.transfer.helpers import MIB, copy, leftovers, noise, saved_parts

BLOB = noise(25 * MIB)


def test_after_a_kill_only_the_missing_parts_travel(route, home):
    # Xet's parts are blocks of 64 MiB.
    xet = route.name == "to-xet"
    blob = noise(140 * MIB) if xet else BLOB + BLOB[::-1][: 15 * MIB]
    ends = route.source.put({"blob": blob}), route.destination.url
    journalled = lambda: any(home.glob("state/uploads/*/session/**/*.mdb"))  # noqa: E731
    kill_when(
        journalled if xet else lambda: saved_parts() >= 3, "copy", *ends, "--limit-rate", "40MB" if xet else "8MB"
    )
    assert cd.list_jobs()[0].state == "interrupted"
    assert "blob" not in route.arrived()
    route.relay.reset_counts()
    assert copy(*ends).id == cd.list_jobs()[0].id
    assert route.moved_bytes() < len(blob) - (60 if xet else 14) * MIB
    assert route.arrived() == {"blob": blob}
    assert leftovers(home) == []


def test_a_stall_and_cut_connections_are_ridden_out(route, monkeypatch):
    monkeypatch.setattr(tasks, "STALL_S", 2)
    url = route.source.put({"blob": BLOB})
    route.relay.stall_after_bytes, route.relay.cut_every_bytes = 3 * MIB, (40 if route.name == "to-xet" else 20) * MIB
    route.relay.bytes_per_s = 100_000_000
    status = copy(url, route.destination.url)
    assert route.relay.stall_after_bytes is None
    assert status.retries
    assert route.arrived() == {"blob": BLOB}
    assert "no checksum" not in " ".join(status.notes)


def test_offline_is_a_visible_wait_and_cancel_leaves_nothing(route, home):
    route.relay.bytes_per_s = 2_000_000
    job = cd.copy(route.source.put({"blob": BLOB}), route.destination.url)
    wait_until(lambda: route.moved_bytes() > MIB, "some traffic")
    route.relay.offline = True
    assert wait_until(lambda: job.status().reason, "a reason").endswith(("cut off.", "network.", "endpoint."))
    assert job.pause().state == "paused"
    route.relay.offline = False
    assert job.cancel().state == "cancelled"
    assert route.arrived() == {}
    assert leftovers(home) == []
    if route.name == "to-s3":
        site = route.destination
        assert not site.client.list_multipart_uploads(Bucket=site.bucket, Prefix="corpus/blob").get("Uploads")
    journal = b"".join(path.read_bytes() for path in Journal().folder.glob("journal*"))
    assert not any(secret in journal for secret in (b"testsecret123", b"testkey", b"hf_test", b"xet-token", b"/lfs/"))


def test_a_source_that_changed_is_named(route):
    ends = route.source.put({"blob": BLOB}), route.destination.url
    job = cd.copy(*ends, limit_rate="2MB")
    wait_until(past(0), "some progress")
    job.pause()
    route.source.put({"blob": BLOB[::-1]})
    with pytest.raises(cd.Changed, match=r"blob has changed.*--restart"):
        copy(*ends)
    assert "blob" not in route.arrived()
    copy(*ends, restart=True)
    assert route.arrived() == {"blob": BLOB[::-1]}


def test_the_rate_limit_holds_and_progress_moves_within_a_part(route):
    url, seen = route.source.put({"blob": BLOB[: 9 * MIB]}), set()
    job, started = cd.copy(url, route.destination.url, limit_rate="6MB", start=False), time.monotonic()
    job.run(lambda status: seen.add(status.done_bytes))
    assert time.monotonic() - started > 9 * MIB / 6e6 - 0.2
    assert len(seen) >= 4


@pytest.mark.parametrize("size_bytes", [4 * MIB, 25 * MIB], ids=["one request", "parts"])
def test_a_copy_between_stores_shows_progress_while_it_only_reads(hub, hub_relay, s3, s3_relay, size_bytes):
    job = cd.copy(hub.put({"blob": BLOB[:size_bytes]}), s3.url, limit_rate="200kB")
    try:
        # Sending cannot begin until megabytes have been read.
        wait_until(lambda: job.status().done_bytes > 100_000, "some progress")
    finally:
        job.pause()
    assert s3_relay.bytes_up < 50_000 < hub_relay.bytes_down


_ON_A_SMALL_DISK = """
import os, pathlib, subprocess, sys
import corpusdock as cd
from tests.support.waiting import wait_until
source, disk = sys.argv[1], pathlib.Path(sys.argv[2])
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk], check=True)
os.environ["CORPUSDOCK_HOME"] = str(disk / "home")
(disk / "filler").write_bytes(bytes(20 << 20))
job = cd.copy(source, disk / "out", ignore_space=True)
try:
    print(wait_until(lambda: " MB there" in (reason := job.status().reason or "") and reason, "the wait", 40))
    assert not (disk / "out/blob").exists()
    (disk / "filler").unlink()
    job.wait(60)
finally:
    print(job.status(), job.log(), file=sys.stderr)
    job.cancel()
assert (disk / "out/blob").read_bytes() == pathlib.Path(source, "blob").read_bytes()
"""


def test_a_full_disk_that_also_holds_the_journal(local, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    (disk := tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "none", disk]).returncode:
        pytest.skip("needs leave to mount a small file system")
    command = [*private, sys.executable, "-c", _ON_A_SMALL_DISK, local.put({"blob": BLOB}), disk]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "is full. Free 1" in result.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_terminated_job_is_resumed_with_the_other_interrupted_ones(local, tmp_path):
    source = local.put({"blob": BLOB[: 3 * MIB]})
    process = subprocess.Popen([*PROGRAM, "copy", source, tmp_path / "one", "--limit-rate", "1MB"])
    wait_until(past(0), "some progress")
    process.terminate()
    assert process.wait() == 143
    assert cd.list_jobs()[0].state == "interrupted"
    never_started = cd.copy(source, tmp_path / "two", start=False)
    local.put({"later": b"x"})
    first, second = (job.wait() for job in cd.resume_interrupted())
    assert second.id == never_started.id
    assert "not copied: later" in first.notes[-1]
    assert (tmp_path / "one/blob").read_bytes() == BLOB[: 3 * MIB]


def test_a_job_is_cancelled_offline_and_tidied_later(local, s3, s3_relay):
    job = cd.copy(local.put({"blob": BLOB}), s3.url, limit_rate="1MB")
    wait_until(past(0), "some progress")
    s3_relay.offline = True
    assert "may have left temporary files" in corpusdock("jobs", "cancel", job.id, status=1).stderr
    assert job.state == "cancelled"
    s3_relay.offline = False
    assert job.cancel().error is None
    assert not s3.client.list_multipart_uploads(Bucket=s3.bucket, Prefix="corpus/blob").get("Uploads")


def test_an_hour_offline_is_waited_out(route, monkeypatch):
    waited_s, job = Counter(), cd.copy(route.source.put({"blob": BLOB[: 5 * MIB]}), route.destination.url, start=False)

    def wait(control, reason, seconds):
        """Time passes at once, and for each thread apart."""
        waited_s[threading.get_ident()] += seconds
        route.relay.offline = max(waited_s.values()) < 3600

    monkeypatch.setattr(tasks.JobControl, "wait", wait)
    route.relay.offline = True
    job.run()
    assert max(waited_s.values()) >= 3600
    assert route.arrived() == {"blob": BLOB[: 5 * MIB]}
