"""The `connections` command."""

import sys
from enum import StrEnum
from getpass import getpass
from typing import Annotated

from typer import Argument, Option, Typer

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.output import say, say_json, say_table

commands = Typer()


class Action(StrEnum):
    list = "list"
    save = "save"
    remove = "remove"
    test = "test"


@commands.command()
def connections(
    action: Annotated[Action, Argument(metavar="[ACTION]", help="list, save, remove or test.")] = Action.list,
    name: Annotated[str | None, Argument(metavar="[NAME]")] = None,
    hub: Annotated[bool, Option("--hub", help="Save a connection to a Hub, not to S3.")] = False,
    endpoint: Annotated[
        str | None, Option(help="The server, if it is not AWS or the public Hub.", metavar="URL")
    ] = None,
    profile: Annotated[str | None, Option(help="The AWS profile that has the credentials.", metavar="NAME")] = None,
    region: Annotated[str | None, Option(help="The S3 region.", metavar="NAME")] = None,
    anonymous: Annotated[bool, Option("--anonymous", help="Send no credentials.")] = False,
    requester_pays: Annotated[bool, Option("--requester-pays", help="Accept the bucket's charges.")] = False,
    ask: Annotated[
        bool, Option("--ask", help="Ask for the keys or token, or read them from standard input, a line each.")
    ] = False,
    url: Annotated[str | None, Option(help="With test, a place to list.", metavar="URL")] = None,
    json: opt.Json = False,
) -> None:
    """List, save, remove or test connections to S3 servers and Hubs."""
    if action is Action.list:
        _list(cd.list_connections(), json)
    elif name is None:
        raise cd.UsageError(f"Say which connection to {action.value}.")
    elif action is Action.remove:
        cd.remove_connection(name)
    elif action is Action.test:
        message = cd.check_connection(name, url)
        say_json({"ok": True, "message": message}) if json else say(message)
    else:
        saved = cd.save_connection(
            name,
            "hub" if hub else "s3",
            endpoint=endpoint,
            profile=profile,
            region=region,
            anonymous=anonymous,
            requester_pays=requester_pays,
            access_key=_read("Access key") if ask and not hub else None,
            secret=_read("Token" if hub else "Secret key") if ask else None,
        )
        _list([saved], json)


def _read(what: str) -> str:
    text = getpass(f"{what}: ") if sys.stdin.isatty() else sys.stdin.readline()
    if not text.strip():
        raise cd.UsageError(f"No {what.lower()} was given.")
    return text


def _list(saved: "list[cd.SavedConnection]", json: bool) -> None:
    if json:
        from msgspec.structs import asdict

        for connection in saved:
            say_json(asdict(connection))
    elif not saved:
        say("There are no saved connections. Add one with `corpusdock connections save NAME`.")
    else:
        say_table([("Name", "Service", "Endpoint", "Credentials"), *map(_row, saved)])


def _row(saved: "cd.SavedConnection") -> tuple[str, ...]:
    kinds = {"keyring": saved.has_secret, f"profile {saved.profile}": saved.profile, "anonymous": saved.anonymous}
    credentials = next((kind for kind, used in kinds.items() if used), "the usual")
    return (
        saved.name,
        saved.service,
        saved.endpoint or "default",
        credentials + ", requester pays" * saved.requester_pays,
    )
