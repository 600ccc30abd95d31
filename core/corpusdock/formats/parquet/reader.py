"""Reading Parquet."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, Misfit, Unsupported
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.formats.base import (
    Block,
    Damage,
    Reader,
    Reading,
    Rows,
    SkippedBlock,
    TableBlock,
    cause_of,
    damaged_block,
)
from corpusdock.formats.bytes.pointers import refuse_pointer
from corpusdock.formats.conditions import Bounds, Condition
from corpusdock.formats.parquet import copying, int96, skipping
from corpusdock.formats.parquet import join as parquet_join
from corpusdock.formats.parquet.footer import FAULTS, Footer
from corpusdock.formats.parquet.range_index import named_range
from corpusdock.formats.parquet.read_ahead import ChunkReader
from corpusdock.formats.schema.shapes import empty_table, unique_names
from corpusdock.formats.stored import StoredColumn
from corpusdock.stores.files import RangeReader

_TAIL_BYTES = 16 * KIB
_HURRIED_TAIL_BYTES = 96 * KIB
_HURRIED_GROUP_BYTES = 4 * MIB
_STREAM_BUFFER_BYTES = 64 * KIB
_SHORT_VALUE_BYTES = 64
_SKIPPED_BYTES = 4 * MIB
_PAGE_BYTES = MIB
_TRIED_SHARE = 1 / 4
_LEAST_TRIED_BYTES = 64 * KIB
_TRIED_BYTES = 4 * MIB
_REMOTE_TRIALS = 16
_HELD_WHOLE_BYTES = 32 * MIB


@dataclass(frozen=True)
class _Group:
    """The part of a row group that a reading needs."""

    index: int
    rows: int
    ranges: list[tuple[int, int]]
    stored_bytes: int
    weight_bytes: int
    columns: list[str] | None
    """None for all."""
    copied: dict[str, range] = field(default_factory=dict)
    """The leaves of each column that could be copied, where that is of interest."""


def _start(chunk: Any) -> int:
    dictionary = chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
    # Some writers give 0 for a page that is not there.
    return int(min(filter(None, (dictionary, chunk.data_page_offset)), default=0))


class ParquetReader(Reader):
    @cached_property
    def _tail(self) -> bytes:
        """The footer, and the eight bytes that follow it."""
        file = self.file
        tail = file.read(max(file.size_bytes - (_HURRIED_TAIL_BYTES if file.hurried else _TAIL_BYTES), 0))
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
        return tail[-needed:]

    @cached_property
    def metadata(self) -> Any:
        tail = self._tail
        try:
            return pq.read_metadata(pa.BufferReader(tail))
        except FAULTS as error:
            raise self._bad_footer(error) from error

    @cached_property
    def _footer(self) -> Footer:
        return Footer(self.metadata)

    def chunks(self, groups: Sequence[int], leaves: Sequence[int] | None = None) -> list[Any]:
        """Return what the footer says of some column chunks. Asking `metadata` for them can abort the process."""
        try:
            return self._footer.chunks(groups, leaves)
        except FAULTS as error:
            raise self._bad_footer(error) from error

    def _bad_footer(self, error: Exception) -> Damaged:
        return Damaged(f"{self.file.url} has a Parquet footer that cannot be read ({cause_of(error)}).")

    def _open(self, source: RangeReader, int96_unit: str, buffer_size: int = 0) -> Any:
        return pq.ParquetFile(
            pa.PythonFile(source, "r"),
            metadata=self.metadata,
            pre_buffer=False,
            buffer_size=buffer_size,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
        )

    @cached_property
    def _int96_columns(self) -> dict[int, str]:
        columns = enumerate(self.metadata.schema)
        return {index: column.path for index, column in columns if column.physical_type == "INT96"}

    def _int96_unit(self, index: int) -> str:
        columns = list(self._int96_columns)
        if not columns or index >= self.metadata.num_row_groups:
            return "us"
        if any(key.startswith(b"org.apache.spark") for key in self.metadata.metadata or ()):
            return "us"  # Spark's times have no finer digits.
        source = self.file.open()
        return int96.unit_for(
            lambda unit: self._open(source, unit).reader.read_row_group(index, columns, use_threads=False)
        )

    def _read_schema(self, int96_unit: Callable[[], str]) -> pa.Schema:
        try:
            return self._open(self.file.open(), int96_unit()).schema_arrow
        except FAULTS as error:
            raise Damaged(f"{self.file.url} has a Parquet schema that cannot be read ({cause_of(error)}).") from error

    @cached_property
    def _stored_schema(self) -> pa.Schema:
        return self._read_schema(lambda: "us")

    @cached_property
    def _stored_names(self) -> list[str]:
        return list(self._stored_schema.names)

    @cached_property
    def _names(self) -> list[str]:
        return unique_names(self._stored_names)

    def declared_schema(self) -> pa.Schema:
        schema = self._read_schema(lambda: self._int96_unit(0))
        index = [pa.field(self._index[0], pa.int64())] if self._index else []
        return pa.schema([*map(pa.Field.with_name, schema, self._names), *index], schema.metadata)

    @cached_property
    def _index(self) -> tuple[str, range] | None:
        found = named_range(self.metadata)
        return found if found and found[0] not in self._names else None

    def row_count(self) -> int:
        return sum(self.metadata.row_group(index).num_rows for index in range(self.metadata.num_row_groups))

    @cached_property
    def _filled_groups(self) -> list[tuple[int, int, int]]:
        """The index, the first byte and the row count of each row group that has rows."""
        counts = [self.metadata.row_group(index).num_rows for index in range(self.metadata.num_row_groups)]
        filled = [index for index, rows in enumerate(counts) if rows]
        starts = map(_start, self.chunks(filled, [0])) if self.metadata.num_columns else [0] * len(filled)
        last = self.file.size_bytes - 1
        return [(index, min(max(start, 0), last), counts[index]) for index, start in zip(filled, starts, strict=True)]

    def row_groups(self) -> list[tuple[int, int]]:
        return [(first, rows) for _, first, rows in self._filled_groups]

    def bounds(self, columns: Sequence[str]) -> dict[str, Bounds]:
        indexes = [index for index, _, _ in self._filled_groups]
        if not indexes or self._names != self._stored_names:
            return {}
        return skipping.stated_bounds(self._footer, self._stored_schema, indexes, columns)

    def chunk_ranges(self, columns: list[str], codecs: Collection[str]) -> list[tuple[int, int]] | None:
        """Return where some columns are stored. None if in other `codecs`, or if another reader may find other rows."""
        if not self._leaves or self._int96_columns or self._index or self.row_count() != self.metadata.num_rows:
            return None
        leaves = [leaf for name in columns for leaf in self._leaves[name]]
        chunks = self.chunks([index for index, _, _ in self._filled_groups], leaves)
        if any(chunk.compression not in codecs for chunk in chunks):
            return None
        return [(_start(chunk), _start(chunk) + chunk.total_compressed_size) for chunk in chunks]

    def _group(self, index: int, columns: list[str] | None) -> _Group:
        group, chunks = self.metadata.row_group(index), self._footer.chunks([index])
        prefixes = ("",) if columns is None else tuple(f"{name}." for name in columns)
        wanted = [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)]
        return _Group(
            index,
            group.num_rows,
            [(_start(chunk), _start(chunk) + chunk.total_compressed_size) for chunk in wanted],
            sum(chunk.total_compressed_size for chunk in chunks),
            max(sum(map(self._weight, wanted)), 1),
            columns,
        )

    def _weight(self, chunk: Any) -> int:
        """Estimate a column chunk's size once decoded, which dictionary and run-length encoding hide."""
        size, count = int(chunk.total_uncompressed_size), int(chunk.num_values)
        if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
            return max(size, 8 * count)
        data_bytes = chunk.total_compressed_size - (chunk.data_page_offset - _start(chunk))
        # Data pages larger than any indices show that the writer gave up on its dictionary.
        if size - data_bytes <= 4 * _SHORT_VALUE_BYTES or data_bytes > 4 * count + KIB or size * count <= MIB:
            return max(size, 8 * count)
        facts = chunk.statistics
        filled = count - ((facts.null_count or 0) if facts else 0)
        # Statistics leave long values out, or cut them short.
        length = max(len(facts.min_raw), len(facts.max_raw)) if facts and facts.has_min_max else _SHORT_VALUE_BYTES
        if length >= _SHORT_VALUE_BYTES:
            length = self._mean_entry_bytes(chunk)
        return max(size, 8 * count, length * filled)

    def _mean_entry_bytes(self, chunk: Any) -> int:
        try:
            header = self.file.read(max(_start(chunk), 0), _start(chunk) + parquet_join.PAGE_HEADER_BYTES)
            page_bytes, entries = parquet_join.dictionary_size(header)
            return page_bytes // entries
        except (ValueError, LookupError, TypeError, ZeroDivisionError):
            # Reading the chunk reports the damage.
            return 0

    def blocks(self, reading: Reading) -> Iterator[Block]:
        names = self._names
        columns: list[str] | None = None
        if reading.columns is not None and names == self._stored_names:
            columns = [name for name in names if name in reading.columns] or names[:1]
        if not reading.start and not self._filled_groups:
            # The columns of a file without rows still belong in the schema.
            yield TableBlock(self.file.size_bytes, 1, partial(Rows, empty_table(self.declared_schema())))
        skip = reading.skip_rows
        indexes: list[int] = []
        for index, first, rows in self._filled_groups:
            if first < reading.start or (reading.stop is not None and first >= reading.stop):
                continue
            if skip >= rows and not indexes:
                skip -= rows
            else:
                indexes.append(index)
        groups = self._blocks_by_group(indexes, columns, skip, reading)
        # With sizes that grow, a group's blocks depend on those before it.
        if min(reading.threads, len(indexes)) > 1 and reading.first_block_bytes >= reading.block_bytes:
            groups = ordered_map(_cut_ahead, groups, reading.threads)
        for _, blocks in groups:
            yield from blocks

    def _blocks_by_group(
        self, indexes: list[int], columns: list[str] | None, skip: int, reading: Reading
    ) -> Iterator[tuple[_Group, Iterable[Block]]]:
        sizes = reading.block_sizes()
        for index, wanted in zip(indexes, self._wanted(indexes, reading.where, columns), strict=True):
            try:
                group = self._group(index, columns if wanted else [])
            except FAULTS as error:
                raise self._bad_footer(error) from error
            if wanted and (reading.look or group.stored_bytes <= reading.copied_bytes):
                group = replace(group, copied=self._copyable(group))
            if group.copied and not reading.look and not skip:
                load = partial(self._copy, group)
                yield group, [TableBlock(group.stored_bytes, group.weight_bytes, load, is_copyable=True)]
            elif wanted:
                yield group, self._read(group, skip, next(sizes), sizes)
            else:
                rows = group.rows - skip
                yield group, [SkippedBlock(group.stored_bytes * rows // group.rows, 0, rows)]
            skip = 0

    @cached_property
    def _leaves(self) -> dict[str, range]:
        plain = self._names == self._stored_names and copying.is_trusted(self.metadata)
        return copying.leaves_of(self._stored_schema, self.metadata) if plain else {}

    def _copyable(self, group: _Group) -> dict[str, range]:
        try:
            weight_bytes = self._group(group.index, None).weight_bytes if group.columns else group.weight_bytes
        except FAULTS:
            return {}
        if group.weight_bytes < copying.LEAST_WEIGHT_BYTES or weight_bytes > copying.MOST_WEIGHT_BYTES:
            return {}
        wanted = {name: leaves for name, leaves in self._leaves.items() if name in (group.columns or self._leaves)}
        return {
            name: leaves
            for name, leaves in wanted.items()
            if all(chunk.compression in copying.CODECS for chunk in self.chunks([group.index], leaves))
        }

    def _rows(self, group: _Group, table: pa.Table) -> Rows:
        stored = []
        for name, leaves in group.copied.items():
            chunks, layout = self.chunks([group.index], leaves), copying.layout_of(self.metadata, leaves)
            sizes = sum(chunk.total_compressed_size for chunk in chunks), sum(map(self._weight, chunks))
            stored.append(StoredColumn(table[name], layout, *sizes, group.stored_bytes))
        return Rows(table, stored=stored)

    def _copy(self, group: _Group) -> Rows:
        """The rows are decoded all the same, since few files have checksums, and damage must not be passed on."""
        source = self.file.open()
        source.preload([*group.ranges, *copying.index_ranges(self._tail, group.index, group.copied)])
        rows = self._decoded(group, 0, source)
        fetched = (
            replace(column, encoded=copying.fetch(self._tail, group.index, leaves, source))
            for column, leaves in zip(rows.stored, group.copied.values(), strict=False)
        )
        hides = partial(copying.may_hide_values, self.metadata)
        return replace(rows, stored=[one for one in fetched if one.encoded and not hides(one.values, one.encoded)])

    def _read(self, group: _Group, skip: int, size: int, sizes: Iterator[int]) -> Iterator[Block]:
        if group.weight_bytes <= 2 * size or group.rows == 1:
            share = group.stored_bytes * (group.rows - skip) // group.rows
            yield TableBlock(share, group.weight_bytes, partial(self._whole, group, skip))
        else:
            yield from self._streamed(group, skip, size, sizes)

    def _wanted(self, indexes: list[int], where: Condition | None, columns: list[str] | None) -> Iterator[bool]:
        """Yield whether each row group may hold a match: by its statistics, and then by the columns that are tested."""
        if where is None or self._names != self._stored_names:
            return (True for _ in indexes)
        bounds = skipping.stated_bounds(self._footer, self._stored_schema, indexes, where.columns)
        possible = list(compress(indexes, where.may_match_within(bounds, len(indexes))))
        threads = _REMOTE_TRIALS if self.file.store.remote else cores()
        verdicts = skipping.tried(possible, partial(self._may_match, where, columns), threads)
        left = set(possible)
        return (index in left and next(verdicts) for index in indexes)

    def _may_match(self, where: Condition, columns: list[str] | None, index: int) -> bool:
        """Try the condition on a row group, as far as its columns are a small part of what would be read."""
        try:
            weight = self._group(index, columns).weight_bytes
            present = (name for name in where.columns if name in self._names)
            light = [name for name in present if self._group(index, [name]).weight_bytes <= weight * _TRIED_SHARE]
            group = self._group(index, where.judged_by(light))
            if not group.columns or weight < _LEAST_TRIED_BYTES or group.weight_bytes > weight * _TRIED_SHARE:
                return True
            blocks = self._read(group, 0, _TRIED_BYTES, repeat(_TRIED_BYTES))
            tried = (block.decode(block.shape().schema()) for block in blocks)
            return any(rows.damage or where.may_match(rows.table) for rows in tried)
        except (*FAULTS, Misfit):
            return True

    def _checked(self, table: pa.Table, group: _Group, first_row: int = 0) -> pa.Table:
        table.validate(full=True)
        for index, column in enumerate(table.schema if self._int96_columns else ()):
            if column.name in self._int96_columns.values():
                table = table.set_column(index, column, int96.with_signed_days(table[index]))
        table = table if self._names == self._stored_names else table.rename_columns(self._names)
        if self._index:
            first_row += sum(self.metadata.row_group(earlier).num_rows for earlier in range(group.index))
            name, values = self._index[0], self._index[1][first_row : first_row + table.num_rows]
            table = table.append_column(
                name, pa.array(np.arange(values.start, values.stop, values.step, dtype=np.int64))
            )
        return table

    def _whole(self, group: _Group, skip: int) -> Rows:
        source = self.file.open()
        source.preload(group.ranges)
        return self._decoded(group, skip, source)

    def _decoded(self, group: _Group, skip: int, source: RangeReader) -> Rows:
        try:
            file = self._open(source, self._int96_unit(group.index))
            table = file.read_row_group(group.index, group.columns, use_threads=False)
            _check_count(table.num_rows, group)
            return self._rows(group, self._checked(table, group).slice(skip))
        except FAULTS as error:
            return Rows(pa.table({}), [self._damage(group, error)])

    def _streamed(self, group: _Group, skip: int, size: int, sizes: Iterator[int]) -> Iterator[Block]:
        """Read a row group a few pages at a time, since it may be hundreds of megabytes."""
        remote = self.file.store.remote and self.file.content is None
        wanted_bytes = sum(stop - start for start, stop in group.ranges)
        at_once = self.file.hurried and wanted_bytes <= _HURRIED_GROUP_BYTES
        first_bytes = wanted_bytes if at_once else wanted_bytes * skip // group.rows + _PAGE_BYTES * (skip > 0)
        source = ChunkReader(self.file, group.ranges, first_bytes) if remote else self.file.open()
        row_bytes = group.weight_bytes / group.rows
        seen = 0

        def next_step() -> int:
            """Return how many rows to decode next, and fetch ahead for those that are likely to follow."""
            step = max(1, int((_SKIPPED_BYTES if seen < skip else size) / row_bytes))
            # Whoever has taken a few megabytes is likely to take the rest.
            likely = max(skip - seen, 0) or 3 * step * (size >= 4 * MIB)
            if isinstance(source, ChunkReader):
                source.run_ahead(wanted_bytes * likely // group.rows)
            return min(step, skip - seen) if seen < skip else step

        try:
            file = self._open(source, self._int96_unit(group.index), _STREAM_BUFFER_BYTES)
            for batch in file.iter_batches(next_step(), [group.index], group.columns, use_threads=False):
                row_bytes = max(group.weight_bytes / group.rows, batch.nbytes / max(batch.num_rows, 1))
                if (seen := seen + batch.num_rows) > skip:
                    table = pa.Table.from_batches([batch]).slice(max(skip - seen + batch.num_rows, 0))
                    table = self._checked(table, group, seen - table.num_rows)
                    share = group.stored_bytes * table.num_rows // group.rows
                    yield TableBlock(share, max(table.nbytes, 1), partial(self._rows, group, table))
                    size = next(sizes)
                file.reader.set_batch_size(next_step())
            _check_count(seen, group)
        except FAULTS as error:
            yield damaged_block(self._damage(group, error, seen))

    def _damage(self, group: _Group, error: Exception, sound_rows: int = 0) -> Damage:
        lost_bytes = group.stored_bytes * max(group.rows - sound_rows, 0) // group.rows
        return Damage(self.file.url, f"row group {group.index + 1}", f"is damaged ({cause_of(error)})", lost_bytes)


def _cut_ahead(found: tuple[_Group, Iterable[Block]]) -> tuple[_Group, Iterable[Block]]:
    group, blocks = found
    return group, list(blocks) if group.weight_bytes <= _HELD_WHOLE_BYTES else blocks


def _check_count(rows: int, group: _Group) -> None:
    if rows != group.rows:
        raise pa.ArrowInvalid(f"it holds {rows:,} of its {group.rows:,} rows")
