"""The least time that a conversion in Python over Arrow can take.

That is importing pyarrow, and then the codecs, SHA-256 and the disk alone, spread perfectly over the cores.
"""

import hashlib
import os
import sys
import tempfile
import time

import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

from benchmarks.harness import folder_bytes, measure
from corpusdock.base.threads import cores

_SAMPLE_BYTES = 64_000_000
_STEP_BYTES = 2**22


def _cpu_seconds(step, *arguments, **options):
    started = time.process_time()
    step(*arguments, **options)
    return time.process_time() - started


def _groups(path):
    """Yield a Parquet file, and the numbers and stored sizes of its first row groups."""
    file, total = pq.ParquetFile(path), 0
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        size = sum(group.column(index).total_compressed_size for index in range(group.num_columns))
        yield file, number, size
        if (total := total + size) > _SAMPLE_BYTES:
            return


def _reading(path):
    """Return the CPU seconds for each stored byte."""
    if path.suffix == ".gz":
        with path.open("rb") as stored, igzip.open(stored) as text:
            return _cpu_seconds(lambda: [len(text.read(2**20)) for _ in range(64)]) / stored.tell()
    if path.suffix != ".parquet":
        return 0
    groups = list(_groups(path))
    seconds = sum(_cpu_seconds(file.read_row_group, number, use_threads=False) for file, number, _ in groups)
    return seconds / sum(size for _, _, size in groups)


def _writing(path):
    """Return the CPU seconds for each stored byte. Parquet is written in the quicker of pyarrow's two usual ways."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    hashing = _cpu_seconds(hashlib.sha256, sample) / len(sample)
    if path.suffix != ".parquet":
        return hashing
    groups, seconds = list(_groups(path)), 0
    for file, number, _ in groups:
        table, codec = file.read_row_group(number), file.metadata.row_group(number).column(0).compression
        options = {"compression": codec, "write_statistics": False}
        seconds += min(
            _cpu_seconds(pq.write_table, table, pa.MockOutputStream(), use_dictionary=used, **options)
            for used in (True, False)
        )
    return hashing + seconds / sum(size for _, _, size in groups)


def _fetching(path):
    """Return the CPU seconds for each byte read from the page cache."""
    with path.open("rb", buffering=0) as file:
        step = bytearray(_STEP_BYTES)
        return _cpu_seconds(lambda: [file.readinto(step) for _ in range(_SAMPLE_BYTES // _STEP_BYTES)]) / file.tell()


def _storing(folder):
    """Return the CPU seconds and the seconds for each byte written and synced."""
    step = os.urandom(_STEP_BYTES)
    started = time.perf_counter()
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        cpu_seconds = _cpu_seconds(file.writelines, [step] * (_SAMPLE_BYTES // _STEP_BYTES))
        cpu_seconds += _cpu_seconds(os.fsync, file)
        return cpu_seconds / file.tell(), (time.perf_counter() - started) / file.tell()


def floor_seconds(source, out):
    """Scale up from the start of each folder's largest file. Parsing and writing JSON count as free."""

    def cost(rate, folder):
        largest = max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
        return min(rate(largest) for _ in range(3)) * folder_bytes(folder)

    storing, waiting = (min(rates) * folder_bytes(out) for rates in zip(*map(_storing, [out] * 5), strict=True))
    working = cost(_fetching, source) + cost(_reading, source) + cost(_writing, out) + storing
    importing = min(measure([sys.executable, "-c", "import pyarrow"]).seconds for _ in range(3))
    return importing + max(working / cores(), waiting)
