"""Turning what users type or paste into a store and a path. Nothing here touches the network."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from corpusdock.base.errors import UsageError

_HUB = re.compile(
    r"datasets/(?P<repo>[\w.-]+/[\w.-]+)(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(?P<path>.*))?", re.S
)


@dataclass(frozen=True)
class Address:
    scheme: str
    root: str
    path: str
    revision: str | None = None


def parse(url: str | os.PathLike[str]) -> Address:
    text = os.fspath(url)
    if not text.strip():
        raise UsageError("The address is empty. Give a path, s3://bucket/prefix or hf://datasets/org/name.")
    scheme, separator, rest = text.strip().partition("://")
    if not separator:
        return _local(text)
    match scheme.lower():
        case "file":
            from urllib.request import url2pathname

            return _local(url2pathname(urlsplit(text).path))
        case "s3" | "s3a":
            bucket, _, key = rest.partition("/")
            return Address("s3", bucket, key.strip("/"))
        case "hf" if found := _HUB.fullmatch(rest):
            revision = found["revision"] and unquote(found["revision"])
            return Address("hf", f"datasets/{found['repo']}", (found["path"] or "").strip("/"), revision)
    raise UsageError(f"{text} is not a path, an s3://bucket/prefix address or an hf://datasets/org/name address.")


def _local(path: str) -> Address:
    return Address("file", "", Path(os.path.abspath(os.path.expanduser(path))).as_posix())
