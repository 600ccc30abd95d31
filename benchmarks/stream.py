"""Shuffled text rows beside the peers, each on its own format: python -m benchmarks.stream [local] [remote] [formats]

Run `scripts/peers mds torch litdata` first. A pass is timed from opening the corpus, without imports, and is cut short
after a few seconds. Each reader's figure is its best over the numbers of workers. One that fails or takes too long is
shown as such, and the others go on.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import islice, starmap
from pathlib import Path

import pyarrow.parquet as pq

import corpusdock as cd
from benchmarks.corpora import DATA, corpus
from benchmarks.harness import measure, print_table, remote, warm, workspace
from corpusdock.base.threads import ordered_map

ROOT = Path(__file__).parents[1]
BLOCKS, LINK_BYTES_PER_S = 64, 50_000_000
READERS = Path(__file__).with_name("stream_readers.py")
ENVIRONMENTS = {"corpusdock": "torch", "datasets": "torch", "webdataset": "torch", "mds": "mds", "litdata": "litdata"}
chosen = argparse.Namespace()


def python(reader):
    return ROOT / f".venv-{ENVIRONMENTS[reader]}" / "bin" / "python"


def source():
    return corpus("documents", chosen.size, "parquet", BLOCKS)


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


def output_of(command):
    """Return the last line that a reader printed, and its memory. `timeout` ends the reader's workers too."""
    # MDS leaves locks in the temporary folder, and takes them for another run's.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        done = measure(["timeout", "-k", 2, chosen.timeout, *command], env={"TMPDIR": folder})
    return json.loads(done.output.splitlines()[-1]), done.peak_memory_bytes


def failure(error):
    return "timed out" if error.returncode in (124, -9) else "failed"


def run(reader, workers, addresses, relay=None):
    if relay:
        relay.reset_counts()
    found, memory = output_of([python(reader), READERS, reader, workers, *addresses])
    link = f"{relay.bytes_down / found['seconds'] / LINK_BYTES_PER_S:.0%}" if relay else ""
    block_rows = cd.open(source()).row_count().value // BLOCKS
    blocks = len({number // block_rows for number in found["first"]})
    rate = found["rows"] / found["seconds"]
    return found | {"workers": workers, "rate": rate, "link": link, "blocks": blocks, "memory": memory}


def compare(title, addresses_of, relay=None):
    def rows():
        ours = None
        for reader in chosen.readers:
            runs, addresses = [], addresses_of(reader)
            for workers in chosen.workers:
                try:
                    runs.append(run(reader, workers, addresses, relay))
                except subprocess.CalledProcessError as error:
                    yield [reader, workers, failure(error), *[""] * 5]
            if runs:
                best = max(runs, key=lambda found: found["rate"])
                ours = best["rate"] if reader == "corpusdock" else ours
                speed = [f"{best['rate']:,.0f}", f"{ours / best['rate']:.1f}x" if ours else "", best["link"]]
                memory = f"{max(found['memory'] for found in runs) / 1e6:.0f}"
                yield [reader, best["workers"], *speed, f"{best['first_s']:.2f}", best["blocks"], memory]

    figures = ["Rows/s", "Ours is", "Of the link", "First rows, s", "Blocks in 1,000 rows", "Peak MB"]
    print_table([title, "Workers", *figures], rows())


def local(_):
    def addresses(reader):
        if reader == "corpusdock":
            # With no link to save on, ours is uncompressed, as those of litdata, MDS and WebDataset are.
            return [converted("arrow")]
        pattern = {"datasets": "*.parquet", "webdataset": "*.tar"}.get(reader)
        return sorted(folder_of(reader).rglob(pattern)) if pattern else [folder_of(reader)]

    def warmed(reader):
        found = addresses(reader)
        for folder in {path if path.is_dir() else path.parent for path in found}:
            warm(folder)
        return found

    compare("Local", warmed)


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
        uploaded = set()

        def addresses(reader):
            paths = sorted(path for path in folder_of(reader).rglob("[!.R]*") if path.is_file())
            name = folder_of(reader).relative_to(DATA).parts[0]
            if name not in uploaded:
                uploaded.add(name)
                list(ordered_map(lambda path: site.put({f"{name}/{path.name}": path.read_bytes()}), paths, 4))
            if reader == "webdataset":
                return [f"{relay.url}/{site.bucket}/corpus/{name}/{p.name}" for p in paths if p.suffix == ".tar"]
            return [f"{site.url}/{name}{'/*.parquet' * (reader == 'datasets')}"]

        compare("S3, 30 ms and 50 MB/s", addresses, relay)


def layouts():
    return {
        "Parquet, 64 files": source(),
        "MDS, 256 MB shards": converted("mds", "256MB"),
        "JSONL, 256 MB shards": converted("jsonl", "256MB"),
        "WebDataset, 12 MB shards": converted("webdataset"),
        "Gzip JSONL, 64 files": corpus("documents", chosen.size, "jsonl.gz", BLOCKS),
        "One gzip file": corpus("documents", chosen.size, "jsonl.gz", 1),
        "One row group": converted("one-row-group"),
    }


def formats(_):
    def row(name, folder):
        stream = cd.open(folder).stream(shuffle=True, seed=1, batch_size=1000)
        try:
            found = run("corpusdock", 0, [folder])
            next(islice(stream, found["rows"] * 6 // 10_000, None))
            state = json.dumps(stream.state_dict())
            resume_s = output_of([sys.executable, READERS, "resume", folder, state])[0]
        except subprocess.CalledProcessError as error:
            return [name, failure(error), *[""] * 4]
        memory = f"{found['memory'] / 1e6:.0f}"
        return [name, f"{found['rate']:,.0f}", f"{resume_s:.2f}", len(state), found["blocks"], memory]

    header = ["Corpusdock alone", "Rows/s", "Resume, s", "State, bytes", "Blocks in 1,000 rows", "Peak MB"]
    print_table(header, starmap(row, layouts().items()))


def prepare(_):
    return layouts(), list(map(folder_of, chosen.readers))


if __name__ == "__main__":
    parts = {"prepare": prepare, "local": local, "remote": on_s3, "formats": formats}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--size", type=cd.parse_size, default="768MB")
    parser.add_argument("--readers", nargs="+", choices=ENVIRONMENTS, default=list(ENVIRONMENTS))
    parser.add_argument("--workers", nargs="+", type=int, default=[0, 2])
    parser.add_argument("--timeout", type=int, default=40, help="seconds for each pass, with its imports")
    parser.parse_args(namespace=chosen)
    with workspace() as workplace:
        for part in chosen.parts or parts:
            parts[part](workplace)
