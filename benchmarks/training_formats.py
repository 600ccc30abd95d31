"""Parquet to MDS and to WebDataset, beside the official writers in two processes. Needs `scripts/peers mds`."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.harness import measure, print_table, workspace

MDS_PYTHON = Path(__file__).parents[1] / ".venv-mds" / "bin" / "python"
CASES = {"mds:documents": 3, "mds:short": 10, "webdataset:documents": 7}

_IMPORTS = {
    "mds": "sys.modules['streaming.vision'] = types.ModuleType('vision')\nfrom streaming import MDSWriter",
    "webdataset": "from webdataset import ShardWriter",
}
_PEER = """
to, source, out = sys.argv[1:]

def write(files):
    schema, folder = pq.read_schema(files[0]), pathlib.Path(out, files[0].stem)
    folder.mkdir(parents=True)
    rows = (row for file in files for batch in pq.ParquetFile(file).iter_batches(2000) for row in batch.to_pylist())
    if to == "mds":
        columns = {f.name: {"string": "str", "int64": "int", "double": "float64"}[str(f.type)] for f in schema}
        with MDSWriter(out=str(folder), columns=columns, hashes=["xxh64"], size_limit=256_000_000) as writer:
            return sum(writer.write(row) is None for row in rows)
    with ShardWriter(f"{folder}/%05d.tar", maxsize=256e6, maxcount=1e9, verbose=0, mtime=0) as writer:
        for row in rows:
            writer.write({"__key__": str(row["id"]), "json": row})
        return writer.total

files, began = sorted(pathlib.Path(source).glob("*.parquet")), time.perf_counter()
with multiprocessing.get_context("fork").Pool(2) as pool:
    rows = sum(pool.map(write, [files[::2], files[1::2]]))
print(rows, time.perf_counter() - began)
"""


def peer(to, source, out):
    """Return the rows written and the seconds taken, imports not counted."""
    code = f"import multiprocessing, pathlib, sys, time, types\nimport pyarrow.parquet as pq\n{_IMPORTS[to]}\n{_PEER}"
    python = MDS_PYTHON if to == "mds" else sys.executable
    rows, seconds = subprocess.check_output([python, "-c", code, to, source, out], text=True).split()[-2:]
    return int(rows), float(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments, table = parser.parse_args(), []
    for case in arguments.cases:
        to, kind = case.split(":")
        source = corpus(kind, arguments.megabytes * 10**6, "parquet")
        with workspace() as folder:
            ours = measure([sys.executable, "-m", "corpusdock", "shard", source, folder / "ours", "--to", to])
            written = cd.open(str(folder / "ours")).row_count().value
            shutil.rmtree(folder / "ours")
            rows, seconds = peer(to, source, folder / "peer")
        assert rows == written, f"The peer wrote {rows} rows, and we wrote {written}."
        times = f"{ours.seconds:.1f}", f"{seconds:.1f}", f"{seconds / ours.seconds:.1f}", CASES[case]
        table.append([to, kind, *times, round(ours.peak_memory_bytes / 1e6)])
    print_table(["Output", "Rows", "Ours, s", "Peer, s", "Ratio", "Target", "Our memory, MB"], table)


if __name__ == "__main__":
    main()
