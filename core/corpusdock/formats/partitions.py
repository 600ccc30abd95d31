"""The columns that `key=value` folders add to the files inside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpusdock.base.errors import Misfit
from corpusdock.formats.base import Block, DamagedBlock, Reader, Reading, Rows, SkippedBlock
from corpusdock.formats.conditions import Bounds, Condition
from corpusdock.formats.schema.shapes import Shape, conform


@dataclass
class _Block(Block):
    inner: Block
    values: Mapping[str, str | None]

    def shape(self) -> Shape:
        shape = self.inner.shape()
        fields = dict(shape.fields or {})
        for rank, key in enumerate(self.values, 1 + max((field.rank for field in fields.values()), default=0)):
            if key not in fields or fields[key].empty:
                fields[key] = Shape(pa.string(), rank=rank)
        return Shape(fields=fields, metadata=shape.metadata)

    def decode(self, schema: pa.Schema, *, partial: bool = False) -> Rows:
        rows = self.inner.decode(schema, partial=partial)
        table = rows.table
        for key, value in self.values.items():
            index = schema.get_field_index(key)
            if index < 0:
                if not partial:
                    raise Misfit.of(key)
            elif table[key].type == pa.string():
                if value is not None:
                    table = table.set_column(index, schema.field(index), table[key].fill_null(value))
            elif table[key].null_count == table.num_rows and self.shape().fields[key].type == pa.string():  # type: ignore[index]
                filled = pa.table({key: pa.repeat(pa.scalar(value, pa.string()), table.num_rows)})
                table = table.set_column(
                    index, schema.field(index), conform(filled, pa.schema([schema.field(index)]))[0]
                )
        return Rows(table, rows.damage, stored=rows.stored)


class PartitionedReader(Reader):
    """Adds each folder's value as a string column. A file's own column of that name wins."""

    def __init__(self, inner: Reader) -> None:
        super().__init__(inner.file, inner.options)
        self._inner = inner

    @property
    def splittable(self) -> bool:
        return self._inner.splittable

    @property
    def splits_surely(self) -> bool:
        return self._inner.splits_surely

    @property
    def enterable(self) -> bool:
        return self._inner.enterable

    def _values(self) -> dict[str, str | None]:
        own = self._inner.declared_schema()
        return {key: value for key, value in self.options["partitions"].items() if not own or key not in own.names}

    def declared_schema(self) -> pa.Schema | None:
        own = self._inner.declared_schema()
        added = [pa.field(key, pa.string()) for key in self._values()]
        return None if own is None else pa.schema([*own, *added], own.metadata)

    def row_count(self) -> int | None:
        return self._inner.row_count()

    def notes(self) -> list[str]:
        return self._inner.notes()

    def guessed_options(self) -> dict[str, Any]:
        return self._inner.guessed_options()

    def row_groups(self) -> list[tuple[int, int]] | None:
        return self._inner.row_groups()

    def bounds(self, columns: Sequence[str]) -> dict[str, Bounds]:
        return self._inner.bounds(columns)

    def _groups_ruled_out(self, where: Condition, values: Mapping[str, str | None]) -> list[tuple[int, int]] | None:
        """Return the row groups if no row can match. Without a schema, any row may have a value of its own."""
        if self._inner.declared_schema() is None:
            return None
        row = pa.table({key: pa.array([value], pa.string()) for key, value in values.items()})
        return None if where.may_match(row) else self._inner.row_groups()

    def blocks(self, reading: Reading) -> Iterator[Block]:
        values = self._values()
        if reading.where and (groups := self._groups_ruled_out(reading.where, values)):
            stop = self.file.size_bytes if reading.stop is None else reading.stop
            rows = sum(rows for first, rows in groups if reading.start <= first < stop)
            yield SkippedBlock(stop - reading.start, 0, max(rows - reading.skip_rows, 0))
            return
        for block in self._inner.blocks(reading):
            sound = not isinstance(block, DamagedBlock | SkippedBlock)
            sizes = block.stored_bytes, block.weight_bytes
            yield _Block(*sizes, block, values, is_copyable=block.is_copyable) if sound else block
