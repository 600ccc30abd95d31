"""The `shard` command, and the options that it shares with `estimate`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option, Typer

import corpusdock as cd
from corpusdock.base.units import plural
from corpusdock.cli import options as opt
from corpusdock.cli.copy import IgnoreSpace
from corpusdock.cli.output import say, say_json
from corpusdock.cli.progress import see_through

commands = Typer()


def _shard_options(
    to: Annotated[str, Option(metavar="FORMAT", help="parquet, jsonl, arrow, webdataset, mds or tokens.")] = "parquet",
    shard_size: Annotated[str, Option(metavar="SIZE", help="The size of a shard, as stored.")] = "256MB",
    compression: Annotated[str | None, Option(metavar="NAME[:LEVEL]", help="Such as zstd:3, gzip or none.")] = None,
    columns: opt.Columns = None,
    where: Annotated[str | None, Option(metavar="SQL", help="Keep the rows that meet this condition.")] = None,
    dedup: Annotated[str | None, Option(metavar="COLUMN", help="Keep the first row with each value.")] = None,
    holdout: Annotated[
        list[str] | None, Option(metavar="NAME=SIZE", help="A new split, such as test=0.17% or test=5000. Repeatable.")
    ] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="Shuffle each split as a whole.")] = False,
    seed: Annotated[int, Option(metavar="N", help="Decides the holdouts and the shuffle.")] = 0,
    tokenizer: Annotated[str | None, Option(metavar="NAME_OR_PATH", help="A Hub model, or a tokenizer.json.")] = None,
    text_column: Annotated[str | None, Option(metavar="NAME", help="What to tokenise; text by default.")] = None,
    eod_token: Annotated[str | None, Option(metavar="TOKEN", help="The token that ends a document.")] = None,
    pack: Annotated[int | None, Option(metavar="TOKENS", help="Pack documents into sequences of this length.")] = None,
    config: opt.Config = None,
    split: opt.Split = None,
    encoding: opt.Encoding = None,
    skip_bad_rows: Annotated[bool, Option("--skip-bad-rows", help="Count and list damaged rows, and go on.")] = False,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Cores to use; all by default.")] = None,
    scratch: Annotated[str | None, Option(metavar="DIR", help="Where rows spill, and shards wait to go up.")] = None,
    scratch_limit: Annotated[str | None, Option(metavar="SIZE", help="The most scratch space to use.")] = None,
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
    ignore_space: IgnoreSpace = False,
    public: opt.Public = False,
    limit_rate: opt.LimitRate = None,
    dest_connection: opt.Connection = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or its file.")] = None,
    detach: opt.Detach = False,
    json: opt.Json = False,
) -> None:
    """Convert and reshard, between any two stores. Run it again to resume."""
    job = cd.shard(
        source,
        destination,
        overwrite=overwrite,
        restart=restart,
        ignore_space=ignore_space,
        public=public,
        limit_rate=limit_rate,
        dest_connection=dest_connection,
        cluster=cluster,
        start=False,
        **options,
    )
    see_through(job, detach=detach, json=json)


@commands.command()
def verify(url: opt.Url, split: opt.Split = None, connection: opt.Connection = None, json: opt.Json = False) -> None:
    """Check a sharded corpus against its manifest."""
    found = cd.verify(url, split=split, connection=connection)
    if json:
        say_json({"ok": found.ok, "rows": found.rows, "problems": found.problems})
    else:
        for line in found.problems or [f"Every shard is as it was written: {plural(found.rows, 'row')}."]:
            say(line)
    if not found.ok:
        raise cd.Damaged(f"{url} does not match its manifest: {plural(len(found.problems), 'problem')}.")
