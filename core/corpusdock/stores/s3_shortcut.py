"""A cheaper way to make the three requests that carry data.

Most of botocore's time goes on working out where a request goes and what its answer means. A bucket's address is
noted from a request that botocore made; later ones use only its signer and its connections.
"""

import re
from typing import Any
from urllib.parse import quote, urlencode

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import ClientError
from botocore.response import StreamingBody

_METHODS = {"GetObject": "GET", "PutObject": "PUT", "UploadPart": "PUT"}
_HEADERS = {
    "ChecksumCRC32": "x-amz-checksum-crc32",
    "ContentMD5": "Content-MD5",
    "IfMatch": "If-Match",
    "IfNoneMatch": "If-None-Match",
    "Range": "Range",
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
_SIGNED_FOR = re.compile(r"AWS4-HMAC-SHA256 Credential=.*/\d{8}/([^/]+)/s3/aws4_request")


class _Signer(S3SigV4Auth):  # type: ignore[misc]
    def _should_sha256_sign_payload(self, request: Any) -> bool:
        # The body's checksum is among the signed headers.
        return False


class Shortcut:
    def __init__(self, credentials: Any) -> None:
        self._credentials = credentials
        self._routes: dict[str, tuple[str, str]] = {}

    def learn(self, request: Any, operation_name: str, **_: Any) -> None:
        """Note a bucket's address and region from a signed request. After a redirect, this is called again."""
        given = request.context.get("s3_redirect", {}).get("params", {})
        address, tail = request.url.partition("?")[0], "/" + quote(given.get("Key", ""), safe="/~")
        signed = _SIGNED_FOR.match(request.headers.get("Authorization", ""))
        if signed and "Bucket" in given and (address.endswith(tail) or "Key" not in given):
            self._routes[given["Bucket"]] = address.removesuffix(tail), signed[1]

    def mixin(self) -> type:
        """Return a base class for a botocore client, which takes the shortcut whenever it can."""
        shortcut = self

        class Client:
            def _make_api_call(self: Any, operation: str, arguments: dict[str, Any]) -> Any:
                answer = shortcut._call(self._endpoint.http_session, operation, arguments)
                return answer or super()._make_api_call(operation, arguments)  # type: ignore[misc]

        return Client

    def _call(self, connections: Any, operation: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        route = self._routes.get(arguments.get("Bucket", ""))
        if not route or operation not in _METHODS or not arguments.keys() <= _KNOWN:
            return None
        url, body = f"{route[0]}/{quote(arguments['Key'], safe='/~')}", arguments.get("Body")
        if query := {name: arguments[given] for given, name in _QUERY.items() if given in arguments}:
            url += "?" + urlencode(query, quote_via=quote)
        headers = {name: arguments[given] for given, name in _HEADERS.items() if given in arguments}
        request = AWSRequest(_METHODS[operation], url, headers, body, stream_output=operation == "GetObject")
        _Signer(self._credentials.get_frozen_credentials(), "s3", route[1]).add_auth(request)
        response = connections.send(request.prepare())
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
