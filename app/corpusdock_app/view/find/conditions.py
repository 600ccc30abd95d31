"""The filter that a search or a query stands for, as a condition that `shard` takes."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.S)
_PLAIN_FILTER = re.compile(
    r"\s*(?:select\b.*?)?\bfrom\s+data\s+where\b(.*?)(?:\border\s+by\b|\blimit\b|;|\Z)", re.I | re.S
)
_NOT_A_FILTER = re.compile(
    r"\b(?:select\b.*\bselect|union|intersect|except|using\s+sample|qualify|having)\b|\$\w*\$", re.I | re.S
)
_GROUPING = re.compile(r"\bgroup\s+by\b", re.I)


def condition_of_query(sql: str) -> str | None:
    """Return the WHERE of a query that reads `data` once and directly."""
    sql = _QUOTED_OR_COMMENT.sub(lambda found: found[0] if found[0][0] in "'\"" else " ", sql)
    bare = _QUOTED_OR_COMMENT.sub(lambda found: "?" * len(found[0]), sql)
    if _NOT_A_FILTER.search(bare) or not (found := _PLAIN_FILTER.match(bare)):
        return None
    if bare.count("(", 0, found.start(1)) != bare.count(")", 0, found.start(1)):
        return None
    grouping = _GROUPING.search(bare, *found.span(1))
    return sql[found.start(1) : grouping.start() if grouping else found.end(1)].strip() or None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def condition_of_search(schema: "pa.Schema", text: str, match_case: bool) -> str | None:
    """Return a condition that keeps the rows that `corpusdock.search` finds."""
    import pyarrow as pa

    types, needle = pa.types, "'" + text.replace("'", "''") + "'"

    def holds(value: str) -> str:
        return f"contains({value}, {needle})" if match_case else f"regexp_matches({value}, {needle}, 'il')"

    def tests(value: str, kind: "pa.DataType", depth: int) -> list[str]:
        if isinstance(kind, pa.JsonType):
            # Parsing it spells each escaped character as itself.
            return [holds(f"{value}::VARCHAR"), holds(f"array_to_string({value}::JSON ->> '$..*', chr(0))")]
        if isinstance(kind, pa.UuidType):
            return [holds(f"{value}::VARCHAR")]
        if isinstance(kind, pa.BaseExtensionType):
            return tests(value, kind.storage_type, depth)
        if types.is_dictionary(kind):
            return tests(value, kind.value_type, depth)
        if types.is_struct(kind):
            return [test for field in kind for test in tests(f"{value}.{quoted(field.name)}", field.type, depth)]
        if types.is_map(kind):
            return tests(
                f"map_entries({value})", pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type})), depth
            )
        if types.is_nested(kind):
            inner = " OR ".join(tests(f"item{depth}", kind.value_type, depth + 1))
            return [f"len(list_filter({value}, lambda item{depth}: {inner})) > 0"] if inner else []
        if "string" in str(kind):
            return [holds(value)]
        if types.is_timestamp(kind) and text[0].isdigit():
            return [holds(f"replace({value}::VARCHAR, ' ', 'T')")]
        spelt = (types.is_date(kind) or types.is_decimal(kind)) and text[0].isdigit()
        return (
            [holds(f"{value}::VARCHAR")] if spelt or (types.is_integer(kind) and re.fullmatch(r"-?\d+", text)) else []
        )

    return " OR ".join(test for field in schema for test in tests(quoted(field.name), field.type, 0)) or None
