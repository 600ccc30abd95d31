"""Tables with every awkward kind of column, and short ways to shard them and read them back."""

import datetime
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

import corpusdock as cd
from corpusdock.formats.base import Reading
from corpusdock.formats.slices import blocks_of, open_reader

MEDIA = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def awkward_table():
    moment = datetime.datetime(9999, 12, 31, 23, 59, 59, 999999)
    return pa.table(
        {
            "text": ['a "b"\n\\', "", None, "日本語\0"],
            "Text": pa.array(["null", "1", "2024-01-02", " "], pa.large_string()),
            "a.b": [2**63 - 1, None, -(2**63), 2**53 + 1],
            "_x": pa.array([2**64 - 1, 0, 1, 2], pa.uint64()),
            "__key__": ["v1.2", "v1.3", "v1.3", "a/b"],
            "json": [True, False, None, True],
            "": pa.array([0.1, -0.0, None, float("inf")], pa.float32()),
            "pkl": [b"\xff", b"", None, b"\0"],
            "pkl.info": [b"1", b"2", b"3", b"4"],
            "image": pa.array(
                [{"bytes": b"x", "path": "a"}, None, {"bytes": None, "path": "b"}, {"bytes": b""}], MEDIA
            ),
            "ids": pa.array([[1, 2], [], [65535], [0]], pa.list_(pa.uint16())),
            "holes": [[1, None], None, [], [2]],
            "pair": pa.array([[1.5, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.float32(), 2)),
            "chat": [[{"role": "a", "n": 1}], [], None, [None, {"role": None, "n": None}]],
            "at": pa.array([moment, None, datetime.datetime(1, 1, 1), moment], pa.timestamp("us", "Asia/Tokyo")),
            "ns": pa.array([1, -1, 2**62, None], pa.timestamp("ns")),
            "day": [datetime.date(2024, 2, 29), None, datetime.date.min, datetime.date.max],
            "long": pa.array([1, -1500, 0, None], pa.duration("ms")),
            "money": pa.array([Decimal(10**37), None, Decimal(0), Decimal(-1)], pa.decimal128(38, 0)),
            "map": pa.array([[("k", 1)], [], None, [("k", None), ("j", 2)]], pa.map_(pa.string(), pa.int64())),
            "kind": pa.array(["a", "b", None, "a"]).dictionary_encode(),
            "uuid": pa.array([uuid.UUID(int=n).bytes for n in range(4)], pa.uuid()),
            "any": pa.array(['{"a":1}', "[1180591620717411303424]", None, '"s"'], pa.json_()),
            "none": pa.nulls(4),
        }
    )


def sharded(table, folder, to, **options):
    """Shard a table through a Parquet file, and return the output's folder."""
    (folder / "source").mkdir()
    pq.write_table(table, folder / "source" / "a.parquet", row_group_size=100)
    cd.shard(str(folder / "source"), str(folder / to), to=to, start=False, **options).run()
    return folder / to


def read_all(path):
    return cd.open(str(path)).batches().read_all()


def reader_of(path):
    corpus = cd.open(str(path))
    return open_reader(corpus.place.store, corpus.files()["train"][0])


def decoded(reader, reading=None):
    """Return the rows and the damage that a reader gives, each block in its own schema."""
    found = [block.decode(block.shape().schema()) for block in blocks_of(reader, reading or Reading())]
    return [row for rows in found for row in rows.table.to_pylist()], [str(d) for rows in found for d in rows.damage]
