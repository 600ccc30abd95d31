"""Thrift's compact protocol, enough to move the offsets in a Parquet footer.

A struct is `{field id: (type, value)}` and a list is `(item type, items)`, so fields that are not understood
pass through unchanged.
"""

from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)

Fields = dict[int, tuple[int, Any]]


def read_struct(data: bytes) -> Fields:
    """Parse the struct at the start of `data`, or raise `ValueError`."""
    return read_struct_at(data, 0)[0]


def read_struct_at(data: bytes, at: int) -> tuple[Fields, int]:
    """Return the struct at an offset and where it ends, or raise `ValueError`."""
    try:
        return _read(data, at, STRUCT)
    except (IndexError, RecursionError):
        raise ValueError("The Thrift data is cut short or nested too deeply.") from None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7


def _read(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        value, at = _varint(data, at)
        return (value >> 1) ^ -(value & 1), at
    if kind == STRUCT:
        fields: Fields = {}
        number = 0
        while header := data[at]:
            kind = header & 15
            number, at = (number + (header >> 4), at + 1) if header >> 4 else _read(data, at + 1, I16)
            item, at = (None, at) if kind in (TRUE, FALSE) else _read(data, at, kind)
            fields[number] = (kind, item)
        return fields, at + 1
    if kind in (LIST, SET):
        kind, count = data[at] & 15, data[at] >> 4
        count, at = _varint(data, at + 1) if count == 15 else (count, at + 1)
        items = []
        for _ in range(count):
            item, at = _read(data, at, kind)
            items.append(item)
        return (kind, items), at
    if kind == BINARY:
        size, at = _varint(data, at)
    elif kind in (TRUE, FALSE, BYTE, DOUBLE):
        size = 8 if kind == DOUBLE else 1
    else:
        raise ValueError(f"Parquet does not use the Thrift type {kind}.")
    if at + size > len(data):
        raise IndexError
    return data[at : at + size], at + size


def write_struct(fields: Fields) -> bytes:
    out = bytearray()
    _write(out, STRUCT, fields)
    return bytes(out)


def _write_varint(out: bytearray, value: int) -> None:
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)


def _write(out: bytearray, kind: int, value: Any) -> None:
    if I16 <= kind <= I64:
        _write_varint(out, value << 1 if value >= 0 else ~(value << 1))
    elif kind == STRUCT:
        last = 0
        for number, (kind, item) in sorted(value.items()):
            if 0 < number - last < 16:
                out.append((number - last) << 4 | kind)
            else:
                out.append(kind)
                _write(out, I16, number)
            if kind not in (TRUE, FALSE):
                _write(out, kind, item)
            last = number
        out.append(0)
    elif kind in (LIST, SET):
        kind, items = value
        out.append(min(len(items), 15) << 4 | kind)
        if len(items) >= 15:
            _write_varint(out, len(items))
        for item in items:
            _write(out, kind, item)
    else:
        if kind == BINARY:
            _write_varint(out, len(value))
        out += value
