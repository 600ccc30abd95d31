"""The bounds that a Parquet footer states for each row group."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from corpusdock.formats.conditions import Bounds
from corpusdock.formats.parquet.footer import Footer

_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}

_Ends = Callable[[Any], tuple[Any, Any]]


def bounds_of(footer: Footer, groups: Sequence[int], field: pa.Field) -> Bounds | None:
    """Return the bounds of a column that is not nested, in its own type."""
    metadata = footer.metadata
    leaves = [index for index, leaf in enumerate(metadata.schema) if leaf.path == field.name]
    if len(leaves) != 1 or pa.types.is_nested(field.type):
        return None
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    ends_of = _ends_of(kind, metadata.schema.column(leaves[0]))
    least, greatest, has_nulls, has_values = [], [], [], []
    for group, chunk in zip(map(metadata.row_group, groups), footer.chunks(groups, leaves), strict=True):
        stated = chunk.statistics
        low, high = ends_of(stated) if ends_of and stated is not None and stated.has_min_max else (None, None)
        nulls = stated.null_count if stated is not None and stated.has_null_count else None
        least.append(low)
        greatest.append(high)
        has_nulls.append(None if nulls is None else nulls > 0)
        has_values.append(None if nulls is None else nulls != group.num_rows)
    kind = kind if ends_of else pa.null()
    flags = pa.array(has_nulls, pa.bool_()), pa.array(has_values, pa.bool_())
    return Bounds(pa.array(least, kind), pa.array(greatest, kind), *flags)


def _ends_of(kind: pa.DataType, leaf: Any) -> _Ends | None:
    if pa.types.is_integer(kind):
        return lambda stated: (stated.min, stated.max)
    if kind in (pa.float32(), pa.float64()):
        # Statistics leave out NaN, which SQL holds to be the greatest value.
        return lambda stated: (None if math.isnan(stated.min) else stated.min, None)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return lambda stated: (_text(stated.min_raw), _text(stated.max_raw))
    unit = _UNITS.get(json.loads(leaf.logical_type.to_json()).get("timeUnit"))
    if kind == pa.date32() or (pa.types.is_timestamp(kind) and kind.unit == unit):
        return lambda stated: (stated.min_raw, stated.max_raw)
    return None


def _text(raw: bytes) -> str | None:
    """A bound may have been cut in the middle of a character."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return None
