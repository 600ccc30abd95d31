"""Reading Arrow IPC, as a stream or as a file."""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, Misfit
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.formats.arrow import messages as ipc
from corpusdock.formats.arrow.rare_types import plain_bytes, plain_schema, plain_table
from corpusdock.formats.arrow.writer import SOURCE_KEY, ArrowWriter, restored
from corpusdock.formats.base import Block, Damage, Reader, Reading, Rows, TableBlock, cause_of, damaged_block
from corpusdock.formats.bytes.pointers import refuse_pointer
from corpusdock.formats.schema.blob_columns import read_schema_text
from corpusdock.formats.schema.shapes import unique_names

__all__ = ["ArrowReader", "ArrowWriter"]

_FAULTS = (pa.ArrowException, OSError, ValueError, OverflowError, struct.error, Misfit)
_HEADER_BYTES = 4 * KIB
_PAGE_BYTES = 64 * KIB
_MOST_REMOTE_HEADERS = 64
_LARGEST_WHOLE_BATCH_BYTES = MIB
_TRUNCATED = "is truncated: it ends in the middle of a batch"


class _Unclosed(ValueError):
    """A stream stops between batches, without the marker that writers put at its end."""


class ArrowReader(Reader):
    @cached_property
    def _head(self) -> bytes:
        return self.file.read(0, 64 * KIB)

    def _read(self, start: int, stop: int) -> bytes:
        if stop <= len(self._head):
            return self._head[start:stop]
        page = start - start % _PAGE_BYTES
        if self.file.hurried and self.file.store.remote and stop <= page + _PAGE_BYTES:
            # A short column's offsets and values lie close together, and each would cost a round trip.
            return self._page(page)[start - page : stop - page]
        return self.file.read(start, stop)

    @cached_property
    def _page(self) -> Callable[[int], bytes]:
        file = self.file
        return lru_cache(32)(lambda start: file.read(start, start + _PAGE_BYTES))

    def _message(self, start: int) -> ipc.IpcMessage | None:
        near = self._read(start, start + _HEADER_BYTES)

        def read(begin: int, end: int) -> bytes:
            return near[begin - start : end - start] if end - start <= _HEADER_BYTES else self._read(begin, end)

        return ipc.message_at(read, start, self.file.size_bytes)

    @property
    def _is_file(self) -> bool:
        return self._head.startswith(ipc.MAGIC)

    def _open(self) -> Any:
        source = pa.PythonFile(self.file.open(), "r")
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(source, options=options)

    @cached_property
    def _starts(self) -> list[int]:
        """Where a file's footer says that its batches are."""
        end = self.file.size_bytes - 4 - len(ipc.MAGIC)
        tail = self._read(max(end, 0), self.file.size_bytes)
        if end < 8 or not tail.endswith(ipc.MAGIC):
            raise Damaged(f"{self.file.url} is truncated: its Arrow footer is missing.")
        starts = ipc.batch_starts(self._read(max(end - int.from_bytes(tail[:4], "little"), 0), end))
        if not all(0 < start < end for start in starts):
            raise ValueError("a batch lies outside the file")
        return starts

    @cached_property
    def _stored_schema(self) -> pa.Schema:
        try:
            if self._is_file and self._starts is not None:
                schema = self._open().schema
            elif (first := self._message(0)) and first.kind == ipc.SCHEMA:
                schema = pa.ipc.read_schema(pa.py_buffer(self._read(0, first.body)))
            else:
                raise ValueError("it does not begin with a schema")
            # Names and time zones are decoded only when they are used.
            _ = schema.names, [str(kind) for kind in schema.types]
        except _FAULTS as error:
            refuse_pointer(self.file.url, self._head)
            raise Damaged(f"{self.file.url} is truncated, or is not Arrow data.") from error
        return pa.schema(list(map(pa.Field.with_name, schema, unique_names(schema.names))), schema.metadata)

    @cached_property
    def _source_schema(self) -> pa.Schema | None:
        text = (self._stored_schema.metadata or {}).get(SOURCE_KEY)
        source = read_schema_text(text, self.file.url) if text else None
        return source if source is not None and source.names == self._stored_schema.names else None

    def declared_schema(self) -> pa.Schema:
        return self._source_schema or plain_schema(self._stored_schema)

    @property
    def splittable(self) -> bool:
        # Finding a place in a stream takes a request for each batch before it.
        return not self.file.store.remote

    def _batches(self) -> Iterator[ipc.IpcMessage]:
        if self._is_file:
            starts, remote = self._starts, self.file.store.remote
            for found in ordered_map(self._message, starts, threads=8) if remote else map(self._message, starts):
                if found is None or found.kind != ipc.BATCH:
                    raise ValueError("its footer points at no batch")
                yield found
            return
        start = 0
        while start < self.file.size_bytes and (found := self._message(start)):
            if found.kind == ipc.BATCH:
                yield found
            elif found.kind != (ipc.DICTIONARY if start else ipc.SCHEMA):
                raise ValueError("it holds a message of an unknown kind")
            start = found.end
        if start > self.file.size_bytes:
            raise ipc.Truncated
        if start == self.file.size_bytes:
            raise _Unclosed
        if self._read(start + 8, start + 16).strip(b"\0"):
            raise ValueError("more data follows the end of its stream")

    @cached_property
    def _row_count(self) -> int | None:
        self.declared_schema()
        slow = self.file.store.remote and self.file.content is None
        if slow and (not self._is_file or len(self._starts) > _MOST_REMOTE_HEADERS):
            return None
        try:
            return sum(batch.rows for batch in self._batches())
        except _FAULTS:
            return None

    def row_count(self) -> int | None:
        return self._row_count

    def blocks(self, reading: Reading) -> Iterator[Block]:
        schema, size_bytes = self._stored_schema, self.file.size_bytes
        wanted = [n for n, name in enumerate(schema.names) if reading.columns is None or name in reading.columns]
        wanted = wanted or list(range(len(schema)))[:1]
        sliceable = not any(ipc.contains(kind, ipc.is_awkward) for kind in schema.types)
        has_runs = any(pa.types.is_run_end_encoded(kind) for kind in schema.types)
        whole = self._whole_batches()
        sizes, skip, number = reading.block_sizes(), reading.skip_rows, 0
        try:
            for batch in self._batches():
                if reading.stop is not None and batch.start >= reading.stop:
                    return
                number += 1
                if batch.end > size_bytes:
                    raise ipc.Truncated
                if batch.start < reading.start:
                    continue
                first, skip, stored = skip, max(skip - batch.rows, 0), batch.end - batch.start
                if first >= batch.rows:
                    continue
                size = next(sizes)
                if batch.compressed or has_runs or (not sliceable and stored > 2 * size):
                    table = whole(batch, number - 1)().select(wanted)
                    table.validate(full=True)
                    part, weight = partial(_slice, table), plain_bytes(table)
                elif sliceable and stored > min(2 * size, _LARGEST_WHOLE_BATCH_BYTES):
                    part, weight = partial(self._some_rows, batch, wanted), stored
                else:
                    load = partial(_some_columns, whole(batch, number - 1), wanted, first)
                    share = stored * (batch.rows - first) // batch.rows
                    yield TableBlock(share, stored, partial(self._rows, load, number, share))
                    continue
                while first < batch.rows:
                    count = min(max(batch.rows * size // max(weight, 1), 1), batch.rows - first)
                    share = stored * count // batch.rows
                    load = partial(self._rows, partial(part, first, first + count), number, share)
                    yield TableBlock(share, weight * count // batch.rows + 1, load)
                    first, size = first + count, next(sizes)
        except _FAULTS as error:
            yield damaged_block(self._damage(max(number, 1), error))

    def _whole(self, batch: ipc.IpcMessage) -> pa.Table:
        schema = self._stored_schema
        return _table(pa.ipc.read_record_batch(self._read(batch.start, batch.end), schema), schema)

    def _whole_batches(self) -> Callable[[ipc.IpcMessage, int], Callable[[], pa.Table]]:
        """Return a function that is given batches in order, with their numbers, and says how to load each."""
        schema = self._stored_schema
        if not any(ipc.contains(kind, pa.types.is_dictionary) for kind in schema.types):
            return lambda batch, _: partial(self._whole, batch)
        # Dictionaries are state that only pyarrow's own readers keep, so such batches are read at once.
        reader, taken = None, 0

        def now(_: ipc.IpcMessage, index: int) -> Callable[[], pa.Table]:
            nonlocal reader, taken
            reader = reader or self._open()
            if self._is_file:
                return partial(_table, reader.get_batch(index), schema)
            while taken <= index:
                if (batch := next(iter(reader), None)) is None:
                    raise ipc.Truncated
                taken += 1
            return partial(_table, batch, schema)

        return now

    def _some_rows(self, batch: ipc.IpcMessage, wanted: list[int], first: int, stop: int) -> pa.Table:
        schema = self._stored_schema
        if (first, stop, len(wanted)) == (0, batch.rows, len(schema)):
            return self._whole(batch)
        columns = ipc.columns_of(batch, schema)

        def read(begin: int, end: int) -> bytes:
            if batch.body + end > batch.end:
                raise ValueError("a buffer lies outside its batch")
            return self._read(batch.body + begin, batch.body + end)

        def one(index: int) -> pa.Array:
            return columns[index].read(read, first, stop)

        arrays = list(ordered_map(one, wanted, threads=16) if self.file.store.remote else map(one, wanted))
        return pa.Table.from_arrays(arrays, schema=pa.schema([schema[index] for index in wanted], schema.metadata))

    def _rows(self, load: Callable[[], pa.Table], number: int, stored_bytes: int) -> Rows:
        try:
            table = load()
            table.validate(full=True)
            return Rows(plain_table(table) if self._source_schema is None else restored(table, self._source_schema))
        except _FAULTS as error:
            return Rows(pa.table({}), [self._damage(number, error, stored_bytes)])

    def _damage(self, number: int, error: Exception, lost_bytes: int | None = None) -> Damage:
        if isinstance(error, _Unclosed):
            return Damage(self.file.url, "", "is truncated, or its writer was not closed: its stream has no end marker")
        cause = _TRUNCATED if isinstance(error, ipc.Truncated) else f"is damaged ({cause_of(error)})"
        return Damage(self.file.url, f"batch {number:,}", cause, lost_bytes)


def _table(batch: pa.RecordBatch, schema: pa.Schema) -> pa.Table:
    same = batch.schema.names == schema.names
    return pa.Table.from_batches([batch]) if same else pa.Table.from_arrays(batch.columns, schema=schema)


def _slice(table: pa.Table, first: int, stop: int) -> pa.Table:
    return table.slice(first, stop - first)


def _some_columns(load: Callable[[], pa.Table], wanted: list[int], first: int) -> pa.Table:
    table = load().select(wanted)
    table.validate()
    return table.slice(first)
