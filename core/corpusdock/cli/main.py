"""The commands, and how the program ends."""

import sys

import typer

import corpusdock as cd
from corpusdock.base.errors import CorpusdockError, UsageError
from corpusdock.cli import browse, connections, copy, doctor, estimate, hub, jobs, query, shard
from corpusdock.cli.output import warn

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)


def _version(asked: bool) -> None:
    if asked:
        print(f"corpusdock {cd.__version__}")
        raise typer.Exit


@app.callback()
def _main(version: bool = typer.Option(False, "--version", callback=_version, help="Show the version.")) -> None:
    """Browse, size, shard and upload corpora on disk, S3 and the Hugging Face Hub."""


for module in (browse, query, estimate, copy, shard, jobs, connections, hub, doctor):
    app.add_typer(module.commands)


def run() -> int:
    """Return the exit status: 0 when done, 1 on a failure and 2 on wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="corpusdock")
    except SystemExit as ending:
        return int(ending.code or 0)
    except CorpusdockError as error:
        warn(str(error))
        return 2 if isinstance(error, UsageError) else 1
    return 0
