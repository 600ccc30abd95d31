"""Parquet."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corpusdock.base.errors import CorpusdockError, Damaged, Unsupported
from corpusdock.base.units import KIB, MIB
from corpusdock.formats import parquet_join
from corpusdock.formats.base import (
    Block,
    Damage,
    Lines,
    Piece,
    Reader,
    Reading,
    Rows,
    Sink,
    TableBlock,
    Writer,
    damaged_block,
)
from corpusdock.formats.pointers import refuse_pointer
from corpusdock.formats.shapes import empty_table
from corpusdock.stores.files import RangeReader

_FAULTS = (pa.ArrowException, OSError)
_TAIL_BYTES = 64 * KIB
_STREAM_BUFFER_BYTES = 64 * KIB
_PAGE_BYTES = 256 * KIB


@dataclass(frozen=True)
class _Group:
    """The part of a row group that a reading needs."""

    index: int
    rows: int
    ranges: list[tuple[int, int]]
    stored_bytes: int
    weight_bytes: int


def _start(chunk: Any) -> int:
    dictionary = chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
    # Some writers give 0 for a page that is not there.
    return int(min(filter(None, (dictionary, chunk.data_page_offset)), default=0))


class ParquetReader(Reader):
    @cached_property
    def metadata(self) -> Any:
        file = self.file
        tail = file.read(max(file.size_bytes - _TAIL_BYTES, 0))
        if tail[-4:] == b"PARE":
            raise Unsupported(f"{file.url} is encrypted, and Corpusdock cannot read encrypted Parquet.")
        if tail[-4:] != parquet_join.MAGIC:
            refuse_pointer(file.url, tail)
            if file.read(0, 4) == parquet_join.MAGIC:
                raise Damaged(f"{file.url} is truncated: its Parquet footer is missing.")
            raise Damaged(f"{file.url} is not a Parquet file.")
        needed = min(int.from_bytes(tail[-8:-4], "little") + 8, file.size_bytes)
        if needed > len(tail):
            tail = file.read(file.size_bytes - needed, file.size_bytes - len(tail)) + tail
        try:
            return pq.read_metadata(pa.BufferReader(tail))
        except (*_FAULTS, UnicodeDecodeError) as error:
            raise Damaged(f"{file.url} has a Parquet footer that cannot be read ({_cause(error)}).") from error

    def _open(self, source: RangeReader, buffer_size: int = 0) -> Any:
        # Spark writes INT96 times to the microsecond, and those past 2262 would wrap if read as nanoseconds.
        return pq.ParquetFile(
            pa.PythonFile(source, "r"),
            metadata=self.metadata,
            pre_buffer=False,
            buffer_size=buffer_size,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        )

    @cached_property
    def _schema(self) -> pa.Schema:
        try:
            return self._open(self.file.open()).schema_arrow
        except _FAULTS as error:
            raise Damaged(f"{self.file.url} has a Parquet schema that cannot be read ({_cause(error)}).") from error

    def declared_schema(self) -> pa.Schema:
        return self._schema

    def row_count(self) -> int:
        return sum(self.metadata.row_group(index).num_rows for index in range(self.metadata.num_row_groups))

    def _groups(self, reading: Reading, columns: list[str]) -> Iterator[_Group]:
        stop = self.file.size_bytes if reading.stop is None else reading.stop
        prefixes = tuple(f"{name}." for name in columns)
        for index in range(self.metadata.num_row_groups):
            group = self.metadata.row_group(index)
            chunks = [group.column(number) for number in range(group.num_columns)]
            first = min((_start(chunk) for chunk in chunks), default=0)
            if group.num_rows and reading.start <= min(max(first, 0), self.file.size_bytes - 1) < stop:
                wanted = [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)]
                yield _Group(
                    index,
                    group.num_rows,
                    [(_start(chunk), _start(chunk) + chunk.total_compressed_size) for chunk in wanted],
                    sum(chunk.total_compressed_size for chunk in chunks),
                    # Dictionary and run-length encoding hide how large a column becomes.
                    sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in wanted),
                )

    def blocks(self, reading: Reading) -> Iterator[Block]:
        names = self._schema.names
        columns = [name for name in names if reading.columns is None or name in reading.columns] or names[:1]
        sizes, skip = reading.block_sizes(), reading.skip_rows
        for group in self._groups(reading, columns):
            if skip >= group.rows:
                skip -= group.rows
                continue
            size = next(sizes)
            if group.weight_bytes <= 2 * size:
                share = group.stored_bytes * (group.rows - skip) // group.rows
                yield TableBlock(share, group.weight_bytes, partial(self._whole, group, columns, skip))
            else:
                yield from self._streamed(group, columns, skip, size, sizes)
            skip = 0

    def _whole(self, group: _Group, columns: list[str], skip: int) -> Rows:
        source = self.file.open()
        source.preload(group.ranges)
        try:
            table = self._open(source).read_row_group(group.index, columns, use_threads=False)
            return Rows(_checked(table, group.rows).slice(skip))
        except _FAULTS as error:
            return Rows(pa.table({}), [self._damage(group, error)])

    def _streamed(
        self, group: _Group, columns: list[str], skip: int, size: int, sizes: Iterator[int]
    ) -> Iterator[Block]:
        """Read a row group a few pages at a time, since it may be hundreds of megabytes."""
        source = self.file.open()
        share = 1.1 * skip / group.rows
        head = max(_STREAM_BUFFER_BYTES // 4, min(_PAGE_BYTES, 2 * MIB // len(group.ranges)))
        source.preload((a, min(b, a + head + min(int((b - a) * share), 8 * MIB))) for a, b in group.ranges)
        step = max(1, group.rows * max(size, MIB * (skip > 0)) // group.weight_bytes)
        file = self._open(source, _STREAM_BUFFER_BYTES)
        held: list[pa.RecordBatch] = []
        seen = weight = 0
        try:
            for batch in file.iter_batches(step, [group.index], columns, use_threads=False):
                seen += batch.num_rows
                if seen <= skip:
                    continue
                held.append(batch.slice(max(batch.num_rows - (seen - skip), 0)))
                weight += max(held[-1].nbytes, group.weight_bytes * held[-1].num_rows // group.rows + 1)
                if weight >= 0.9 * size or seen == group.rows:
                    table = pa.Table.from_batches(held)
                    table.validate(full=True)
                    yield TableBlock(group.stored_bytes * table.num_rows // group.rows, weight, partial(Rows, table))
                    held, weight, size = [], 0, next(sizes)
            if seen != group.rows:
                raise pa.ArrowInvalid(f"it holds {seen:,} of its {group.rows:,} rows")
        except _FAULTS as error:
            yield damaged_block(self._damage(group, error))

    def _damage(self, group: _Group, error: Exception) -> Damage:
        return Damage(self.file.url, f"row group {group.index + 1}", f"is damaged ({_cause(error)})")


def _checked(table: pa.Table, rows: int) -> pa.Table:
    if table.num_rows != rows:
        raise pa.ArrowInvalid(f"it holds {table.num_rows:,} of its {rows:,} rows")
    table.validate(full=True)
    return table


def _cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or ["no reason given"])[0].rstrip(". ")


class ParquetWriter(Writer):
    """Each piece is a row group. Pages are small, so that a preview reads little."""

    compressions = ("zstd", "snappy", "gzip", "brotli", "lz4", "none")

    def __init__(self, schema: pa.Schema, compression: str | None = None) -> None:
        super().__init__(schema, compression)
        try:
            self._file(empty_table(schema))
        except pa.ArrowException:
            for field in schema:
                try:
                    self._file(empty_table(pa.schema([field])))
                except pa.ArrowException as error:
                    raise Unsupported(f"Parquet cannot hold the column {field.name!r} ({field.type}).") from error
            raise

    def _file(self, table: pa.Table) -> Any:
        row_bytes = table.nbytes // max(table.num_rows, 1) + 1
        # A dictionary and statistics only cost time on documents, which rarely repeat and are never range-filtered.
        long = {
            name
            for name, column in zip(table.column_names, table.columns, strict=True)
            if column.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
            and column.nbytes > 256 * table.num_rows
        }
        short = [path for path in self._leaves if path not in long] if long else True
        sink = pa.BufferOutputStream()
        pq.write_table(
            table,
            sink,
            row_group_size=max(table.num_rows, 1),
            compression=self.codec,
            compression_level=self.level,
            use_dictionary=short,
            write_statistics=short,
            data_page_version="1.0",
            data_page_size=_PAGE_BYTES,
            dictionary_pagesize_limit=_PAGE_BYTES,
            write_batch_size=max(1, min(4096, _PAGE_BYTES // 4 // row_bytes)),
            write_page_index=True,
            write_page_checksum=True,
        )
        return sink.getvalue()

    @cached_property
    def _leaves(self) -> list[str]:
        sink = pa.BufferOutputStream()
        pq.write_table(empty_table(self.schema), sink)
        return [column.path for column in pq.read_metadata(pa.BufferReader(sink.getvalue())).schema]

    def encode(self, rows: pa.Table | Lines, label: str) -> Piece:
        assert not isinstance(rows, Lines)
        try:
            part = parquet_join.take_apart(self._file(rows))
        except pa.ArrowException as error:
            raise CorpusdockError(f"Some rows cannot be written as Parquet ({_cause(error)}).") from error
        return Piece(rows.num_rows, part.size_bytes, part)

    def write(self, pieces: Iterable[Piece], create: Callable[[str], Sink]) -> dict[str, Any]:
        parquet_join.join((piece.data for piece in pieces), create(".parquet"))
        return {}
