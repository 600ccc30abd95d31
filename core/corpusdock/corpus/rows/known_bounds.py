"""Remembering the bounds that remote footers state, so that a later condition need not open the files it rules out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields

import numpy as np
import pyarrow as pa

from corpusdock.base.units import KIB
from corpusdock.corpus.rows import cache
from corpusdock.formats.base import Block, Reader, Reading, SkippedBlock
from corpusdock.formats.conditions import Bounds, Condition
from corpusdock.formats.slices import DataFile, Slice, read_slices
from corpusdock.stores import Store

_MOST_KEPT_BYTES = 64 * KIB
"""For each file. The bounds of long texts would crowd all else out of the cache."""
_PARTS = [field.name for field in fields(Bounds)]


def read_possible_blocks(store: Store, files: Sequence[DataFile], reading: Reading) -> Iterator[Block]:
    """Yield the blocks of `files` in order. The rows of a file known to fail `reading.where` are not even counted."""
    keys: dict[str, bytes] = {}
    known: dict[bytes, bytes] = {}
    where = reading.where
    if where and store.remote:
        parquet = (file for file in files if file.format == "parquet")
        keys = {file.entry.path: cache.digest("bounds", cache.file_key(store, file), where.columns) for file in parquet}
        known = cache.recall(list(keys.values()), bytes)
        ruled_out = _ruled_out(known, where)
        if skipped_bytes := sum(file.entry.size_bytes for file in files if keys.get(file.entry.path) in ruled_out):
            yield SkippedBlock(skipped_bytes, 0, 0)
        files = [file for file in files if keys.get(file.entry.path) not in ruled_out]

    def learn(file: DataFile, reader: Reader) -> None:
        if where and (key := keys[file.entry.path]) not in known and (bounds := reader.bounds(where.columns)):
            packed = _pack(bounds)
            cache.remember({key: packed} if len(packed) <= _MOST_KEPT_BYTES else {})

    for _, _, block in read_slices(store, map(Slice, files), reading, eager=True, on_footer=learn):
        yield block


def _pack(bounds: Mapping[str, Bounds]) -> bytes:
    """Return an Arrow stream with a row for each row group, and a struct for each column."""
    table = pa.table({name: pa.StructArray.from_arrays([*vars(one).values()], _PARTS) for name, one in bounds.items()})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _ruled_out(known: Mapping[bytes, bytes], where: Condition) -> set[bytes]:
    """Return the keys of the files in which no row can match. Those whose columns have the same types take one test."""
    alike: dict[pa.Schema, dict[bytes, pa.Table]] = defaultdict(dict)
    for key, packed in known.items():
        table = pa.ipc.open_stream(packed).read_all()
        alike[table.schema][key] = table
    found = set()
    for tables in alike.values():
        joined = pa.concat_tables(tables.values())
        bounds = {name: Bounds(*joined[name].combine_chunks().flatten()) for name in joined.column_names}
        starts = np.cumsum([0, *map(len, tables.values())])[:-1]
        possible = np.logical_or.reduceat(where.may_match_within(bounds, len(joined)), starts)
        found |= {key for key, may in zip(tables, possible, strict=True) if not may}
    return found
