"""Whole values as JSON lines, or as text that is safe to open in a spreadsheet."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import corpusdock as cd
from corpusdock_app.view.rows.held import Key, table_of
from corpusdock_app.view.work import Tick, ticking

if TYPE_CHECKING:
    import pyarrow as pa

MOST_COPIED_BYTES = 16_000_000
_SIGNS = r"[=+\-@＝＋－＠]"
_FORMULA = re.compile(rf"[\t\r]|\s*{_SIGNS}")
_FORMULA_ANYWHERE = re.compile(rf'(?:^|[\t\r\n])[^\S\t\r\n]*"?[^\S\t\r\n]*{_SIGNS}')
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Selection:
    rows: list[tuple[Key, list[int]]]
    columns: list[str]

    def tables(self) -> "Iterator[pa.Table]":
        import pyarrow as pa

        for key, rows in self.rows:
            table = table_of(key)
            # A column may be known only from later rows.
            whole = {name: table[name] if name in table.schema.names else pa.nulls(len(table)) for name in self.columns}
            yield pa.concat_tables(pa.table(whole).slice(row, 1) for row in rows).combine_chunks()


def _as_text(text: str) -> str:
    """Keep a spreadsheet from running some text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _records(table: "pa.Table") -> Iterator[tuple[str, ...]]:
    def spelt(line: bytes) -> str:
        value = line[len(b'{"":') : -1].decode()
        return "" if value == "null" else _as_text(json.loads(value) if value.startswith('"') else value)

    alone = (table.select([place]).rename_columns([""]) for place in range(table.num_columns))
    return zip(*(map(spelt, bytes(cd.json_lines(column)).splitlines()) for column in alone), strict=True)


def _sheet(records: Iterable[Iterable[str]], dialect: str) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, dialect).writerows(records)
    return text.getvalue().encode(errors="backslashreplace")


def clipboard_text(selection: Selection, as_json: bool) -> str:
    tables, size = [], 0
    for table in selection.tables():
        if (size := size + table.nbytes) > MOST_COPIED_BYTES:
            raise cd.Unsupported(f"The clipboard takes up to {cd.format_size(MOST_COPIED_BYTES)}. Export this instead.")
        tables.append(table)
    if as_json:
        return b"".join(map(cd.json_lines, tables)).decode()
    records = list(chain.from_iterable(map(_records, tables)))
    if len(records) == len(selection.columns) == 1 and not _FORMULA_ANYWHERE.search(records[0][0]):
        return records[0][0].encode(errors="backslashreplace").decode()
    return _sheet(records, "excel-tab").decode().removesuffix("\r\n")


def write_file(path: str, parts: Iterable[Any]) -> None:
    """Write some buffers to `path`, leaving whatever is there alone unless all of them can be had."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as out:
            out.writelines(parts)
        draft.replace(target)
    except OSError as error:
        raise cd.CorpusdockError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_tables(tables: "Iterable[pa.Table]", path: str) -> int:
    """Write rows as CSV if `path` is named so, and else as JSON lines. Return how many."""
    rows = 0

    def parts() -> Iterator[Any]:
        nonlocal rows
        for number, table in enumerate(tables):
            rows += table.num_rows
            if not path.lower().endswith(".csv"):
                yield cd.json_lines(table)
                continue
            if not number:
                # Excel reads UTF-8 only after this mark.
                yield "\ufeff".encode() + _sheet([map(_as_text, table.column_names)], "excel")
            yield _sheet(_records(table), "excel")

    write_file(path, parts())
    return rows


def export(selection: Selection, path: str) -> Iterator[Tick[int]]:
    return ticking(lambda _: write_tables(selection.tables(), path))
