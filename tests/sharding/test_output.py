"""Shard sizes, the card, the manifest, and the scratch limit."""

import json
import random
import shutil
import threading
from pathlib import Path

import msgspec
import pytest
import yaml

import corpusdock as cd
from benchmarks.harness import folder_bytes
from corpusdock.jobs.tasks import Threads
from tests.sharding.helpers import build, in_files, manifest, shard
from tests.support.commands import corpusdock, json_output
from tests.support.corpora import documents, jsonl, parquet_rows

ROWS = documents(8000)


def assert_sized(files, size_bytes):
    sizes = [shard["size_bytes"] for shard in manifest(files)["splits"]["train"]]
    assert max(sizes) <= 1.2 * size_bytes
    assert sum(size >= 0.8 * size_bytes for size in sizes) >= 0.8 * len(sizes)


@pytest.mark.parametrize("to", ["parquet", "jsonl", "arrow", "webdataset", "mds"])
def test_sizes_hold_in_every_format_with_every_option(source, sharded, to):
    url = source.put(in_files(ROWS, 9, "gzip"))
    options = {"shuffle": True, "dedup": "text", "where": "id % 4 > 0", "holdout": {"dev": 0.01}}
    assert_sized(sharded(url, to=to, shard_size="60kB", **options), 60_000)
    assert cd.verify(sharded.url) == cd.Verification(6000, [])
    assert cd.estimate(url, to=to, **options).rows.value == pytest.approx(6000, rel=0.15)


def test_sizes_hold_from_tiny_files_and_when_the_sample_misleads(source, sharded):
    rows = [{**row, "text": row["text"] if row["id"] < 2500 else "a" * 300} for row in ROWS]
    files = sharded(source.put(in_files(rows, 4000)), shard_size="40kB")
    assert_sized(files, 40_000)
    assert parquet_rows(files) == rows


def test_a_copy_of_the_source_gives_the_same_files_and_an_edit_another_fingerprint(source, site, sharded):
    content = {"a.jsonl": jsonl(ROWS[:99])}
    files = sharded(source.put(content))
    assert sharded(site.put(content)) == files
    edited = sharded(source.put({"a.jsonl": content["a.jsonl"].replace(b'"id": 5,', b'"id": 6,')}))
    assert build(edited)["fingerprint"] != build(files)["fingerprint"]


@pytest.mark.parametrize("to", ["parquet", "jsonl"])
def test_datasets_loads_the_splits_that_the_card_counts(source, sharded, to, tmp_path):
    import datasets

    files = sharded(source.put({"a.jsonl": jsonl(ROWS[:200])}), to=to, holdout={"dev_set": 7})
    info = yaml.safe_load(files["README.md"].split(b"---")[1])["dataset_info"]
    assert [(split["name"], split["num_examples"]) for split in info["splits"]] == [("train", 193), ("dev_set", 7)]
    assert ("features" in info) == (to == "parquet")
    assert datasets.DatasetInfo._from_yaml_dict(info).splits["dev_set"].num_examples == 7
    assert datasets.load_dataset(sharded.url, cache_dir=tmp_path / "cache").num_rows == {"train": 193, "dev_set": 7}


def test_an_existing_card_keeps_its_words_and_other_configs(source, local):
    url, other = source.put({"a.jsonl": jsonl(ROWS[:9])}), {"config_name": "other", "data_files": "elsewhere/*"}
    local.put({"README.md": f"---\nconfigs: [{json.dumps(other)}]\n---\nCaf\xe9.\n".encode("latin-1"), "a.png": b""})
    for to, count in (("parquet", 2), ("mds", 1)):
        shard(url, local.url, to=to, overwrite=True)
        _, metadata, body = local.files()["README.md"].split(b"---\n")
        configs = yaml.safe_load(metadata)["configs"]
        assert (len(configs), configs[-1], body) == (count, other, b"Caf\xe9.\n")
    assert not [name for name in local.files() if name.endswith(".parquet")]


@pytest.mark.parametrize("name", ["data", "data/train-00000-of-00001.notes", "README.md"])
def test_files_in_the_way_are_refused_before_any_work(source, local, name):
    local.put(before := {name: b"---\n[unclosed\n---\n"})
    with pytest.raises(cd.CorpusdockError, match=name):
        cd.shard(source.put({"a.jsonl": jsonl(ROWS[:9])}), local.url, start=False, overwrite=True)
    assert local.files() == before


def test_a_destination_beside_the_source_files(source):
    folder = Path(source.put({"a.jsonl": jsonl(ROWS[:9])}))
    with pytest.raises(cd.Refused, match="Choose a folder outside it"):
        shard(folder, folder / "out")
    shard(folder / "a.jsonl", folder / "one")
    shard(folder / "*.jsonl", folder / "two")
    assert cd.verify(folder / "one").rows == cd.verify(folder / "two").rows == 9


def test_a_failed_job_that_another_replaces_leaves_nothing(source, local):
    url = source.put({"a.jsonl": jsonl(ROWS) + b"{broken}\n"})
    with pytest.raises(cd.Damaged):
        shard(url, local.url, shard_size="100kB")
    assert not cd.verify(local.url).ok
    shard(url, local.url, shard_size="100kB", skip_bad_rows=True)
    assert not [name for name in local.files() if "staging" in name]


def test_verify_names_what_is_missing_changed_or_extra(source, local):
    corpusdock("shard", source.put({"a.jsonl": jsonl(ROWS[:999])}), local.url, "--to=mds", "--shard-size=100kB")
    assert json_output("verify", local.url) == [{"ok": True, "rows": 999, "problems": []}]
    first, second, third = sorted(local.folder.rglob("*.mds*"))[:3]
    first.unlink()
    second.write_bytes(second.read_bytes()[:-1] + b"\xff")
    extra = shutil.copy(third, third.with_name("shard.99999.mds"))
    (index := third.with_name("index.json")).write_text("{}")
    found = json.loads(corpusdock("verify", local.url, "--json", status=1).stdout)
    expected = [(first, "is missing"), (second, "has changed"), (index, "has changed"), (extra, "is extra")]
    assert not found["ok"]
    for problem, (path, fault) in zip(found["problems"], expected, strict=True):
        assert f"{path.name} {fault}" in problem


@pytest.mark.parametrize("share", [0.002, 0.2])
def test_ten_times_the_scratch_limit_goes_from_s3_to_the_hub(s3, hub, sharded, tmp_path, one_pass, share):
    content = in_files(ROWS, 4)
    limit, scratch, peak, done = sum(map(len, content.values())) // 10, tmp_path / "scratch", [0], threading.Event()
    options = {"shard_size": "120kB", "holdout": {"validation": share, "test": share}}

    def watch():
        while not done.wait(0.002):
            # One walk can count both a file and the one that came after it was deleted.
            peak.append(min(folder_bytes(scratch), folder_bytes(scratch)))

    (watcher := threading.Thread(target=watch)).start()
    try:
        shard(s3.put(content), hub.url, scratch=scratch, scratch_limit=limit, **options)
    finally:
        done.set()
        watcher.join()
    assert 0 < max(peak) <= limit
    assert hub.files() == sharded(s3.url, **options)
    assert cd.verify(hub.url).rows == len(ROWS)


def test_a_job_that_cannot_fit_says_so_before_it_starts(source, s3):
    url = source.put({"a.jsonl": jsonl(ROWS)})
    for options in ({"shuffle": True, "shard_size": "50kB"}, {}):
        found = cd.estimate(url, dest=s3.url, scratch_limit="500kB", **options)
        assert not found.fits and found.ways[-1].verdict == "does not fit"
        with pytest.raises(cd.Refused, match="--scratch-limit"):
            cd.shard(url, s3.url, scratch_limit="500kB", **options)
    assert (s3.files(), cd.list_jobs()) == ({}, [])


def test_the_limit_holds_when_the_sample_misleads(source, local, sharded):
    noise = [{"id": -2, "text": random.Random(n).randbytes(1000).hex(), "lang": "en"} for n in range(9000)]
    swelling = [{"id": -1, "text": "a" * 100_000, "lang": "en"}] * 400
    url = source.put({"a.jsonl.gz": b"".join(jsonl(rows, "gzip") for rows in (noise, swelling, ROWS[:1]))})
    with pytest.raises(cd.Refused, match="higher --scratch-limit"):
        shard(url, local.url, shuffle=True, shard_size="1MB", scratch_limit="40MB")
    shard(url, local.url, shuffle=True, shard_size="1MB", scratch_limit="150MB")
    assert local.files() == sharded(url, shuffle=True, shard_size="1MB")


def test_the_recommended_format_follows_the_size():
    sizes = (10**9, 50 * 10**9, 51 * 10**9, 2 * 10**12)
    assert [cd.recommend_format(size).format for size in sizes] == ["parquet", "parquet", "webdataset", "mds"]


@pytest.mark.parametrize("to", ["parquet", "mds", "webdataset"])
def test_a_huge_row_passes_through_a_shuffle_into_a_shard_of_its_own(source, sharded, to):
    rows = [*ROWS[:300], {"id": -1, "text": random.Random(0).randbytes(10_000_000).hex(), "lang": "en"}, *ROWS[300:600]]
    files = sharded(source.put({"a.jsonl": jsonl(rows)}), to=to, shard_size="1MB", shuffle=True, dedup="text")
    large = [shard for shard in manifest(files)["splits"]["train"] if shard["size_bytes"] > 1_200_000]
    assert [shard["rows"] for shard in large] == [1]
    found = cd.open(sharded.url).batches().read_all().to_pylist()
    assert sorted(found, key=lambda row: row["id"]) == [rows[300], *ROWS[:600]]


def test_a_tasks_message_is_small_however_many_its_files(source, sharded, monkeypatch):
    sizes, run = [], Threads.run

    def weighing(executor, task, context):
        sizes.append(len(msgspec.json.encode(task)))
        return run(executor, task, context)

    monkeypatch.setattr(Threads, "run", weighing)
    sharded(source.put(in_files(ROWS[:1000], 1000)), shuffle=True, dedup="id")
    assert 0 < max(sizes) < 4000


def test_a_job_passes_on_what_the_source_has_to_say(local, tmp_path):
    url = local.put({"a.csv": b"name,mass\n,kg\nAnn,61\nBo,72\nCy,80\n"})
    assert "header of two rows" in cd.shard(url, tmp_path / "out", start=False).run().notes[-1]
