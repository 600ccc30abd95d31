"""The `copy` command."""

from typing import Annotated

from typer import Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.progress import see_through

commands = Typer()


@commands.command()
def copy(
    source: opt.Source,
    destination: opt.Destination,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that differ.")] = False,
    restart: opt.Restart = False,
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
        overwrite=overwrite,
        restart=restart,
        public=public,
        limit_rate=limit_rate,
        src_connection=src_connection,
        dest_connection=dest_connection,
        start=False,
    )
    see_through(job, detach=detach, json=json)
