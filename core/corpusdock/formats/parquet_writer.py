"""Writing Parquet."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import CorpusdockError, Unsupported
from corpusdock.base.units import KIB
from corpusdock.formats import parquet_join
from corpusdock.formats.base import Lines, Piece, Sink, Writer, cause_of
from corpusdock.formats.json_text import is_list
from corpusdock.formats.shapes import empty_table

_PAGE_BYTES = 512 * KIB
_LONG_VALUE_BYTES = 256


def _long_leaves(column: pa.ChunkedArray) -> list[bool]:
    """Say for each Parquet column that `column` becomes whether it holds long strings."""
    kind = column.type
    if pa.types.is_struct(kind):
        return [flag for child in column.flatten() for flag in _long_leaves(child)]
    if is_list(kind):
        return _long_leaves(pc.list_flatten(column))
    if pa.types.is_map(kind):
        return [False, False]
    strings = kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.json_())
    return [strings and column.nbytes > _LONG_VALUE_BYTES * len(column)]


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
        long = [flag for column in table.columns for flag in _long_leaves(column)]
        short: list[str] | bool = True
        if any(long) and len(long) == len(self._leaves):
            short = [path for path, flag in zip(self._leaves, long, strict=True) if not flag]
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
            raise CorpusdockError(f"Some rows cannot be written as Parquet ({cause_of(error)}).") from error
        return Piece(rows.num_rows, part.size_bytes, part)

    def write(self, pieces: Iterable[Piece], create: Callable[[str], Sink]) -> dict[str, Any]:
        parquet_join.join((piece.data for piece in pieces), create(".parquet"))
        return {}
