"""Where a job's CPU seconds go, sampled by Linux's `perf`: python -m benchmarks.profiles [--size 1GB]"""

import argparse
import re
import shutil
import subprocess
from collections import Counter

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.harness import print_table, warm, workspace
from benchmarks.sharding import HOLDOUTS
from tests.support.commands import PROGRAM
from tests.support.tokenizer import gpt2

SAMPLES_A_SECOND = 1000
# A sample goes to the first that matches its symbol or library.
PARTS = {
    "Kernel": r"kernel\.kallsyms",
    "Codecs": r"ZSTD|HUF_|HIST_|FSE_|snappy|igzip",
    "Checksums": r"libcrypto|crc32|xxhash",
    "Tokenizer": r"/tokenizers/",
    "JSON parsers": r"simdjson|arrow::json|/msgspec/",
    "Copying": r"memmove|memcpy",
    "Arrow, Parquet": r"/pyarrow/",
    "NumPy": r"/numpy/",
    "Python, other": r"",
}


def jobs():
    for kind in ("documents", "short", "tokens"):
        yield "JSONL to Parquet", kind, "jsonl", []
    yield "JSONL to MDS", "documents", "jsonl", ["--to=mds"]
    for kind in ("documents", "real", "images"):
        yield "Parquet to WebDataset", kind, "parquet", ["--to=webdataset"]
    for kind in ("real", "tokens"):
        yield "Resharding", kind, "jsonl", ["--to=jsonl"]
    yield "Tokenising", "documents", "parquet", ["--to=tokens", "--tokenizer", gpt2()]
    options = [*HOLDOUTS, "--shuffle", "--tokenizer", gpt2(), "--compression=snappy"]
    yield "Holdout, shuffle, tokenise", "documents", "jsonl.gz", options


def profile(folder, source, options):
    record, out = folder / "perf.data", folder / "out"
    warm(source)
    sampling = ["perf", "record", "-q", "-e", "cpu-clock", "-F", str(SAMPLES_A_SECOND), "-o", record, "--"]
    subprocess.run([*sampling, *PROGRAM, "shard", source, out, *options], check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(out)
    places = subprocess.check_output(["perf", "script", "-i", record, "-F", "ip,sym,dso"], text=True).splitlines()
    return Counter(next(part for part, pattern in PARTS.items() if re.search(pattern, place)) for place in places)


def rows(folder, size_bytes):
    for work, kind, suffix, options in jobs():
        runs = [profile(folder, corpus(kind, size_bytes, suffix), options) for _ in range(2)]
        samples = min(runs, key=Counter.total)
        counts = samples.total(), *(samples[part] for part in PARTS)
        yield f"{work}, {kind}", *(f"{count / SAMPLES_A_SECOND:.1f}" for count in counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=cd.parse_size, default="1GB")
    size_bytes = parser.parse_args().size
    with workspace() as folder:
        print_table(["CPU seconds", "All", *PARTS], rows(folder, size_bytes))
