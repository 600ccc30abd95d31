"""Decoding row groups on several threads gives the blocks that one thread does."""

import io
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

import corpusdock as cd
from corpusdock.formats.base import Reading
from corpusdock.formats.slices import DataFile, Slice, read_slices
from tests.support.corpora import documents

TABLE = pa.Table.from_pylist(documents(400, words=40))


@settings(max_examples=40)
@given(st.integers(20, 400), st.integers(2000, 60_000), st.integers(0, 399), st.none() | st.floats(0, 0.7))
def test_threads_change_no_block(group_rows, block_bytes, skip_rows, damaged_at):
    pq.write_table(TABLE, sink := io.BytesIO(), row_group_size=group_rows, write_page_checksum=True)
    data = bytearray(sink.getvalue())
    if damaged_at is not None:
        data[100 + int(damaged_at * len(data))] ^= 0xFF
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.parquet")).write_bytes(data)
        store = cd.locate(folder).store

        def blocks(threads):
            reading = Reading(0, None, None, skip_rows, block_bytes, block_bytes, threads=threads)
            found = read_slices(store, [Slice(DataFile(store.stat(path.as_posix()), "parquet"))], reading)
            return [(block.stored_bytes, block.weight_bytes, block.decode(TABLE.schema)) for _, _, block in found]

        assert blocks(4) == blocks(1) != []
