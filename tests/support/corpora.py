"""Seeded rows, and files of them written by other libraries than ours."""

import gzip
import io
import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the folder of outside sample files is absent")


def documents(count, *, seed=0, words=40, first_id=0):
    chance = random.Random(seed)
    return [
        {"id": first_id + n, "text": chance.randbytes(chance.randint(words, 5 * words)).hex(" ", 3), "lang": "en"}
        for n in range(count)
    ]


def jsonl(rows, codec=None):
    data = "".join(json.dumps(row) + "\n" for row in rows).encode()
    if codec == "gzip":
        return gzip.compress(data, 1, mtime=0)
    return pa.compress(data, codec, asbytes=True) if codec else data


def parquet(rows, **options):
    sink = io.BytesIO()
    pq.write_table(rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows), sink, **options)
    return sink.getvalue()


def values(table):
    """Return a table's rows as Python values, with JSON values parsed at any depth."""
    return [{f.name: _parsed(row[f.name], f.type) for f in table.schema} for row in table.to_pylist()]


def _parsed(value, kind):
    if value is None:
        return None
    if isinstance(kind, pa.JsonType):
        return json.loads(value)
    if pa.types.is_struct(kind):
        return {child.name: _parsed(value[child.name], child.type) for child in kind}
    return [_parsed(item, kind.value_type) for item in value] if pa.types.is_list(kind) else value


def parquet_rows(files, split="train"):
    """Return the rows of a split's Parquet shards, as pyarrow reads them."""
    names = sorted(name for name in files if name.startswith(f"data/{split}-"))
    return [row for name in names for row in values(pq.read_table(pa.BufferReader(files[name])))]
