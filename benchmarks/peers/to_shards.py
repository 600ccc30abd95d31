"""Parquet or JSONL through `MDSWriter` or `ShardWriter`, a process a core: python to_shards.py FORMAT SOURCE OUT

It prints the seconds taken after its imports.
"""

import multiprocessing
import os
import sys
import time
import types
from pathlib import Path

import msgspec
import numpy as np
import pyarrow.parquet as pq

to, source, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
SHARD_BYTES = 256_000_000
ENCODINGS = {str: "str", int: "int", float: "float64", bytes: "bytes", list: "json", np.ndarray: "ndarray:int64"}

if to == "mds":
    sys.modules["streaming.vision"] = types.ModuleType("vision")
    from streaming import MDSWriter
    from streaming.base.util import merge_index
else:
    from webdataset import ShardWriter


def rows_of(files):
    for file in files:
        if file.suffix == ".parquet":
            for batch in pq.ParquetFile(file).iter_batches(500):
                if to == "mds" and "input_ids" in batch.column_names:
                    columns = batch["id"].to_pylist(), batch["input_ids"].to_numpy(zero_copy_only=False)
                    yield from ({"id": number, "input_ids": ids} for number, ids in zip(*columns, strict=True))
                else:
                    yield from batch.to_pylist()
        else:
            with file.open("rb") as lines:
                for row in map(msgspec.json.decode, lines):
                    if to == "mds" and "input_ids" in row:
                        row["input_ids"] = np.array(row["input_ids"], np.int64)
                    yield row


def write(files):
    folder = out / files[0].stem
    folder.mkdir(parents=True)
    if to == "mds":
        columns = {name: ENCODINGS[type(value)] for name, value in next(rows_of(files)).items()}
        with MDSWriter(out=str(folder), columns=columns, hashes=["xxh64"], size_limit=SHARD_BYTES) as writer:
            for row in rows_of(files):
                writer.write(row)
        return
    # A fixed mtime spares every member a PAX header, and one JSON member is quicker than a member a column.
    with ShardWriter(f"{folder}/%05d.tar", maxsize=SHARD_BYTES, maxcount=1e9, verbose=0, mtime=0) as writer:
        for row in rows_of(files):
            media = {"image": row.pop("image")} if "image" in row else {}
            writer.write({"__key__": str(row["id"]), "json": msgspec.json.encode(row), **media})


files, cores, began = sorted(source.iterdir()), len(os.sched_getaffinity(0)), time.perf_counter()
with multiprocessing.get_context("fork").Pool(cores) as pool:
    pool.map(write, filter(None, (files[n::cores] for n in range(cores))))
if to == "mds":
    merge_index(str(out), keep_local=True)
print(time.perf_counter() - began)
