"""JSON Lines: one object a line, plain or compressed."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from corpusdock.base.errors import Misfit
from corpusdock.formats import json_values
from corpusdock.formats.base import Block, Damage, Lines, Piece, Reader, Reading, Rows, Sink, Writer, damaged_block
from corpusdock.formats.codecs import deflate, split_codec
from corpusdock.formats.json_restore import restore_rows
from corpusdock.formats.json_text import json_lines
from corpusdock.formats.lines import Run, line_runs
from corpusdock.formats.shapes import FLOAT_SAFE, Shape, conform, shape_of_table, unpack_schema


class _AnyObject(msgspec.Struct, gc=False):
    pass


_decode_lines = msgspec.json.Decoder(dict[str, Any]).decode_lines
_check_lines = msgspec.json.Decoder(_AnyObject).decode_lines
_REFUSED = (msgspec.DecodeError, RecursionError, ValueError)


def _may_be_altered(array: pa.Array) -> bool:
    """Return whether pyarrow may have rounded an integer into a float, or filled `{}` with nulls."""
    kind = array.type
    if pa.types.is_floating(kind):
        return bool((pc.max(pc.abs(array)).as_py() or 0) >= FLOAT_SAFE)
    if pa.types.is_list(kind):
        return _may_be_altered(array.flatten())
    if not pa.types.is_struct(kind):
        return False
    children = array.flatten()
    if all(child.null_count > array.null_count for child in children):
        hollow = array.is_valid()
        for child in children:
            hollow = pc.and_(hollow, child.is_null())
        if pc.any(hollow).as_py():
            return True
    return any(map(_may_be_altered, children))


def _is_utf8(data: memoryview) -> bool:
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


@dataclass
class JsonBlock(Block):
    url: str
    run: Run
    declared: pa.Schema | None = None
    """The schema that the rows were written from."""
    _parsed: tuple[list[dict[str, Any]], list[Damage]] | None = field(default=None, repr=False)

    @cached_property
    def _restored(self) -> Rows | None:
        """The rows in the declared schema, unless they do not fit it, as when the file has been edited."""
        if self.declared is None:
            return None
        if (table := self._parse_quickly(self.declared, False)) is not None:
            return Rows(table)
        objects, damage = self._objects()
        try:
            return Rows(restore_rows(objects, self.declared), damage)
        except Misfit:
            return None

    def shape(self) -> Shape:
        if self._restored:
            return shape_of_table(self._restored.table)
        return json_values.shape_of_objects(self._objects()[0])

    def decode(self, schema: pa.Schema, *, partial: bool = False) -> Rows:
        if self._restored:
            return Rows(conform(self._restored.table, schema, partial=partial), self._restored.damage)
        table = self._parse_quickly(schema, partial)
        if table is not None:
            return Rows(table)
        objects, damage = self._objects()
        return Rows(json_values.table_of_objects(objects, schema, partial=partial), damage)

    def lines(self) -> tuple[Lines, Sequence[Damage]]:
        data = self.run.data
        try:
            tidy = len(_check_lines(data)) == self.run.line_count and _is_utf8(data)
        except _REFUSED:
            tidy = False
        if tidy:
            return Lines(data if not data or data[-1] == 10 else b"".join([data, b"\n"]), self.run.line_count), ()
        kept, _, damage = self._line_by_line()
        return Lines(b"\n".join([*kept, b""]), len(kept)), damage

    def _parse_quickly(self, schema: pa.Schema, partial: bool) -> pa.Table | None:
        """Return what pyarrow makes of the lines, if that is certain to be exact."""
        if not schema.names or not all(map(_is_plain, schema.types)):
            return None
        data = self.run.data
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(pa.py_buffer(data)),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore" if partial else "error"),
            )
        except pa.ArrowException:
            return None
        # pyarrow also accepts two objects on a line, and one object over several.
        if table.num_rows != self.run.line_count and table.num_rows != sum(
            bool(line.strip()) for line in bytes(data).split(b"\n")
        ):
            return None
        if any(_may_be_altered(chunk) for column in table.columns for chunk in column.chunks):
            return None
        return table.replace_schema_metadata(schema.metadata)

    def _objects(self) -> tuple[list[dict[str, Any]], list[Damage]]:
        if self._parsed is None:
            try:
                objects = _decode_lines(self.run.data)
            except _REFUSED:
                objects = []
            self._parsed = (objects, []) if len(objects) == self.run.line_count else self._line_by_line()[1:]
        return self._parsed

    def _line_by_line(self) -> tuple[list[bytes], list[dict[str, Any]], list[Damage]]:
        """Return the sound lines, their values, and the damage."""
        kept, objects, damage, offset = [], [], [], 0
        lines = bytes(self.run.data).split(b"\n")
        for index, line in enumerate(lines):
            if line.strip():
                value, cause = _parse_line(line, ends_file=index == len(lines) - 1)
                if cause:
                    damage.append(Damage(self.url, self.run.position(index, offset), cause))
                else:
                    kept.append(line)
                    objects.append(value)
            offset += len(line) + 1
        return kept, objects, damage


def _is_plain(kind: pa.DataType) -> bool:
    """Return whether JSON gives this type by itself. pyarrow would parse text into a date or a decimal."""
    if pa.types.is_list(kind):
        return _is_plain(kind.value_type)
    if pa.types.is_struct(kind):
        return all(_is_plain(child.type) for child in kind)
    return kind in (pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.null(), pa.uint64())


def _parse_line(line: bytes, *, ends_file: bool) -> tuple[Any, str | None]:
    try:
        value = json_values.loads(line)
    except UnicodeDecodeError:
        return None, "is not UTF-8 text"
    except json.JSONDecodeError as error:
        if ends_file and line.lstrip().startswith(b"{") and not line.rstrip().endswith(b"}"):
            return None, "is truncated: the file ends in the middle of a row"
        return None, f"is not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
    except ValueError as error:
        return None, f"cannot be read ({error})"
    return (value, None) if isinstance(value, dict) else (None, "is not a JSON object")


class JsonlReader(Reader):
    @property
    def codec(self) -> str | None:
        return split_codec(self.file.entry.name)[1]

    @property
    def splittable(self) -> bool:
        return self.codec is None

    def declared_schema(self) -> pa.Schema | None:
        packed = self.options.get("schema")
        return unpack_schema(base64.b64decode(packed)) if packed else None

    def blocks(self, reading: Reading) -> Iterator[Block]:
        declared = self.declared_schema()
        for run in line_runs(self.file, self.codec, reading):
            if isinstance(run, Damage):
                yield damaged_block(run)
            else:
                yield JsonBlock(run.stored_bytes, len(run.data), self.file.url, run, declared)


class JsonlWriter(Writer):
    compressions = ("none", "gzip", "zstd")
    takes_lines = True

    def encode(self, rows: pa.Table | Lines, label: str) -> Piece:
        lines = rows if isinstance(rows, Lines) else Lines(json_lines(rows), rows.num_rows)
        data = deflate(lines.data, self.codec, self.level)
        return Piece(lines.count, len(data), data)

    def write(self, pieces: Iterable[Piece], create: Callable[[str], Sink]) -> dict[str, Any]:
        out = create(".jsonl" + {"none": "", "gzip": ".gz", "zstd": ".zst"}[self.codec])
        for piece in pieces:
            out.write(piece.data)
        return {}
