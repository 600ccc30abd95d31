"""Keeping, renaming and computing columns."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import pyarrow as pa
from msgspec import Meta

from corpusdock.base.errors import UsageError
from corpusdock.corpus.rows.access import choose
from corpusdock.formats.schema.features import stated_features, with_features
from corpusdock.steps.base import Result, RowStep, Sql
from corpusdock.steps.select_list import SelectList, check_items, columns_of, plain_list, select_list, values_of


class Select(RowStep, frozen=True):
    """Keep, rename or compute columns."""

    name: ClassVar[str] = "select"
    holds_lock: ClassVar[bool] = False

    keep: Annotated[Sql | tuple[str, ...], Meta(description="A list of columns, or SQL such as: *, lower(url) AS key")]

    @property
    def changes_columns(self) -> bool:
        return True

    def _list(self, names: Sequence[str]) -> SelectList:
        return select_list(self.keep, tuple(names)) if isinstance(self.keep, str) else plain_list(self.keep)

    def kept_columns(self, names: Sequence[str]) -> list[str]:
        return list(self._list(names).items)

    def keeps_unknown_columns(self, names: Sequence[str]) -> bool:
        return self._list(names).starred

    def columns(self, names: Sequence[str]) -> list[str] | None:
        return columns_of(self._list(names).changed().values(), names)

    def check(self, schema: pa.Schema) -> None:
        chosen = self._list(schema.names)
        if not chosen.items:
            raise UsageError("Choose at least one column.")
        # A misspelt name would let through the very column that was to be left out.
        choose(schema, chosen.excluded)
        check_items(chosen.items.values(), schema)

    def apply(self, table: pa.Table) -> Result:
        changed = self._list(table.column_names).changed()
        columns = {name: values_of(item, table, "select") for name, item in changed.items()}
        if not changed or not (stated := stated_features(table.schema.metadata)):
            return Result(columns)
        # Class names and media kinds go with a column that is renamed, and not with one that is computed.
        features = {name: feature for name, feature in stated.items() if name not in changed}
        for name, item in changed.items():
            if isinstance(item, tuple) and len(item) == 1 and item[0] in stated:
                features[name] = stated[item[0]]
        return Result(columns, metadata=with_features(table.schema, features).metadata)
