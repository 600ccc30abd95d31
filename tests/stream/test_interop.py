import pickle
from html.parser import HTMLParser

import datasets
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import corpusdock as cd
from tests.stream.helpers import encoded, files_of, ids, rows_of

FEATURES = datasets.Features(
    {"id": datasets.Value("int64"), "label": datasets.ClassLabel(names=["no", "yes"]), "text": datasets.Value("string")}
)


def dataset():
    rows = [{"id": n, "label": n % 2, "text": f"row {n}"} for n in range(3000)]
    return datasets.Dataset.from_list(rows, FEATURES)


def copies(home):
    return list(home.rglob("corpusdock-in-memory/*"))


def test_to_datasets_has_a_shard_for_each_file(site):
    streamed = cd.open(site.put(files_of([10, 20, 30]))).to_datasets()
    assert isinstance(streamed, datasets.IterableDataset) and streamed.num_shards == 3
    assert list(streamed.features) == ["id", "source", "text"]
    assert ids(pickle.loads(pickle.dumps(streamed))) == list(range(60))
    assert ids(streamed.shard(3, 1)) == list(range(10, 30))
    assert sorted(ids(streamed.shuffle(seed=1).map(lambda row: {"id": -row["id"]}))) == list(range(-59, 1))
    first, state = ids(streamed, 15), streamed.state_dict()
    streamed.load_state_dict(state)
    assert first + ids(streamed) == list(range(60))


def test_to_datasets_keeps_labels_and_json(tmp_path, local):
    dataset().to_parquet(tmp_path / "a.parquet")
    assert cd.open(tmp_path / "a.parquet").to_datasets().features == FEATURES
    assert next(iter(cd.open(tmp_path / "a.parquet").to_datasets(["text"]))) == {"text": "row 0"}
    rows = [{"any": 1}, {"any": "1"}, {"any": {"a": [None]}}]
    assert list(cd.open(local.put({"a.jsonl": encoded(rows, "jsonl")})).to_datasets()) == rows


def test_other_tools_take_a_corpus_or_its_batches(local):
    corpus = cd.open(local.put(files_of([500])))
    for make in (lambda: corpus, corpus.batches):
        assert pl.DataFrame(make()).to_dicts() == rows_of(0, 500)
        assert pd.DataFrame.from_arrow(make()).to_dict("records") == rows_of(0, 500)
        rows = make()  # noqa: F841
        assert duckdb.connect().sql("select sum(id) from rows").fetchall() == [(sum(range(500)),)]


def test_a_notebook_shows_text_as_text(local):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    rows = [{"<img src=x>": "<script>alert(1)</script>", "long": "x" * 100_000, "none": None}] * 9
    html = cd.open(local.put({"<b>.jsonl": encoded(rows, "jsonl")}) + "/<b>.jsonl")._repr_html_()
    parser.feed(html)
    assert not {"img", "script", "b"} & set(tags) and tags.count("tr") == 6 and len(html) < 3000
    assert "<script>alert(1)</script>" in texts and "9 rows, 3 columns" in html


def test_shard_takes_a_dataset_as_it_appears(tmp_path, home):
    source = dataset().filter(lambda row: row["id"] % 3).shuffle(seed=1).with_format("numpy", columns=["id"])
    cd.shard(source, tmp_path / "out", to="parquet").wait()
    written = cd.open(tmp_path / "out")
    assert written.rows(0, 9999).to_pylist() == list(source.with_format(None))
    assert written.to_datasets().features == FEATURES and not copies(home)


def test_the_same_rows_are_the_same_job(tmp_path, home):
    table = pa.Table.from_pylist(rows_of(0, 5000))
    rechunked = pa.Table.from_batches(table.to_batches(77))
    job = cd.shard(table, tmp_path / "out", to="jsonl", start=False)
    assert len(copies(home)) == 1
    again = cd.shard(rechunked, tmp_path / "out", to="jsonl")
    again.wait()
    assert again.id == job.id == cd.shard(table, tmp_path / "out", to="jsonl").id and not copies(home)
    assert cd.open(tmp_path / "out").rows(0, 9999).to_pylist() == table.to_pylist()
    with pytest.raises(cd.Refused):
        cd.shard(table.slice(1), tmp_path / "out", to="jsonl")
    cd.shard(table, tmp_path / "other", to="jsonl", start=False).cancel()
    with pytest.raises(cd.UsageError, match="cannot be a source"):
        cd.shard([1], tmp_path / "other", to="jsonl")
    assert not copies(home)


def test_shard_takes_splits(tmp_path):
    splits = dataset().train_test_split(0.1, seed=0)
    cd.shard(splits, tmp_path / "out", to="mds", start=False).run()
    for name, rows in splits.items():
        assert cd.open(tmp_path / "out", split=name).rows(0, 9999).to_pylist() == list(rows)
