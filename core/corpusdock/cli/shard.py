"""The `shard` command, and the options that it shares with `estimate`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.progress import see_through

commands = Typer()


def _shard_options(
    to: Annotated[str, Option(metavar="FORMAT", help="parquet or jsonl.")] = "parquet",
    shard_size: Annotated[str, Option(metavar="SIZE", help="The size of a shard, as stored.")] = "256MB",
    compression: Annotated[str | None, Option(metavar="NAME[:LEVEL]", help="Such as zstd:3, gzip or none.")] = None,
    columns: opt.Columns = None,
    config: opt.Config = None,
    split: opt.Split = None,
    skip_bad_rows: Annotated[bool, Option("--skip-bad-rows", help="Count and list damaged rows, and go on.")] = False,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Cores to use; all by default.")] = None,
    scratch: Annotated[str | None, Option(metavar="DIR", help="Where shards wait to be uploaded.")] = None,
    src_connection: opt.Connection = None,
) -> dict[str, Any]:
    """Return the keyword arguments that `cd.shard` and `cd.estimate` both take."""
    return {**locals(), "columns": opt.names(columns)}


def with_shard_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shard options, which it receives together as `options`."""
    shared = inspect.signature(_shard_options).parameters

    @wraps(command)
    def wrapper(**given: Any) -> None:
        options = _shard_options(**{name: given.pop(name) for name in shared})
        command(options=options, **given)

    own = list(inspect.signature(command).parameters.values())
    at = [parameter.name for parameter in own].index("options")
    parameters = [*own[:at], *shared.values(), *own[at + 1 :]]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


@commands.command()
@with_shard_options
def shard(
    source: opt.Source,
    destination: opt.Destination,
    options: dict[str, Any],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace shards that Corpusdock wrote there.")] = False,
    restart: opt.Restart = False,
    public: opt.Public = False,
    limit_rate: opt.LimitRate = None,
    dest_connection: opt.Connection = None,
    detach: opt.Detach = False,
    json: opt.Json = False,
) -> None:
    """Convert and reshard, between any two stores. Run it again to resume."""
    job = cd.shard(
        source,
        destination,
        overwrite=overwrite,
        restart=restart,
        public=public,
        limit_rate=limit_rate,
        dest_connection=dest_connection,
        start=False,
        **options,
    )
    see_through(job, detach=detach, json=json)
