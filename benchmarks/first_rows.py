"""How soon rows appear over a link of 30 ms a request and 50 MB/s, beside `datasets` streaming and Polars.

    python -m benchmarks.first_rows [first] [deep] [peers] [memory] [--store s3|hub]

Each timing is taken in a process of its own that has already read another corpus, so imports are not counted.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from itertools import islice

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from isal import igzip

from benchmarks import corpora
from benchmarks.harness import measure, print_table, remote, workspace
from tests.support.s3_server import MINIO

DEEP_FILES, DEEP_FILE_ROWS, DEEP_ROW = 500, 170_600, 80_000_000
CARD = b"---\nconfigs:\n- config_name: default\n  data_files:\n  - {split: train, path: data/train-*}\n---\n"


def _rows(kind, batches):
    return pa.concat_tables(islice(corpora.tables(kind), batches))


def _parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(table, sink, **options)
    return sink.getvalue()


def _jsonl(table):
    return "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode()


def _csv(table):
    sink = io.BytesIO()
    pyarrow.csv.write_csv(table, sink)
    return sink.getvalue()


def _arrow(table):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=1000)
    return sink.getvalue()


def _tar(table):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        for number, text in enumerate(table["text"].to_pylist()):
            member = tarfile.TarInfo(f"{number:08d}.txt")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return sink.getvalue()


def _fill(site, folder, content, suffix, count, card=False):
    """Give a new site `count` files of the same content, which is stored once."""
    site = type(site)(site.server) if hasattr(site, "repo_id") else type(site)(site)
    first, *rest = (f"data/train-{number:05d}-of-{count:05d}.{suffix}" for number in range(count))
    site.put({first: content} | ({"README.md": CARD} if card else {}))
    if hasattr(site, "repo_id"):
        storage = site.server.storage
        repo = storage.repo(site.repo_id)
        tree = storage.tree(storage.resolve(repo, "main"))
        storage.commit(repo, "refs/heads/main", {**tree, **dict.fromkeys(rest, tree[first])}, "Add files")
    elif MINIO:
        # MinIO keeps an object as a folder whose files do not hold its name.
        objects = folder / "s3" / "objects" / site.bucket / "corpus"
        for number, name in enumerate(rest, 1):
            fresh = number % 30_000 == 0  # A file can have only so many links.
            shutil.copytree(objects / first, objects / name, copy_function=shutil.copy if fresh else os.link)
            first = name if fresh else first
    else:
        site.put(dict.fromkeys(rest, content))
    return site.url


def _ours(url, start, _):
    import corpusdock as cd

    return cd.open(url).rows(start, 100).num_rows


def _datasets(url, *_):
    import datasets

    rows = datasets.load_dataset(url.removeprefix("hf://datasets/"), split="train", streaming=True)
    return len(list(islice(rows, 100)))


def _polars(url, _, suffix):
    import polars

    scan = {"parquet": polars.scan_parquet, "csv": polars.scan_csv}.get(suffix, polars.scan_ndjson)
    options = {"aws_endpoint_url": os.environ["AWS_ENDPOINT_URL"], "aws_allow_http": "true", "aws_region": "us-east-1"}
    return len(scan(f"{url}/data/*.{suffix}", storage_options=options).head(100).collect())


def _child(tool, warm_url, url, start, suffix):
    read = {"ours": _ours, "datasets": _datasets, "polars": _polars}[tool]
    read(warm_url, 0, suffix)
    print(flush=True)
    input()
    began = time.perf_counter()
    assert read(url, int(start), suffix) == 100
    print(time.perf_counter() - began, flush=True)
    os._exit(0)


def _time(relay, tool, warm_url, url, suffix, start=0):
    """Return the seconds, bytes and requests that 100 rows take."""
    command = [sys.executable, "-m", "benchmarks.first_rows", "--child", tool, warm_url, url, str(start), suffix]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        relay.reset_counts()
        seconds = float(child.communicate("\n")[0])
    return seconds, relay.bytes_down, relay.requests


def _layouts():
    table = _rows("documents", 4)
    return [
        ("parquet", _parquet(table, row_group_size=1000), _parquet),
        ("jsonl", _jsonl(table), _jsonl),
        ("jsonl.gz", igzip.compress(_jsonl(table)), lambda rows: igzip.compress(_jsonl(rows))),
        ("csv", _csv(table), _csv),
        ("arrow", _arrow(table), _arrow),
        ("tar", _tar(table), _tar),
    ]


def targets(site, relay, folder, part):
    small = _rows("short", 1).slice(0, 200)

    def row(work, content, suffix, count, limit_s, *, start=0, encode=_parquet):
        warm = _fill(site, folder, encode(small), suffix, 1)
        url = _fill(site, folder, content, suffix, count, card=count == DEEP_FILES)
        for label, target_s in zip(("", ", again in a new process"), limit_s, strict=False):
            seconds, size, requests = _time(relay, "ours", warm, url, suffix, start)
            yield work + label, f"{seconds:.2f}", target_s, f"{seconds / target_s:.2f}", f"{size / 1e6:.1f}", requests

    def rows():
        for suffix, content, encode in _layouts():
            yield from row(f"First rows, {suffix}", content, suffix, 8, [0.5], encode=encode)
        group = pa.concat_tables([_rows("documents", 1)] * 120)
        content = _parquet(group, row_group_size=len(group), compression="none", use_dictionary=False)
        yield from row(f"First rows, one {len(content) // 10**6} MB row group", content, "parquet", 1, [0.5])
        yield from row("First rows, 100,000 files", _parquet(small), "parquet", 100_000, [1])

    def deep():
        content = _parquet(
            _rows("short", 5).slice(0, DEEP_FILE_ROWS).select(["text"]),
            row_group_size=DEEP_FILE_ROWS,
            use_dictionary=False,
        )
        work = f"Row {DEEP_ROW:,}, {len(content) / 1e6:.1f} MB row groups"
        yield from row(work, content, "parquet", DEEP_FILES, [2, 0.3], start=DEEP_ROW)

    print_table(
        ["Work", "Seconds", "Target", "Ratio to it", "MB read", "Requests"], {"first": rows, "deep": deep}[part]()
    )


def peers(site, relay, folder):
    """Polars is compared on S3 and `datasets` on the Hub, since its streaming fails with this version of s3fs."""
    small = _rows("short", 1).slice(0, 200)
    peer, target = ("polars", 1) if site.url.startswith("s3://") else ("datasets", 5)
    rows = []
    for suffix, content, encode in _layouts():
        if peer == "datasets" or suffix not in ("arrow", "tar"):
            warm = _fill(site, folder, encode(small), suffix, 1)
            url = _fill(site, folder, content, suffix, 8, card=True)
            ours, theirs = (_time(relay, tool, warm, url, suffix)[0] for tool in ("ours", peer))
            rows.append((suffix, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}", target))
    print_table(["First 100 rows", "Seconds", f"Seconds for {peer}", "Times as fast", "Target"], rows)


_PAGING = """
import sys, corpusdock as cd
corpus, position = cd.open(sys.argv[1]), 0
while position is not None:
    position = corpus.page(position, 200).next
"""


def memory(folder):
    table = pa.concat_tables([_rows("documents", 1)] * 120)
    pq.write_table(table, folder / "group.parquet", row_group_size=len(table), use_dictionary=False)
    lines = _jsonl(_rows("documents", 1))
    (folder / "stream.jsonl.gz").write_bytes(igzip.compress(lines) * 120)
    rows = []
    for work, name in (("One 400 MB row group", "group.parquet"), ("400 MB of gzip JSONL", "stream.jsonl.gz")):
        found = measure([sys.executable, "-c", _PAGING, folder / name])
        rows.append(
            (work, f"{found.seconds:.1f}", found.peak_memory_bytes // 10**6, f"{found.peak_memory_bytes / 3e8:.2f}")
        )
    print_table(["Paging to the end, 200 rows a page", "Seconds", "Peak MB", "Ratio to 300 MB"], rows)


def main():
    if sys.argv[1:2] == ["--child"]:
        _child(*sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["first", "deep", "peers", "memory"])
    parser.add_argument("--store", choices=["s3", "hub"])
    options = parser.parse_args()
    with workspace() as folder:
        for store in [options.store] if options.store else ["s3", "hub"]:
            with remote(store, folder) as (site, relay):
                print(f"\nOn {'S3' if store == 's3' else 'the Hub'}:", flush=True)
                for part in (part for part in options.parts if part != "memory"):
                    print()
                    peers(site, relay, folder) if part == "peers" else targets(site, relay, folder, part)
        if "memory" in options.parts:
            print()
            memory(folder)


if __name__ == "__main__":
    main()
