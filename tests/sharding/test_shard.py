import gzip
import json

import pyarrow as pa
import pytest

import corpusdock as cd
from tests.sharding.helpers import in_files, shard
from tests.support.corpora import documents, jsonl, parquet, parquet_rows, values
from tests.support.sites import LocalSite

ROWS = documents(4000)


def test_keeps_rows_and_splits_on_any_store(source, site):
    url = source.put({"train.jsonl.gz": jsonl(ROWS[100:], "gzip"), "test.jsonl": jsonl(ROWS[:100])})
    cd.shard(url, site.url, to="parquet", shard_size="100kB").wait()
    files = site.files()
    assert (parquet_rows(files, "test"), parquet_rows(files, "train")) == (ROWS[:100], ROWS[100:])
    assert sorted(name for name in files if not name.startswith("data/")) == [".corpusdock.json", "README.md"]
    sizes = [len(content) for name, content in files.items() if name.startswith("data/train")]
    assert all(80_000 <= size <= 120_000 for size in sizes[:-1])


def test_the_bytes_do_not_depend_on_the_workers(source, tmp_path):
    url, outputs = source.put(in_files(ROWS, 8)), []
    for workers in (1, 3):
        out = LocalSite(tmp_path)
        shard(url, out.url, shard_size="10kB", workers=workers)
        outputs.append(out.files())
    assert outputs[0] == outputs[1]
    assert parquet_rows(outputs[0]) == ROWS


def test_json_lines_keep_their_bytes(source, local):
    lines = b'{ "a" : 1.10, "b":"\\u00e9"}\n{"c":[1,"x"],"a":1E400}\n' * 500
    shard(
        source.put({"a.jsonl": b"\xef\xbb\xbf" + lines + b"\n"}),
        local.url,
        to="jsonl",
        compression="gzip",
        shard_size="300",
    )
    assert b"".join(gzip.decompress(content) for name, content in local.files().items() if "data/" in name) == lines


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd:5"])
def test_parquet_to_jsonl(source, local, compression):
    shard(source.put({"a.parquet": parquet(ROWS)}), local.url, to="jsonl", compression=compression, shard_size="200kB")
    assert values(cd.open(local.url).batches().read_all()) == ROWS


def test_a_row_that_the_sample_missed_widens_every_shard(source, site):
    rows = documents(12_000)
    rows[-1] |= {"id": "last", "extra": [1]}
    shard(
        source.put({"a.jsonl.gz": jsonl(rows, "gzip"), "b.jsonl": jsonl(rows[:3] * 3000)}), site.url, shard_size="500kB"
    )
    files = site.files()
    assert parquet_rows(files) == [{"extra": None, **row} for row in rows + rows[:3] * 3000]
    assert not [name for name in files if "staging" in name]


def test_files_with_different_types_join_without_loss(source, local):
    first, second = pa.table({"n": pa.array([1], pa.int32())}), pa.table({"n": [2**53 + 1], "s": ["x"]})
    shard(source.put({"a.parquet": parquet(first), "b.parquet": parquet(second)}), local.url)
    assert parquet_rows(local.files()) == [{"n": 1, "s": None}, {"n": 2**53 + 1, "s": "x"}]


def test_a_row_larger_than_a_shard_gets_its_own(source, local):
    rows = [*ROWS[:50], {"id": -1, "text": "x" * 3_000_000, "lang": "en"}, *ROWS[50:100]]
    shard(source.put({"a.jsonl": jsonl(rows)}), local.url, to="jsonl", shard_size="1MB")
    shards = [content.splitlines() for name, content in local.files().items() if name.startswith("data/")]
    assert [len(lines) for lines in shards] == [50, 1, 50]
    assert [json.loads(line) for lines in shards for line in lines] == rows


@pytest.mark.parametrize("to", ["parquet", "jsonl"])
def test_damage_fails_the_job_unless_it_is_to_be_skipped(source, local, to):
    url = source.put({"a.jsonl": jsonl(ROWS[:3000]) + b"{broken}\n" + jsonl(ROWS[3000:])})
    job = cd.shard(url, local.url, to=to, shard_size="200kB", start=False)
    with pytest.raises(cd.Damaged, match=r"a.jsonl, line 3,001, is not valid JSON"):
        job.run()
    with pytest.raises(cd.Incomplete):
        cd.open(local.url)
    job.cancel()
    assert local.files() == {}
    status = shard(url, local.url, to=to, shard_size="200kB", skip_bad_rows=True)
    assert values(cd.open(local.url).batches().read_all()) == ROWS
    assert "Skipped 1 damaged row" in status.notes[1]
    assert any("line 3,001" in message for _, message in cd.get_job(status.id).log())


def test_nothing_is_replaced_unasked(source, site):
    url = source.put({"a.jsonl": jsonl(ROWS[:500])})
    site.put({"README.md": b"---\nlicense: mit\n---\nMy own words.\n"})
    first = shard(url, site.url, shard_size="30kB")
    assert shard(url, site.url, shard_size="30kB").id == first.id
    with pytest.raises(cd.Refused, match="--overwrite"):
        shard(url, site.url)
    shard(url, site.url, overwrite=True)
    files = site.files()
    assert sorted(files) == [".corpusdock.json", "README.md", "data/train-00000-of-00001.parquet"]
    assert b"license: mit" in files["README.md"]
    assert files["README.md"].endswith(b"My own words.\n")
    site.put({"theirs.jsonl": b"{}"})
    with pytest.raises(cd.Refused, match=r"theirs\.jsonl"):
        shard(url, site.url, to="jsonl", overwrite=True)


def test_the_source_is_never_the_destination(source, tmp_path):
    url = source.put({"a.jsonl": jsonl(ROWS[:5])})
    (tmp_path / "link").symlink_to(url)
    with pytest.raises(cd.Refused, match="is the source"):
        shard(url, tmp_path / "link", overwrite=True)
