"""A cheaper way to make the three requests that carry data.

Most of botocore's time goes on working out where a request goes and what its answer means. A bucket's address is
noted from a request that botocore made; later ones are signed here, and use only its connections.
"""

import hashlib
import hmac
import re
import time
from functools import lru_cache, reduce
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from botocore.awsrequest import AWSPreparedRequest
from botocore.exceptions import ClientError
from botocore.response import StreamingBody

_METHODS = {"GetObject": "GET", "PutObject": "PUT", "UploadPart": "PUT"}
_HEADERS = {
    "ChecksumCRC32": "x-amz-checksum-crc32",
    "ContentMD5": "content-md5",
    "IfMatch": "if-match",
    "IfNoneMatch": "if-none-match",
    "Range": "range",
    "RequestPayer": "x-amz-request-payer",
}
_QUERY = {"PartNumber": "partNumber", "UploadId": "uploadId"}
_KNOWN = {"Bucket", "Key", "Body", *_HEADERS, *_QUERY}
_ANSWER = {
    "ETag": "ETag",
    "ContentRange": "Content-Range",
    "ChecksumCRC32": "x-amz-checksum-crc32",
    "ServerSideEncryption": "x-amz-server-side-encryption",
}
_UNSIGNED = "UNSIGNED-PAYLOAD"
_SIGNED_FOR = re.compile(r"AWS4-HMAC-SHA256 Credential=.*/\d{8}/([^/]+)/s3/aws4_request")


@lru_cache(maxsize=16)
def _signing_key(secret: str, scope: str) -> bytes:
    return reduce(
        lambda key, step: hmac.digest(key, step.encode(), "sha256"), scope.split("/"), f"AWS4{secret}".encode()
    )


def signed(method: str, url: str, headers: dict[str, str], credentials: Any, region: str) -> dict[str, str]:
    """Return `headers`, whose names are in lower case, with a version 4 signature. The URL's query must be sorted."""
    parts, now = urlsplit(url), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    # The body's checksum is among the signed headers.
    headers = {**headers, "host": parts.netloc, "x-amz-date": now, "x-amz-content-sha256": _UNSIGNED}
    if credentials.token:
        headers["x-amz-security-token"] = credentials.token
    names, scope = sorted(headers), f"{now[:8]}/{region}/s3/aws4_request"
    lines = [method, parts.path, parts.query, *(f"{n}:{headers[n]}" for n in names), "", ";".join(names), _UNSIGNED]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest}".encode()
    signature = hmac.digest(_signing_key(credentials.secret_key, scope), text, "sha256").hex()
    headers["Authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={credentials.access_key}/{scope}, "
        f"SignedHeaders={';'.join(names)}, Signature={signature}"
    )
    return headers


class Shortcut:
    def __init__(self, credentials: Any) -> None:
        self._credentials = credentials
        self._routes: dict[str, tuple[str, str]] = {}

    def learn(self, request: Any, operation_name: str, **_: Any) -> None:
        """Note a bucket's address and region from a signed request. After a redirect, this is called again."""
        given = request.context.get("s3_redirect", {}).get("params", {})
        address, tail = request.url.partition("?")[0], "/" + quote(given.get("Key", ""), safe="/~")
        scope = _SIGNED_FOR.match(request.headers.get("Authorization", ""))
        if scope and "Bucket" in given and (address.endswith(tail) or "Key" not in given):
            self._routes[given["Bucket"]] = address.removesuffix(tail), scope[1]

    def mixin(self) -> type:
        """Return a base class for a botocore client, which takes the shortcut whenever it can."""
        shortcut = self

        class Client:
            def _make_api_call(self: Any, operation: str, arguments: dict[str, Any]) -> Any:
                # The pool is private to botocore. A version that keeps it elsewhere only makes requests slower.
                connections = getattr(getattr(self, "_endpoint", None), "http_session", None)
                answer = connections and shortcut._call(connections, operation, arguments)
                return answer or super()._make_api_call(operation, arguments)  # type: ignore[misc]

        return Client

    def _call(self, connections: Any, operation: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        route = self._routes.get(arguments.get("Bucket", ""))
        if not route or operation not in _METHODS or not arguments.keys() <= _KNOWN:
            return None
        if operation != "GetObject" and not hasattr(arguments.get("Body"), "seek"):
            return None
        url, body = f"{route[0]}/{quote(arguments['Key'], safe='/~')}", arguments.get("Body")
        if query := {name: arguments[given] for given, name in _QUERY.items() if given in arguments}:
            url += "?" + urlencode(query, quote_via=quote)
        headers = {name: arguments[given] for given, name in _HEADERS.items() if given in arguments}
        method = _METHODS[operation]
        headers = signed(method, url, headers, self._credentials.get_frozen_credentials(), route[1])
        if body is not None:
            headers["Content-Length"] = str(body.seek(0, 2))
            body.seek(0)
        response = connections.send(AWSPreparedRequest(method, url, headers, body, method == "GET"))
        status = response.status_code
        if status < 300:
            answer = {field: response.headers[name] for field, name in _ANSWER.items() if name in response.headers}
            if operation == "GetObject":
                answer["Body"] = StreamingBody(response.raw, response.headers.get("Content-Length"))
            return {"ResponseMetadata": {"HTTPStatusCode": status}, **answer}
        text = response.content.decode(errors="replace")
        error = {"Code": str(status), **dict(re.findall(r"<(Code|Message)>([^<]*)<", text))}
        if status < 400 or error["Code"] in ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException"):
            # The bucket is in another region, which botocore knows how to find.
            self._routes.pop(arguments["Bucket"], None)
            if body is not None:
                body.seek(0)
            return None
        metadata = {"HTTPStatusCode": status, "HTTPHeaders": {k.lower(): v for k, v in response.headers.items()}}
        raise ClientError({"Error": error, "ResponseMetadata": metadata}, operation)
