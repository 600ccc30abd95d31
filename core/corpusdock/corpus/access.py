"""Reading the rows of a split, as one table across its files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from corpusdock.base.errors import Damaged, Misfit, UsageError
from corpusdock.base.threads import cores, ordered_map
from corpusdock.formats.base import Block, Damage, Reading, Rows
from corpusdock.formats.shapes import Shape, empty_table, join_rows, shape_of_table
from corpusdock.formats.slices import DataFile, Slice, blocks_of, open_reader, read_slices
from corpusdock.stores import Store


@dataclass(frozen=True)
class Page:
    """Some consecutive rows. A damaged row takes no row number."""

    start: int
    table: pa.Table
    damage: Sequence[Damage]
    """What could not be read in the blocks that these rows came from."""


def choose(schema: pa.Schema, columns: Sequence[str] | None) -> pa.Schema:
    if columns is None:
        return schema
    for name in columns:
        if name not in schema.names:
            raise UsageError(f"There is no column {name!r}. The columns are {', '.join(schema.names)}.")
    return pa.schema([schema.field(name) for name in dict.fromkeys(columns)], schema.metadata)


class Widening:
    """Decodes blocks in order, widening its schema whenever one does not fit."""

    def __init__(self, columns: Sequence[str] | None = None) -> None:
        self.columns = columns
        self.shape = join_rows([])
        self.schema = self.shape.schema()

    def decode(self, block: Block) -> Rows:
        if self.shape.fields:
            try:
                rows = block.decode(self.schema, partial=self.columns is not None)
            except Misfit:
                self.widen(block.shape())
            else:
                self.shape = join_rows([self.shape, shape_of_table(rows.table)])
                return rows
        else:
            self.widen(block.shape())
        return block.decode(self.schema, partial=self.columns is not None)

    def widen(self, shape: Shape) -> None:
        self.shape = join_rows([self.shape, shape])
        self.schema = self.shape.schema()
        if self.columns is not None:
            names = self.schema.names
            fields = [self.schema.field(n) if n in names else pa.field(n, pa.null()) for n in self.columns]
            self.schema = pa.schema(fields, self.schema.metadata)


def scan(store: Store, files: Sequence[DataFile], start: int, decoder: Widening) -> Iterator[tuple[Block, int, Rows]]:
    """Yield each block from row `start` on: the block, how many of its rows come before `start`, and its rows."""
    for file in files:
        reader = open_reader(store, file, fetch_small=True)
        count = reader.row_count() if start else None
        if count is not None and start >= count:
            start -= count
            continue
        skip, start = (start, 0) if count is not None else (0, start)
        for block in blocks_of(reader, Reading(columns=decoder.columns, skip_rows=skip)):
            rows = decoder.decode(block)
            if start < rows.table.num_rows or not start:
                yield block, start, rows
            start = max(start - rows.table.num_rows, 0)


def read_page(store: Store, files: Sequence[DataFile], start: int, count: int, columns: Sequence[str] | None) -> Page:
    decoder = Widening(columns)
    parts: list[tuple[Block, int, Rows]] = []
    found = 0
    for block, skip, rows in scan(store, files, start, decoder):
        parts.append((block, skip, rows))
        found += rows.table.num_rows - skip
        if found >= count:
            break
    tables = [
        # Widening starts again from the stored bytes: a cast would keep an earlier 1 as 1.0.
        (rows if rows.table.schema == decoder.schema else decoder.decode(block)).table.slice(skip)
        for block, skip, rows in parts
    ]
    table = pa.concat_tables(tables).slice(0, min(count, found)) if tables else empty_table(decoder.schema)
    return Page(start, table, [damage for _, _, rows in parts for damage in rows.damage])


def sound(rows: Rows | Page) -> pa.Table:
    for damage in rows.damage:
        raise Damaged(str(damage))
    return rows.table


def read_tables(store: Store, files: Sequence[DataFile], schema: pa.Schema, *, partial: bool) -> Iterator[pa.Table]:
    """Yield every row in one fixed schema. Raises `Damaged` or `Misfit` at the first row that prevents it."""
    reading = Reading(columns=schema.names if partial else None)
    blocks = (block for _, _, block in read_slices(store, map(Slice, files), reading))
    yield from ordered_map(lambda block: sound(block.decode(schema, partial=partial)), blocks, cores())


def scan_shape(
    store: Store,
    slices: Iterable[Slice],
    columns: Sequence[str] | None = None,
    progress: Callable[[int], None] = lambda done_bytes: None,
) -> Shape:
    """Read every row, and return the shape that holds them all."""
    decoder, done = Widening(columns), 0
    for _, _, block in read_slices(store, slices, Reading(columns=columns)):
        decoder.decode(block)
        progress(done := done + block.stored_bytes)
    return decoder.shape
