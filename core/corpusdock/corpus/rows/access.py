"""Reading the rows of a split, as one table across its files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from corpusdock.base.control import current
from corpusdock.base.errors import Damaged, Misfit, UsageError
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import MIB
from corpusdock.corpus.rows.known_bounds import read_possible_blocks
from corpusdock.formats.base import Block, Damage, Reading, Rows
from corpusdock.formats.conditions import Condition
from corpusdock.formats.schema.shapes import Shape, join_rows, shape_of_table
from corpusdock.formats.slices import DataFile, Slice, read_slices
from corpusdock.stores import Store

_MANY_COLUMNS = 200
ROW_GROUP_BYTES = 16 * MIB


@dataclass(frozen=True)
class Position:
    """A place in a split that can be read from without counting the rows before it. It can be saved and sent."""

    path: str
    offset: int
    skip: int
    """It is this many rows past the first that starts at or after the byte `offset` of the file at `path`."""
    row: int
    estimated: bool
    """Whether `row` is an estimate."""


@dataclass(frozen=True)
class Page:
    """Some consecutive rows. A damaged row takes no row number."""

    start: int
    table: pa.Table
    damage: Sequence[Damage]
    """What could not be read in the blocks that these rows came from."""
    estimated: bool = False
    """Whether `start` is an estimate."""
    next: Position | None = None
    """Where the next page starts. None once the end has been met."""
    damage_before: Sequence[Damage] = ()
    """Some of what could not be counted on the way to `start`, and so is left out of the row numbers."""
    from_start: bool = False
    """Of a sample: its rows are only from the start of files, or row groups, that cannot be entered midway."""
    skipped: int = 0
    """How many rows just before `start` were left unread, because none can meet the condition that was given."""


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
        self.columns = None if columns is None else list(dict.fromkeys(columns))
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


def sound(rows: Rows | Page) -> pa.Table:
    for damage in rows.damage:
        raise Damaged(str(damage))
    return rows.table


def read_tables(
    store: Store,
    files: Sequence[DataFile],
    schema: pa.Schema,
    *,
    partial: bool,
    where: Condition | None = None,
    to_the_end: bool = False,
) -> Iterator[pa.Table]:
    """Yield every row in one fixed schema. Raises `Damaged` or `Misfit` at the first row that prevents it.

    Rows that cannot meet `where` may be left out. `to_the_end` says that the first rows are no more urgent than others.
    """
    reading = Reading(columns=schema.names if partial else None, where=where)
    if to_the_end:
        # A row group that fits in a block is decoded by a thread of its own.
        size = ROW_GROUP_BYTES if all(file.format == "parquet" for file in files) else reading.block_bytes
        reading = replace(reading, first_block_bytes=size, block_bytes=size)
    blocks = read_possible_blocks(store, files, reading)
    try:
        yield from ordered_map(lambda block: sound(block.decode(schema, partial=partial)), blocks, cores())
    except Misfit as error:
        raise Misfit(
            error.message.fact, remedy="Find the schema of every row with {scan_schema}, and try again."
        ) from error


def scan_shape(
    store: Store,
    slices: Iterable[Slice],
    columns: Sequence[str] | None = None,
    progress: Callable[[int], object] = lambda done_bytes: None,
) -> Shape:
    """Read every row, and return the shape that holds them all."""
    decoder, done = Widening(columns), 0
    for _, _, block in read_slices(store, slices, Reading(columns=columns)):
        current().check()
        if not decoder.shape.fields or len(decoder.schema) > _MANY_COLUMNS:
            # Decoding is the quicker test of a schema, but it fills every column of every row.
            decoder.widen(block.shape())
        else:
            decoder.decode(block)
        progress(done := done + block.stored_bytes)
    return decoder.shape
