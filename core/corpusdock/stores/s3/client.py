"""S3 clients, and making a request with credentials that may have been renewed since the last one."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError

from corpusdock.base.control import current
from corpusdock.base.errors import Denied, MissingCredentials, UsageError
from corpusdock.stores.base import Connection
from corpusdock.stores.connections import credentials_wanted, forget_secret, may_use_usual_credentials, secret_of
from corpusdock.stores.s3.credentials import credential_errors, files_stamp, find_credentials
from corpusdock.stores.s3.direct import Direct
from corpusdock.stores.s3.errors import BAD_KEYS, code_of, expired, s3_errors, status_of
from corpusdock.stores.s3.hooks import register_hooks

_MOST_CLIENTS = 16
_FRESH_S = 1
"""Credentials that were looked up this recently are not looked up again by each of the threads that they fail."""
_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CA_BUNDLE")
_CREATING = threading.Lock()


class _Client:
    """A botocore client that never retries. Where no credentials are found it is unsigned, for public buckets."""

    def __init__(self, connection: Connection, stall_s: float, url: str) -> None:
        self._connection, self._stamp = connection, files_stamp()
        session = botocore.session.Session(profile=connection.profile)
        # This also holds for the clients that fetch credentials. The connect timeout covers each piece of a body too.
        session.set_default_client_config(
            Config(retries={"total_max_attempts": 1}, connect_timeout=stall_s, read_timeout=stall_s)
        )
        if connection.region:
            session.set_config_variable("region", connection.region)
        if secret := secret_of(connection):
            session.set_credentials(*secret.split("\n"))
        wanted = not connection.anonymous and (secret or may_use_usual_credentials("s3", connection))
        with credential_errors(url, connection.profile):
            self._credentials = find_credentials(session) if wanted else None
        style = connection.option("addressing_style")
        config = Config(
            signature_version=None if self._credentials else UNSIGNED,
            max_pool_connections=256,
            # Uploads carry a CRC32 that we compute, as a plain header: some stores reject botocore's chunked trailer.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={"payload_signing_enabled": False} | ({"addressing_style": style} if style else {}),
            # The connection has the endpoint, and its having none must hold in any shell.
            ignore_configured_endpoint_urls=True,
        )
        try:
            trusted = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE") or True
            self.s3 = session.create_client("s3", endpoint_url=connection.endpoint, verify=trusted, config=config)
        except (BotoCoreError, ValueError) as error:
            raise UsageError(f"The S3 settings for {url} cannot be used: {error}") from error
        register_hooks(self.s3)
        self.direct = Direct(self.s3, trusted, stall_s)
        self._made_at = time.monotonic()

    def keys(self, url: str) -> Any:
        with credential_errors(url, self._connection.profile):
            return self._credentials and self._credentials.get_frozen_credentials()

    def request(self, url: str, call: "_Call") -> Any:
        # Fetching them here keeps a failure of STS or single sign-on from passing for one of S3.
        keys = self.keys(url)
        try:
            with s3_errors(url):
                return call(self, keys)
        except Denied as error:
            if not keys and not self._connection.anonymous and status_of(error):
                advice = credentials_wanted("s3", self._connection)
                raise MissingCredentials(f"No S3 credentials were found for {url}. {advice}") from error.__cause__
            # Some stores forget temporary keys when they expire, and then say only that the keys are unknown.
            if keys and keys.token and code_of(error) in BAD_KEYS and code_of(error) != "SignatureDoesNotMatch":
                raise expired(error, url) from error.__cause__
            raise

    def is_outdated(self, error: Denied) -> bool:
        """Return whether looking for credentials again might find some that do not meet this error."""
        at_fault = isinstance(error, MissingCredentials) or code_of(error) in BAD_KEYS
        return self._stamp != files_stamp() or (at_fault and time.monotonic() > self._made_at + _FRESH_S)


_Call = Callable[[_Client, Any], Any]
"""Takes a client, and the keys to sign with."""
_clients: dict[object, _Client] = {}


def _client(connection: Connection, url: str, outdated: _Client | None = None) -> _Client:
    """A forked child, new keys or another CA bundle get a new client."""
    stall_s = current().stall_s
    key = connection, stall_s, os.getpid(), secret_of(connection), *map(os.environ.get, _VARIABLES)
    if (found := _clients.get(key)) and found is not outdated:
        return found
    with _CREATING:
        if not (found := _clients.get(key)) or found is outdated:
            if len(_clients) >= _MOST_CLIENTS:
                _clients.clear()
            found = _clients[key] = _Client(connection, stall_s, url)
        return found


def signing_keys(connection: Connection, url: str) -> Any:
    """Return the access key, secret key and token that a request would be signed with now, or None."""
    return _client(connection, url).keys(url)


def request(connection: Connection, url: str, call: Callable[[Any], Any]) -> Any:
    """Return what `call` returns when given a botocore client, with any error translated as one about `url`.

    If the credentials are refused and may have been renewed, it is called once more with those found now.
    """
    return _request(connection, url, lambda client, keys: call(client.s3))


def operate(connection: Connection, url: str, operation: str, arguments: dict[str, Any], *, small: bool) -> Any:
    """Do as `request` does, for one operation on a bucket. `small` says that it moves the whole of a small file."""
    return _request(connection, url, lambda client, keys: client.direct.call(operation, arguments, keys, small=small))


def _request(connection: Connection, url: str, call: _Call) -> Any:
    first = _client(connection, url)
    try:
        return first.request(url, call)
    except Denied as error:
        if code_of(error) in BAD_KEYS:
            forget_secret(connection)
        second = _client(connection, url, first if first.is_outdated(error) else None)
        if second is first:
            raise
    return second.request(url, call)
