"""Start-up, one large .gz on every core, sharding while uploading, and the library beside the command line.

python -m benchmarks.everyday [PART...] [--size 1GB]
"""

import shutil
import sys
from statistics import median

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.harness import measure, remote, run_parts
from corpusdock.base.threads import cores
from tests.support.commands import PROGRAM


def start(folder, sizes):
    for label, arguments, target_s in (
        ("`--help`", ["--help"], 0.15),
        ("`rows` on a local Parquet file", ["rows", next(corpus("documents", sizes.size, "parquet").iterdir())], 0.5),
        ("`rows` on a local JSONL file", ["rows", next(corpus("documents", sizes.size).iterdir())], 0.5),
    ):
        yield label, f"{median(measure([*PROGRAM, *arguments]).seconds for _ in range(7)):.2f} s", f"{target_s} s"


def one_gzip(folder, sizes):
    found = measure([*PROGRAM, "shard", corpus("documents", sizes.size, "jsonl.gz", 1), folder / "one"])
    shutil.rmtree(folder / "one")
    yield "One large .jsonl.gz to Parquet", f"{found.cpu_seconds / found.seconds:.1f} of {cores()} cores busy", "All"


def library(folder, sizes):
    source = corpus("documents", sizes.size)
    code = "import sys, corpusdock as cd; cd.shard(*sys.argv[1:]).wait()"
    seconds = []
    for command in ([*PROGRAM, "shard"], [sys.executable, "-c", code]):
        seconds.append(measure([*command, source, folder / "out"]).seconds)
        shutil.rmtree(folder / "out")
    yield "JSONL to Parquet, command line and library", "{:.1f} s and {:.1f} s".format(*seconds), ""


def upload(folder, sizes):
    source = corpus("documents", sizes.size)
    cd.shard(source, folder / "shards").wait()
    with remote("s3", folder, bytes_per_s=20_000_000) as (s3, _):
        alone = measure([*PROGRAM, "copy", folder / "shards", f"{s3.url}/copied"]).seconds
        both = measure([*PROGRAM, "shard", source, f"{s3.url}/sharded"]).seconds
    found = f"{both / alone - 1:+.0%} on the upload alone ({both:.1f} s, {alone:.1f} s)"
    yield "Shard and upload at 20 MB/s", found, "+15%"


if __name__ == "__main__":
    run_parts(__doc__, start, one_gzip, library, upload)
