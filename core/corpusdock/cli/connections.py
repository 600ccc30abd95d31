"""The `connections` command."""

import sys
from enum import StrEnum
from getpass import getpass
from typing import Any

import click

import corpusdock as cd
from corpusdock.base.cached import cached_property
from corpusdock.cli import options as opt
from corpusdock.cli.output import say, say_json, say_table


class ConnectionAction(StrEnum):
    list = "list"
    save = "save"
    remove = "remove"
    test = "test"


class _WithServiceOptions(click.Command):
    """Has the flags that the services declare. They are loaded only when this command is used."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._own_params = self.params
        del self.params

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        return [*self._own_params, *_service_options()]


def _service_options() -> list[click.Option]:
    services = cd.services()
    presets = ", ".join(name for service in services.values() for name in service.presets)
    flags = [
        click.Option(["--service"], type=click.Choice(list(services)), default="s3", help="What to connect to."),
        click.Option(["--preset"], metavar="NAME", help=f"Start from the settings that suit a provider: {presets}."),
    ]
    options = {name: option for service in services.values() for name, option in service.options.items()}
    for name, option in options.items():
        choices = f" One of {', '.join(option.choices)}." if option.choices else ""
        flags.append(click.Option([f"--{name.replace('_', '-')}"], metavar="VALUE", help=option.help + choices))
    return flags


@click.command(cls=_WithServiceOptions)
@opt.action(ConnectionAction, "list, save, remove or test.")
@click.argument("name", required=False)
@click.option("--hub", is_flag=True, help="The same as --service hub.")
@click.option("--endpoint", metavar="URL", help="The server, if it is not AWS or the public Hub.")
@click.option("--profile", metavar="NAME", help="The AWS profile that has the credentials.")
@click.option("--region", metavar="NAME", help="The S3 region.")
@click.option("--anonymous", is_flag=True, help="Send no credentials.")
@click.option("--requester-pays", is_flag=True, help="Accept the bucket's charges.")
@click.option("--ask", is_flag=True, help="Ask for the keys or token, or read them from standard input, a line each.")
@click.option("--url", metavar="URL", help="With test, a place to list.")
@opt.json
def connections(
    action: ConnectionAction,
    name: str | None,
    service: str,
    hub: bool,
    ask: bool,
    url: str | None,
    json: bool,
    **settings: Any,
) -> None:
    """List, save, remove or test connections to S3, the Hub, Google Cloud Storage or Azure."""
    if action is ConnectionAction.list:
        _list(cd.list_connections(), json)
    elif name is None:
        raise cd.UsageError(f"Say which connection to {action.value}.")
    elif action is ConnectionAction.remove:
        cd.remove_connection(name)
    elif action is ConnectionAction.test:
        message = cd.check_connection(name, url)
        say_json({"ok": True, "message": message}) if json else say(message)
    else:
        from corpusdock.stores.connections import keyring_name

        service = "hub" if hub else service
        labels = cd.services()[service].fields
        if ask and not keyring_name():
            instead = cd.services()[service].login_advice
            raise cd.Unsupported(f"No system keyring is available here, so no secret can be saved. {instead}.")
        settings |= {field: _read(labels[field]) for field in ("access_key", "secret") if ask and field in labels}
        saved = cd.save_connection(name, service, **settings)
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
        say_table([("Name", "Service", "Endpoint", "Credentials", "Options"), *map(_row, saved)])


def _row(saved: "cd.SavedConnection") -> tuple[str, ...]:
    kinds = {
        "held while the window is open": saved.held,
        "keyring": saved.has_secret,
        f"profile {saved.profile}": saved.profile,
        "anonymous": saved.anonymous,
    }
    credentials = next((kind for kind, used in kinds.items() if used), "the usual")
    return (
        saved.name,
        saved.service,
        saved.endpoint or "default",
        credentials + ", requester pays" * saved.requester_pays,
        " ".join(f"{name}={value}" for name, value in saved.options.items()),
    )
