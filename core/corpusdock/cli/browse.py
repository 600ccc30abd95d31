"""The commands that look: `ls`, `info` and `rows`."""

import shutil
import sys
from typing import Annotated

from typer import Exit, Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.output import say, say_json, say_table, warn

commands = Typer()


@commands.command()
def ls(url: opt.Url = ".", connection: opt.Connection = None, json: opt.Json = False) -> None:
    """List one level of a folder, bucket or repo."""
    for entry in cd.ls(url, connection=connection):
        folder = entry.kind == "folder"
        if json:
            say_json({"name": entry.name, "kind": entry.kind, "size_bytes": None if folder else entry.size_bytes})
        else:
            say(f"{'' if folder else cd.format_size(entry.size_bytes):>10}  {entry.name}{'/' * folder}")


@commands.command()
def info(
    url: opt.Url,
    config: opt.Config = None,
    split: opt.Split = None,
    connection: opt.Connection = None,
    json: opt.Json = False,
) -> None:
    """Show a corpus's format, configs, splits, columns and size."""
    found = cd.open(url, config=config, split=split, connection=connection).info()
    columns = [{"name": field.name, "type": str(field.type)} for field in found.schema]
    if json:
        described = {"format": found.format, "configs": found.configs, "columns": columns, "splits": found.splits}
        say_json({**described, "unassigned": found.unassigned})
        return
    say_table([("Format", found.format), ("Configs", ", ".join(found.configs))])
    say()
    splits = [
        (name, f"{s.files:,}", cd.format_size(s.size_bytes), s.rows.as_count()) for name, s in found.splits.items()
    ]
    say_table([("Split", "Files", "Size", "Rows"), *splits], right=(1, 2, 3))
    say()
    say_table([("Column", "Type"), *((column["name"], column["type"]) for column in columns)])
    if found.unassigned:
        say()
        say_table([("In no split",), *((name,) for name in found.unassigned)])


@commands.command()
def rows(
    url: opt.Url,
    start: Annotated[int, Option(min=0, metavar="N", help="The first row, counted from 0.")] = 0,
    count: Annotated[int, Option("-n", min=0, metavar="K", help="How many rows.")] = 10,
    every: Annotated[bool, Option("--all", help="Every row from the first on.")] = False,
    columns: opt.Columns = None,
    config: opt.Config = None,
    split: opt.Split = None,
    connection: opt.Connection = None,
    json: opt.Json = False,
) -> None:
    """Show rows, reading only the bytes that hold them."""
    corpus = cd.open(url, config=config, split=split, connection=connection)
    chosen = opt.names(columns)
    damaged = False
    for page in corpus.pages(start, chosen) if every else [corpus.page(start, count, chosen)]:
        if json:
            sys.stdout.buffer.write(cd.json_lines(page.table))
        else:
            _show(page)
        sys.stdout.flush()
        for damage in page.damage:
            warn(str(damage))
            damaged = True
    if damaged:
        raise Exit(1)


def _show(page: "cd.Page") -> None:
    names = page.table.column_names
    width = max(3 * shutil.get_terminal_size().columns - max(map(len, names), default=0) - 4, 40)
    columns = [cd.cells(column, width) for column in page.table.columns]
    for index in range(page.table.num_rows):
        say(f"Row {page.start + index:,}")
        values = ("null" if column[index] is None else str(column[index]) for column in columns)
        say_table(("", name, value) for name, value in zip(names, values, strict=True))
