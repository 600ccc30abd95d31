"""Values as short plain text, for a grid or a terminal. Only what is shown is shortened."""

import pyarrow as pa
import pyarrow.compute as pc

from corpusdock.base.units import format_size
from corpusdock.formats.json_text import is_list, json_text

_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())
_STRING = (pa.string(), pa.large_string(), pa.string_view())


def cells(column: pa.ChunkedArray, width: int = 200) -> list[str | None]:
    """Return each value in at most `width` characters, or None for a null."""
    return [
        text if text is None or len(text) <= width else text[: width - 1] + "…"
        for chunk in column.chunks
        for text in pc.utf8_slice_codeunits(_text(_abridged(chunk, width)), 0, width + 1).to_pylist()
    ]


def _text(array: pa.Array) -> pa.Array:
    if array.type in _STRING:
        return array.cast(pa.large_string())
    text = json_text(array)
    return pc.utf8_trim(text, '"') if pa.types.is_temporal(array.type) or pa.types.is_decimal(array.type) else text


def _abridged(array: pa.Array, width: int) -> pa.Array:
    """Drop what could never be shown, so that a cell of many megabytes is not spelt out first."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _abridged(array.dictionary_decode(), width)
    if kind in _BINARY:
        sizes = pc.binary_length(array.cast(pa.large_binary())).to_pylist()
        return pa.array([None if size is None else f"<{format_size(size)}>" for size in sizes], pa.string())
    if kind in _STRING:
        return pc.utf8_slice_codeunits(array.cast(pa.large_string()), 0, width + 1)
    if pa.types.is_struct(kind) and kind.num_fields:
        children = [_abridged(child, width) for child in array.flatten()]
        return pa.StructArray.from_arrays(children, kind.names, mask=array.is_null())
    if is_list(kind):
        short = pc.list_slice(array.cast(pa.large_list(kind.value_field)), 0, width // 2 + 1)
        return pa.LargeListArray.from_arrays(short.offsets, _abridged(short.values, width), mask=array.is_null())
    return array
