import io

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusdock as cd
from corpusdock.formats import thrift
from corpusdock.formats.parquet_writer import ParquetWriter
from tests.support.corpora import documents, parquet


def test_joined_row_groups_satisfy_three_readers(tmp_path):
    table = pa.Table.from_pylist([{**row, "tags": [{"k": row["id"]}]} for row in documents(4000, words=100)])
    writer, out = ParquetWriter(table.schema), io.BytesIO()
    writer.write((writer.encode(table.slice(n, 200), "0") for n in range(0, 4000, 200)), lambda suffix: out)
    path = tmp_path / "joined.parquet"
    path.write_bytes(out.getvalue())
    assert pq.read_table(path, page_checksum_verification=True) == table
    assert pq.read_metadata(path).row_group(19).column(0).has_offset_index
    assert polars.read_parquet(path).to_dicts() == table.to_pylist()
    assert duckdb.read_parquet(str(path)).filter("id = 3333").fetchall()[0][1] == table["text"][3333].as_py()


def test_a_real_footer_is_written_back_unchanged():
    file = parquet(documents(300), row_group_size=10, write_page_index=True)
    footer = file[-8 - int.from_bytes(file[-8:-4], "little") : -8]
    assert thrift.write_struct(thrift.read_struct(footer)) == footer


@given(st.binary(max_size=40))
def test_thrift_refuses_or_round_trips_any_bytes(data):
    try:
        fields = thrift.read_struct(data)
    except ValueError:
        return
    assert thrift.read_struct(thrift.write_struct(fields)) == fields


def test_first_rows_of_one_large_row_group_cost_little(s3, s3_relay):
    rows = documents(30_000, words=150)
    corpus = cd.open(s3.put({"a.parquet": parquet(rows, write_batch_size=64)}))
    assert corpus.rows(0, 100).to_pylist() == rows[:100]
    assert s3_relay.bytes_down < 3_000_000


def test_a_pointer_says_what_it_is(local):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 2000000\n"
    with pytest.raises(cd.Damaged, match=r"pointer to a file of 2.0 MB.*git lfs pull"):
        cd.open(local.put({"a.parquet": pointer})).rows()
