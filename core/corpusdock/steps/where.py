"""Keeping the rows that meet a condition in SQL."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import pyarrow as pa
from msgspec import Meta

from corpusdock.steps.base import Result, RowStep, Sql
from corpusdock.steps.expressions import RowExpression

UNMET = "does not meet the condition"


class Where(RowStep, frozen=True):
    """Keep the rows that meet a condition."""

    name: ClassVar[str] = "where"
    holds_lock: ClassVar[bool] = False

    condition: Annotated[Sql, Meta(description="SQL, such as: length(text) > 200")]

    @property
    def drops_rows(self) -> bool:
        return True

    @property
    def counted_as(self) -> str:
        return "filtered"

    @property
    def expression(self) -> RowExpression:
        return RowExpression(self.condition, "where")

    def columns(self, names: Sequence[str]) -> list[str] | None:
        return self.expression.columns(names)

    def check(self, schema: pa.Schema) -> None:
        self.expression.check(schema, condition=True)

    def apply(self, table: pa.Table) -> Result:
        return Result.dropping(~self.expression.matches(table), UNMET)
