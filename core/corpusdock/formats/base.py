"""The contracts for reading rows from a file and for writing them as shards.

A reader cuts any byte range of a file into *blocks*. Cutting is sequential and cheap; decoding a block is the
expensive part, and any thread may do it. A writer mirrors that: any thread encodes a table as a *piece*, and one
thread joins pieces into a shard.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pyarrow as pa
from msgspec import Struct

from corpusdock.base.errors import Damaged, Unsupported, UsageError
from corpusdock.base.units import KIB, MIB, plural
from corpusdock.formats.bytes.scanning import Ints, line_ends
from corpusdock.formats.conditions import Bounds, Condition
from corpusdock.formats.schema.json_text import json_lines, value_bytes
from corpusdock.formats.schema.shapes import Shape, conform, empty_table, shape_of_table
from corpusdock.formats.stored import StoredColumn
from corpusdock.stores import File

NOT_UTF8 = "is not UTF-8 text. Save the file as UTF-8, or name its `encoding`, such as cp1252"
LINE = "\0line"
"""The column in which a row travels as its own line of JSON, when that is all that will be written of it."""
LINES = pa.schema([(LINE, pa.large_binary())])


class Damage(Struct, frozen=True):
    """A row, or the rest of a file, that cannot be read."""

    url: str
    position: str
    """Such as "line 12" or "byte 4,096". Empty when the whole file is affected."""
    cause: str
    lost_bytes: int | None = None
    """None for one row. Otherwise an unknown number of rows is lost, in about this many bytes as stored."""

    @classmethod
    def of(cls, url: str, error: Damaged, lost_bytes: int | None) -> "Damage":
        """Describe a file that is unreadable as a whole."""
        return cls(url, "", str(error).removeprefix(url).strip(" ,."), lost_bytes)

    def is_skipped(self, *, bad_rows: bool, bad_files: bool) -> bool:
        """Return whether it may be passed over, given what the user has allowed to be."""
        return bad_rows if self.lost_bytes is None else bad_files

    @property
    def remedy(self) -> str:
        """The options that get a job past it, as a `Message` refers to them."""
        skip = "{skip_bad_rows}" if self.lost_bytes is None else "{skip_bad_files}"
        return "{encoding} or " + skip if NOT_UTF8 in self.cause else skip

    def with_size(self) -> str:
        """Return it in words, with the bytes that are lost."""
        if self.lost_bytes is None:
            return str(self)
        return f"{self} The rows in {plural(self.lost_bytes, 'byte')} are lost, with any that were cut off."

    def __str__(self) -> str:
        return f"{self.url}{', ' + self.position + ',' if self.position else ''} {self.cause}."


class Misled(Unsupported):
    """A range proved not to end where the next seems to begin. The rows given so far are true; the next's are not."""


def cause_of(error: Exception) -> str:
    return (str(error).strip().splitlines() or ["no reason given"])[0].rstrip(". ")


@dataclass(frozen=True)
class Rows:
    """The sound rows of a block, and what was wrong with the others."""

    table: pa.Table
    damage: Sequence[Damage] = ()
    skipped: int = 0
    """How many rows were left unread, because none can meet `Reading.where`."""
    stored: Sequence[StoredColumn] = ()


def table_of_lines(data: bytes | memoryview, ends: Ints | None = None) -> pa.Table:
    """Return JSON lines as a table of `LINES`, with no copy. `ends` has the offset after each line feed."""
    offsets = np.append(0, line_ends(data) if ends is None else ends)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.table([pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)], schema=LINES)


def weight_of(table: pa.Table) -> int:
    """Return a table's size in bytes. For `LINES`, count only the text."""
    if table.column_names == [LINE]:
        return sum(len(value_bytes(chunk)) for chunk in table[LINE].chunks)
    return int(table.nbytes)


@dataclass(frozen=True)
class Midway:
    """A way into a compressed file, at the start of a line."""

    offset: int
    """In the uncompressed text."""
    line: int
    parts: Callable[[], Iterator[tuple[bytes, int]]]
    """Gives the text from there on."""


@dataclass(frozen=True)
class Reading:
    """Which part of a file to read, and in what steps. Equal values always give equal blocks."""

    start: int = 0
    stop: int | None = None
    """A record belongs to the range that holds its first byte, so adjacent ranges give each row once."""
    columns: Sequence[str] | None = None
    """A hint, for formats that can leave columns unread."""
    skip_rows: int = 0
    """Rows to pass over without reading. Only for a reader whose `row_count` is known."""
    first_block_bytes: int = 96 * KIB
    block_bytes: int = 8 * MIB
    look: bool = False
    """The rows are only a sample, so a reader that doubts its place gives no more of them, and does not raise."""
    where: Condition | None = None
    """A hint. A reader may give a `SkippedBlock` in the place of rows that cannot meet it. Other blocks stay whole."""
    midway: Midway | None = None
    """Where to begin instead of at the file's start. Only for a reader that has a `codec_of_lines`."""
    copied_bytes: int = 0
    """A hint. A row group up to this size may come as a block that `is_copyable`, with its `Rows.stored`."""
    threads: int = 1
    """A hint. How many row groups may be decoded at once, where cutting one into blocks needs it decoded."""

    def block_sizes(self) -> Iterator[int]:
        """Each is twice the last, up to `block_bytes`. Unlike a generator, the result may be shared by threads."""
        growing, size = [], self.first_block_bytes
        while 0 < size < self.block_bytes:
            growing.append(size)
            size *= 2
        return chain(growing, repeat(self.block_bytes))


@dataclass
class Block(ABC):
    """A run of rows that is not decoded yet."""

    stored_bytes: int
    """The share of the file that it takes up."""
    weight_bytes: int
    """Roughly its size once decoded."""
    is_copyable: bool = field(default=False, kw_only=True)

    @property
    def join_key(self) -> object:
        """What a small block has in common with those that it can be decoded with, if there are any."""
        return None

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> tuple["Block", list[int]]:
        """Return blocks of one `join_key` as one, and the most rows that each can give."""
        raise NotImplementedError

    @abstractmethod
    def shape(self) -> Shape:
        """Describe the rows, for joining into a schema that holds them all."""

    @abstractmethod
    def decode(self, schema: pa.Schema, *, partial: bool = False) -> Rows:
        """Return the rows in exactly `schema`, or raise `Misfit` if that would alter a value.

        A column that `schema` lacks is a misfit too, unless `partial` says that columns were chosen.
        """

    def with_lines(self, schema: pa.Schema, *, partial: bool) -> Rows:
        """Return what `decode` does, and in the further column `LINE` each whole row as JSON.

        The JSON is spelt as the file spells it, where the file is JSON.
        """
        whole = self.decode(self.shape().schema())
        lines = table_of_lines(json_lines(whole.table))
        return Rows(conform(whole.table, schema, partial=partial).append_column(LINE, lines[LINE]), whole.damage)


@dataclass
class TableBlock(Block):
    """A block of a format that has types of its own. `load` is called at most once."""

    load: Callable[[], Rows]
    _rows: Rows | None = field(default=None, repr=False)

    def _loaded(self) -> Rows:
        if self._rows is None:
            self._rows = self.load()
        return self._rows

    def shape(self) -> Shape:
        return shape_of_table(self._loaded().table)

    def decode(self, schema: pa.Schema, *, partial: bool = False) -> Rows:
        rows = self._loaded()
        return Rows(conform(rows.table, schema, partial=partial), rows.damage, stored=rows.stored)


@dataclass
class DamagedBlock(Block):
    """Stands for what cannot be read of a file."""

    damage: Damage

    def shape(self) -> Shape:
        return Shape(fields={})

    def decode(self, schema: pa.Schema, *, partial: bool = False) -> Rows:
        return Rows(empty_table(schema), [self.damage])

    def with_lines(self, schema: pa.Schema, *, partial: bool) -> Rows:
        return self.decode(schema.append(LINES.field(0)))


@dataclass
class SkippedBlock(Block):
    """Stands for rows that were not read, because none can meet `Reading.where`."""

    rows: int

    def shape(self) -> Shape:
        return Shape(fields={})

    def decode(self, schema: pa.Schema, *, partial: bool = False) -> Rows:
        return Rows(empty_table(schema), skipped=self.rows)

    def with_lines(self, schema: pa.Schema, *, partial: bool) -> Rows:
        return self.decode(schema.append(LINES.field(0)))


def damaged_block(damage: Damage, stored_bytes: int = 0) -> Block:
    """Return a block for a part of a file whose rows cannot even be counted.

    Unless `damage` gives the bytes that are lost, it is all the rest of the range, and `blocks_of` works them out.
    """
    return DamagedBlock(stored_bytes, 0, damage)


class Reader(ABC):
    """Reads one version of one file. Creating one reads nothing."""

    def __init__(self, file: File, options: Mapping[str, Any]) -> None:
        self.file = file
        self.options = options

    @property
    def splittable(self) -> bool:
        """Whether a `Reading` may start and stop inside the file."""
        return True

    @property
    def splits_surely(self) -> bool:
        """Whether the file is `splittable`, and no range of it can raise `Misled`."""
        return self.splittable

    @property
    def enterable(self) -> bool:
        """Whether a `Reading` may start inside the file for a look or a sample, even if not at an exact row."""
        return self.splittable

    def declared_schema(self) -> pa.Schema | None:
        """Return the schema that the file states, or None where it has to be inferred from the rows."""
        return None

    def row_count(self) -> int | None:
        """Return the number of rows, where metadata gives it."""
        return None

    def notes(self) -> list[str]:
        """Return what a user should be told of a guess that was made in reading the file."""
        return []

    def guessed_options(self) -> dict[str, Any]:
        """Return the options that would say outright how the file is being read, such as its `sep`."""
        return {}

    def row_groups(self) -> list[tuple[int, int]] | None:
        """Return the first byte and the row count of each run of rows that can be read alone, where metadata does.

        A `Reading` from one first byte to the next gives exactly that run.
        """
        return None

    def bounds(self, columns: Sequence[str]) -> dict[str, Bounds]:
        """Return what metadata says of the values of some columns, in each of the `row_groups`."""
        return {}

    @abstractmethod
    def blocks(self, reading: Reading) -> Iterator[Block]:
        """Yield the blocks of a range in order, reading little beyond the last one taken.

        Damage is reported inside blocks, after all the sound rows before it. A file that is unreadable as a whole
        raises `Damaged`.
        """


@dataclass(frozen=True)
class Piece:
    """Some rows, encoded and ready to be joined into a shard."""

    rows: int
    size_bytes: int
    """What it adds to the shard."""
    data: Any
    arrow_bytes: int = 0
    """The size of its rows as Arrow. The job fills it in."""


class Shard(Struct, frozen=True, omit_defaults=True):
    """What the manifest records of one written file."""

    path: str
    rows: int
    size_bytes: int
    sha256: str
    arrow_bytes: int = 0
    facts: dict[str, Any] = {}
    """What the writer wants to know again when it writes its index."""


class Sink(Protocol):
    def write(self, data: Any, /) -> int: ...


class Writer(ABC):
    """Writes shards of one schema. The same pieces always give the same bytes."""

    compressions: ClassVar[Sequence[str]] = ("none",)
    """The codecs that the format allows, the default first."""
    largest_shard_bytes: ClassVar[int | None] = None
    takes_lines: ClassVar[bool] = False
    """Whether its schema may be `LINES`."""

    def __init__(self, schema: pa.Schema, compression: str | None = None) -> None:
        """Raise `Unsupported`, naming the column, if the format cannot hold `schema` without loss."""
        self.schema = schema
        self.codec, self.level = self.parse_compression(compression)

    @classmethod
    def parse_compression(cls, compression: str | None) -> tuple[str, int | None]:
        name, _, level = (compression or cls.compressions[0]).lower().partition(":")
        name = {"gz": "gzip", "zst": "zstd"}.get(name, name)
        if name not in cls.compressions or (level and not level.isdigit()):
            choices = ", ".join(cls.compressions)
            raise UsageError(f"{compression!r} is not a compression of this format. Choose from {choices}.")
        if level and int(level) > {"gzip": 9, "bz2": 9, "zstd": 22, "brotli": 11}.get(name, -1):
            raise UsageError(f"{name} has no level {level}.")
        return name, int(level) if level else None

    @abstractmethod
    def encode(self, rows: pa.Table, label: str) -> Piece:
        """Encode a table of one chunk, on any thread. `label` is unique in the output and has no dot."""

    def copyable(self, rows: pa.Table, stored: Sequence[StoredColumn]) -> Mapping[str, StoredColumn]:
        """Return the columns of `rows` that it would rather copy than encode."""
        return {}

    def copy(self, rows: pa.Table, columns: Mapping[str, StoredColumn]) -> Piece:
        """Make a piece of some `copyable` columns as they are stored, and encode the others."""
        raise NotImplementedError

    @abstractmethod
    def write(self, pieces: Iterable[Piece], create: Callable[[str], Sink]) -> dict[str, Any]:
        """Write one shard and return its facts. `create(suffix)` opens each of its files; most have one."""

    def measure(self) -> Callable[[Piece], int]:
        """Return a function that is given one shard's pieces in turn, and returns its size with all so far."""
        size_bytes = 0

        def grown(piece: Piece) -> int:
            nonlocal size_bytes
            size_bytes += piece.size_bytes
            return size_bytes

        return grown

    def card_schema(self) -> pa.Schema:
        """Return the columns that `load_dataset` finds in the shards."""
        return self.schema

    def shard_stem(self, split: str, index: int, count: int) -> str:
        """Return a shard's path in the output, without the suffix."""
        return f"data/{split}-{index:05d}-of-{count:05d}"

    def card_pattern(self, split: str) -> str | None:
        """Return a glob for all that could pass for a split's shards, or None if `load_dataset` cannot read them."""
        return f"data/{split}-*-of-*"

    def index_files(self, splits: Mapping[str, Sequence[Shard]]) -> dict[str, bytes]:
        """Return the further files that the format's own readers look for, by path. Their names end in .json."""
        return {}

    def split_list(self, splits: Sequence[str]) -> dict[str, bytes]:
        """Return those of the `index_files` that list every split, and so change when one is added."""
        return {}
