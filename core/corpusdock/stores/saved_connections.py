"""Listing, saving, removing and trying named connections. Their secrets go to the system keyring and nowhere else."""

from contextlib import suppress

from msgspec.structs import replace

from corpusdock.base.errors import Denied, MissingCredentials, Unsupported, UsageError
from corpusdock.base.settings import SavedConnection, changing_settings, read_settings
from corpusdock.stores.connections import (
    BUILT_IN,
    KEYRING_SERVICE,
    checked_endpoint,
    keyring_account,
    remembered_secrets,
    resolved,
    saved_connection,
)
from corpusdock.stores.places import locate


def list_connections() -> list[SavedConnection]:
    return read_settings().connections


def save_connection(
    name: str,
    service: str = "s3",
    *,
    endpoint: str | None = None,
    profile: str | None = None,
    region: str | None = None,
    anonymous: bool = False,
    requester_pays: bool = False,
    access_key: str | None = None,
    secret: str | None = None,
) -> SavedConnection:
    """Add or replace a connection to "s3" or "hub". `secret` is the secret key or the Hub token.

    Where no credentials are given, a secret saved earlier is kept for as long as the endpoint stays the same.
    """
    saved = SavedConnection(
        name=name.strip(),
        service=service,
        endpoint=checked_endpoint(endpoint),
        profile=profile or None,
        region=region or None,
        anonymous=anonymous,
        requester_pays=requester_pays,
    )
    keys = [key.strip() for key in (access_key, secret) if key and key.strip()]
    _check(saved, keys, bool(access_key))
    with changing_settings() as settings:
        old = next((other for other in settings.connections if other.name == saved.name), None)
        same_place = old is not None and (old.service, old.endpoint) == (service, saved.endpoint)
        kept = bool(old and old.has_secret and same_place and not profile and not anonymous)
        saved = replace(saved, has_secret=bool(keys) or kept)
        if keys:
            _keep_secret(saved, "\n".join(keys))
        if old and not kept and not (keys and _account(old) == _account(saved)):
            _drop_secret(old)
        others = [other for other in settings.connections if other is not old]
        settings.connections = sorted([*others, saved], key=lambda connection: connection.name)
    return saved


def _check(saved: SavedConnection, keys: list[str], has_access_key: bool) -> None:
    if not saved.name or not saved.name.isprintable() or saved.name in BUILT_IN:
        raise UsageError(f"{saved.name!r} cannot be the name of a connection. Choose another.")
    if saved.service not in ("s3", "hub"):
        raise UsageError(f"{saved.service!r} is not a service. Choose s3 or hub.")
    if saved.service == "hub" and (saved.profile or saved.region or saved.requester_pays or has_access_key):
        raise UsageError("A Hub connection takes only an endpoint and a token.")
    if saved.service == "s3" and len(keys) == 1:
        raise UsageError("An access key and its secret key go together. Give both.")
    if not all(key.isascii() and key.isprintable() for key in keys):
        raise UsageError("The key or token holds a line break or another character that none has. Copy it again.")
    if bool(keys) + bool(saved.profile) + saved.anonymous > 1:
        raise UsageError("Choose one of a secret, a profile and anonymous access.")
    if saved.anonymous and saved.requester_pays:
        raise UsageError("A requester-pays bucket needs credentials, so it cannot be anonymous.")


def _account(saved: SavedConnection) -> str:
    return keyring_account(resolved(replace(saved, profile=None)))


def _keep_secret(saved: SavedConnection, secret: str) -> None:
    import keyring.errors

    try:
        keyring.set_password(KEYRING_SERVICE, _account(saved), secret)
    except keyring.errors.KeyringError as error:
        instead = "an AWS profile" if saved.service == "s3" else "`hf auth login`"
        raise Unsupported(
            f"No system keyring is available and unlocked here, so nothing was saved. Use {instead} instead."
        ) from error
    remembered_secrets.clear()


def _drop_secret(saved: SavedConnection) -> None:
    if saved.has_secret:
        import keyring.errors

        with suppress(keyring.errors.KeyringError):
            keyring.delete_password(KEYRING_SERVICE, _account(saved))
        remembered_secrets.clear()


def remove_connection(name: str) -> None:
    with changing_settings() as settings:
        saved = saved_connection(name)
        _drop_secret(saved)
        settings.connections.remove(saved)


def check_connection(name: str, url: str | None = None) -> str:
    """Make a request through a connection, and return a sentence on what it showed; or raise what went wrong.

    `url` is a place to list, for credentials that may not list buckets.
    """
    saved = saved_connection(name)
    if url:
        place = locate(url, name)
        if not place.store.remote:
            raise UsageError(f"{url} is a local path. Give an s3:// or hf:// address to try {name!r} on.")
        next(place.pages(), None)
        return f"{place.url} can be listed."
    if saved.service == "hub":
        from corpusdock.stores.hub_client import HubClient

        client = HubClient(resolved(saved))
        if not client.authorization():
            client.call("GET", "/api/datasets", client.endpoint, params={"limit": 1})
            return f"{client.endpoint} answers. With no token, only public datasets can be read."
        return f"Logged in as {client.call('GET', '/api/whoami-v2', client.endpoint).json()['name']}."
    try:
        next(locate("s3://", name).pages(), None)
    except Denied as error:
        if not saved.anonymous or isinstance(error, MissingCredentials):
            raise
        return "The server answers. Try the connection on a public bucket to be sure."
    return "The server accepts the connection."
