"""Sharding: speed beside `datasets` and the bare tokenizer, memory at two sizes, and a run in little scratch space.

python -m benchmarks.sharding [PART...] [--size 1GB] [--larger 10GB]
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.dataset

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.floors import floor_seconds
from benchmarks.harness import folder_bytes, measure, remote, run_parts
from tests.support.commands import PROGRAM
from tests.support.tokenizer import gpt2

HOLDOUTS = ("--holdout=validation=0.17%", "--holdout=test=0.17%")
PEER = [sys.executable, "-P", Path(__file__).parent / "peers" / "to_tokens.py"]


def shard(source, out, *options, watch=()):
    shutil.rmtree(out, ignore_errors=True)
    return measure([*PROGRAM, "shard", source, out, *options], watch=watch)


def best(run):
    """The first of two runs is often slowed by the memory that the kernel has yet to touch."""
    return min(run(), run(), key=lambda found: found.seconds)


def peer(work, source, out):
    shutil.rmtree(out, ignore_errors=True)
    return measure([*PEER, work, source, out, gpt2()], watch=[out])


def pipeline(folder, sizes):
    source, out, scratch = corpus("documents", sizes.size, "jsonl.gz"), folder / "out", folder / "scratch"
    options = (*HOLDOUTS, "--shuffle", "--tokenizer", gpt2(), "--scratch", scratch, "--compression=snappy")
    ours = best(lambda: shard(source, out, *options, watch=[out, scratch]))
    counts, floor = token_counts(out), floor_seconds(source, out) + float(peer("bare", source, out).output)
    theirs = best(lambda: peer("pipeline", source, out))
    assert token_counts(out) == counts
    work = "Gzip JSONL to holdout, shuffled, tokenised shards"
    yield work, f"{theirs.seconds / ours.seconds:.1f}x `datasets` ({ours.seconds:.1f} s, {theirs.seconds:.1f} s)", "3x"
    yield "Its floor, with the tokenizer", f"{floor:.1f} s", ""
    yield "Its peak disk", f"{ours.peak_disk_bytes / theirs.peak_disk_bytes:.0%} of `datasets`", "50%"


def token_counts(out):
    """Return the number of rows and of tokens, and the sum of the ids, in all splits together."""
    batches = pyarrow.dataset.dataset(list(out.rglob("*.parquet"))).to_batches(["input_ids"])
    lists = (batch["input_ids"] for batch in batches)
    return np.sum([(len(rows), len(rows.flatten()), rows.flatten().sum().as_py()) for rows in lists], 0).tolist()


def tokenising(folder, sizes):
    for kind in ("documents", "real"):
        source, out = corpus(kind, sizes.size, "parquet"), folder / "out"
        ours = best(partial(shard, source, out, "--to=tokens", "--tokenizer", gpt2())).seconds
        floor = floor_seconds(source, out)
        tokens = sum(path.stat().st_size for path in out.rglob("*.bin")) // 2 - cd.verify(out).rows
        bare = min(float(peer("bare", source, out).output) for _ in range(2))
        mapped = [peer("map", source, out).output.split() for _ in range(2)]
        assert int(mapped[0][1]) == tokens
        theirs = min(float(seconds) for seconds, _ in mapped)
        work = f"Parquet to tokens, {kind}"
        yield work, f"{theirs / ours:.1f}x `datasets.map` on loaded rows ({ours:.1f} s, {theirs:.1f} s)", "2x"
        yield work, f"{bare / ours:.0%} of `encode_batch` ({bare:.1f} s)", "85%"
        yield "Its floor, with the tokenizer", f"{floor + bare:.1f} s", ""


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
