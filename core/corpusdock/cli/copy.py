"""The `copy` and `card` commands."""

from typing import Annotated

from typer import Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.output import say
from corpusdock.cli.progress import see_through

commands = Typer()
IgnoreSpace = Annotated[bool, Option("--ignore-space", help="Start even if the job will not fit on the disk.")]


@commands.command()
def copy(
    source: opt.Source,
    destination: opt.Destination,
    config: opt.Config = None,
    split: opt.Split = None,
    include: Annotated[list[str] | None, Option(help="Only files that match. Repeatable.", metavar="GLOB")] = None,
    exclude: Annotated[list[str] | None, Option(help="No files that match. Repeatable.", metavar="GLOB")] = None,
    card: Annotated[bool, Option("--card", help="Name the splits in the Hub repo's card, if it needs that.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that differ.")] = False,
    restart: opt.Restart = False,
    ignore_space: IgnoreSpace = False,
    public: opt.Public = False,
    limit_rate: opt.LimitRate = None,
    src_connection: opt.Connection = None,
    dest_connection: opt.Connection = None,
    detach: opt.Detach = False,
    json: opt.Json = False,
) -> None:
    """Upload or download, between any two stores. Run it again to resume."""
    job = cd.copy(
        source,
        destination,
        config=config,
        split=split,
        include=include or (),
        exclude=exclude or (),
        card=card,
        overwrite=overwrite,
        restart=restart,
        ignore_space=ignore_space,
        public=public,
        limit_rate=limit_rate,
        src_connection=src_connection,
        dest_connection=dest_connection,
        start=False,
    )
    see_through(job, detach=detach, json=json)


@commands.command("card")
def offer_card(
    url: opt.Url,
    write: Annotated[bool, Option("--write", help="Commit the card, instead of showing it.")] = False,
    public: opt.Public = False,
    connection: opt.Connection = None,
) -> None:
    """Show or write the card that makes the Hub find a corpus's splits."""
    text = (
        cd.write_card(url, public=public, connection=connection)
        if write
        else cd.suggest_card(url, connection=connection)
    )
    for line in (text or "The Hub already finds these splits.").splitlines():
        say(line)
