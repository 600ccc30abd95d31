"""The SQL filter. DuckDB alters some types, so it only says which rows to keep."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpusdock.base.errors import UsageError
from corpusdock.corpus.sql import connect
from corpusdock.corpus.sql_types import to_duckdb
from corpusdock.formats.shapes import empty_table

_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_CLOCKS = re.compile(r"\b(current_(?:date|time|timestamp)|localtime(?:stamp)?|using\s+sample|tablesample)\b", re.I)


@cache
def _database() -> Any:
    # The host's own zone would make a cluster, or a resume elsewhere, keep other rows.
    database = connect(threads=1, allowed_configs="[TimeZone]")
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def named_in(condition: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that a condition may refer to."""
    spelt = {name: re.escape(name.replace('"', '""')) for name in columns}
    return [name for name, text in spelt.items() if re.search(rf"(?<!\w){text}(?!\w)", condition, re.I)]


def check_condition(condition: str, schema: pa.Schema) -> None:
    """Raise `UsageError` unless `condition` judges each row alone, and the same way in every run."""
    matches(condition, empty_table(schema))
    bare = _QUOTED.sub("", condition)
    unsteady = _CLOCKS.findall(bare)
    if called := re.findall(r"(\w+)\s*\(", bare.lower()):
        # Functions such as `year` are marked too, but only where they depend on the time zone, which is fixed.
        query = """
            SELECT function_name FROM duckdb_functions() WHERE function_name IN ?
            GROUP BY ALL HAVING bool_and(stability != 'CONSISTENT') OR function_name = 'age'
        """
        with _database().cursor() as cursor:
            unsteady += [name for (name,) in cursor.execute(query, [called]).fetchall()]
    for name in unsteady:
        raise UsageError(
            f"--where cannot use {name}, since a resumed job would keep other rows. "
            "Write a fixed value, or take a share with hash(COLUMN) % 100 < 10."
        )


def matches(condition: str, table: pa.Table) -> NDArray[np.bool_]:
    """Return which rows meet a condition. As in SQL, null does not."""
    import duckdb

    names = named_in(condition, table.column_names)
    named = pa.table({name: to_duckdb(table[name].combine_chunks()) for name in names})
    with _database().cursor() as cursor:
        try:
            rows = cursor.from_arrow(named if named.num_columns else pa.table({"_": pa.nulls(table.num_rows)}))
            expression = duckdb.SQLExpression(condition)
            # Binding it as a filter refuses aggregates and windows, which would see one block at a time.
            rows.filter(expression)
            answer = rows.select(expression.cast(duckdb.sqltype("BOOLEAN"))).to_arrow_table()
        except duckdb.Error as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".!")
            known = f" The columns are {', '.join(table.column_names)}." if "not found" in cause else ""
            raise UsageError(f"--where {condition} cannot be applied ({cause}).{known}") from error
    if answer.shape != (table.num_rows, 1):
        raise UsageError(f"--where {condition} must give one true or false for each row.")
    return np.array(answer.column(0).fill_null(False), bool)
