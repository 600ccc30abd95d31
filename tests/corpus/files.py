"""Small files whose rows are numbered in the column `id`."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq


def jsonl(first=0, count=1, pad=0):
    return "".join(json.dumps({"id": n, "text": "x" * pad}) + "\n" for n in range(first, first + count)).encode()


def csv(first=0, count=1, pad=0):
    return ("id,text\n" + "".join(f"{n},t{'x' * pad}\n" for n in range(first, first + count))).encode()


def parquet(first=0, count=1, pad=0, table=None):
    ids = range(first, first + count)
    table = pa.table({"id": pa.array(ids, pa.int64()), "text": ["x" * pad] * count}) if table is None else table
    sink = io.BytesIO()
    pq.write_table(table, sink, row_group_size=max(count // 7, 1), compression="none", use_dictionary=False)
    return sink.getvalue()


def ids(rows):
    return getattr(rows, "table", rows)["id"].to_pylist() if getattr(rows, "table", rows).num_rows else []


def names(corpus):
    return {split: [corpus.root.relative(file.entry) for file in files] for split, files in corpus.files().items()}
