"""SQL over a split, and over any further corpora that it is joined with."""

import re
import weakref
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from typing import NoReturn, Self

import duckdb
import pyarrow as pa

from corpusdock.base.control import Control, current
from corpusdock.base.errors import CorpusdockError, Misfit, Unsupported, UsageError
from corpusdock.corpus.corpus import Corpus
from corpusdock.formats.schema.json_text import one_array
from corpusdock.formats.schema.shapes import conform, empty_table, join_rows, shape_of_table
from corpusdock.queries.conditions import condition_in, condition_of
from corpusdock.queries.database import Session, attended, session, sql_errors
from corpusdock.queries.direct import account_for, files_to_allow, read_directly
from corpusdock.queries.source import Source, as_corpus
from corpusdock.queries.syntax import RowFilter, as_row_filter
from corpusdock.queries.table import Plan, ScannedTable, given_names, plan_of, sql_names, with_exact_case
from corpusdock.queries.top_rows import TopRows, top_rows
from corpusdock.queries.types import from_duckdb

MOST_SQL_CHARACTERS = 1_000_000
_BATCH_ROWS = 2048
_MAIN_TABLE = "data"


def _abandon(tables: Generator[pa.Table, None, None]) -> None:
    with suppress(ValueError):  # Another thread is still reading it.
        tables.close()


class Answer:
    """The rows of a query, as tables, each given as soon as it is found. It can be read once.

    There is always at least one table, so an empty result has its columns. Closing it stops the reading.
    With `one_thread`, whatever the SQL leaves open, such as the order of ties, is the same on every run.
    """

    def __init__(self, sql: str, corpora: Mapping[str, Corpus], *, one_thread: bool = False) -> None:
        self._sql, self._corpora, self._one_thread = sql, corpora, one_thread
        self._tables = tables = _retried(corpora, sql, current(), one_thread)
        next(tables)
        # This also runs at exit, while DuckDB's threads can still finish their calls into Python. Later, it would hang.
        weakref.finalize(self, _abandon, tables)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.Table:
        return next(self._tables)

    @property
    def corpora(self) -> list[Corpus]:
        """The corpora that the query can read."""
        return list(self._corpora.values())

    def again(self) -> "Answer":
        """Run the same query afresh."""
        return Answer(self._sql, self._corpora, one_thread=self._one_thread)

    def first_table(self) -> pa.Table:
        """Take the next table, or raise `UsageError` if there is none left."""
        if (table := next(self, None)) is None:
            raise UsageError("This answer has been read already. Run the query again.")
        return table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Let Polars, DuckDB and pyarrow take the answer itself."""
        first = self.first_table()
        batches = (batch for table in chain([first], self) for batch in conform(table, first.schema).to_batches())
        return pa.RecordBatchReader.from_batches(first.schema, batches).__arrow_c_stream__(requested_schema)

    def read_all(self) -> pa.Table:
        tables = [self.first_table(), *self]
        if any(table.schema != tables[0].schema for table in tables):
            # A later sum may need a wider integer.
            schema = join_rows(map(shape_of_table, tables)).schema()
            tables = [conform(table, schema) for table in tables]
        return pa.concat_tables(tables)

    def as_filter(self) -> RowFilter | None:
        """Return the `columns` and `where` that make `shard` write these very rows, if any do."""
        return as_row_filter(self._sql, self._corpora[_MAIN_TABLE].schema.names)

    def close(self) -> None:
        self._tables.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def query(corpus: Source, sql: str, *, tables: Mapping[str, Source] | None = None) -> Answer:
    """Run one SELECT over the table `data`, which is the corpus's split. Reading starts when the answer is used.

    `tables` gives further corpora, each under the name that the SQL calls it by.
    SQL that cannot be run raises `UsageError`. The `Control` that is active now counts the bytes and can cancel.
    """
    if len(sql) > MOST_SQL_CHARACTERS:
        raise UsageError(f"The SQL is longer than {MOST_SQL_CHARACTERS:,} characters, which is the limit.")
    if "\0" in sql or sql.encode(errors="replace").decode() != sql:
        raise UsageError("The SQL holds a character that is not text.")
    taken = {_MAIN_TABLE}
    for name in tables or ():
        if not name.isidentifier():
            raise UsageError(f"{name!r} cannot name a table. Use letters, digits and underscores.")
        if name.lower() in taken:
            raise UsageError(f"There is already a table named {name.lower()!r}. Choose another name.")
        taken.add(name.lower())
    return Answer(sql, {name: as_corpus(source) for name, source in {_MAIN_TABLE: corpus, **(tables or {})}.items()})


class _DirectFault(Exception):
    """A query failed while DuckDB read files itself, perhaps because one of them is damaged."""

    def __init__(self, error: CorpusdockError, sources: Sequence[ScannedTable]) -> None:
        self.error, self.sources = error, sources

    def explain(self) -> NoReturn:
        """Raise the damage that our own reader finds, or else the error itself."""
        for source in self.sources:
            source.closed = False
            attended(partial(deque, source.batches(), maxlen=0), source.control)
        raise self.error


def _retried(
    corpora: Mapping[str, Corpus], sql: str, control: Control, one_thread: bool
) -> Generator[pa.Table, None, None]:
    """Run a query again if it outgrew its memory or a sampled schema, or failed while DuckDB read files itself.

    That cannot be done once some of its rows have been given.
    Even when it spills, a sort holds about 120,000 rows for each thread, which is a lot where rows are documents.
    """
    given, scanned, direct = 0, False, True
    while True:
        try:
            with closing(_answer(corpora, sql, control, one_thread=one_thread, direct=direct)) as tables:
                for table in islice(tables, given, None):
                    given += 1
                    yield table
                return
        except _DirectFault as fault:
            if given != 1:
                fault.explain()
            direct = False
        except Misfit:
            if given != 1 or scanned:
                raise
            for corpus in corpora.values():
                attended(corpus.scan_schema, control)
            scanned = True
        except Unsupported as error:
            if given != 1 or one_thread or not isinstance(error.__cause__, duckdb.OutOfMemoryException):
                raise
            one_thread = True


def _answer(
    corpora: Mapping[str, Corpus], sql: str, control: Control, *, one_thread: bool, direct: bool
) -> Generator[pa.Table, None, None]:
    """Yield a table with no columns once the SQL is known to be sound, and then the result.

    With `direct`, DuckDB may read files itself.
    """
    allowed: list[str] = []

    def allow(database: duckdb.DuckDBPyConnection) -> list[str]:
        allowed.extend(files_to_allow(corpora, sql, database))
        return allowed

    with session(control, one_thread=one_thread, allowed=allow if direct else None) as running:
        database = running.database
        with sql_errors():
            statements = database.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            # DuckDB makes such a PIVOT into several statements, the first of which finds its columns.
            if len(statements) == 1 and statements[0].type.name == "MULTI" and "pivot" in sql.lower():
                raise UsageError("Give PIVOT an IN list, such as: PIVOT data ON language IN ('en') USING count(*)")
            raise UsageError("Give one SELECT statement, such as: SELECT * FROM data LIMIT 10")
        sql = statements[0].query
        sources: list[ScannedTable] = []
        for name, corpus in corpora.items():
            first = sum(len(source.kinds) for source in sources)
            sources.append(attended(partial(ScannedTable, name, corpus, control, first), control))
            sql = with_exact_case(sql, sources[-1].stored.names)
        try:
            for source in sources:
                running.run(partial(source.attach, database))
            plan = running.run(partial(plan_of, database, sql))
            for source in sources:
                source.plan = plan
                source.where = condition_in(sql, source.name, source.stored) if source.can_skip else None
            if any(
                re.search(r"(?<![\w\"])VARIANT\b", str(kind)) for kind in running.run(lambda: database.sql(sql).types)
            ):
                raise UsageError("A VARIANT cannot be returned. Cast it to JSON.")
            yield pa.table({})
            restore = _Restoring(
                [source.stored for source in sources], running.run(partial(given_names, database, sql))
            )
            condition = None
            if sources[0].can_skip and (top := top_rows(sql, sources[0].stored)):
                condition = _narrow_to_top(running, sources[0], top, direct=bool(allowed))
            found = False
            row_by_row = plan.row_by_row and len(sources) == 1
            # A query that may stop early should not wait for every footer, nor fail at damage beyond its rows.
            if allowed and not row_by_row and not plan.may_stop_early:
                for source in sources:
                    running.run(partial(read_directly, source, database, condition if source is sources[0] else None))
            for table in _row_by_row(running, sources[0], sql) if row_by_row else _all_at_once(running, sql, sources):
                if table.num_rows:
                    found = True
                    yield restore(table)
            if not found:
                yield restore(table)
        except Exception as error:
            control.check()
            for source in sources:
                if source.error:
                    raise source.error from None
            if isinstance(error, CorpusdockError) and any(source.is_direct for source in sources):
                raise _DirectFault(error, sources) from error
            raise
        finally:
            for source in sources:
                source.closed = True


def _narrow_to_top(running: Session, source: ScannedTable, top: TopRows, *, direct: bool) -> str | None:
    """Read the key of a sort alone, give `source` a condition that its first rows meet, and return that as SQL."""
    plan, source.plan = source.plan, Plan({source.stored.names.index(top.key)}, may_stop_early=False)
    if direct:
        running.run(partial(read_directly, source, running.database))
    condition = top.condition(pa.concat_tables(_all_at_once(running, top.last_key_sql, [source])))
    running.run(partial(source.attach, running.database))
    source.plan, source.where = plan, condition_of(condition or [], source.stored)
    return condition


def _row_by_row(running: Session, source: ScannedTable, sql: str) -> Iterator[pa.Table]:
    """Run the query on each batch. DuckDB would hold back a few matches until thousands more had joined them."""
    database, left = running.database, source.plan.limit
    # One transaction keeps now() the same throughout.
    database.begin()

    def over(batch: pa.RecordBatch) -> pa.Table:
        source.only = batch
        return database.sql(sql).to_arrow_table()

    batches, table = source.batches(), None
    while left != 0 and (batch := running.run(lambda: next(batches, None))) is not None:
        table = running.run(partial(over, batch)).slice(0, left)
        left = None if left is None else left - table.num_rows
        yield table
    if table is None:
        nothing = pa.record_batch([pa.nulls(0, kind) for kind in source.schema.types], source.schema)
        yield running.run(partial(over, nothing))


def _all_at_once(running: Session, sql: str, sources: Sequence[ScannedTable]) -> Iterator[pa.Table]:
    reader = running.run(lambda: running.database.sql(sql).to_arrow_reader(_BATCH_ROWS))
    yield empty_table(reader.schema)

    def following() -> pa.RecordBatch | None:
        try:
            return next(reader, None)
        except (OSError, pa.ArrowException) as error:
            # An error that comes once rows are flowing arrives through Arrow.
            kind = duckdb.OutOfMemoryException if str(error).startswith("Out of Memory") else duckdb.Error
            raise kind(str(error)) from error

    while (batch := running.run(following)) is not None:
        yield pa.Table.from_batches([batch])
    if read_itself := [source for source in sources if source.is_direct]:
        account_for(read_itself, running.database)


class _Restoring:
    """Gives result columns their own names and types again, and tells apart those that share a name."""

    def __init__(self, stored: Sequence[pa.Schema], computed: set[str]) -> None:
        named = [pair for schema in stored for pair in zip(sql_names(schema.names), schema, strict=True)]
        self.fields = dict(named)
        # Where two tables give one name different types, the name does not say which it is.
        self.computed = computed | {name for name, field in named if field.type != self.fields[name].type}

    def __call__(self, table: pa.Table) -> pa.Table:
        columns: dict[str, pa.Array] = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            field = self.fields.get(name)
            unique = first = name if field is None else field.name
            repeats = 0
            while unique in columns or (repeats and unique in table.column_names):
                unique = f"{first}_{(repeats := repeats + 1)}"
            array = one_array(column)
            columns[unique] = from_duckdb(array, unique, None if field is None or name in self.computed else field.type)
        return pa.table(columns)
