"""How the whole window answers: its start, its longest stalls, its memory and its idle use of the CPU.

    python -m benchmarks.window [--minutes 10] [--size 10GB] [SCENARIO...]

It uses the display that is set, such as one from `xvfb-run`, and otherwise draws off screen.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import corpusdock as cd
from benchmarks import corpora
from benchmarks.harness import measure, print_table, remote, warm, workspace
from tests.support.commands import PROGRAM

STALLS = {
    "listing": "listing 100,000 files",
    "many_files": "charting 100,000 files",
    "opening": "opening a remote corpus",
    "scrolling": "scrolling a remote corpus",
    "sorting": "sorting and searching a remote corpus",
    "reading": "reading a remote corpus row by row",
    "gallery": "scrolling a gallery",
    "huge_row": "selecting and searching a 200 MB row",
}
SCENARIOS = ("start", *STALLS, "clicking", "funnel", "sharding", "idle", "browsing")


def _kept(name, write):
    folder = corpora.DATA / name
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
        write(draft)
        draft.rename(folder)
    return folder


def _many_files(folder):
    for number in range(100_000):
        (folder / f"part-{number:06d}.jsonl").write_text(f'{{"id": {number}}}\n')


def _huge_row(folder):
    texts = ["Short.", "All work and no play. " * 9_100_000 + "A needle.", "Short again."]
    pq.write_table(pa.table({"id": range(3), "text": texts}), folder / "rows.parquet", compression="zstd")


def _photos(folder):
    chance, photos = np.random.default_rng(0), []
    for _ in range(1000):
        image = Image.fromarray(chance.integers(0, 255, (12, 16, 3), np.uint8)).resize((1024, 768))
        image.save(sink := io.BytesIO(), "JPEG")
        photos.append(sink.getvalue())
    pq.write_table(pa.table({"id": range(1000), "image": photos}), folder / "rows.parquet", row_group_size=100)


def _large(site, suffix, size_bytes):
    """Return the address of a corpus of about this stored size, which the server makes by copying one file."""
    [path] = corpora.corpus("documents", 250_000_000, suffix, files=1).iterdir()
    client, bucket, keys = site.client, site.bucket, range(max(round(size_bytes / path.stat().st_size), 1))
    first, *others = (f"large-{suffix}/part-{number:05d}.{suffix}" for number in keys)
    client.put_object(Bucket=bucket, Key=first, Body=path.read_bytes())
    for key in others:
        client.copy_object(Bucket=bucket, Key=key, CopySource={"Bucket": bucket, "Key": first})
    return f"s3://{bucket}/large-{suffix}"


def drive(*arguments):
    shown = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))) or sys.platform != "linux"
    environment = {**({} if shown else {"QT_QPA_PLATFORM": "offscreen"}), **os.environ}
    command = [sys.executable, "-m", "benchmarks.window_driver", *map(str, arguments)]
    started = time.time()
    found = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    return {**found, "start_s": found["painted_at"] - started}


def measurements(scenarios, minutes, size_bytes, site, folder):
    many = _kept("window-files", _many_files)
    documents = corpora.corpus("documents", 200_000_000, "parquet")
    far = site.put({path.name: path.read_bytes() for path in documents.iterdir()})
    urls = {"listing": many, "many_files": many, "huge_row": _kept("window-huge-row", _huge_row)}
    local = [corpora.corpus("chat", 100_000_000), _kept("window-photos", _photos)]
    urls["gallery"] = local[1]
    for name in scenarios:
        if name == "start":
            seconds = statistics.median(drive(name)["start_s"] for _ in range(5))
            yield "From launch to the window on screen, median of 5", seconds * 1000, 1000, "ms"
        elif name in STALLS:
            found = drive(name, urls.get(name, far))
            yield f"Longest stall while {STALLS[name]}", found["stall_s"] * 1000, 50, "ms"
            yield (
                "The same in the UI thread's CPU time, which other programs do not add to",
                found["work_s"] * 1000,
                50,
                "ms",
            )
        elif name == "clicking":
            for suffix in ("parquet", "jsonl"):
                found, what = drive(name, _large(site, suffix, size_bytes)), f"{cd.format_size(size_bytes)} of {suffix}"
                yield f"From a click on a bar to rows and charts, remote {what}", found["seconds"] * 1000, 1000, "ms"
                yield "Longest stall meanwhile", found["stall_s"] * 1000, 50, "ms"
        elif name == "sharding":
            source = corpora.corpus("documents", 10**9)
            warm(source)
            found, typed = drive(name, source, folder / "a"), measure([*PROGRAM, "shard", source, folder / "b"]).seconds
            what = f"Sharding 1 GB, which takes the command line {typed * 1000:.0f} ms"
            yield what, found["seconds"] * 1000, round(typed * 1000), "ms"
            yield "Longest stall meanwhile", found["stall_s"] * 1000, 50, "ms"
        elif name == "funnel":
            found = drive(name, far)
            yield "From an edit to the redrawn preview of five steps, slowest of 5", found["seconds"] * 1000, 1000, "ms"
            yield "The first edit, which loads the steps' libraries", found["first_s"] * 1000, 1000, "ms"
            yield "Longest stall meanwhile", found["stall_s"] * 1000, 50, "ms"
            yield "The same in the UI thread's CPU time", found["work_s"] * 1000, 50, "ms"
        elif name == "idle":
            yield "CPU of all processes when idle", drive(name, far)["cpu_share"] * 100, 0.1, "%"
        else:
            found = drive(name, minutes, many, far, *local)
            yield f"Memory of all processes after {minutes:g} minutes", found["memory_bytes"] / 1e6, 500, "MB"
            yield "The most seen on the way", found["peak_memory_bytes"] / 1e6, 500, "MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--minutes", type=float, default=1, help="how long to browse before memory is measured")
    parser.add_argument("--size", type=cd.parse_size, default="10GB", help="of the corpora whose bars are clicked")
    arguments = parser.parse_args()
    with workspace() as folder, remote("s3", folder) as (site, _):
        rows = [
            (what, f"{value:.{1 if unit == '%' else 0}f} {unit}", f"{limit} {unit}", f"{value / limit:.2f}")
            for what, value, limit, unit in measurements(
                arguments.scenarios or SCENARIOS, arguments.minutes, arguments.size, site, folder
            )
        ]
    print_table(("Measure", "Found", "Target", "Ratio to it"), rows)


if __name__ == "__main__":
    main()
