"""Exact dedup: within each split, keeping the first row that has each value."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Meta
from numpy.typing import NDArray

from corpusdock.base.errors import UsageError
from corpusdock.formats.bytes.digests import sha256_of_each
from corpusdock.formats.schema.json_text import json_text
from corpusdock.formats.schema.shapes import empty_table
from corpusdock.steps.base import CorpusStep, Keys, Sql, Verdict
from corpusdock.steps.select_list import Item, check_items, columns_of, listed_items, values_of

_DIGEST = ("rest", "key")
"""The first 128 bits of a SHA-256. A faster hash has collisions that anyone can make, and each would lose a row."""
_BYTES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


class Dedup(CorpusStep, frozen=True):
    """Keep the first row with each value."""

    name: ClassVar[str] = "dedup"
    holds_lock: ClassVar[bool] = False

    column: Annotated[
        Sql | tuple[str, ...],
        Meta(description="A column, a nested field or SQL such as lower(text), or a list of them."),
    ] = "text"

    @property
    def key_bytes(self) -> int:
        return 24

    @property
    def counted_as(self) -> str:
        return "duplicates"

    def _items(self, names: Sequence[str]) -> list[Item]:
        items: list[Item] = []
        for text in [self.column] if isinstance(self.column, str) else self.column:
            items += [(text,)] if text in names else listed_items(text, tuple(names), "dedup")
        return items

    def columns(self, names: Sequence[str]) -> list[str] | None:
        return columns_of(self._items(names), names)

    def check(self, schema: pa.Schema) -> None:
        if not self._items(schema.names):
            raise UsageError("needs a column.", option="dedup")
        check_items(self._items(schema.names), schema)
        self.keys(empty_table(schema), np.empty(0, np.uint64))

    def keys(self, table: pa.Table, ids: Keys) -> pa.Table:
        """A null is no value, so a row with only nulls gets no key and is always kept."""
        columns = [_content(values_of(item, table, "dedup")) for item in self._items(table.column_names)]
        present = np.logical_or.reduce([np.array(pc.is_valid(column), bool) for column in columns])
        names = list(map(str, range(len(columns))))
        values = columns[0] if len(columns) == 1 else pa.table(columns, names).to_struct_array()
        words = _digests(values, present).view("<u8")
        return pa.table({"id": ids[present], **{name: words[:, index] for index, name in enumerate(_DIGEST)}})

    def judge(self, tables: Iterator[pa.Table]) -> Iterator[Verdict]:
        # A value that repeats very often runs on into the next table, so the rows kept for the last key go with it.
        carried: list[pa.Table] = []
        for table in tables:
            rows = candidates(pa.concat_tables([*carried, table]), ("id", *_DIGEST))
            ids, splits, keys = (rows[name].to_numpy() for name in ("id", "split", "key"))
            same_as_previous = np.logical_and.reduce([np.diff(rows[name].to_numpy()) == 0 for name in _DIGEST])
            repeats = np.insert(same_as_previous & (np.diff(splits) == 0), 0, False)
            crossings = np.flatnonzero(same_as_previous & ~repeats[1:]) + 1
            if carried:
                crossings = crossings[~np.isin(ids[crossings], carried[0]["id"].to_numpy())]
            shared = Counter(zip(splits[crossings - 1].tolist(), splits[crossings].tolist(), strict=True))
            firsts = np.maximum.accumulate(np.where(repeats, 0, np.arange(len(ids))))
            yield Verdict(ids[repeats], ids[firsts[repeats]], shared)
            carried = [rows.filter(~repeats & (keys == keys[-1]))]


def _content(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A media file is the same whatever it is called. Its path counts only where its bytes are absent."""
    if not pa.types.is_struct(values.type) or set(values.type.names) != {"bytes", "path"}:
        return values
    return pc.coalesce(*(pc.struct_field(values, name).cast(pa.large_binary()) for name in ("bytes", "path")))


def _digests(values: pa.ChunkedArray, wanted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    chunks = [(chunk if chunk.type in _BYTES else json_text(chunk)).cast(pa.large_binary()) for chunk in values.chunks]
    spelt = pa.chunked_array(chunks, pa.large_binary())
    digests = map(sha256_of_each, (spelt if wanted.all() else spelt.filter(wanted)).chunks)
    return np.concatenate([np.empty((0, 32), np.uint8), *digests])


def candidates(table: pa.Table, order: Sequence[str]) -> pa.Table:
    """Return the rows that share a key with another, or have the last key, sorted with the last of `order` first."""
    keys = table["key"].to_numpy()
    ranked = np.argsort(keys)
    same = np.diff(keys[ranked]) == 0
    found = table.take(ranked[np.append(same, True) | np.insert(same, 0, False)])
    return found.take(np.lexsort([found[name].to_numpy() for name in order]))
