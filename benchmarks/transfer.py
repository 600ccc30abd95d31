"""Copies beside s5cmd, rclone and the AWS command line; and what kills and cut connections cost.

micromamba create -p .tools/transfer-peers -c conda-forge s5cmd rclone awscli
python -m benchmarks.transfer [large] [small] [kills] [cuts] [memory]
"""

import os
import random
import shutil
import sys
from pathlib import Path

from benchmarks.harness import measure, print_table, remote, workspace
from tests.support.commands import PROGRAM, kill_when

MB = 1_000_000
LINK = {"delay_s": 0.1, "bytes_per_s": 50 * MB}
_TOOLS = os.pathsep.join([str(Path(__file__).parents[1] / ".tools/transfer-peers/bin"), os.environ["PATH"]])


def make(folder, count, size_bytes):
    generator = random.Random(count)
    for number in range(count):
        path = folder / f"{number // 5000:02d}" / f"{number:06d}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for start in range(0, size_bytes, 16 * MB):
                file.write(generator.randbytes(min(16 * MB, size_bytes - start)))
    return folder


def commands(source, destination):
    """Each tool's copy of a folder. The peers are told to keep as many requests in flight as s5cmd and we do."""
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    for_rclone = [str(place).replace("s3://", ":s3:") for place in (source, destination)]
    rclone = ["--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={endpoint}", "--config", os.devnull]
    rclone += ["--transfers=256", "--s3-upload-concurrency=12", "--s3-chunk-size=8M", "--multi-thread-streams=12"]
    rclone += ["--s3-no-check-bucket", "--s3-no-head", "--no-check-dest", "--use-server-modtime", "--fast-list"]
    peers = {
        "s5cmd": ["--endpoint-url", endpoint, "--log", "error", "cp", f"{source}/*", f"{destination}/"],
        "rclone": ["copy", "--quiet", *rclone, *for_rclone],
        "aws": ["s3", "cp", "--recursive", "--quiet", "--endpoint-url", endpoint, source, destination],
    }
    found = {name: shutil.which(name, path=_TOOLS) for name in peers}
    return {"corpusdock": [*PROGRAM, "copy", source, destination]} | {
        name: [program, *peers[name]] for name, program in found.items() if program
    }


def race(folder, label, count, size_bytes):
    source, rows = make(folder / "source", count, size_bytes), []
    (config := folder / "aws-config").write_text("[default]\ns3 =\n  max_concurrent_requests = 256\n")
    with remote("s3", folder, **LINK) as (site, _):
        for way in ("up", "down"):
            results = {}
            for name in commands("", ""):
                ends = (source, f"{site.url}/{name}") if way == "up" else (f"{site.url}/corpusdock", folder / "back")
                results[name] = measure(commands(*ends)[name], env={"AWS_CONFIG_FILE": str(config)})
                shutil.rmtree(folder / "back", ignore_errors=True)
            ours = results.pop("corpusdock")
            best = min((result.seconds for result in results.values()), default=float("nan"))
            peers = ", ".join(f"{name} {result.seconds:.1f} s" for name, result in results.items())
            share = count * size_bytes / LINK["bytes_per_s"] / ours.seconds
            figure = f"{ours.seconds:.1f} s ({ours.cpu_seconds:.1f} s of CPU, {ours.peak_memory_bytes // MB} MB)"
            rows.append(
                (f"{label}, {way}", figure, f"{best / ours.seconds:.2f}x the best of {peers}; {share:.0%} of the link")
            )
    return rows


def large(folder):
    return race(folder, "One 500 MB file", 1, 500 * MB)


def small(folder):
    return race(folder, "5,000 files of 20 kB", 5000, 20_000)


def _routes(folder, size_bytes):
    """Yield a label, the two ends of a copy, and the relay between them."""
    source = make(folder / "source", 1, size_bytes)
    for label, store, xet in (("S3", "s3", True), ("Xet", "hub", True), ("LFS", "hub", False)):
        os.environ["HF_HUB_DISABLE_XET"] = "0" if xet else "1"
        with remote(store, folder / label, delay_s=0.01, bytes_per_s=100 * MB) as (site, relay):
            yield f"{label} up", source, site.url, relay
            relay.reset_counts()
            if xet:
                yield f"{'S3' if store == 's3' else 'Hub'} down", site.url, folder / label / "back", relay
        shutil.rmtree(folder / label)


def kills(folder):
    size_bytes = 400 * MB
    for label, source, destination, relay in _routes(folder, size_bytes):
        kill_when(lambda r=relay: r.bytes_up + r.bytes_down > 0.6 * size_bytes, "copy", source, destination)
        memory = measure([*PROGRAM, "copy", source, destination]).peak_memory_bytes
        again = relay.bytes_up + relay.bytes_down - size_bytes
        yield f"Killed at 60% of 400 MB, {label}", f"{again / MB:.0f} MB sent again", f"{memory // MB} MB of memory"


def cuts(folder):
    size_bytes = 600 * MB
    for label, source, destination, relay in _routes(folder, size_bytes):
        relay.cut_every_bytes = (256 if label == "Xet up" else 30) * MB
        memory = measure([*PROGRAM, "copy", source, destination]).peak_memory_bytes
        ratio = (relay.bytes_up + relay.bytes_down) / size_bytes
        yield f"{relay.cuts} cuts in 600 MB, {label}", f"{ratio:.2f}x the bytes", f"{memory // MB} MB of memory"


def memory(folder):
    source = make(folder / "source", 100_000, 100)
    with remote("s3", folder, delay_s=0, bytes_per_s=None) as (site, _):
        result = measure([*PROGRAM, "copy", source, site.url])
    yield "100,000 files to S3", f"{result.peak_memory_bytes // MB} MB of memory", f"{result.seconds:.0f} s"


def rows(names):
    for part in (large, small, kills, cuts, memory):
        if not names or part.__name__ in names:
            with workspace() as folder:
                yield from part(folder)


if __name__ == "__main__":
    print_table(("Work", "Corpusdock", "Beside"), rows(sys.argv[1:]))
