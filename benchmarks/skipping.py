"""One id from a sorted remote corpus, and any row of an indexed gzip file.

python -m benchmarks.skipping [PART...] [--size 1GB]
"""

import random
import time

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.harness import remote, run_parts


def one_id(folder, sizes):
    source = corpus("documents", sizes.size, "parquet", max(sizes.size // 250_000_000, 4))
    wanted, size_bytes = cd.open(source).index() // 3, sum(path.stat().st_size for path in source.iterdir())
    # Imports are not counted.
    cd.query(source, f"FROM data WHERE id = {wanted}").read_all()
    with remote("s3", folder) as (s3, _):
        cd.copy(source, f"{s3.url}/sorted").wait()
        url, size = f"{s3.url}/sorted", cd.format_size(size_bytes)
        for name, number, target in ((f"One id from {size} on S3", wanted, ""), ("Another", 2 * wanted, "1 s, 1%")):
            with cd.Control().active() as control:
                started = time.perf_counter()
                found = cd.query(url, f"FROM data WHERE id = {number}").read_all()
                seconds = time.perf_counter() - started
            assert found["id"].to_pylist() == [number]
            yield name, f"{seconds:.2f} s, {control.read_bytes / size_bytes:.2%} of the bytes", target


def gzip_row(folder, sizes):
    (path,) = corpus("documents", sizes.size, "jsonl.gz", 1).iterdir()
    started = time.perf_counter()
    total, size = cd.open(path).index(), cd.format_size(path.stat().st_size)
    yield f"Index {size} of gzip", f"{time.perf_counter() - started:.1f} s", ""
    seconds = []
    for row in random.Random(0).sample(range(total), 20):
        started = time.perf_counter()
        assert cd.open(path).rows(row, 1)["id"].to_pylist() == [row]
        seconds.append(time.perf_counter() - started)
    yield "Open it and read a row, the slowest of 20", f"{max(seconds):.2f} s", "0.3 s"


if __name__ == "__main__":
    run_parts(__doc__, one_id, gzip_row)
