"""The least time that a conversion can take: its codecs and its SHA-256 alone, spread perfectly over the cores."""

import hashlib
import time

import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip

from benchmarks.harness import folder_bytes
from corpusdock.base.threads import cores

_SAMPLE_BYTES = 64_000_000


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


def floor_seconds(source, out):
    """Scale up from the start of each folder's largest file. Parsing JSON, the disk and start-up count as free."""

    def cost(rate, folder):
        largest = max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
        return rate(largest) * folder_bytes(folder)

    return (cost(_reading, source) + cost(_writing, out)) / cores()
