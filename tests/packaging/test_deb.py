"""The .deb, in a Debian system that has nothing else. The tests run in order, and the last uninstalls it."""

import os
import subprocess
from zlib import crc32

import psutil
import pytest

from tests.packaging.helpers import built, run
from tests.support.corpora import documents, jsonl, parquet, parquet_rows
from tests.support.processes import started_with
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def debian(bare_debian):
    bare_debian.install(built(".deb"))
    return bare_debian


@pytest.fixture
def display():
    """An X server outside the root, so that nothing but the package's own dependencies is installed inside."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1440x900x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_is_small_and_needs_nothing_that_it_does_not_name(debian):
    assert built(".deb").stat().st_size < 210_000_000
    assert not list(debian.folder.glob("usr/bin/python*"))
    linked = "cd /opt/corpusdock/_internal; find . -name '*.so*' -type f | LD_LIBRARY_PATH=$PWD xargs ldd"
    assert not {line for line in debian.as_root("sh", "-c", linked).stdout.splitlines() if "not found" in line}
    assert debian.ask("doctor")[0]["problems"] == []


def test_is_in_the_menu_and_opens_its_file_types(debian):
    share = debian.folder / "usr/share"
    run("desktop-file-validate", share / "applications/corpusdock.desktop")
    assert (share / "icons/hicolor/scalable/apps/corpusdock.svg").is_file()
    run("update-mime-database", share / "mime")
    kinds = dict(line.split(":")[::-1] for line in (share / "mime/globs").read_text().splitlines() if ":*" in line)
    assert f"{kinds['*.parquet']};" in (share / "applications/corpusdock.desktop").read_text()


def test_the_window_shows_rows_from_s3(debian, display, s3):
    url = s3.put({"a.parquet": parquet([{"text": "a row from S3"}] * 100)})
    on_screen = {**os.environ, "DISPLAY": display}

    def copied_from_the_grid():
        assert window.poll() is None
        # With no window manager, the focus has to be given.
        focus = "sleep 0.5 mousemove 320 400 click 1 search --onlyvisible --name a.parquet windowfocus"
        subprocess.run(f"xdotool {focus} key --window 0 ctrl+c sleep 0.5".split(), env=on_screen, capture_output=True)
        pasted = subprocess.run(["xclip", "-o", "-selection", "clipboard"], env=on_screen, capture_output=True)
        return b"a row from S3" in pasted.stdout

    command = debian.as_user(f"DISPLAY={display}", "corpusdock-app", f"{url}/a.parquet")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as window:
        try:
            wait_until(copied_from_the_grid, "the rows to show")
        finally:
            window.terminate()
        assert "Traceback" not in window.stderr.read()
    assert window.returncode == 0


def test_a_detached_job_survives_a_kill(debian, s3, s3_relay):
    rows = documents(30_000)
    url = s3.put({f"{n}.jsonl.gz": jsonl(rows[n * 5_000 :][:5_000], "gzip") for n in range(6)})
    assert debian.ask("rows", url) == rows[:10]
    command = ("shard", url, "out", "--shard-size", "30kB", "--workers", 2)
    s3_relay.bytes_per_s = 300_000
    (job,) = debian.ask(*command, "--detach")
    runner = wait_until(lambda: started_with("runner", job["id"], among=psutil.process_iter()), "the runner")[0]
    wait_until(lambda: len(runner.children()) == 2 and len(list(debian.home.glob("out/**/*"))) > 20, "some shards")
    workers = runner.children()
    runner.kill()
    wait_until(lambda: not started_with("worker", among=workers), "the workers to die")
    assert debian.ask("jobs")[0]["state"] == "interrupted"
    s3_relay.bytes_per_s = None
    assert debian.ask(*command)[0]["id"] == job["id"]
    assert parquet_rows({f"data/{path.name}": path.read_bytes() for path in debian.home.glob("out/data/*")}) == rows


def test_uninstalling_keeps_the_users_data(debian):
    debian.ask("jobs")
    before = {path: crc32(path.read_bytes()) for path in debian.home.rglob("*") if path.is_file()}
    assert any(path.name == "journal.sqlite" for path in before)
    debian.as_root("apt-get", "purge", "-y", "corpusdock")
    assert not debian.as_root("find", "/usr", "/etc", "-iname", "*corpusdock*").stdout
    assert not (debian.folder / "opt/corpusdock").exists()
    assert {path: crc32(path.read_bytes()) for path in before} == before
