"""Finding the first few rows of a sort by its key alone, so that other columns are read only where those rows are."""

from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from corpusdock.base.errors import UsageError
from corpusdock.queries.syntax import Node, chosen_columns, parse, reads_data_alone
from corpusdock.queries.table import quoted

_MOST_ROWS = 100
_CLAUSES = {"type", "modifiers", "select_list", "from_table", "aggregate_handling"}


@dataclass(frozen=True)
class TopRows:
    key: str
    descending: bool
    count: int

    @property
    def last_key_sql(self) -> str:
        """A query for the key of the last row, as text, and its type."""
        key, order = quoted(self.key), "DESC" if self.descending else "ASC"
        last = f"SELECT {key} AS k FROM data ORDER BY 1 {order} LIMIT 1 OFFSET {self.count - 1}"
        return f"SELECT k::VARCHAR, typeof(k) FROM ({last}) WHERE k IS NOT NULL"

    def condition(self, last_key: pa.Table) -> str | None:
        """Return SQL that all the rows meet, given the result of `last_key_sql`."""
        if not last_key.num_rows:
            return None
        value, kind = (column[0].as_py() for column in last_key.columns)
        return f"{quoted(self.key)} {'>=' if self.descending else '<='} '{value}'::{kind}"


def top_rows(sql: str, schema: pa.Schema) -> TopRows | None:
    """Describe a query that only takes a few rows, with text or the like, in the order of a number or a date."""
    with suppress(UsageError):
        if "limit" in sql.lower() and "order" in sql.lower():
            return _top_rows(parse(sql), schema)
    return None


def _top_rows(node: Node, schema: pa.Schema) -> TopRows | None:
    if {key for key, value in node.items() if value} != _CLAUSES or not reads_data_alone(node):
        return None
    if [modifier["type"] for modifier in node["modifiers"]] != ["ORDER_MODIFIER", "LIMIT_MODIFIER"]:
        return None
    first, limit = node["modifiers"][0]["orders"][0], node["modifiers"][1]
    count = limit.get("limit", {}).get("literal", {}).get("text", "")
    if "offset" in limit or limit["limit_type"] != "ROW_COUNT" or not count.isdecimal():
        return None
    keys, shown = first["expression"].get("column_names", []), chosen_columns(node, schema.names)
    if len(keys) != 1 or schema.names.count(keys[0]) != 1 or "FIRST" in first["null_order"] or not shown:
        return None
    kind = schema.field(keys[0]).type
    exact_as_text = pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64(), pa.date32())
    heavy = any(not pa.types.is_primitive(field.type) for field in schema if field.name in shown)
    if not (exact_as_text and heavy and 0 < int(count) <= _MOST_ROWS):
        return None
    return TopRows(keys[0], first["type"] == "DESCENDING", int(count))
