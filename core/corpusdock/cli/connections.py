"""The `connections` command."""

import sys
from enum import StrEnum
from getpass import getpass
from typing import Any

import click

import corpusdock as cd
from corpusdock.cli import options as opt
from corpusdock.cli.output import say, say_json, say_table


class Action(StrEnum):
    list = "list"
    save = "save"
    remove = "remove"
    test = "test"


@click.command()
@opt.action(Action, "list, save, remove or test.")
@click.argument("name", required=False)
@click.option("--hub", is_flag=True, help="Save a connection to a Hub, not to S3.")
@click.option("--endpoint", metavar="URL", help="The server, if it is not AWS or the public Hub.")
@click.option("--profile", metavar="NAME", help="The AWS profile that has the credentials.")
@click.option("--region", metavar="NAME", help="The S3 region.")
@click.option("--anonymous", is_flag=True, help="Send no credentials.")
@click.option("--requester-pays", is_flag=True, help="Accept the bucket's charges.")
@click.option("--ask", is_flag=True, help="Ask for the keys or token, or read them from standard input, a line each.")
@click.option("--url", metavar="URL", help="With test, a place to list.")
@opt.json
def connections(
    action: Action, name: str | None, hub: bool, ask: bool, url: str | None, json: bool, **settings: Any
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
            access_key=_read("Access key") if ask and not hub else None,
            secret=_read("Token" if hub else "Secret key") if ask else None,
            **settings,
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
