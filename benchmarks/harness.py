"""Measuring a command, and the loopback services that remote benchmarks run against."""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import psutil

import corpusdock as cd
from tests.hub_server import HubServer
from tests.support.isolation import isolate
from tests.support.relay import Relay
from tests.support.s3_server import S3Server
from tests.support.sites import HubSite, S3Site


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_memory_bytes: int
    """Of the largest process."""
    peak_disk_bytes: int
    output: str
    total_memory_bytes: int = 0
    """Of all the processes together."""


def folder_bytes(*folders):
    total = 0
    for folder in folders:
        for root, _, names in os.walk(folder):
            for name in names:
                with suppress(OSError):
                    total += os.lstat(os.path.join(root, name)).st_size
    return total


def warm(folder):
    """Read every file, so that no tool pays for the disk because it went first."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.read(2**22):
                pass


def measure(command, *, watch=(), env=None, cwd=None):
    """Run a command to its end, sampling its memory and the size of the folders in `watch`."""
    before, memory, disk = resource.getrusage(resource.RUSAGE_CHILDREN), 0, 0
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=output, env={**os.environ, **(env or {})}, cwd=cwd)
        samples = total = 0
        while process.poll() is None:
            if samples % 20 == 10:
                with suppress(psutil.Error):
                    sizes = [p.memory_info().rss for p in (process, *process.children(recursive=True))]
                    memory, total = max(memory, *sizes), max(total, sum(sizes))
                disk = max(disk, folder_bytes(*watch))
            samples += 1
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, output.read())
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Measurement(seconds, cpu_seconds, memory, max(disk, folder_bytes(*watch)), output.read(), total)


@contextmanager
def workspace():
    """Yield a temporary folder, with the environment cut off from everything but 127.0.0.1."""
    folder = Path(tempfile.mkdtemp(prefix="corpusdock-benchmark-"))
    isolate(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def remote(store, folder, *, delay_s=0.03, bytes_per_s=50_000_000):
    """Yield an empty site on "s3" or "hub", and the relay that the environment now reaches it through."""
    with ExitStack() as stack:
        server = stack.enter_context((S3Server if store == "s3" else HubServer)(folder / store))
        if store == "hub":
            server.quotas.limits.clear()
        relay = stack.enter_context(Relay(server.url, delay_s=delay_s, bytes_per_s=bytes_per_s))
        os.environ["AWS_ENDPOINT_URL" if store == "s3" else "HF_ENDPOINT"] = relay.url
        yield (S3Site if store == "s3" else HubSite)(server), relay


def print_table(header, rows):
    """Print a Markdown table, each row as it comes."""
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def run_parts(description, *parts):
    """Run the parts named on the command line. Each takes a folder and the sizes, and yields rows of the table."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(named))
    parser.add_argument("--size", type=cd.parse_size, default="1GB")
    parser.add_argument("--larger", type=cd.parse_size, default="3GB", help="a second size, to see what grows")
    sizes = parser.parse_args()
    with workspace() as folder:
        print_table(
            ("Work", "Measured", "Target"), (row for n in sizes.parts or named for row in named[n](folder, sizes))
        )
