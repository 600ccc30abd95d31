"""JSON Lines, plain or compressed. Any other JSON is first rewritten as lines."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, Misfit, Unsupported
from corpusdock.base.units import KIB
from corpusdock.formats.base import (
    LINE,
    NOT_UTF8,
    Block,
    Damage,
    Reader,
    Reading,
    Rows,
    damaged_block,
    table_of_lines,
)
from corpusdock.formats.bytes.lines import LineRun, cut_runs, line_runs
from corpusdock.formats.bytes.scanning import Ints
from corpusdock.formats.bytes.text_file import TextFile, is_utf8
from corpusdock.formats.json import document, fast_parser
from corpusdock.formats.json import values as json_values
from corpusdock.formats.json.one_object import Unfolded, unfold
from corpusdock.formats.schema.json_restore import restore_rows
from corpusdock.formats.schema.json_text import value_bytes
from corpusdock.formats.schema.shapes import Shape, conform, shape_of_table, unpack_schema


class _AnyObject(msgspec.Struct, gc=False):
    pass


_LEAST_BLOCK_BYTES = 128 * KIB
_SPARSE = 8
_decode_lines = msgspec.json.Decoder(dict[str, Any]).decode_lines
_check_lines = msgspec.json.Decoder(_AnyObject).decode_lines


@dataclass(frozen=True)
class Sifted:
    """Some of a block's rows, as a block."""

    block: Block
    places: Ints | None = None
    """Where they were among its sound rows. None if `block` is the whole of it."""
    rows: int = 0
    """With `damage`, of the whole block, unless that is what `block` is."""
    damage: Sequence[Damage] = ()


@dataclass
class JsonBlock(Block):
    url: str
    run: LineRun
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

    @property
    def join_key(self) -> object:
        return JsonBlock if self.declared is None and len(self.run.data) < _LEAST_BLOCK_BYTES else None

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> tuple[Block, list[int]]:
        texts = [bytes(block.run.data).rstrip(b"\n") for block in blocks]
        run = LineRun(memoryview(b"\n".join([*filter(None, texts), b""])), 0, 0, None)
        return cls(0, 0, blocks[0].url, run), [text.count(b"\n") + bool(text) for text in texts]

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

    def with_lines(self, schema: pa.Schema, *, partial: bool) -> Rows:
        data, sound = self.run.data, self
        damage: Sequence[Damage] = ()
        try:
            tidy = self._one_a_line(len(_check_lines(data)), blanks=False) and is_utf8(data)
        except fast_parser.REFUSED:
            tidy = False
        if not tidy:
            kept, _, damage = self._line_by_line()
            data = memoryview(b"\n".join([*kept, b""]))
            lines = table_of_lines(data)
            # Parsing a few columns may pass over damage in the others, so only the sound lines are parsed.
            sound = JsonBlock(0, 0, self.url, LineRun(data, 0, 0, None, "line"), self.declared)
        elif not data or data[-1] == 10:
            lines = table_of_lines(data, self.run.ends)
        else:
            lines = table_of_lines(b"".join([data, b"\n"]))
        if not schema.names:
            return Rows(lines, damage)
        return Rows(sound.decode(schema, partial=partial).table.append_column(LINE, lines[LINE]), damage)

    def sifted(self, chosen: Callable[[pa.Array], NDArray[np.bool_]]) -> Sifted:
        """Keep the rows that are `chosen` by their lines. The others are checked, but not parsed."""
        rows = self.with_lines(pa.schema([]), partial=True)
        lines = rows.table[LINE].chunk(0)
        places = np.flatnonzero(chosen(lines))
        if 2 * len(places) > len(lines):
            return Sifted(self)
        run = LineRun(memoryview(value_bytes(lines.take(places))).cast("B"), 0, 0, None)
        return Sifted(JsonBlock(0, 0, self.url, run, self.declared), places, len(lines), rows.damage)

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
        # The quick parsers spend time on every column of every row, however few of them a row has.
        if self._braced_lines is None or (len(schema) > 16 and len(schema) * self._braced_lines > len(self.run.data)):
            return None
        table = fast_parser.parse(self.run.data, schema, partial=partial)
        return table if table is not None and self._one_a_line(table.num_rows) else None

    def _objects(self) -> tuple[list[dict[str, Any]], list[Damage]]:
        if self._parsed is None:
            try:
                objects = _decode_lines(self.run.data)
            except fast_parser.REFUSED:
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


def _sparseness(head: bytes) -> int:
    """Return about how many times its text a row takes up in Arrow, which has room for each key that it lacks."""
    if head.count(b"\n") <= _SPARSE:
        return 1
    try:
        rows = _decode_lines(head[: head.rfind(b"\n") + 1])
    except fast_parser.REFUSED:
        return 1
    times = len(set[str]().union(*rows)) * len(rows) // max(sum(map(len, rows)), 1)
    return min(times, 64) if times > _SPARSE else 1


class JsonlReader(Reader):
    @cached_property
    def _text(self) -> TextFile:
        return TextFile(self.file, self.options.get("encoding"), head_bytes=4 * KIB)

    @cached_property
    def _holds_values(self) -> bool:
        return document.holds_values(self._text)

    @cached_property
    def _is_document(self) -> bool:
        return bool(self.options.get("field")) or (document.is_document(self._text) and not self._holds_values)

    @property
    def splittable(self) -> bool:
        if self._text.named_codec or not self._text.name.endswith(".json"):
            return self._text.named_codec is None
        try:
            return not self._is_document
        except Damaged:
            return False

    @property
    def enterable(self) -> bool:
        return self._text.seekable and not self._is_document

    @property
    def codec_of_lines(self) -> str | None:
        """The compression of a file whose rows are its lines as they stand."""
        text = self._text
        return text.codec if text.codec and text.is_verbatim and not self._is_document else None

    def declared_schema(self) -> pa.Schema | None:
        packed = self.options.get("schema")
        return unpack_schema(base64.b64decode(packed)) if packed else None

    def notes(self) -> list[str]:
        return self._first_look.notes

    def guessed_options(self) -> dict[str, Any]:
        return self._first_look.options

    @cached_property
    def _first_look(self) -> Unfolded:
        if not self._may_be_one_object:
            return Unfolded(None)
        return replace(self._unfolded(self._runs(Reading()))[0], lines=None)

    @property
    def _may_be_one_object(self) -> bool:
        named = self._text.name.endswith(".json") or "orient" in self.options
        return named and not self.options.get("field") and self._text.head.lstrip().startswith(b"{")

    def _runs(self, reading: Reading) -> Iterator[LineRun | Damage]:
        text = self._text
        text.expect(reading)
        if not reading.start:
            document.refuse_preamble(text)
        if self._is_document:
            return document.item_runs(text, self.options.get("field"), reading)
        runs = line_runs(text, reading)
        return document.as_objects(runs) if self._holds_values else runs

    def _unfolded(self, runs: Iterator[LineRun | Damage]) -> tuple[Unfolded, Iterator[LineRun | Damage]]:
        """Take the runs from the start of the file, and swap one object that holds many rows for those rows."""
        first = next(runs, None)
        if not isinstance(first, LineRun):
            return Unfolded(None), chain([first] if first else [], runs)
        taken: list[LineRun | Damage] = [first]
        text = bytes(first.data).strip()
        alone = b"\n" not in text
        if alone and self._text.seekable and not self._is_document:
            # The range may end before the file does.
            end = first.offset + len(first.data)
            alone = end >= self.file.size_bytes or not self.file.read(end, end + KIB).strip()
        elif alone:
            taken += islice(runs, 1)
            alone = all(isinstance(run, LineRun) and not bytes(run.data).strip() for run in taken[1:])
        found = unfold(self.file.url, text, self.options.get("orient")) if alone else Unfolded(None)
        if found.lines is None:
            return found, chain(taken, runs)
        parts = iter([(b"\n".join([*found.lines, b""]), self.file.size_bytes)])
        return found, document.as_objects(cut_runs(self.file.url, parts, Reading(), "item"))

    def blocks(self, reading: Reading) -> Iterator[Block]:
        self._text.expect(reading)
        declared, sparseness = self.declared_schema(), _sparseness(self._text.head)
        block_bytes = max(reading.block_bytes // sparseness, _LEAST_BLOCK_BYTES)
        runs = self._runs(replace(reading, block_bytes=block_bytes) if block_bytes < reading.block_bytes else reading)
        surrogates = self.options.get("surrogates")
        if surrogates not in (None, "keep", "replace"):
            raise Unsupported(f"The option `surrogates` is keep or replace, and {surrogates!r} was given.")
        if not reading.start and not reading.midway and self._may_be_one_object:
            runs = self._unfolded(runs)[1]
        for run in runs:
            if isinstance(run, Damage):
                yield damaged_block(run)
                continue
            if surrogates == "replace":
                run = replace(run, data=memoryview(json_values.without_lone_surrogates(run.data)))
            weight_bytes = len(run.data) * sparseness
            yield JsonBlock(run.stored_bytes, weight_bytes, self.file.url, run, declared)
