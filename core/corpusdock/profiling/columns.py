"""Profiling columns, a batch at a time.

Numbers and times are counted as they are. Any other value is counted by the hash of its content, as dedup compares it,
and its length is counted beside that.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpusdock.base.cached import cached_property
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import MIB
from corpusdock.formats.schema.cells import short_texts, type_name
from corpusdock.formats.schema.json_text import DIGITS, TEXT, is_json, is_list, json_text, list_items, one_array
from corpusdock.formats.schema.shapes import without_views
from corpusdock.profiling.labels import Hashes, Labels, Repeats
from corpusdock.profiling.results import Bin, ColumnStats, Measure
from corpusdock.profiling.summaries import BINS, PERCENTS, Commonest, Spread, spread_of
from corpusdock.profiling.tally import Tally
from corpusdock.queries.types import duckdb_type, is_binary, is_media, nested_types, to_duckdb
from corpusdock.steps.content_hash import column_hashes

COMMONEST = 10
MOST_CLASSES = 1000
MOST_NESTED_FIELDS = 200
"""In one column."""
_SHORT_CHARACTERS = 80
_TRIAL_VALUES = 2048
_LABELLED_VALUES = 20_000
"""Up to this many, a label for every value is cheaper than finding those that need one."""
_VALUES_IN_MEMORY = 16_000_000
_LONG = np.uint64(1)
"""The bit of a hash that marks a value too long to be shown whole."""
_STRINGS = (pa.string(), pa.large_string())

ClassNames = Mapping[tuple[str, ...], list[str]]


def _measure_of(kind: pa.DataType) -> Measure:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_duration(kind):
        return "values"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "times"
    unmeasured = types.is_boolean(kind) or types.is_null(kind) or types.is_time(kind) or isinstance(kind, pa.UuidType)
    return "categories" if unmeasured else "lengths"


def _lengths(values: pa.Array) -> pa.Array:
    kind = values.type
    if is_list(kind):
        return pc.list_value_length(values)
    if pa.types.is_map(kind):
        return pc.list_value_length(values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if is_binary(kind) or is_media(kind):
        return pc.binary_length(values.field("bytes") if kind.num_fields else values)
    text = values if kind in _STRINGS else values.storage.cast(TEXT) if is_json(kind) else json_text(values)
    return pc.utf8_length(text)


def _is_short_and_repeats(text: pa.Array) -> bool:
    head = text[:_TRIAL_VALUES]
    return bool(text.nbytes < _SHORT_CHARACTERS * len(text) and 2 * len(head.unique()) <= len(head))


def _is_blank(text: pa.Array) -> NDArray[np.bool_]:
    """Return which values are only white space. Only text that starts with some has to be read to its end."""
    blank = np.array(pc.utf8_is_space(pc.utf8_slice_codeunits(text, 0, 1)), bool)
    if blank.any():
        blank[blank] = np.array(pc.utf8_is_space(text.filter(blank)), bool)
    return blank


def _plain(array: pa.Array) -> pa.Array:
    """Return the same values in types that can be measured, hashed and spelt."""
    if any(pa.types.is_union(kind) or pa.types.is_interval(kind) for kind in nested_types(array.type)):
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], TEXT)
    array = to_duckdb(array)
    kind = without_views(pa.schema({"": array.type})).types[0]
    return array if kind == array.type else array.cast(kind)


@dataclass
class _Context:
    """What the columns of one table share."""

    class_names: ClassNames
    paths: Iterator[Path]
    room: int


class _Column:
    def __init__(self, name: str, path: tuple[str, ...], stored: pa.DataType, context: _Context) -> None:
        self.name, self.stored, self.context = name, stored, context
        self.kind = kind = _plain(pa.nulls(0, stored)).type
        self.measure = _measure_of(kind)
        self.class_names = context.class_names.get(path) if pa.types.is_integer(kind) else None
        self.is_number = self.measure in ("values", "times") and not pa.types.is_decimal(kind)
        self.measures, self.hashes = Tally(next(context.paths), context.room), Tally(next(context.paths), context.room)
        self.labels = Labels(next(context.paths), 8 * context.room)
        self.least_short = np.empty(0, np.uint64)
        """The least hashes of short values, which are the ones shown among values that come only once."""
        self.count = self.nulls = self.empty = 0
        self.not_finite = Counter[str]()
        self.decimal_ends: list[pa.Scalar] = []
        self.fields = [_Column(name + suffix, (*path, *keys), inner, context) for suffix, keys, inner in _inside(kind)]

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(16 * self.context.room)

    def add(self, array: pa.Array) -> None:
        for field, values in zip(self.fields, _values_inside(array) if self.fields else (), strict=True):
            field.add(values)
        self.count, self.nulls = self.count + len(array), self.nulls + array.null_count
        if array.null_count < len(array):
            (self._add_numbers if self.is_number else self._add_others)(array.drop_null())

    def _add_numbers(self, array: pa.Array) -> None:
        if pa.types.is_temporal(self.kind):
            array = array.view(pa.int32() if self.kind == pa.date32() else pa.int64())
        values = array.to_numpy()
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            odd, counts = np.unique(values[~finite], return_counts=True)
            self.not_finite.update(dict(zip(map(str, odd), counts.tolist(), strict=True)))
            values = values[finite]
        self.measures.add(values)

    def _add_others(self, array: pa.Array) -> None:
        # Each of the values that repeat is looked at once.
        places: Any = slice(None)
        if self.kind == pa.bool_() or (self.kind in _STRINGS and _is_short_and_repeats(array)):
            encoded = array.dictionary_encode()
            array, places = encoded.dictionary, encoded.indices.to_numpy()
        lengths = _lengths(array).drop_null().to_numpy() if self.measure == "lengths" else np.empty(0, int)
        # Text has its lengths already, so only what is worth a label need be cut.
        labels = None if self.kind in _STRINGS else short_texts(array, _SHORT_CHARACTERS)
        is_long = (lengths if labels is None else pc.utf8_length(labels).to_numpy()) > _SHORT_CHARACTERS
        is_long |= is_binary(self.kind) or is_media(self.kind)
        hashes = column_hashes(pa.chunked_array([array])) & ~_LONG | is_long
        self.hashes.add(hashes[places])
        are_few = not isinstance(places, slice) or self.count <= _LABELLED_VALUES
        shown = np.ones(len(hashes), bool) if are_few else self._may_be_shown(hashes)
        labels = short_texts(array.filter(shown), _SHORT_CHARACTERS) if labels is None else labels.filter(shown)
        self.labels.add(hashes[shown], labels)
        if self.measure == "values":
            self.measures.add(array.cast(pa.float64()).to_numpy())
            ends = pa.concat_arrays([array, pa.array(self.decimal_ends, self.kind)])
            self.decimal_ends = list(pc.min_max(ends).values())
        elif self.measure == "lengths":
            self.measures.add(lengths[places])
            empty = lengths == 0
            if self.kind in _STRINGS:
                empty |= _is_blank(array)
            self.empty += int(empty[places].sum())

    def _may_be_shown(self, hashes: Hashes) -> NDArray[np.bool_]:
        """Return which values need a label: those that may repeat, and the short ones that could win a tie."""
        wins: NDArray[np.bool_] = hashes & _LONG == 0
        if len(self.least_short) == MOST_CLASSES:
            wins &= hashes < self.least_short[-1]
        self.least_short = np.union1d(self.least_short, hashes[wins])[:MOST_CLASSES]
        return self.repeats.among(hashes) | wins

    def finish(self) -> ColumnStats:
        most = MOST_CLASSES if self.class_names else BINS
        spread = spread_of(self.measures, self.measure, most, per_second=_per_second(self.kind))
        distinct, commonest, repeated = self._of_numbers(spread) if self.is_number else self._of_hashes()
        present, measure, histogram, classes = self.count - self.nulls, self.measure, spread.histogram, []
        if self.class_names:
            names = dict(zip(map(str, count()), self.class_names, strict=False))
            classes = [Bin(names.get(bar.label, bar.label), bar.count) for bar in commonest]
        elif measure == "categories" or (len(commonest) == distinct and self._is_classes(distinct, present)):
            measure, histogram, classes = "categories", commonest[:BINS], commonest
        lengths = self.measure == "lengths"
        ends, quantiles = self._spelt(spread.ends), self._spelt(spread.quantiles)
        if self.decimal_ends:
            ends = _as_json(pa.array(self.decimal_ends, self.kind))
        least, greatest = ends or (None, None)
        return ColumnStats(
            name=self.name,
            type=str(self.stored),
            type_name=type_name(self.stored),
            nulls=self.nulls,
            null_share=self.nulls / max(self.count, 1),
            distinct=distinct,
            minimum=None if lengths else least,
            maximum=None if lengths else greatest,
            mean=spread.mean,
            histogram_of=measure,
            histogram=histogram,
            commonest=commonest[:COMMONEST],
            count=self.count,
            empty=self.empty,
            duplicates=present - distinct,
            repeated=[bar for bar in repeated[:COMMONEST] if bar.count > 1],
            quantiles={f"{percent}%": value for percent, value in zip(PERCENTS, quantiles, strict=False)},
            shortest=least if lengths else None,
            longest=greatest if lengths else None,
            classes=classes,
            fields=[field.finish() for field in self.fields],
        )

    def _is_classes(self, distinct: int, present: int) -> bool:
        """Whether short values repeat as the names of classes do. A few rows show it by any repeat at all."""
        if self.measure != "lengths" or (self.kind.num_fields and not is_json(self.kind)):
            return False
        return pa.types.is_dictionary(self.stored) or distinct <= present / 2 or distinct < present <= BINS

    def _spelt(self, values: list[Any]) -> list[Any]:
        """Return values of the tally of measures as JSON gives them."""
        if not values:
            return []
        array = pa.array(np.array(values))
        return _as_json(array.view(self.kind) if pa.types.is_temporal(self.kind) else array)

    def _of_numbers(self, spread: Spread) -> tuple[int, list[Bin], list[Bin]]:
        values = list(spread.commonest.values)
        labels = map(str, self._spelt(values) if pa.types.is_temporal(self.kind) else values)
        bars = [*map(Bin, labels, spread.commonest.counts.tolist()), *(Bin(*item) for item in self.not_finite.items())]
        bars.sort(key=lambda bar: -bar.count)
        return spread.distinct + len(self.not_finite), bars, bars

    def _of_hashes(self) -> tuple[int, list[Bin], list[Bin]]:
        """Return how many values are distinct, the commonest short ones, and the commonest of all."""
        distinct, short, every = 0, Commonest(MOST_CLASSES), Commonest(COMMONEST)
        for hashes, counts in self.hashes.counts():
            distinct += len(hashes)
            is_short, repeats = hashes & _LONG == 0, counts > 1
            short.add((hashes[is_short], counts[is_short]))
            every.add((hashes[repeats], counts[repeats]))
        return distinct, self._bars(short, MOST_CLASSES if distinct <= MOST_CLASSES else COMMONEST), self._bars(every)

    def _bars(self, found: Commonest, most: int = COMMONEST) -> list[Bin]:
        labels = self.labels.of(found.values[:most])
        if isinstance(self.kind, pa.UuidType):
            labels = [label.strip('"') for label in labels]
        labels = [text if len(text) <= _SHORT_CHARACTERS else text[: _SHORT_CHARACTERS - 1] + "…" for text in labels]
        return sorted(map(Bin, labels, found.counts.tolist()), key=lambda bar: (-bar.count, bar.label))


def _as_json(array: pa.Array) -> list[Any]:
    return [json.loads(text) for text in json_text(array).to_pylist()]


def _per_second(kind: pa.DataType) -> float | None:
    if pa.types.is_date(kind):
        return 1 / 86_400 if kind == pa.date32() else 1000
    return 10.0 ** DIGITS[kind.unit] if pa.types.is_timestamp(kind) or pa.types.is_duration(kind) else None


def _inside(kind: pa.DataType) -> list[tuple[str, tuple[str, ...], pa.DataType]]:
    """Return each nested field's suffix, keys and type. The numbers of a vector are too many, and say little."""
    if sum(1 for _ in nested_types(kind)) > MOST_NESTED_FIELDS + 1 or is_media(kind):
        return []
    if pa.types.is_struct(kind):
        return [(f".{field.name}", (field.name,), field.type) for field in kind]
    return [("[]", (), kind.value_type)] if is_list(kind) and not pa.types.is_floating(kind.value_type) else []


def _values_inside(array: pa.Array) -> list[pa.Array]:
    return list(array.flatten()) if pa.types.is_struct(array.type) else [list_items(array)]


class TableProfile:
    """What does not fit in memory goes to files in `folder`."""

    def __init__(self, schema: pa.Schema, class_names: ClassNames, folder: Path) -> None:
        fields = sum(min(len([*nested_types(duckdb_type(kind))]), MOST_NESTED_FIELDS) for kind in schema.types)
        room = min(max(_VALUES_IN_MEMORY // max(2 * fields, 1), 1000), _VALUES_IN_MEMORY // 8)
        context = _Context(class_names, (folder / str(number) for number in count()), room)
        self.columns = [_Column(field.name, (field.name,), field.type, context) for field in schema]
        self.rows = 0

    def add(self, table: pa.Table | None) -> bool:
        """Profile some more rows. Return False for None, which marks their end."""
        if table is None:
            return False
        self.rows += table.num_rows

        def add(place: int) -> None:
            self.columns[place].add(_plain(one_array(table[place])))

        places = range(table.num_columns if table.num_rows else 0)
        # Threads are worth starting only for large batches.
        list(ordered_map(add, places, cores(), len(places)) if table.nbytes > MIB else map(add, places))
        return True

    def finish(self) -> list[ColumnStats]:
        return list(ordered_map(_Column.finish, self.columns, cores()))
