"""Shuffled text rows beside the peers, each on its own format: python -m benchmarks.stream [local] [remote] [formats]

Run `scripts/peers mds torch litdata` first. A pass is timed from opening the corpus, without imports, and is cut short
after a few seconds. Each reader's figure is the better of no workers and two.
"""

import json
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pyarrow.parquet as pq

import corpusdock as cd
from benchmarks.corpora import DATA, corpus
from benchmarks.harness import measure, print_table, remote, workspace

ROOT = Path(__file__).parents[1]
SIZE_BYTES, BLOCKS, LINK_BYTES_PER_S = 768_000_000, 64, 50_000_000
READERS = Path(__file__).with_name("stream_readers.py")
ENVIRONMENTS = {"corpusdock": "torch", "datasets": "torch", "webdataset": "torch", "mds": "mds", "litdata": "litdata"}


def python(reader):
    return ROOT / f".venv-{ENVIRONMENTS[reader]}" / "bin" / "python"


def source():
    return corpus("documents", SIZE_BYTES, "parquet", BLOCKS)


def converted(to, shard_size="12MB"):
    folder = DATA / f"{source().name}-as-{to}-{shard_size}"
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}-draft")
        if to == "litdata":
            subprocess.run([python(to), READERS, "write", source(), draft], check=True)
        elif to == "one-row-group":
            draft.mkdir(exist_ok=True)
            pq.write_table(pq.read_table(source()), draft / "all.parquet", compression="zstd")
        else:
            to, _, compression = to.partition(".")
            cd.shard(source(), draft, to=to, shard_size=shard_size, compression=compression or "none").wait()
        draft.rename(folder)
    return folder


def folder_of(reader):
    if reader in ("corpusdock", "datasets"):
        return source()
    folder = converted(reader)
    return next(folder.rglob("index.json")).parent if reader == "mds" else folder


def run(reader, workers, addresses):
    done = measure([python(reader), READERS, reader, workers, *addresses], env={"TMPDIR": os.environ["HF_HOME"]})
    found = json.loads(done.output.splitlines()[-1])
    block_rows = cd.open(source()).row_count().value // BLOCKS
    blocks = len({number // block_rows for number in found["first"]})
    return found | {"rate": found["rows"] / found["seconds"], "blocks": blocks, "memory": done.peak_memory_bytes}


def compare(title, addresses_of, relay=None):
    rows, ours = [], None
    for reader in ENVIRONMENTS:
        runs, addresses = [], addresses_of(reader)
        for workers in (0, 2):
            before = relay and relay.bytes_down
            runs.append(run(reader, workers, addresses) | {"workers": workers})
            runs[-1]["link"] = relay and (relay.bytes_down - before) / runs[-1]["seconds"] / LINK_BYTES_PER_S
        best = max(runs, key=lambda found: found["rate"])
        ours = ours or best["rate"]
        link, memory = f"{best['link']:.0%}" if relay else "", f"{max(r['memory'] for r in runs) / 1e6:.0f}"
        figures = [f"{best['rate']:,.0f}", f"{ours / best['rate']:.1f}x", link, best["blocks"], memory]
        rows.append([reader, best["workers"], *figures])
        print(*rows[-1], file=sys.stderr)
    print_table([title, "Workers", "Rows/s", "Ours is", "Of the link", "Blocks in 1,000 rows", "Peak MB"], rows)


def local(_):
    def addresses(reader):
        pattern = {"datasets": "*.parquet", "webdataset": "*.tar"}.get(reader)
        return sorted(folder_of(reader).rglob(pattern)) if pattern else [folder_of(reader)]

    compare("Local", addresses)


def on_s3(folder):
    with remote("s3", folder, bytes_per_s=LINK_BYTES_PER_S) as (site, relay):
        os.environ["S3_ENDPOINT_URL"] = relay.url
        public = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": "s3:GetObject",
            "Resource": f"arn:aws:s3:::{site.bucket}/*",
        }
        site.client.put_bucket_policy(
            Bucket=site.bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [public]})
        )

        def addresses(reader):
            paths = sorted(path for path in folder_of(reader).rglob("[!.R]*") if path.is_file())
            for path in paths:
                site.put({f"{reader}/{path.name}": path.read_bytes()})
            if reader == "webdataset":
                return [f"{relay.url}/{site.bucket}/corpus/{reader}/{p.name}" for p in paths if p.suffix == ".tar"]
            return [f"{site.url}/{reader}{'/*.parquet' * (reader == 'datasets')}"]

        compare("S3, 30 ms and 50 MB/s", addresses, relay)


def layouts():
    return {
        "Parquet, 64 files": source(),
        "MDS, 256 MB shards": converted("mds", "256MB"),
        "JSONL, 256 MB shards": converted("jsonl", "256MB"),
        "WebDataset, 12 MB shards": converted("webdataset"),
        "Gzip JSONL, 64 files": corpus("documents", SIZE_BYTES, "jsonl.gz", BLOCKS),
        "One gzip file": corpus("documents", SIZE_BYTES, "jsonl.gz", 1),
        "One row group": converted("one-row-group"),
    }


def formats(_):
    rows = []
    for name, folder in layouts().items():
        stream = cd.open(folder).stream(shuffle=True, seed=1)
        found = run("corpusdock", 0, [folder])
        next(islice(stream, found["rows"] * 6 // 10, None))
        state = json.dumps(stream.state_dict())
        resume_s = float(measure([sys.executable, READERS, "resume", folder, state]).output)
        figures = [
            f"{found['rate']:,.0f}",
            f"{resume_s:.2f}",
            len(state),
            found["blocks"],
            f"{found['memory'] / 1e6:.0f}",
        ]
        rows.append([name, *figures])
    print_table(["Corpusdock alone", "Rows/s", "Resume, s", "State, bytes", "Blocks in 1,000 rows", "Peak MB"], rows)


def prepare(_):
    return layouts(), list(map(folder_of, ENVIRONMENTS))


if __name__ == "__main__":
    parts = {"prepare": prepare, "local": local, "remote": on_s3, "formats": formats}
    with workspace() as workplace:
        Path(os.environ["HF_HOME"]).mkdir()
        for part in sys.argv[1:] or parts:
            parts[part](workplace)
