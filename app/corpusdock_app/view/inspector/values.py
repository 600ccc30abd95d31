"""Walking into a value without converting it. Importing this loads Arrow, so only the helper does."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import msgspec
import pyarrow as pa

import corpusdock as cd
from corpusdock_app.view.media import bytes_in
from corpusdock_app.view.rows.blocks import CELL_CHARACTERS, one_line, shown

MOST_JSON_BYTES = 8_000_000
"""Larger JSON is paged as text. Taking it apart would need many times its size."""

_OPENS_JSON = re.compile(rb"\s*[\[{]")
_members = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])


@dataclass(frozen=True)
class Json:
    """JSON as it was spelt, so that no number is rounded."""

    raw: memoryview


Value: TypeAlias = "pa.Array | Json"
"""An array here has one item, and shares the memory of its table."""


def plain(array: pa.Array) -> Value:
    """Take off the wrappers that do not change what a value is."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return plain(array.dictionary_decode())
    if isinstance(kind, pa.JsonType) and array[0].is_valid:
        return Json(_buffer(array.storage[0]))
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return plain(array.storage)
    return array


def _buffer(scalar: pa.Scalar) -> memoryview:
    return memoryview(buffer).cast("B") if (buffer := scalar.as_buffer()).size else memoryview(b"")


def row_of(table: pa.Table, row: int) -> pa.Array:
    columns = [next(chunk for chunk in column.slice(row, 1).chunks if len(chunk)) for column in table.columns]
    return pa.StructArray.from_arrays(columns, table.column_names) if columns else pa.array([{}], pa.struct([]))


def is_null(value: Value) -> bool:
    return bytes(value.raw[:5]) == b"null" if isinstance(value, Json) else not value[0].is_valid


def string_of(value: Value) -> memoryview | None:
    """Return a string as UTF-8, or None for any other value."""
    if not isinstance(value, Json):
        return _buffer(value[0]) if isinstance(value[0], pa.StringScalar) and value[0].is_valid else None
    if bytes(value.raw[:1]) == b'"' and len(value.raw) <= MOST_JSON_BYTES:
        return memoryview(json.loads(bytes(value.raw)).encode(errors="backslashreplace"))
    return None


def binary_of(value: Value) -> memoryview | None:
    return None if isinstance(value, Json) else bytes_in(value[0])


def items_of(value: Value) -> pa.Array | None:
    return value[0].values if not isinstance(value, Json) and isinstance(value[0], pa.ListScalar) else None


def _json_in(value: Value) -> memoryview | None:
    """Return the JSON that a value is, or that a string seems to hold."""
    raw = value.raw if isinstance(value, Json) else string_of(value)
    return raw if raw and len(raw) <= MOST_JSON_BYTES and _OPENS_JSON.match(raw) else None


def members(value: Value, start: int = 0, count: int = 0) -> tuple[int, list[tuple[str, Value]]]:
    """Return how many members a value has, and some of them with their names."""
    if raw := _json_in(value):
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            found = _members.decode(raw)
            pairs = islice(found.items() if isinstance(found, dict) else enumerate(found), start, start + count)
            return len(found), [(str(name), Json(memoryview(item))) for name, item in pairs]
    if isinstance(value, Json) or is_null(value):
        return 0, []
    if (items := items_of(value)) is not None:
        return len(items), [(str(n), plain(items.slice(n, 1))) for n in range(len(items))[start : start + count]]
    if pa.types.is_struct(kind := value.type):
        places = range(kind.num_fields)[start : start + count]
        return kind.num_fields, [(kind.field(n).name, plain(value.field(n))) for n in places]
    return 0, []


def summary(value: Value) -> str | None:
    if is_null(value):
        return None
    if isinstance(value, Json):
        head = string_of(value) or value.raw
        return one_line(bytes(head[: 4 * CELL_CHARACTERS]).decode(errors="ignore")[:CELL_CHARACTERS])
    return shown("", pa.chunked_array([value]))[1][0]


def text_of(value: Value) -> memoryview:
    """Return a string as it is, and any other value as JSON that is laid out if it is small."""
    if (text := string_of(value)) is not None:
        return text
    if is_null(value):
        return memoryview(b"null")
    if isinstance(value, Json):
        raw = value.raw
    else:
        width = MOST_JSON_BYTES if value.nbytes <= MOST_JSON_BYTES // 8 else 2000
        raw = memoryview((cd.cells(pa.chunked_array([value]), width)[0] or "").encode())
    if len(raw) <= MOST_JSON_BYTES and _OPENS_JSON.match(raw):
        with suppress(msgspec.DecodeError, RecursionError):
            return memoryview(msgspec.json.format(raw, indent=2))
    return raw


def whole(value: Value) -> memoryview:
    """Return all of a value as it would be saved: bytes and strings as they are, and the rest as JSON."""
    for found in (binary_of(value), string_of(value)):
        if found is not None:
            return found
    return value.raw if isinstance(value, Json) else cd.json_lines(pa.table({"": value}))[len(b'{"":') : -2]
