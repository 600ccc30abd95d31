"""The translation of S3's errors. Each quotes the service's code and message, and then says what to do."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any

from botocore import exceptions as boto
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from corpusdock.base.errors import (
    CorpusdockError,
    Denied,
    MissingCredentials,
    NotFound,
    Refused,
    Transient,
    UsageError,
    from_os_error,
)
from corpusdock.stores.retry import WrongAnswer, retry_after_s

EXPIRED = ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired")
BAD_KEYS = ("InvalidAccessKeyId", "InvalidToken", "InvalidTokenId", "InvalidSecurity", "SignatureDoesNotMatch")
UPLOAD_LOST = ("NoSuchUpload", "InvalidPart", "ConditionalRequestConflict")
_PASSING = ("RequestTimeout", "SlowDown", "InternalError", "IncompleteBody", "OperationAborted", "Throttling")
_GARBLED = ("BadDigest", "XAmzContentChecksumMismatch", "XAmzContentSHA256Mismatch")
# S3 may fail a copy or a completion inside a 200, which botocore reports as a 500 whatever the cause.
_LASTING = (*UPLOAD_LOST, "AccessDenied", "EntityTooSmall", "InvalidPartOrder", "PreconditionFailed")
_CUT_OFF = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, HTTPError, HTTPException, OSError)
_BAD_BUNDLE = ("[X509", *(f"[Errno {number}]" for number in (errno.ENOENT, errno.EISDIR, errno.EACCES)))
_LONGEST_QUOTE = 600

_RIGHTS = {
    "ListBuckets": "s3:ListAllMyBuckets",
    "ListObjectsV2": "s3:ListBucket",
    "ListMultipartUploads": "s3:ListBucketMultipartUploads",
    "HeadObject": "s3:GetObject",
    "GetObject": "s3:GetObject",
    "CopyObject": "s3:GetObject and s3:PutObject",
    "UploadPartCopy": "s3:GetObject and s3:PutObject",
    "DeleteObject": "s3:DeleteObject",
    "AbortMultipartUpload": "s3:AbortMultipartUpload",
    "CreateSession": "s3express:CreateSession",
}
_REGION = "Give the connection the bucket's region and endpoint."
_VIRTUAL_HOST = "Set the connection's addressing style to virtual."
_ADVICE = {
    "RequestTimeTooSkewed": "Set this computer's clock to the right time.",
    "AuthorizationHeaderMalformed": _REGION,
    "IllegalLocationConstraintException": _REGION,
    "InvalidRegionName": _REGION,
    "PermanentRedirect": _REGION,
    "PathStyleDomainForbidden": _VIRTUAL_HOST,
    "SecondLevelDomainForbidden": _VIRTUAL_HOST,
    "InvalidStorageClass": "Give the connection a storage class that this store has.",
    "InvalidBucketName": "Check the bucket's name.",
    "AllAccessDisabled": "Check the bucket's name, or ask its owner.",
    "KMS": "Check the connection's KMS key, and that it is enabled in the bucket's region.",
}


class Rejected(CorpusdockError):
    """An answer that has no general meaning. The caller may know what `code` means for its request."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def _answer(error: BaseException) -> Any:
    return getattr(error if isinstance(error, boto.ClientError) else error.__cause__, "response", None) or {}


def code_of(error: BaseException) -> str:
    """Return the code in S3's answer, for botocore's error or its translation. For HEAD it is only the status."""
    return _answer(error).get("Error", {}).get("Code") or ""


def status_of(error: BaseException) -> int:
    status: int = _answer(error).get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status


def lacks_right(error: BaseException) -> bool:
    """Return whether a policy refused the request, as opposed to its credentials or its clock being at fault."""
    return isinstance(error, Denied) and code_of(error) in ("AccessDenied", "Forbidden", "Unauthorized", "403", "401")


def quoted(error: BaseException) -> str:
    """Return the service's own code and message, on one line."""
    message = _answer(error).get("Error", {}).get("Message") or ""
    text = ": ".join(filter(None, [code_of(error) or str(status_of(error)), message.strip().rstrip(".")]))
    return " ".join(text.split())[:_LONGEST_QUOTE]


def is_passing(error: BaseException) -> bool:
    code, status = code_of(error), status_of(error)
    if code in _PASSING or code.endswith("ThrottlingException") or status in (408, 429):
        return True
    return status >= 500 and status != 501 and code not in _LASTING


@contextmanager
def s3_errors(url: str) -> Iterator[None]:
    try:
        yield
    except boto.ClientError as error:
        raise _answered(error, url) from error
    except FileNotFoundError as error:
        raise from_os_error(error, url) from error
    except boto.ParamValidationError as error:
        raise UsageError(f"{url} is not a valid S3 address.") from error
    except boto.SSLError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Denied(f"The certificate of the server for {url} is not trusted. Set AWS_CA_BUNDLE.") from error
        if "doesn't match" in str(error):
            raise Denied(f"The certificate of the server for {url} names another host. Check the endpoint.") from error
        if any(sign in str(error) for sign in _BAD_BUNDLE):
            raise Denied(f"The certificates to trust for {url} cannot be read. Check AWS_CA_BUNDLE.") from error
        if "WRONG_VERSION_NUMBER" in str(error) or "RECORD_LAYER_FAILURE" in str(error):
            raise WrongAnswer(f"The server for {url} does not answer in HTTPS. Check the endpoint.") from error
        raise Transient(f"The connection to the S3 server for {url} was cut.") from error
    except _CUT_OFF as error:
        # botocore wraps whatever a request's body raises.
        if isinstance(error.__context__, CorpusdockError):
            raise error.__context__ from None
        raise Transient(f"The S3 server for {url} cannot be reached. Check the network and the endpoint.") from error
    except ResponseParserError as error:
        raise not_s3(url) from error
    except boto.BotoCoreError as error:
        raise CorpusdockError(f"S3 cannot be used for {url}: {error}") from error


def not_s3(url: str) -> WrongAnswer:
    return WrongAnswer(f"The answer for {url} is not S3's. Check the endpoint, and any proxy or network login.")


def _answered(error: Any, url: str) -> CorpusdockError:
    code, status, said = code_of(error), status_of(error), quoted(error)
    advice = _ADVICE.get(code.partition(".")[0])
    if code in EXPIRED:
        return expired(error, url)
    if code in BAD_KEYS:
        return Denied(f"S3 rejected the credentials for {url} ({said}). Check the access key and its secret.")
    if code == "InvalidObjectState":
        return Refused(
            f"{url} is archived ({said}).",
            remedy="Restore it, as with `aws s3api restore-object`, or leave it out with {exclude}.",
        )
    if status in (401, 403) or code == "AccessDenied":
        return Denied(f"S3 denied access to {url} ({said}). {advice or _rights_needed(error.operation_name)}")
    if code == "NoSuchBucket":
        return NotFound(f"The bucket of {url} does not exist ({said}). Check its name and the endpoint.")
    if status == 404 and code != "NoSuchUpload" and not advice:
        return NotFound(f"{url} does not exist. Check the path.")
    if code in _GARBLED or status == 416:
        return WrongAnswer(f"S3 did not accept a range or checksum for {url} ({said}).")
    if is_passing(error):
        headers = error.response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        return Transient(f"S3 cannot serve {url} for now ({said}).", retry_after_s(headers.get("retry-after")))
    advice = advice or "Check the connection's settings against what this store supports."
    return Rejected(
        f"S3 rejected a request for {url} ({said}). {advice}", "PreconditionFailed" if status == 412 else code
    )


def expired(error: BaseException, url: str) -> MissingCredentials:
    return MissingCredentials(
        f"The temporary credentials for {url} have expired or are not valid ({quoted(error)}). Renew them."
    )


def _rights_needed(operation: str) -> str:
    if operation in _RIGHTS:
        return f"Use credentials that have {_RIGHTS[operation]} there."
    return (
        "Use credentials that have s3:PutObject there. If the bucket demands encryption or a KMS key, set that in "
        "a connection."
    )
