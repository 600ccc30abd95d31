import os
import subprocess
import sys

import pytest

import corpusdock as cd
from corpusdock.base.home import mark_as_ours
from tests.sharding.estimate.helpers import documents, small_disk  # noqa: F401
from tests.support.commands import corpusdock, json_output
from tests.support.corpora import jsonl
from tests.support.waiting import wait_until

# ruff: noqa: F811


@pytest.mark.parametrize("command", ["copy", "shard"])
def test_a_job_that_will_not_fit_is_refused_before_its_first_byte(command, tmp_path, small_disk):
    message = corpusdock(command, documents(tmp_path, 4), small_disk / "out", status=1).stderr
    assert all(words in message for words in ("will not fit", "5.2 MB free", "--ignore-space"))
    assert (list(small_disk.iterdir()), cd.list_jobs()) == ([], [])


@pytest.mark.parametrize("start", [cd.copy, cd.shard])
def test_overridden_it_waits_for_room_and_is_not_refused_a_resume(start, tmp_path, small_disk):
    url, options = documents(tmp_path, 4), {"shard_size": "1MB"} if start is cd.shard else {}
    job = start(url, small_disk / "out", ignore_space=True, **options)
    try:
        wait_until(lambda: job.state == "waiting", "a full disk")
        job.pause()
        assert start(url, small_disk / "out", start=False, **options).id == job.id
        subprocess.run(["mount", "-o", "remount,size=50m", small_disk], check=True)
        job.run()
    finally:
        job.cancel()
    assert cd.open(small_disk / "out").index() == cd.open(url).index()


def test_files_already_copied_take_no_more_room(tmp_path, small_disk):
    cd.copy(url := documents(tmp_path, 1), small_disk, start=False).run()
    (url / "more.txt").write_text("more")
    assert cd.copy(url, small_disk, start=False).run().output_bytes == 4


def test_output_and_scratch_on_one_volume_add_up(tmp_path, small_disk):
    url = documents(tmp_path, 1)
    (url / "more.jsonl").write_bytes(b"".join((url / "part-0.jsonl").read_bytes().splitlines(keepends=True)[:300]))
    assert cd.estimate(url, dest=small_disk, shuffle=True).fits
    found = cd.estimate(url, dest=small_disk / "out", scratch=small_disk / "scratch", shuffle=True)
    assert (found.verdict, len(found.volumes)) == ("does not fit", 1)
    assert any("without --shuffle" in text for text in found.alternatives)
    with pytest.raises(cd.Refused, match="will not fit"):
        cd.shard(url, small_disk / "out", scratch=small_disk / "scratch", shuffle=True)


def test_a_queued_job_has_its_room_kept(tmp_path, small_disk):
    url = documents(tmp_path, 1)
    job = cd.copy(url, small_disk / "first", limit_rate="10kB")
    try:
        [volume] = cd.volumes({str(small_disk): cd.Figure.exactly(3_000_000)})
        assert (volume.verdict, "other jobs will take" in volume.summary) == ("does not fit", True)
    finally:
        job.cancel()
    assert [cd.volumes({str(small_disk): cd.Figure.exactly(size)})[0].verdict for size in (3_000_000, 5_000_000)] == [
        "fits",
        "tight",
    ]


def test_the_alternatives_really_fit(tmp_path, small_disk):
    url = documents(tmp_path, 4, ["train-0.jsonl", "train-1.jsonl", "train-2.jsonl", "test.jsonl"])
    found = cd.estimate(url, dest=small_disk)
    offered = " ".join(found.alternatives)
    assert not found.fits
    assert all(words in offered for words in ("--split test", "straight to S3"))
    assert "--split train" not in offered
    cd.shard(url, small_disk / "test", split="test", start=False).run()


@pytest.mark.parametrize(
    ("widths", "advice"),
    [
        ({"text": 1000, "url": 10}, []),
        ({"content": 1000, "url": 10}, []),
        ({"html": 1000, "text": 50, "url": 10}, ["Leave out html (--columns text,url)"]),
    ],
)
def test_the_main_column_is_never_the_one_to_leave_out(widths, advice, tmp_path):
    rows = [{name: os.urandom(width).hex() for name, width in widths.items()} for _ in range(1000)]
    (source := tmp_path / "train.jsonl").write_bytes(jsonl(rows))
    options = {"shuffle": True, "scratch_limit": "700kB"}
    offered = cd.estimate(source, dest=tmp_path / "out", **options).alternatives
    assert [text.partition(":")[0] for text in offered if "Leave out" in text] == advice
    if advice:
        cd.shard(source, tmp_path / "out", columns="text,url", start=False, **options).run()


def test_the_table_of_ways_allows_for_the_scratch_limit():
    printed = corpusdock("estimate", cd.sample_corpus(), "--shuffle", "--scratch-limit", "100kB").stdout
    [line] = [line for line in printed.splitlines() if line.startswith("Shard to")]
    assert "does not fit" in line


def put(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))
    return path


def test_clean_frees_only_what_nothing_needs(tmp_path, home, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    url, scratch = documents(tmp_path / "in", 1), home / "scratch"
    unfinished = cd.copy(url, tmp_path / "a", start=False)
    ended = cd.shard(url, tmp_path / "b", scratch=tmp_path / "own", start=False)
    ended.run()
    kept = [
        put(path, 1000)
        for path in (scratch / f"corpusdock-{unfinished.id}" / "x", scratch / "notes.txt", tmp_path / "hf" / "x")
    ]
    orphans = [
        scratch / "corpusdock-0badc0de" / "x",
        tmp_path / "own" / f"corpusdock-{ended.id}" / "x",
        home / "state" / "uploads" / "token" / "x",
    ]
    for path in orphans:
        put(path, 100_000)
    for path in orphans[::2]:
        mark_as_ours(path.parent)
    cd.open(url).index()
    orphans.append(home / "cache" / "files.sqlite")
    [dry] = json_output("clean", "--dry-run")
    assert dry["freed_bytes"] == cd.storage().freeable_bytes > 300_000
    assert all(path.exists() for path in orphans)
    assert "Hugging Face cache" in corpusdock("clean").stdout
    assert [path.exists() for path in (*kept, *orphans)] == [True] * 3 + [False] * 4
    assert cd.clean().freed_bytes == 0
    unfinished.run()


def test_clean_leaves_a_querys_spill_until_its_process_dies(home):
    code = "from corpusdock.queries.database import session\nwith session():\n    print(flush=True)\n    input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as query:
        query.stdout.readline()
        [spill] = (home / "scratch").glob("sql-*")
        cd.clean()
        assert spill.exists()
        query.kill()
    cd.clean()
    assert not spill.exists()


def test_clean_aborts_the_upload_of_a_job_that_was_cancelled_offline(tmp_path, s3, s3_relay):
    put(tmp_path / "large.bin", 0).write_bytes(os.urandom(80_000_000))
    s3_relay.bytes_per_s = 5_000_000
    job = cd.copy(tmp_path, s3.url)
    try:
        wait_until(s3.unfinished_uploads, "an upload")
        job.pause()
        assert (cd.clean().jobs, len(s3.unfinished_uploads())) == (0, 1)
        s3_relay.offline = True
    finally:
        job.cancel()
    assert cd.clean().problems
    s3_relay.offline = False
    assert (cd.clean().jobs, s3.unfinished_uploads()) == (1, [])
