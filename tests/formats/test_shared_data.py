"""Files that other programs wrote."""

import csv
import json

import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from tests.support.commands import json_output
from tests.support.corpora import SHARED_DATA, needs_shared_data, values

pytestmark = needs_shared_data


def found(*patterns):
    paths = sorted(path for pattern in patterns for path in SHARED_DATA.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def shown(path):
    """Return every row, having also spelt it both ways that `rows` does."""
    table = cd.open(path).rows(0, 10**6)
    assert len(list(map(json.loads, bytes(cd.json_lines(table)).splitlines()))) == table.num_rows
    assert all(len(cd.cells(column)) == table.num_rows for column in table.columns)
    return table


@found("parquet-testing/*.parquet", "spark/word2vec*/**/*.parquet", "spark/empty/*.parquet")
def test_parquet(path):
    if path.name == "incorrect_map_schema.parquet":
        with pytest.raises(cd.Damaged, match="cannot be read"):
            shown(path)
        return
    if path.name == "int96_from_spark.parquet":
        times = cd.cells(shown(path)[0])
        assert (times[2][:4], times[4], times[5]) == ("9999", None, "290000-12-30T23:00:00")
        return
    expected = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    table = shown(path)
    assert table.schema.types == expected.schema.types
    assert cd.json_lines(table) == cd.json_lines(expected)


def test_encrypted_parquet_says_so():
    with pytest.raises(cd.Unsupported, match="is encrypted"):
        shown(SHARED_DATA / "parquet-testing/uniform_encryption.parquet.encrypted")


@found("csv-spectrum/csvs/*.csv", "banking77/*.csv")
def test_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    assert [{k: "" if v is None else str(v) for k, v in row.items()} for row in values(shown(path))] == expected


@found("gsm8k/*.jsonl", "csv-spectrum/json/*.json")
def test_json(path):
    text = path.read_bytes()
    assert values(shown(path)) == (
        json.loads(text) if path.suffix == ".json" else list(map(json.loads, text.splitlines()))
    )


@found("media/*.json.*")
def test_compressed_json(path):
    assert [row["id"] for row in values(shown(path))] == list(range(10))


@found("media/test_image*", "media/test_audio*")
def test_media(path):
    assert shown(path)[0].to_pylist() == [{"bytes": path.read_bytes(), "path": path.name}]


def test_spark_csv():
    assert json_output("rows", SHARED_DATA / "spark/csv") == [{"_c0": n, "_c1": 'say "hi", ok'} for n in range(3)]
