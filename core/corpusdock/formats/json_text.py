"""Arrow values as JSON text, a column at a time.

Bytes become base64, times ISO 8601, decimals strings, and maps lists of pairs. NaN and the infinities are spelt as
Python spells them, since JSON has no way of its own.
"""

import base64
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusdock.base.errors import Unsupported

TEXT = pa.large_string()
DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def is_json(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.JsonType)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(kind)


def concat(*parts: pa.Array | str) -> pa.Array:
    """Join arrays and constants row by row. A null in any part gives a null."""
    return pc.binary_join_element_wise(*(pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*parts, "")))


def value_bytes(array: pa.Array) -> memoryview:
    """Return the values of a large string or large binary array end to end, without copying them."""
    _, offsets, data = array.buffers()
    if data is None or not len(array):
        return memoryview(b"")
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)
    return memoryview(data).cast("B")[bounds[0] : bounds[-1]]


def json_lines(table: pa.Table) -> memoryview:
    """Return a line of JSON for each row."""
    if not table.num_columns or not table.num_rows:
        return memoryview(b"{}\n" * table.num_rows)
    columns = [pa.concat_arrays([json_text(chunk) for chunk in column.chunks]) for column in table.columns]
    return value_bytes(_objects(table.column_names, columns, "}\n"))


def json_text(array: pa.Array) -> pa.Array:
    """Return each value as JSON, in a large string array. A null stays a null."""
    kind, types = array.type, pa.types
    if is_json(kind):
        # In valid JSON a line break can only be spacing.
        return pc.replace_substring_regex(array.storage.cast(TEXT), r"[\r\n]+", " ")
    if isinstance(kind, pa.UuidType):
        return _each(array, str)
    if isinstance(kind, pa.BaseExtensionType):
        return json_text(array.storage)
    if types.is_dictionary(kind):
        return json_text(array.dictionary).take(array.indices)
    if types.is_null(kind) or types.is_boolean(kind) or types.is_integer(kind):
        return array.cast(TEXT)
    if types.is_floating(kind):
        return _floats(array)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return _strings(array.cast(TEXT))
    if types.is_struct(kind):
        objects = _objects(kind.names, [json_text(child) for child in array.flatten()], "}")
        return pc.if_else(array.is_valid(), objects, None)
    if types.is_map(kind):
        entries = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, items = (json_text(child).fill_null("null") for child in entries.flatten().flatten())
        return _lists(entries, concat("[", keys, ",", items, "]"))
    if is_list(kind) or types.is_list_view(kind) or types.is_large_list_view(kind):
        return _lists(array, json_text(array.flatten()))
    return _quoted(array)


def _quoted(array: pa.Array) -> pa.Array:
    kind, types = array.type, pa.types
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return _each(array, lambda value: base64.b64encode(value).decode())
    if types.is_decimal(kind):
        return _each(array, lambda value: format(value, "f"))
    if types.is_time(kind):
        return concat('"', array.cast(TEXT), '"')
    if types.is_timestamp(kind) or types.is_date(kind):
        # NumPy prints every year; pyarrow and Python stop at 9999.
        unit = kind.unit if types.is_timestamp(kind) else "D"
        ticks = array.view(pa.int64()) if unit != "D" else array.cast(pa.date32()).view(pa.int32())
        moments = ticks.fill_null(0).to_numpy().astype(f"datetime64[{unit}]")
        text = pa.array(np.datetime_as_string(moments), TEXT, mask=array.is_null().to_numpy(zero_copy_only=False))
        return concat(
            '"', pc.replace_substring_regex(text, r"\.0+$", ""), '+00:00"' if getattr(kind, "tz", "") else '"'
        )
    if types.is_duration(kind):
        digits = DIGITS[kind.unit]
        return _each(array.view(pa.int64()), lambda n: f"{'-' * (n < 0)}PT{Decimal(abs(n)).scaleb(-digits):f}S")
    raise Unsupported(f"Values of type {kind} cannot be written as JSON.")


def _each(array: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if value is None else f'"{spell(value)}"' for value in array.to_pylist()], TEXT)


def _floats(array: pa.Array) -> pa.Array:
    array = array.cast(pa.float64())
    text = array.cast(TEXT)
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    if pc.any(whole).as_py():
        text = pc.if_else(whole, concat(text, ".0"), text)
    if pc.all(pc.is_finite(array)).as_py() is False:
        text = pc.replace_substring(pc.replace_substring_regex(text, "-?nan", "NaN"), "inf", "Infinity")
    return text


def _strings(text: pa.Array) -> pa.Array:
    codes = np.frombuffer(value_bytes(text), np.uint8)
    special = np.flatnonzero(np.bincount(codes[(codes < 32) | (codes == 34) | (codes == 92)]))
    # The backslash has the highest code, and must go first.
    for character in map(chr, special[::-1]):
        text = pc.replace_substring(text, character, json.dumps(character)[1:-1])
    return concat('"', text, '"')


def _lists(array: pa.Array, items: pa.Array) -> pa.Array:
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    offsets = pa.array(np.concatenate([[0], lengths.cumsum()]), pa.int64())
    lists = pa.LargeListArray.from_arrays(offsets, items.fill_null("null"), mask=array.is_null())
    return concat("[", pc.binary_join(lists, pa.scalar(",", TEXT)), "]")


def _objects(names: list[str], values: list[pa.Array], end: str) -> pa.Array:
    parts: list[pa.Array | str] = ["{"]
    for index, (name, text) in enumerate(zip(names, values, strict=True)):
        parts += ["," * (index > 0) + json.dumps(name, ensure_ascii=False) + ":", text.fill_null("null")]
    return concat(*parts, end)
