"""Finding a split's one schema for as little reading as will do, and what its columns mean."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from corpusdock.base.errors import Damaged
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB
from corpusdock.corpus.rows import cache
from corpusdock.corpus.rows.access import scan_shape
from corpusdock.corpus.sampling.sampler import PROBES, take_sample
from corpusdock.formats.schema.features import Feature, features_of, with_features
from corpusdock.formats.schema.shapes import Shape, empty_table, join_rows, pack_shape, shape_of_table, unpack_shape
from corpusdock.formats.slices import DataFile, Slice, open_reader
from corpusdock.stores import Store

_SCANNED_WHOLE_BYTES = 64 * MIB


def is_small(store: Store, files: Sequence[DataFile]) -> bool:
    """Whether reading every row takes no more than a moment."""
    few = len(files) <= (256 if store.remote else 5000)
    return few and sum(file.entry.size_bytes for file in files) <= _SCANNED_WHOLE_BYTES


def likely_shape(store: Store, files: Sequence[DataFile]) -> Shape:
    """Return the shape of every row where that is cheap or remembered, and otherwise that of a sample."""
    if is_small(store, files):
        return whole_shape(store, files)
    if cache.recall([_hint_key(store, files)], bool) and (remembered := _recall(_key(store, files))) is not None:
        return remembered
    step = -(-len(files) // (2 * PROBES if store.remote else 500))
    declared = _declared(store, [*files[::step], files[-1]])
    return join_rows(declared) if declared else take_sample(store, files).shape()


def whole_shape(
    store: Store, files: Sequence[DataFile], progress: Callable[[int], object] = lambda done: None
) -> Shape:
    """Return the shape that holds every row, from footers alone where they agree on each column's type."""
    key = _key(store, files)
    shape = _recall(key)
    if shape is None:
        declared = _declared(store, files)
        shape = join_rows(declared or [])
        if not declared or any(field.declared is None and not field.empty for field in (shape.fields or {}).values()):
            shape = join_rows([shape, scan_shape(store, map(Slice, files), progress=progress)])
        cache.remember({key: pack_shape(shape), _hint_key(store, files): True})
    return shape


def is_declared(store: Store, files: Sequence[DataFile]) -> bool:
    """Whether the first file states its schema, so that no row need be read for it."""
    return _declared(store, files[:1]) is not None


def _key(store: Store, files: Sequence[DataFile]) -> bytes:
    return cache.digest("shape", [cache.file_key(store, file) for file in files])


def _hint_key(store: Store, files: Sequence[DataFile]) -> bytes:
    """Kept beside a shape, so that a `_key`, which looks at every file, is worked out only if it may be of use."""
    return cache.digest("has a shape", len(files), [cache.file_key(store, file) for file in files[:1]])


def _recall(key: bytes) -> Shape | None:
    packed = cache.recall([key], dict[str, Any]).get(key)
    return None if packed is None else unpack_shape(packed)


def _declared(store: Store, files: Sequence[DataFile]) -> list[Shape] | None:
    """Return the different shapes that the files state, or None if any states none."""

    def read(file: DataFile) -> pa.Schema | None:
        try:
            return open_reader(store, file).declared_schema()
        except Damaged:
            return pa.schema([])  # Whoever reads its rows is told.

    schemas: dict[bytes, pa.Schema] = {}
    # The first is read alone, since most formats answer None for every file.
    rest = ordered_map(read, files[1:], 32) if store.remote else map(read, files[1:])
    for schema in chain(map(read, files[:1]), rest):
        if schema is None:
            return None
        schemas[schema.serialize().to_pybytes()] = schema
    return [shape_of_table(empty_table(schema)) for schema in schemas.values()] or None


def described(schema: pa.Schema, card_features: list[Any]) -> dict[str, Feature]:
    """Return the features of each column that has one. What the files state wins over what the card does."""
    from_card = with_features(schema, _named(card_features, 0))
    features: dict[str, Feature] = {}
    for field in schema:
        plain, own, told = (
            features_of(pa.schema([field], metadata)) for metadata in (None, schema.metadata, from_card.metadata)
        )
        features |= (own if own != plain else told) or {}
    return features


def _named(items: Any, depth: int) -> dict[str, Any]:
    return {str(item.get("name")): _feature(item, depth) for item in items[:10_000] if isinstance(item, dict)}


def _feature(spelt: Any, depth: int) -> Any:
    """Turn a card's spelling of a feature into that of a schema's metadata, as far as it says more than a type."""
    if depth > 4:
        return {}
    if isinstance(spelt, list):
        return _named(spelt[:100] if depth > 2 else spelt, depth + 1)
    if isinstance(spelt, str):
        return {"_type": spelt.capitalize()}
    if not isinstance(spelt, dict):
        return {}
    if isinstance(label := spelt.get("class_label"), dict) and isinstance(names := label.get("names"), list | dict):
        names = [names.get(str(n), names.get(n)) for n in range(len(names))] if isinstance(names, dict) else names
        return {"_type": "ClassLabel", "names": [str(name) for name in names if not isinstance(name, list | dict)]}
    for key in ("list", "large_list", "sequence"):
        if key in spelt:
            return {"_type": "Sequence", "feature": _feature(spelt[key], depth + 1)}
    inner = spelt.get("dtype", spelt.get("struct"))
    return _feature(inner, depth + 1) if inner else _feature(next(iter(spelt), None), depth)
