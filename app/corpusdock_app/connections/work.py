"""Listing, trying and saving connections. All of this runs in a helper process."""

from dataclasses import dataclass
from typing import Any

import corpusdock as cd


@dataclass(frozen=True)
class Described:
    name: str = ""
    service: str = "s3"
    endpoint: str | None = None
    profile: str | None = None
    region: str | None = None
    anonymous: bool = False
    requester_pays: bool = False
    has_secret: bool = False


def saved() -> list[Described]:
    fields = Described.__dataclass_fields__
    return [Described(**{name: getattr(each, name) for name in fields}) for each in cd.list_connections()]


def try_out(settings: dict[str, Any], url: str | None) -> str:
    return cd.try_connection(**settings, url=url)


def save(settings: dict[str, Any], is_new: bool) -> None:
    if is_new and any(each.name == settings["name"] for each in cd.list_connections()):
        raise cd.Refused(f"There is already a connection named {settings['name']!r}. Choose another name.")
    cd.save_connection(**settings)


def remove(name: str) -> None:
    cd.remove_connection(name)
