"""Tokenising as an expert would do it: python to_tokens.py WORK SOURCE OUT TOKENIZER

"bare" prints the seconds that `encode_batch` takes on text in memory. "map" prints those of `datasets.map` on rows that
are already loaded, and the number of tokens. "pipeline" goes from gzip JSONL to holdout, shuffled, tokenised Parquet.
"""

import multiprocessing
import os
import sys
import time

import datasets
import numpy as np
import pyarrow as pa
import tokenizers

work, source, out, path = sys.argv[1:]
cores, compiled = len(os.sched_getaffinity(0)), tokenizers.Tokenizer.from_file(path).compile()
kind = "parquet" if any(name.endswith(".parquet") for name in os.listdir(source)) else "json"
datasets.disable_progress_bars()


def tokenise(table):
    ids = [np.from_dlpack(one.ids_dlpack) for one in compiled.encode_batch(table["text"].to_pylist())]
    offsets = np.cumsum([0, *map(len, ids)], dtype=np.int32)
    ids = pa.ListArray.from_arrays(offsets, np.concatenate(ids, dtype=np.int32, casting="unsafe"))
    return pa.table({"input_ids": ids}) if work == "map" else table.append_column("input_ids", ids)


def loaded():
    return datasets.load_dataset(kind, data_dir=source, split="train", cache_dir=f"{out}/cache", num_proc=cores)


def tokenised(rows):
    return rows.with_format("arrow").map(tokenise, batched=True, num_proc=cores, new_fingerprint="ids")


if work == "bare":
    seconds = 0
    for batch in loaded().data.table.select(["text"]).combine_chunks().to_batches(1000):
        texts = batch["text"].to_pylist()
        started = time.perf_counter()
        compiled.encode_batch(texts)
        seconds += time.perf_counter() - started
    print(seconds)
elif work == "map":
    rows = loaded()
    started = time.perf_counter()
    rows = tokenised(rows)
    print(time.perf_counter() - started, sum(len(chunk.flatten()) for chunk in rows.data["input_ids"].chunks))
else:
    splits = tokenised(loaded()).with_format(None).train_test_split(0.0034, seed=0)
    held = splits["test"].train_test_split(0.5, seed=0)
    parts = {f"train-{index}": splits["train"].shard(cores, index) for index in range(cores)}
    parts |= {"validation": held["train"], "test": held["test"]}

    def write(name):
        parts[name].to_parquet(f"{out}/{name}.parquet", use_content_defined_chunking=False)

    with multiprocessing.get_context("fork").Pool(cores) as pool:
        pool.map(write, parts, chunksize=1)
