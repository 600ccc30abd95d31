"""The main job, from the command line, with `kill -9` halfway."""

import random

import psutil
import pytest

import corpusdock as cd
from tests.support.commands import corpusdock, json_output, kill_when, past
from tests.support.corpora import SHARED_DATA, documents, jsonl, needs_shared_data
from tests.support.peers import load_dataset
from tests.support.processes import started_with
from tests.support.waiting import wait_until


@needs_shared_data
def test_looks_at_a_real_file():
    path = SHARED_DATA / "gsm8k" / "test.jsonl"
    assert json_output("rows", path, "-n", 1)[0]["answer"].endswith("#### 18")
    assert json_output("info", path)[0]["splits"]["train"]["rows"] == {"value": 1319, "low": 1319, "high": 1319}
    assert {"name": "test.jsonl", "kind": "file", "size_bytes": path.stat().st_size} in json_output("ls", path.parent)


def test_rows_and_the_estimate_come_before_any_download(s3, s3_relay):
    rows = documents(40_000, words=200)
    content = jsonl(rows, "gzip")
    url = s3.put({"a.jsonl.gz": content})
    assert json_output("rows", url) == rows[:10]
    assert s3_relay.bytes_down < 1_000_000
    (estimate,) = json_output("estimate", url)
    assert s3_relay.bytes_down < len(content) / 3
    assert estimate["download_bytes"]["value"] == len(content)
    assert estimate["rows"]["low"] < len(rows) < estimate["rows"]["high"]
    assert estimate["fits"]


@pytest.mark.parametrize("transport", ["xet", "lfs"])
def test_s3_to_the_hub_survives_a_kill(s3, hub, hub_server, hub_relay, monkeypatch, transport):
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1" if transport == "lfs" else "0")
    rows = documents(30_000)
    url = s3.put({f"{n}.jsonl.gz": jsonl(rows[n * 5_000 :][:5_000], "gzip") for n in range(6)})
    command = ["shard", url, hub.url, "--to", "parquet", "--shard-size", "30kB", "--workers", 2]
    hub_relay.bytes_per_s, workers = 1_000_000, []

    def halfway():
        workers[:] = started_with("worker", among=psutil.Process().children(recursive=True))
        return past(0.5)()

    kill_when(halfway, *command)
    assert len(workers) == 2
    wait_until(lambda: not started_with("worker", among=workers), "the workers to die")
    (job,) = json_output("jobs")
    assert job["state"] == "interrupted"
    hub_relay.bytes_per_s = None
    assert json_output(*command)[0]["id"] == job["id"]
    shards = [name for name in hub.files() if name.startswith("data/")]
    assert hub_server.count("POST /v1/shards|PUT /lfs/") <= len(shards) + 3 + 2
    assert load_dataset(hub.repo_id) == {"train": rows}


def test_an_upload_to_s3_survives_a_kill(local, s3, s3_relay):
    files = {"big.bin": random.Random(0).randbytes(160_000_000), "small.txt": b"small"}
    url = local.put(files)
    s3_relay.bytes_per_s = 40_000_000
    kill_when(past(0.5), "copy", url, s3.url)
    assert "big.bin" not in s3.files()
    s3_relay.bytes_per_s = None
    corpusdock("copy", url, s3.url)
    assert s3_relay.bytes_up < 160_000_000 + 64_000_000
    assert s3.files() == files
    assert not s3.unfinished_uploads()


def test_a_detached_job_is_waited_for(local, tmp_path):
    (job,) = json_output("shard", local.put({"a.jsonl": jsonl(documents(10))}), tmp_path / "out", "--detach")
    assert json_output("jobs", "wait", job["id"])[0]["state"] == "done"
    assert cd.open(tmp_path / "out").rows(0, 20).num_rows == 10


def test_failures_are_one_line(local):
    url = local.put({"a.jsonl": b'{"a":"\\u001b[2J"}\nnonsense\n'})
    assert corpusdock("rows", f"{url}/b.jsonl", status=1).stderr == f"{url}/b.jsonl does not exist. Check the path.\n"
    damaged = corpusdock("rows", url, status=1)
    assert "\\x1b[2J" in damaged.stdout
    assert damaged.stderr == f"{url}/a.jsonl, line 2, is not valid JSON (expecting value at column 1).\n"
    assert "not an output format" in corpusdock("shard", url, "out", "--to", "xml", status=2).stderr
    assert "no column 'b'" in corpusdock("rows", url, "--columns", "b", status=2).stderr
