"""A corpus as a table in DuckDB, and what DuckDB's plan says about how a query reads it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from corpusdock.base.control import Control
from corpusdock.base.errors import Cancelled, Damaged
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.rows.access import choose, read_tables
from corpusdock.formats.conditions import Condition
from corpusdock.queries.source import gathered
from corpusdock.queries.types import duckdb_type, to_duckdb

SOURCE = "corpusdock_source"
_SCAN = "PYTHON_ARROW_SCAN"
_ROW_BY_ROW = {"PROJECTION", "FILTER", "UNNEST"}
_COUNTED_AT_ONCE = 1 << 16


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_names(names: Sequence[str]) -> list[str]:
    """Name each column for DuckDB, which ignores case and takes no empty name."""
    uses = Counter(name.lower() for name in names)
    return [
        name if name and "\0" not in name and uses[name.lower()] == 1 else f"{name.replace(chr(0), '')}#{index + 1}"
        for index, name in enumerate(names)
    ]


def with_exact_case(sql: str, names: Sequence[str]) -> str:
    """Point each name that several columns share, but for case, at the column that is spelt exactly so."""
    renamed = {name: alias for name, alias in zip(names, sql_names(names), strict=True) if name != alias}
    text = sql.encode()
    for start, kind in reversed(duckdb.tokenize(sql) if renamed else []):
        found = re.match(r'"((?:[^"]|"")*)"|(\w+)\b(?!\s*\()', text[start:].decode())
        if found and kind in (duckdb.token_type.identifier, duckdb.token_type.keyword):
            name = found[2] or found[1].replace('""', '"')
            if name in renamed and (kind == duckdb.token_type.identifier or _is_plain_word(name)):
                text = text[:start] + quoted(renamed[name]).encode() + text[start + len(found[0].encode()) :]
    return text.decode()


def _is_plain_word(keyword: str) -> bool:
    """Whether a keyword, such as `text`, may also name a column without quotes."""
    try:
        duckdb.extract_statements(f"SELECT {keyword} FROM data")
    except duckdb.Error:
        return False
    return True


@dataclass(frozen=True)
class Plan:
    columns: set[int] | None
    """The numbers of the columns that are read, or None where the plan does not say."""
    row_by_row: bool = False
    """Each result row depends on one row of the table, so the query can be run on each batch alone."""
    limit: int | None = None
    """Of a query that goes row by row."""
    may_stop_early: bool = True
    starred: bool = False
    """It asks for every column, so one that the schema lacks must not be passed over."""


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    children = node["children"]
    # A long IN list is planned as a join, but tests each row alone as any filter does.
    if node["extra_info"].get("Join Type") == "MARK" and children[1]["name"] == "COLUMN_DATA_SCAN":
        children = children[:1]
    else:
        yield node
    for child in children:
        yield from _nodes(child)


def syntax_tree(database: duckdb.DuckDBPyConnection, sql: str) -> str:
    literal = sql.replace("'", "''")
    return str(database.execute(f"SELECT json_serialize_sql('{literal}')").fetchall()[0][0])


def given_names(database: duckdb.DuckDBPyConnection, sql: str) -> set[str]:
    """Return the names that the query gives to expressions. They may be those of stored columns too."""
    tree = syntax_tree(database, sql)
    return {json.loads(name) for name in re.findall(r'"(?:alias|key)":("(?:[^"\\]|\\.)*")', tree)}


def plan_of(database: duckdb.DuckDBPyConnection, sql: str) -> Plan:
    explained = database.execute(f"EXPLAIN (FORMAT JSON) {sql}").fetchall()[0][1]
    nodes = [node for root in json.loads(explained) for node in _nodes(root)]
    projections = [node["extra_info"].get("Projections") for node in nodes if node["name"] == _SCAN]
    if not all(projections):
        return Plan(None)
    columns = {int(place) for place in re.findall(r"\bc(\d+)\b", json.dumps(projections))}
    if not projections and "EMPTY_RESULT" not in {node["name"] for node in nodes}:
        return Plan(None)
    steps = [node for node in nodes if node["name"] != "PROJECTION"]
    limit = None
    if steps and steps[0]["name"] in ("LIMIT", "STREAMING_LIMIT"):
        settings = steps[0]["extra_info"]
        if str(settings.get("Limit")).isdigit() and settings.get("Offset", "0") == "0":
            limit = int(settings["Limit"])
            del steps[0]
    row_by_row = [node["name"] for node in steps if node["name"] not in _ROW_BY_ROW] == [_SCAN]
    row_by_row &= not any("Sample" in key for node in nodes for key in node["extra_info"])
    starred = '"class":"STAR"' in syntax_tree(database, sql)
    return Plan(columns, row_by_row, limit, any("LIMIT" in node["name"] for node in nodes), starred)


class ScannedTable:
    """What DuckDB scans, as often as a query needs. Its columns are c0, c1 and so on, so a plan is easy to read.

    Those that the plan does not use are null. A first column that is always null is what `count(*)` reads.
    Where a query has several tables, each numbers its columns from a `first` of its own.
    """

    def __init__(self, name: str, corpus: Corpus, control: Control, first: int = 0) -> None:
        self.name, self.corpus, self.control, self.first = name, corpus, control, first
        self.stored = corpus.schema
        self.kinds = [duckdb_type(kind) for kind in self.stored.types]
        numbered = [(f"c{place}", kind) for place, kind in enumerate(self.kinds, first)]
        self.schema = pa.schema([("row", pa.null()), *numbered])
        self.plan = Plan(None)
        self.where: Condition | None = None
        """Rows that fail it make no difference to the query."""
        self.only: pa.RecordBatch | None = None
        """While it is set, the table is this batch alone."""
        self._blank: pa.RecordBatch | None = None
        self.is_direct = False
        """Its view is of the files themselves, and DuckDB takes no batches from here."""
        self.closed = False
        self.error: BaseException | None = None
        """DuckDB passes on only the text of what a scan raises."""

    @property
    def can_skip(self) -> bool:
        """Whether any file can leave rows unread for `where`."""
        return any(file.format == "parquet" for file in self.corpus.files()[self.corpus.split])

    def attach(self, database: duckdb.DuckDBPyConnection) -> None:
        source = quoted(f"{SOURCE}_{self.name}")
        database.register(f"{SOURCE}_{self.name}", self)
        names = sql_names(self.stored.names)
        columns = ", ".join(f"c{place} AS {quoted(name)}" for place, name in enumerate(names, self.first))
        database.execute(f"CREATE OR REPLACE TEMP VIEW {quoted(self.name)} AS SELECT {columns or 'row'} FROM {source}")
        self.is_direct = False

    def _used_places(self) -> list[int]:
        used = self.plan.columns
        return [place for place in range(len(self.kinds)) if used is None or self.first + place in used]

    def used_names(self) -> list[str]:
        return [self.stored.names[place] for place in self._used_places()]

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = self._for_duckdb_threads() if self.only is None else [self.only]
        return pa.RecordBatchReader.from_batches(self.schema, batches).__arrow_c_stream__()

    def _for_duckdb_threads(self) -> Iterator[pa.RecordBatch]:
        batches = self.batches()
        try:
            while True:
                with self.control.active():
                    batch = next(batches, None)
                if batch is None:
                    return
                yield batch
        except Exception as error:
            self.error = self.error or error
            raise

    def batches(self) -> Iterator[pa.RecordBatch]:
        places, names = self._used_places(), self.used_names()
        if not places and not self.plan.may_stop_early:
            total = self.corpus.index(seekable=False)
            beyond = self.corpus.page(total, 1)
            for damage in (*beyond.damage_before, *beyond.damage):
                raise Damaged(str(damage))
            for start in range(0, total, _COUNTED_AT_ONCE):
                yield self._filled(min(total - start, _COUNTED_AT_ONCE), {})
            return
        every = self.plan.starred and len(names) == len(self.kinds)
        schema = choose(self.stored, None if every else names or self.stored.names[:1])
        store, files = self.corpus.place.store, self.corpus.files()[self.corpus.split]
        to_the_end = not (self.plan.may_stop_early or (self.plan.row_by_row and store.remote))
        tables = read_tables(store, files, schema, partial=not every, where=self.where, to_the_end=to_the_end)
        for batch in gathered(batch for table in tables if table.num_rows for batch in table.to_batches()):
            self.control.check()
            if self.closed:
                raise Cancelled("The query was closed.")
            read = {place: to_duckdb(batch[name]) for place, name in zip(places, names, strict=True)}
            yield self._filled(batch.num_rows, read)

    def _filled(self, rows: int, read: dict[int, pa.Array]) -> pa.RecordBatch:
        blank = self._blank
        if blank is None or blank.num_rows < rows:
            # Made once and sliced, since a null array of a wide type is not free.
            kinds = [pa.null() if place in read else kind for place, kind in enumerate(self.kinds)]
            blank = self._blank = pa.record_batch([pa.nulls(rows, k) for k in (pa.null(), *kinds)], self.schema.names)
        columns = [read.get(place, column) for place, column in enumerate(blank.slice(0, rows).columns, -1)]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)
