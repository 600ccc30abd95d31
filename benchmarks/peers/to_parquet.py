"""JSONL to Parquet with zstd at level 1, as an expert would do it: python to_parquet.py PEER SOURCE OUT"""

import os
import sys
from pathlib import Path

peer, source, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
files, cores = sorted(map(str, source.iterdir())), len(os.sched_getaffinity(0))
out.mkdir()

if peer == "polars":
    import polars

    polars.scan_ndjson(files).sink_parquet(out / "0.parquet", compression="zstd", compression_level=1, statistics=False)
elif peer == "duckdb":
    import duckdb

    duckdb.execute("SET preserve_insertion_order = false")
    duckdb.execute(
        "COPY (FROM read_ndjson($files)) TO $out (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)",
        {"files": files, "out": str(out / "0.parquet")},
    )
else:
    import multiprocessing

    import datasets
    import pyarrow.parquet

    datasets.disable_progress_bars()
    rows = datasets.load_dataset("json", data_files=files, split="train", cache_dir=out / ".cache", num_proc=cores)

    def write(index):
        # `to_parquet` cannot be given a codec, so the loaded table goes straight to pyarrow.
        table = rows.shard(cores, index).data.table
        quick = {"use_dictionary": "input_ids" in table.column_names, "write_statistics": False}
        pyarrow.parquet.write_table(table, out / f"{index}.parquet", 100_000, compression="zstd", **quick)

    with multiprocessing.get_context("fork").Pool(cores) as pool:
        pool.map(write, range(cores))
