"""Which endpoint and credentials a store is reached with."""

import hashlib
import os
import time
from urllib.parse import urlsplit

from msgspec import structs

from corpusdock.base.errors import MissingCredentials, NotFound, UsageError
from corpusdock.base.settings import SavedConnection, read_settings
from corpusdock.stores.base import Connection

HUB_ENDPOINT = "https://huggingface.co"
KEYRING_SERVICE = "corpusdock"
BUILT_IN = ("anonymous", "requester-pays")
IN_KEYRING = "keyring"
_SERVICES = {"s3": "s3", "hf": "hub"}
_REMEMBER_S = 300

remembered_secrets: dict[str, tuple[str, float]] = {}


def checked_endpoint(endpoint: str | None) -> str | None:
    """Return the endpoint in one spelling. It is saved with jobs, so one that holds a login is refused unseen."""
    if not endpoint:
        return None
    if any(mark in endpoint for mark in "@?#"):
        raise UsageError("The endpoint holds a user name, password or query. Remove it, and give credentials apart.")
    try:
        parts = urlsplit(endpoint.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"{endpoint!r} is not an endpoint. Write one such as https://host or http://host:9000.")
    return parts.geturl().rstrip("/")


def _fingerprint(credential: str | None) -> str | None:
    return hashlib.sha256(f"corpusdock {credential}".encode()).hexdigest()[:12] if credential else None


def _configured_s3(profile: str | None) -> tuple[str | None, str | None]:
    """Return the endpoint and the region that AWS's files give a profile."""
    from botocore import configprovider, exceptions, session

    aws = session.Session(profile=profile)
    try:
        scoped = aws.get_scoped_config()
        endpoint = configprovider.ConfiguredEndpointProvider(aws.full_config, scoped, "s3", environ={}).provide()
    except exceptions.ProfileNotFound as error:
        raise MissingCredentials(f"There is no AWS profile named {error.kwargs['profile']!r}. Add it.") from error
    except exceptions.BotoCoreError as error:
        raise UsageError(f"The AWS settings cannot be used: {error}") from error
    return endpoint, scoped.get("region")


def _usual(scheme: str) -> Connection:
    env = os.environ
    if scheme == "hf":
        from huggingface_hub import get_token

        hub = checked_endpoint(env.get("HF_ENDPOINT")) or HUB_ENDPOINT
        return Connection(endpoint=hub, credentials=_fingerprint(get_token()))
    endpoint, region = _configured_s3(None)
    endpoint = env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL") or endpoint
    ignored = env.get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "").lower() == "true"
    key = env.get("AWS_ACCESS_KEY_ID")
    return Connection(
        endpoint=None if ignored else checked_endpoint(endpoint),
        profile=None if key else env.get("AWS_DEFAULT_PROFILE") or env.get("AWS_PROFILE") or None,
        region=env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or region,
        credentials=_fingerprint(key),
    )


def saved_connection(name: str) -> SavedConnection:
    for saved in read_settings().connections:
        if saved.name == name:
            return saved
    raise NotFound(f"There is no connection named {name!r}. `corpusdock connections` lists them.")


def resolved(saved: SavedConnection) -> Connection:
    endpoint, region = _configured_s3(saved.profile) if saved.profile else (None, None)
    return Connection(
        name=saved.name,
        endpoint=saved.endpoint or (HUB_ENDPOINT if saved.service == "hub" else checked_endpoint(endpoint)),
        profile=saved.profile,
        region=saved.region or region,
        anonymous=saved.anonymous,
        requester_pays=saved.requester_pays,
        credentials=IN_KEYRING if saved.has_secret else None,
    )


def connection_for(scheme: str, name: str | None = None) -> Connection:
    """Fix what the settings say now, so that a job resumed from another shell reaches the same service."""
    saved = None if name is None or name in BUILT_IN else saved_connection(name)
    if scheme not in _SERVICES:
        return Connection()
    if saved is None:
        usual = _usual(scheme)
        if name == "anonymous":
            return Connection(endpoint=usual.endpoint, region=usual.region, anonymous=True)
        return structs.replace(usual, requester_pays=name == "requester-pays")
    if saved.service != _SERVICES[scheme]:
        raise UsageError(f"The connection {name!r} is for {saved.service}, not {_SERVICES[scheme]}. Choose another.")
    return resolved(saved)


def keyring_account(connection: Connection) -> str:
    """The endpoint is part of the name, so a secret is never found for another one."""
    return f"{connection.name} at {connection.endpoint or 'AWS'}"


def secret_of(connection: Connection) -> str | None:
    """Return a saved connection's token, or its access key and secret key on two lines."""
    if connection.credentials != IN_KEYRING:
        return None
    account = keyring_account(connection)
    secret, until = remembered_secrets.get(account, (None, 0))
    if time.monotonic() < until:
        return secret
    import keyring.errors

    try:
        secret = keyring.get_password(KEYRING_SERVICE, account)
    except keyring.errors.KeyringError:
        secret = None
    if not secret:
        raise MissingCredentials(
            f"The system keyring does not give the credentials for the connection {account}. "
            "Unlock it, or save the connection again."
        )
    remembered_secrets[account] = secret, time.monotonic() + _REMEMBER_S
    return secret


def may_use_usual_credentials(scheme: str, connection: Connection) -> bool:
    """Return whether the environment's credentials are meant for this endpoint, or are those it was pinned with."""
    if connection.profile:
        return True
    now = _usual(scheme)
    same_credentials = not connection.name and (now.credentials, now.profile) == (connection.credentials, None)
    return now.endpoint == connection.endpoint or same_credentials


def credentials_wanted(scheme: str, connection: Connection) -> str:
    """Return a sentence that says how to supply a connection's credentials."""
    if connection.name:
        return f"Give the connection {connection.name!r} credentials with `corpusdock connections save`."
    if connection.profile:
        return f"Add credentials to the AWS profile {connection.profile!r}."
    if scheme == "hf":
        advice, variable = "Log in with `hf auth login`, or set HF_TOKEN", "HF_ENDPOINT"
    else:
        advice, variable = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", "AWS_ENDPOINT_URL"
    if may_use_usual_credentials(scheme, connection):
        return f"{advice}."
    return f"{advice}, with {variable} {f'set to {connection.endpoint}' if connection.endpoint else 'unset'}."
