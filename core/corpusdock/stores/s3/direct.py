"""Moving small files without botocore's request machinery, which costs several times what the request itself does.

botocore still decides everything. Where a bucket is, and how to sign for it, is copied from a request of its own that
succeeded. Its signer signs. Any answer but a plain success is handed to it, as the answer to the same request.
"""

import io
import re
import ssl
import threading
from contextlib import closing
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from botocore.auth import UNSIGNED_PAYLOAD, S3SigV4Auth
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.response import StreamingBody
from botocore.utils import get_environ_proxies
from urllib3 import HTTPResponse

from corpusdock.stores.s3.pool import Pool, Reply, tls_context

_METHODS = {"get_object": "GET", "put_object": "PUT"}
_TEACHERS = (*_METHODS, "head_object", "list_objects_v2")
_NOT_HEADERS = ("Bucket", "Key", "Body")
_HEADERS = {
    "Range": "Range",
    "IfMatch": "If-Match",
    "IfNoneMatch": "If-None-Match",
    "ChecksumCRC32": "x-amz-checksum-crc32",
    "ContentMD5": "Content-MD5",
    "RequestPayer": "x-amz-request-payer",
    "StorageClass": "x-amz-storage-class",
    "ServerSideEncryption": "x-amz-server-side-encryption",
    "SSEKMSKeyId": "x-amz-server-side-encryption-aws-kms-key-id",
}
"""A request with any other argument is left to botocore."""
_ANSWERED = {
    "ETag": "ETag",
    "ContentRange": "Content-Range",
    "ChecksumCRC32": "x-amz-checksum-crc32",
    "VersionId": "x-amz-version-id",
}
"""All that an answer holds, apart from `Body`."""
_PLAINLY_SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=.*/\d{8}/([^/]*)/s3/aws4_request,")
_REDIRECTS = (301, 302, 307)
_SCOUTS = 8
_WAIT_FOR_SCOUTS_S = 1


class _Route(NamedTuple):
    origin: str
    prefix: str
    """The path of a URL, up to its key."""
    region: str | None
    """None where requests are not signed."""
    user_agent: str


class _Signer(S3SigV4Auth):  # type: ignore[misc]
    def payload(self, request: Any) -> Any:
        """As the client is configured: a body has a checksum of its own."""
        return UNSIGNED_PAYLOAD


class _Exchange(threading.local):
    sent: Any = None
    """The last request that botocore made on this thread."""
    answer: Any = None
    """What to give botocore, in place of making its next."""


class Direct:
    """Makes the requests of one botocore client. Threads may share it."""

    def __init__(self, s3: Any, trusted: str | bool, stall_s: float) -> None:
        self._s3, self._trusted, self._stall_s = s3, trusted, stall_s
        self._usable = not {"http", "https"} & get_environ_proxies(s3.meta.endpoint_url).keys()
        self._routes: dict[str, _Route | None] = {}
        """By bucket. None where botocore does something that is not done here."""
        self._pools: dict[str, Pool] = {}
        self._guard = threading.Lock()
        self._scouts = threading.Semaphore(_SCOUTS)
        self._exchange = exchange = _Exchange()

        def before_send(request: Any, **_: Any) -> Any:
            answer, exchange.sent, exchange.answer = exchange.answer, request, None
            return answer

        s3.meta.events.register("before-send.s3", before_send)

    def call(self, operation: str, arguments: dict[str, Any], keys: Any, *, small: bool) -> Any:
        """Return or raise what the client's method of that name would."""
        headers = _headers(arguments) if small and self._usable and operation in _METHODS else None
        if headers is None:
            return self._through_botocore(operation, arguments)
        bucket = arguments["Bucket"]
        # Hundreds of threads start at once. A few find the route, so that the rest need not open connections twice.
        if bucket not in self._routes and self._scouts.acquire(timeout=_WAIT_FOR_SCOUTS_S):
            try:
                if bucket not in self._routes:
                    return self._through_botocore(operation, arguments)
            finally:
                self._scouts.release()
        if not (route := self._routes.get(bucket)):
            return self._through_botocore(operation, arguments)
        try:
            reply = self._send(route, _METHODS[operation], arguments, headers, keys)
        except (ssl.SSLCertVerificationError, FileNotFoundError):
            # Nothing was sent: the certificate is in doubt, or the CA bundle is gone. botocore has the last word.
            self._usable = False
            return self._through_botocore(operation, arguments)
        except (OSError, HTTPException):
            # The next attempt is botocore's, in case the route is at fault.
            self._routes[bucket] = None
            raise
        answer = {name: value for name, header in _ANSWERED.items() if (value := reply.headers[header]) is not None}
        if operation == "get_object" and reply.status in (200, 206):
            return {**answer, "Body": StreamingBody(reply, reply.headers["Content-Length"])}
        with closing(reply):
            content = reply.read()
        if reply.status == 200 and not content:
            return answer
        if reply.status in _REDIRECTS:
            self._routes.pop(bucket, None)
        raw = HTTPResponse(io.BytesIO(content), preload_content=False)
        return self._through_botocore(operation, arguments, AWSResponse(route.origin, reply.status, reply.headers, raw))

    def _send(self, route: _Route, method: str, arguments: dict[str, Any], headers: dict[str, str], keys: Any) -> Reply:
        target, body = route.prefix + _quoted(arguments["Key"]), arguments.get("Body")
        if route.region is not None:
            request = AWSRequest(method, route.origin + target, headers)
            _Signer(keys, "s3", route.region).add_auth(request)
            headers = dict(request.headers.items())
        headers["User-Agent"] = route.user_agent
        if body is not None:
            headers["Content-Length"] = str(body.seek(0, io.SEEK_END))
            body.seek(0)
        return self._pool(route.origin).send(method, target, headers, body)

    def _pool(self, origin: str) -> Pool:
        with self._guard:
            if origin not in self._pools:
                tls = tls_context(self._trusted) if origin.startswith("https:") else None
                self._pools[origin] = Pool(origin, tls, self._stall_s)
            return self._pools[origin]

    def _through_botocore(self, operation: str, arguments: dict[str, Any], received: Any = None) -> Any:
        if "Body" in arguments:
            arguments["Body"].seek(0)
        exchange = self._exchange
        exchange.answer = received
        try:
            answer = getattr(self._s3, operation)(**arguments)
            if operation in _TEACHERS:
                self._routes[arguments["Bucket"]] = _route_of(exchange.sent, arguments.get("Key", ""))
            return answer
        finally:
            exchange.sent = exchange.answer = None


def _quoted(key: str) -> str:
    return quote(key, safe="/~")


def _headers(arguments: dict[str, Any]) -> dict[str, str] | None:
    """Return the headers that stand for the arguments, or None if the request is at all unusual."""
    given = {name: value for name, value in arguments.items() if name not in _NOT_HEADERS}
    plain = all(name in _HEADERS and value.isascii() and value.isprintable() for name, value in given.items())
    if not plain or arguments["Key"][:1] in ("", "/"):
        return None
    return {_HEADERS[name]: value for name, value in given.items()}


def _route_of(request: Any, key: str) -> _Route | None:
    url = urlsplit(request.url)
    authorization, user_agent = (_text(request.headers.get(name, "")) for name in ("Authorization", "User-Agent"))
    signed = _PLAINLY_SIGNED.match(authorization)
    path = url.path if key else url.path.rstrip("/") + "/"
    if (authorization and not signed) or "@" in url.netloc or not path.endswith(f"/{_quoted(key)}"):
        return None
    # The signature covers the host in this spelling.
    host = url.netloc.lower().removesuffix(":443" if url.scheme == "https" else ":80")
    return _Route(f"{url.scheme}://{host}", path.removesuffix(_quoted(key)), signed[1] if signed else None, user_agent)


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
