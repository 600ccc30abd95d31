"""`corpusdock hub`: finding datasets and their versions on the Hugging Face Hub."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Annotated, TypeVar

from typer import Argument, Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.output import say_json, say_table

T = TypeVar("T")

commands = Typer()
hub = Typer(help="Find datasets and their versions on the Hugging Face Hub.", no_args_is_help=True)
commands.add_typer(hub, name="hub")

Count = Annotated[int, Option("-n", min=1, metavar="K", help="The most to show.")]


def _show(items: Iterable[T], json: bool, header: Sequence[str], cells: Callable[[T], Sequence[str]]) -> None:
    if json:
        for item in items:
            say_json(item)
    else:
        say_table([header, *map(cells, items)])


@hub.command()
def whoami(connection: opt.Connection = None, json: opt.Json = False) -> None:
    """Show the account that is logged in, and its organisations."""
    account = cd.hub_whoami(connection=connection)
    _show([account], json, ("Account", "Organisations"), lambda a: (a.name, ", ".join(a.organisations)))


@hub.command()
def search(
    words: Annotated[str, Argument(metavar="[WORDS]", help="Part of a dataset's name.")] = "",
    owner: Annotated[str | None, Option(metavar="NAME", help="Only this user's or organisation's.")] = None,
    count: Count = 30,
    connection: opt.Connection = None,
    json: opt.Json = False,
) -> None:
    """Find datasets by name, the most downloaded first."""
    _show(
        cd.hub_search(words, owner=owner, limit=count, connection=connection),
        json,
        ("Dataset", "Access", "Downloads"),
        lambda d: (d.url, "private" if d.private else "gated" if d.gated else "public", f"{d.downloads or 0:,}"),
    )


@hub.command()
def refs(url: opt.Url, connection: opt.Connection = None, json: opt.Json = False) -> None:
    """List a repo's branches and tags."""
    _show(
        cd.hub_refs(url, connection=connection), json, ("Name", "Kind", "Commit"), lambda r: (r.name, r.kind, r.commit)
    )


@hub.command()
def commits(url: opt.Url, count: Count = 30, connection: opt.Connection = None, json: opt.Json = False) -> None:
    """List a repo's commits, newest first."""
    found = islice(cd.hub_commits(url, connection=connection), count)
    _show(found, json, ("Commit", "Date", "Title"), lambda c: (c.id, c.date[:10], c.title))
