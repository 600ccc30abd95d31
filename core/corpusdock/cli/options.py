"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

Url = Annotated[str, Argument(metavar="URL", help="A path, s3://bucket/prefix or hf://datasets/org/name.")]
Source = Annotated[str, Argument(metavar="SRC", help="A path, s3://bucket/prefix or hf://datasets/org/name.")]
Destination = Annotated[str, Argument(metavar="DEST", help="The folder to write in, on any store.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Config = Annotated[str | None, Option(help="The config to use.", metavar="NAME")]
Split = Annotated[str | None, Option(help="The split to use.", metavar="NAME")]
Columns = Annotated[str | None, Option(help="Only these columns.", metavar="A,B")]
Connection = Annotated[str | None, Option(help="A saved connection.", metavar="NAME")]
Encoding = Annotated[
    str | None, Option(help="The encoding of text files that are not UTF-8, such as cp1252.", metavar="NAME")
]

Detach = Annotated[bool, Option("--detach", help="Run in the background, and return at once.")]
LimitRate = Annotated[str | None, Option(help="The most to transfer a second, such as 5MB.", metavar="SIZE")]
Restart = Annotated[bool, Option("--restart", help="Discard an unfinished run of this job, and begin again.")]
Public = Annotated[bool, Option("--public", help="Allow a public Hub repo. New repos are private without it.")]


def names(columns: str | None) -> list[str] | None:
    return None if columns is None else [name.strip() for name in columns.split(",")]
