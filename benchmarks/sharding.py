"""Sharding: speed beside `datasets` and the bare tokenizer, memory at two sizes, and a run in little scratch space.

python -m benchmarks.sharding [PART...] [--size 1GB] [--larger 10GB]
"""

import shutil
import sys

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.harness import folder_bytes, measure, remote, run_parts
from corpusdock.base.threads import cores
from tests.support.commands import PROGRAM
from tests.support.tokenizer import gpt2

HOLDOUTS = ("--holdout=validation=0.17%", "--holdout=test=0.17%")

DATASETS = """
import sys, datasets, numpy as np, pyarrow as pa, tokenizers
source, out, path, processes = *sys.argv[1:4], int(sys.argv[4])
datasets.disable_progress_bars()
compiled = tokenizers.Tokenizer.from_file(path).compile()

def tokenise(table):
    ids = [np.from_dlpack(one.ids_dlpack) for one in compiled.encode_batch(table["text"].to_pylist())]
    offsets = np.cumsum([0, *map(len, ids)], dtype=np.int32)
    return table.append_column("input_ids", pa.ListArray.from_arrays(offsets, np.concatenate(ids).astype(np.int32)))

rows = datasets.load_dataset("json", data_dir=source, split="train", cache_dir=out + "/cache", num_proc=processes)
rows = rows.with_format("arrow").map(tokenise, batched=True, num_proc=processes, new_fingerprint="ids")
splits = rows.with_format(None).train_test_split(0.0034, seed=0)
held = splits["test"].train_test_split(0.5, seed=0)
for name, part in (("train", splits["train"]), ("validation", held["train"]), ("test", held["test"])):
    part.to_parquet(f"{out}/{name}.parquet", use_content_defined_chunking=False)
print(len(rows))
"""

BARE = """
import sys, time, pyarrow.dataset, tokenizers
compiled, seconds = tokenizers.Tokenizer.from_file(sys.argv[2]).compile(), 0
for batch in pyarrow.dataset.dataset(sys.argv[1]).to_table(["text"]).to_batches(1000):
    texts, started = batch["text"].to_pylist(), time.perf_counter()
    compiled.encode_batch(texts)
    seconds += time.perf_counter() - started
print(seconds)
"""


def shard(source, out, *options, watch=()):
    shutil.rmtree(out, ignore_errors=True)
    return measure([*PROGRAM, "shard", source, out, *options], watch=watch)


def pipeline(folder, sizes):
    source, out, scratch = corpus("documents", sizes.size, "jsonl.gz"), folder / "out", folder / "scratch"
    options = (*HOLDOUTS, "--shuffle", "--tokenizer", gpt2(), "--scratch", scratch, "--compression=snappy")
    ours, rows = shard(source, out, *options, watch=[out, scratch]), cd.verify(out).rows
    theirs = measure(
        [sys.executable, "-c", DATASETS, source, folder / "peer", gpt2(), cores()], watch=[folder / "peer"]
    )
    assert rows == int(theirs.output)
    shutil.rmtree(folder / "peer")
    work = "Gzip JSONL to holdout, shuffled, tokenised shards"
    yield work, f"{theirs.seconds / ours.seconds:.1f}x `datasets` ({ours.seconds:.1f} s, {theirs.seconds:.1f} s)", "3x"
    yield "Its peak disk", f"{ours.peak_disk_bytes / theirs.peak_disk_bytes:.0%} of `datasets`", "50%"


def tokenising(folder, sizes):
    for kind in ("documents", "real"):
        source = corpus(kind, sizes.size, "parquet")
        ours = shard(source, folder / "out", "--to=tokens", "--tokenizer", gpt2()).seconds
        bare = float(measure([sys.executable, "-c", BARE, source, gpt2()]).output)
        yield f"Parquet to tokens, {kind}", f"{bare / ours:.0%} of `encode_batch` ({ours:.1f} s, {bare:.1f} s)", "85%"


def memory(folder, sizes):
    everything = (*HOLDOUTS, "--shuffle", "--dedup=text", "--where=score > 0.1", "--tokenizer", gpt2())
    for name, options in (("plain", ()), ("every option", everything), ("64 workers", (*everything, "--workers=64"))):
        sources = (corpus("documents", size, "jsonl.gz", 1) for size in (sizes.size, sizes.larger))
        peaks = [shard(source, folder / "out", *options).peak_memory_bytes for source in sources]
        yield f"Memory from one .gz, {name}", " and ".join(map(cd.format_size, peaks)), "500 MB, flat"


def scratch(folder, sizes):
    source, space = corpus("documents", sizes.size, "parquet"), folder / "space"
    limit = folder_bytes(source) // 10
    with remote("s3", folder, delay_s=0) as (s3, _), remote("hub", folder, delay_s=0) as (hub, _):
        cd.copy(source, s3.url).wait()
        options = (*HOLDOUTS, "--scratch", space, "--scratch-limit", limit, "--shard-size", limit // 4)
        found = measure([*PROGRAM, "shard", s3.url, hub.url, *options], watch=[space])
        assert cd.verify(hub.url).rows == cd.open(source).info().splits["train"].rows.value
    yield "S3 to the Hub, ten times the scratch limit", f"peak of {found.peak_disk_bytes / limit:.0%} of it", "100%"


if __name__ == "__main__":
    run_parts(__doc__, pipeline, tokenising, memory, scratch)
