"""The `estimate` command."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.output import say_json, say_table
from corpusdock.cli.shard import with_shard_options

commands = Typer()


@commands.command()
@with_shard_options
def estimate(
    url: opt.Url,
    options: dict[str, Any],
    dest: Annotated[str | None, Option(metavar="URL", help="Where the shards would go; here by default.")] = None,
    json: opt.Json = False,
) -> None:
    """Say how much disk a corpus needs, before any download."""
    found = cd.estimate(url, dest=dest, **options)
    if json:
        say_json({**asdict(found), "fits": found.fits})
        return
    say_table(
        [
            ("Download", found.download_bytes.as_size()),
            ("Rows", found.rows.as_count()),
            ("As Arrow", found.expanded_bytes.as_size()),
            (f"As {options['to']}", found.output_bytes.as_size()),
            ("Disk at the peak", found.peak_bytes.as_size()),
            ("Free", f"{cd.format_size(found.free_bytes)}, so it {'fits' if found.fits else 'does not fit'}"),
            ("Recommended", f"{found.recommendation.format}. {found.recommendation.reason}"),
        ]
    )
