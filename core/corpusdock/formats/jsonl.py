"""JSON Lines, plain or compressed. Any other JSON is first rewritten as lines."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, Misfit
from corpusdock.base.units import KIB
from corpusdock.formats import json_document, json_quick, json_values
from corpusdock.formats.base import Block, Damage, Lines, Piece, Reader, Reading, Rows, Sink, Writer, damaged_block
from corpusdock.formats.codecs import deflate
from corpusdock.formats.json_restore import restore_rows
from corpusdock.formats.json_text import json_lines
from corpusdock.formats.lines import Run, line_runs
from corpusdock.formats.shapes import Shape, conform, shape_of_table, unpack_schema
from corpusdock.formats.text_file import NOT_UTF8, TextFile, is_utf8


class _AnyObject(msgspec.Struct, gc=False):
    pass


_decode_lines = msgspec.json.Decoder(dict[str, Any]).decode_lines
_check_lines = msgspec.json.Decoder(_AnyObject).decode_lines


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
            tidy = self._one_a_line(len(_check_lines(data)), blanks=False) and is_utf8(data)
        except json_quick.REFUSED:
            tidy = False
        if tidy:
            return Lines(data if not data or data[-1] == 10 else b"".join([data, b"\n"]), self.run.line_count), ()
        kept, _, damage = self._line_by_line()
        return Lines(b"\n".join([*kept, b""]), len(kept)), damage

    @cached_property
    def _braced_lines(self) -> int | None:
        """How many lines are not blank, provided that each of those starts with { and ends with }."""
        data = self.run.data
        codes = np.frombuffer(data, np.uint8)
        if not len(codes):
            return 0
        starts, ends = np.append(0, self.run.ends[:-1]), self.run.ends - 1
        ends[-1] += data[-1] != 10
        ends = ends - (codes[ends - 1] == 13)
        odd = (codes[starts] != ord("{")) | (codes[ends - 1] != ord("}"))
        count = len(odd) - int(odd.sum())
        for start, end in zip(starts[odd].tolist(), ends[odd].tolist(), strict=True):
            if line := bytes(data[start:end]).strip():
                if line[:1] + line[-1:] != b"{}":
                    return None
                count += 1
        return count

    def _one_a_line(self, objects: int, *, blanks: bool = True) -> bool:
        """The parsers also accept two objects on a line, and one object over several.

        No value goes on with { after }, so braced lines each end an object, and the count rules out a second.
        """
        return objects == self._braced_lines and (blanks or objects == self.run.line_count)

    def _parse_quickly(self, schema: pa.Schema, partial: bool) -> pa.Table | None:
        if self._braced_lines is None:
            return None
        table = json_quick.parse(self.run.data, schema, partial=partial)
        return table if table is not None and self._one_a_line(table.num_rows) else None

    def _objects(self) -> tuple[list[dict[str, Any]], list[Damage]]:
        if self._parsed is None:
            try:
                objects = _decode_lines(self.run.data)
            except json_quick.REFUSED:
                objects = []
            self._parsed = (objects, []) if self._one_a_line(len(objects)) else self._line_by_line()[1:]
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


def _parse_line(line: bytes, *, ends_file: bool) -> tuple[Any, str | None]:
    try:
        value = json_values.loads(line)
    except UnicodeDecodeError:
        return None, NOT_UTF8
    except json.JSONDecodeError as error:
        if error.doc[: error.pos].endswith("}\r"):
            return None, "has rows that end in a carriage return alone. Save the file with line feeds"
        if ends_file and line.lstrip().startswith(b"{") and not line.rstrip().endswith(b"}"):
            return None, "is truncated: the file ends in the middle of a row"
        return None, f"is not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
    except ValueError as error:
        return None, f"cannot be read ({error})"
    if isinstance(value, json_values.Verbatim) and value.text.startswith("{"):
        return None, "has half of a surrogate pair in a key, which cannot name a column"
    return (value, None) if isinstance(value, dict) else (None, "is not a JSON object")


class JsonlReader(Reader):
    @cached_property
    def _text(self) -> TextFile:
        return TextFile(self.file, self.options.get("encoding"), head_bytes=4 * KIB)

    @property
    def _is_document(self) -> bool:
        return bool(self.options.get("field")) or json_document.is_document(self._text)

    @property
    def splittable(self) -> bool:
        if self._text.codec or not self._text.name.endswith(".json"):
            return self._text.codec is None
        try:
            return not self._is_document
        except Damaged:
            return False

    @property
    def enterable(self) -> bool:
        return self._text.seekable and not self._is_document

    def declared_schema(self) -> pa.Schema | None:
        packed = self.options.get("schema")
        return unpack_schema(base64.b64decode(packed)) if packed else None

    def blocks(self, reading: Reading) -> Iterator[Block]:
        declared = self.declared_schema()
        self._text.expect(reading)
        if self._is_document:
            runs = json_document.item_runs(self._text, self.options.get("field"), reading)
        else:
            runs = line_runs(self._text, reading)
        for run in runs:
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
