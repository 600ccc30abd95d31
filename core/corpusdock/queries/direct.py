"""Letting DuckDB read local Parquet files itself, which takes less than half the time of handing it batches.

It is done only where DuckDB would see just what our own reader gives. At any fault the query is run again through
that reader, which says what is damaged.
"""

import json
import re
from collections.abc import Mapping, Sequence

import duckdb
import pyarrow as pa

from corpusdock.base.errors import Damaged
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import GIB
from corpusdock.corpus.corpus import Corpus
from corpusdock.formats.schema.labels import class_names
from corpusdock.formats.slices import DataFile, open_reader
from corpusdock.queries.syntax import nodes_in
from corpusdock.queries.table import ScannedTable, quoted, sql_names, syntax_tree
from corpusdock.stores import File

_READ_ALIKE = {
    *(pa.bool_(), pa.float32(), pa.float64(), pa.date32()),
    *(pa.string(), pa.large_string(), pa.binary(), pa.large_binary()),
}
_CODECS = ("UNCOMPRESSED", "SNAPPY", "ZSTD")
"""DuckDB passes over the checksum that gzip has."""
_MOST_CHECKED_BYTES = 4 * GIB
"""Pages are read once for their checksums and again by DuckDB, which is cheap only while the system caches them."""
_ODD_PATH = re.compile(r"[*?\[\ud800-\udfff]")
"""DuckDB would take it for a pattern, or cannot spell it."""


def _paths(corpus: Corpus) -> list[str]:
    """Return the files of a split if all are plain Parquet on this machine, and otherwise none."""
    store, files = corpus.place.store, corpus.files()[corpus.split]
    if store.spec.scheme != "file" or any(file.format != "parquet" or file.options for file in files):
        return []
    paths = [store.url(file.entry.path) for file in files]
    return [] if any(map(_ODD_PATH.search, paths)) else paths


def files_to_allow(corpora: Mapping[str, Corpus], sql: str, database: duckdb.DuckDBPyConnection) -> list[str]:
    """Return the files that DuckDB may open for a query: none, if the SQL has any way to name a file itself.

    DuckDB cannot allow reading alone, and a table function such as `enable_logging` writes.
    """
    paths = [path for corpus in corpora.values() for path in _paths(corpus)]
    try:
        tree = json.loads(syntax_tree(database, sql)) if paths else {"error": True}
    except RecursionError:
        return []
    for node in nodes_in(tree):
        names = [node["table_name"], *node["qualified_name"]["path"]] if node.get("type") == "BASE_TABLE" else []
        if node.get("type") in ("TABLE_FUNCTION", "SHOW_REF") or not all(map(str.isidentifier, names)):
            return []
    return [] if tree["error"] else paths


def _is_read_alike(kind: pa.DataType) -> bool:
    """Lists and structs are not: DuckDB makes values out of some damaged ones that pyarrow refuses."""
    types = pa.types
    if types.is_dictionary(kind):
        return _is_read_alike(kind.value_type)
    if types.is_timestamp(kind):
        return bool(kind.unit == "us" or (kind.unit == "ns" and kind.tz is None))
    return bool(kind in _READ_ALIKE or types.is_integer(kind) or types.is_decimal128(kind))


def _are_sound(source: ScannedTable, names: list[str]) -> bool:
    """Whether every file stores some columns just as the split has them, and their checksums hold."""
    from corpusdock.formats.parquet import checksums
    from corpusdock.formats.parquet.reader import ParquetReader

    corpus, stored = source.corpus, source.stored
    checked: list[tuple[File, int, int]] = []

    def is_alike(file: DataFile) -> bool:
        reader = open_reader(corpus.place.store, file)
        assert isinstance(reader, ParquetReader)
        own = reader.declared_schema()
        if own.names != stored.names or class_names(own.metadata) != class_names(stored.metadata):
            return False
        if (ranges := reader.chunk_ranges(names, _CODECS)) is None:
            return False
        checked.extend((reader.file, *chunk) for chunk in ranges if checksums.has_checksums(reader.file, chunk[0]))
        # Checking every page would read all that a condition can leave unread.
        return not (checked and source.where) and all(own.field(name).type == stored.field(name).type for name in names)

    try:
        if not all(map(is_alike, corpus.files()[corpus.split])):
            return False
        if sum(stop - start for _, start, stop in checked) > _MOST_CHECKED_BYTES:
            return False
        list(ordered_map(lambda chunk: checksums.verify(*chunk), checked, cores()))
    except (Damaged, ValueError):
        return False
    return True


def read_directly(source: ScannedTable, database: duckdb.DuckDBPyConnection, condition: str | None = None) -> bool:
    """Make a table's view one of its files, if the columns of its plan allow, and return whether they did.

    `condition` is SQL that every row which bears on the result meets.
    """
    stored, names, paths = source.stored, source.used_names(), _paths(source.corpus)
    alike = sql_names(stored.names) == stored.names and all(_is_read_alike(stored.field(name).type) for name in names)
    if not (paths and names and alike and _are_sound(source, names)):
        return False
    listed = ", ".join("'" + path.replace("'", "''") + "'" for path in paths)
    # Statistics leave out NaN, which SQL puts above every number.
    files = f"read_parquet([{listed}], hive_partitioning = false, can_have_nan = true)"
    usual = database.table(quoted(source.name))
    # The other columns keep their types, which the query may still need in order to be bound.
    columns = [
        quoted(name) if name in names else f"NULL::{kind} AS {quoted(name)}"
        for name, kind in zip(stored.names, usual.types, strict=True)
    ]
    select = f"SELECT {', '.join(columns)} FROM {files} WHERE {condition or 'true'}"
    try:
        if database.sql(select).types != usual.types:
            return False
    except duckdb.Error:
        return False
    database.execute(f"CREATE OR REPLACE TEMP VIEW {quoted(source.name)} AS {select}")
    source.is_direct = True
    return True


def account_for(sources: Sequence[ScannedTable], database: duckdb.DuckDBPyConnection) -> None:
    """After a query, count the bytes that DuckDB has read, and raise if a file is no longer the one that was listed."""
    sources[0].control.read_bytes += (
        json.loads(database.get_profiling_information()).get("io", {}).get("total_bytes_read", 0)
    )
    for source in sources:
        store = source.corpus.place.store
        for file in source.corpus.files()[source.corpus.split]:
            if store.stat(file.entry.path).version != file.entry.version:
                raise store.changed(file.entry)
