"""Arguments and options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Shells complete it as a path. It may be on any store, so checking it is left to the library.
ADDRESS = click.Path(readable=False)
ADDRESS_HELP = "A path, s3://bucket/prefix or hf://datasets/org/name."


def together(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds all of these, in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def action(actions: type[StrEnum], summary: str) -> Decorator:
    """Return the argument that says what a command is to do, which is `list` unless it is given."""
    told = f"{summary}  [default: list]"
    return click.argument("action", type=click.Choice(actions), default=actions["list"], metavar="[ACTION]", help=told)


def _names(_context: click.Context, _option: click.Parameter, columns: str | None) -> list[str] | None:
    return None if columns is None else [name.strip() for name in columns.split(",")]


def _pairs(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE. Write one such as header=none.")
    return dict(pair.split("=", 1) for pair in given)


def _piped(context: click.Context, _argument: click.Parameter, address: str) -> str:
    if address == "-":
        from corpusdock.corpus.standard_input import discard_input

        context.call_on_close(discard_input)
    return address


url = click.argument("url", type=ADDRESS, callback=_piped, help=ADDRESS_HELP)
url_or_recipe = click.argument(
    "url", type=ADDRESS, callback=_piped, help="A path, s3://bucket/prefix, hf://datasets/org/name or a recipe's file."
)
source = click.argument("source", type=ADDRESS, callback=_piped, metavar="SRC", help=ADDRESS_HELP)
destination = click.argument("destination", type=ADDRESS, metavar="DEST", help="The folder to write in, on any store.")
json = click.option("--json", is_flag=True, help="Print JSON.")
config = click.option("--config", metavar="NAME", help="The config to use.")
split = click.option("--split", metavar="NAME", help="The split to use.")
columns = click.option("--columns", metavar="A,B", callback=_names, help="Only these columns.")
encoding = click.option(
    "--encoding", metavar="NAME", help="The encoding of text files that are not UTF-8, such as cp1252."
)
include = click.option("--include", multiple=True, metavar="GLOB", help="Only files that match. Repeatable.")
exclude = click.option("--exclude", multiple=True, metavar="GLOB", help="No files that match. Repeatable.")
connection = click.option("--connection", metavar="NAME", help="A saved connection.")
src_connection = click.option("--src-connection", metavar="NAME", help="A saved connection for the source.")
dest_connection = click.option("--dest-connection", metavar="NAME", help="A saved connection for the destination.")
detach = click.option("--detach", is_flag=True, help="Run in the background, and return at once.")
public = click.option("--public", is_flag=True, help="Allow a public Hub repo. New repos are private without it.")

# Each option in these is named after a keyword argument: of `cd.open`, and of both `cd.copy` and `cd.shard`.
reading = together(
    config,
    split,
    click.option("--format", metavar="NAME", help="Read the files as this format, whatever their suffixes."),
    click.option(
        "--option",
        "options",
        multiple=True,
        callback=_pairs,
        metavar="KEY=VALUE",
        help="A reader option, as in a card, such as sep=';' or header=none. Repeatable.",
    ),
    include,
    exclude,
    click.option(
        "--no-splits", "splits", flag_value=False, default=True, show_default=False, help="Make every file train."
    ),
    encoding,
)
opening = together(reading, connection)
job = together(
    click.option("--restart", is_flag=True, help="Discard an unfinished run of this job, and begin again."),
    click.option("--ignore-space", is_flag=True, help="Start even if the job will not fit on the disk."),
    public,
    click.option("--limit-rate", metavar="SIZE", help="The most to transfer a second, such as 5MB."),
)
