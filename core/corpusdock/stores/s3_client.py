"""S3 clients, and the translation of their errors."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import botocore.session
from botocore import UNSIGNED
from botocore import exceptions as boto
from botocore.config import Config
from urllib3.exceptions import HTTPError

from corpusdock.base.control import current
from corpusdock.base.errors import (
    CorpusdockError,
    Denied,
    MissingCredentials,
    NotFound,
    Transient,
    UsageError,
    from_os_error,
)
from corpusdock.stores.base import Connection

_BAD_CREDENTIALS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_PASSING = {"RequestTimeout", "SlowDown", "InternalError", "IncompleteBody", "BadDigest", "XAmzContentChecksumMismatch"}
_CREATING = threading.Lock()


class Rejected(CorpusdockError):
    """An answer that has no general meaning. The caller may know what `code` means for its request."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def _settings(stall_s: float) -> dict[str, Any]:
    return {
        "retries": {"total_max_attempts": 1},
        "connect_timeout": min(stall_s, 10),
        "read_timeout": stall_s,
        "max_pool_connections": 256,
        # Uploads carry a CRC32 that we compute, as a plain header: some stores reject botocore's chunked trailer.
        "request_checksum_calculation": "when_required",
        "response_checksum_validation": "when_required",
    }


@lru_cache(maxsize=16)
def _client(connection: Connection, stall_s: float, _circumstances: object) -> Any:
    session = botocore.session.Session(profile=connection.profile)
    if not connection.anonymous and session.get_credentials() is None:
        raise boto.NoCredentialsError
    config = Config(signature_version=UNSIGNED if connection.anonymous else None, **_settings(stall_s))
    return session.create_client("s3", region_name=connection.region, endpoint_url=connection.endpoint, config=config)


def client(connection: Connection) -> Any:
    """Return a botocore client that never retries. A forked child, or new keys, get a new one."""
    circumstances = os.getpid(), os.environ.get("AWS_ACCESS_KEY_ID"), os.environ.get("AWS_SECRET_ACCESS_KEY")
    with _CREATING:
        return _client(connection, current().stall_s, circumstances)


def filesystem(connection: Connection) -> Any:
    """Return an s3fs view with its caches off, for server-side copies of any size."""
    import s3fs

    return s3fs.S3FileSystem(
        anon=connection.anonymous,
        profile=connection.profile,
        endpoint_url=connection.endpoint,
        requester_pays=connection.requester_pays,
        client_kwargs={"region_name": connection.region},
        config_kwargs=_settings(stall_s=600),
        use_listings_cache=False,
        skip_instance_cache=True,
    )


@contextmanager
def s3_errors(url: str) -> Iterator[None]:
    try:
        yield
    except boto.ClientError as error:
        raise _answered(error, url) from error
    except (boto.NoCredentialsError, boto.PartialCredentialsError, boto.ProfileNotFound) as error:
        raise MissingCredentials(
            f"No S3 credentials were found for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        ) from error
    except FileNotFoundError as error:
        raise from_os_error(error, url) from error
    except boto.ParamValidationError as error:
        raise UsageError(f"{url} is not a valid S3 address.") from error
    except (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, HTTPError, OSError) as error:
        # s3fs wraps the server's answer in an OSError, and botocore wraps whatever a request's body raises.
        if isinstance(error.__cause__, boto.ClientError):
            raise _answered(error.__cause__, url) from error
        if isinstance(error.__context__, CorpusdockError):
            raise error.__context__ from None
        raise Transient(f"The S3 server for {url} cannot be reached. Check the network and the endpoint.") from error
    except boto.BotoCoreError as error:
        raise CorpusdockError(f"S3 cannot be used for {url}: {error}") from error


def _answered(error: Any, url: str) -> CorpusdockError:
    code = error.response.get("Error", {}).get("Code", "")
    metadata = error.response.get("ResponseMetadata", {})
    status = metadata.get("HTTPStatusCode", 0)
    if code in _BAD_CREDENTIALS:
        return Denied(f"S3 rejected the credentials for {url} ({code}). Check the access key and its secret.")
    if status in (401, 403):
        return Denied(f"S3 denied access to {url}. Check the credentials and their permissions.")
    if code == "NoSuchBucket":
        return NotFound(f"The bucket of {url} does not exist. Check its name and the endpoint.")
    if status == 404 and code != "NoSuchUpload":
        return NotFound(f"{url} does not exist. Check the path.")
    if code in _PASSING or status in (408, 416, 429) or (status >= 500 and status != 501):
        after = metadata.get("HTTPHeaders", {}).get("retry-after", "")
        return Transient(f"S3 answered {code} for {url}.", float(after) if after.isdigit() else None)
    message = error.response.get("Error", {}).get("Message") or code
    return Rejected(f"S3 rejected a request for {url}: {message}", "PreconditionFailed" if status == 412 else code)
