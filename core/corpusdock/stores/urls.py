"""Turning what users type or paste into a store and a path. Nothing here touches the network or runs a command."""

import os
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from corpusdock.base.errors import UsageError

_NAME = r"\w[\w.-]*"
_REVISION = r"(?P<revision>refs/(?:convert|pr|heads|tags)/[^/]+|[^/]+)"
_PATH = r"(?:/(?P<path>.*))?"
_HUB_INDEX = re.compile(rf"(?:(?:datasets|buckets)(?:/{_NAME})?)?", re.A)
_HUB_REPO = re.compile(rf"datasets/(?P<repo>{_NAME}/{_NAME}|{_NAME}(?=@))(?:@{_REVISION})?{_PATH}", re.S | re.A)
_HUB_BUCKET = re.compile(rf"(?P<root>buckets/{_NAME}/{_NAME}){_PATH}", re.S | re.A)
_FILE_VIEWS = "tree|blob|resolve|raw|blame|commit|commits"
_REPO_PAGE = re.compile(
    rf"datasets/(?P<repo>{_NAME}(?:/(?!(?:{_FILE_VIEWS}|viewer)(?:/|$)){_NAME})?)"
    rf"(?:/(?:{_FILE_VIEWS})/{_REVISION}{_PATH}"
    r"|/(?:embed/)?viewer(?:/(?P<config>[^/]+)(?:/(?P<split>[^/]+))?)?"
    r"|/(?:discussions|settings)(?:/.*)?)?",
    re.S | re.A,
)
_BUCKET_PAGE = re.compile(rf"(?P<root>buckets/{_NAME}/{_NAME})(?:/(?:tree|resolve|blob){_PATH})?", re.S | re.A)
_HUB_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_S3_HOST = re.compile(r"(?:(?P<bucket>.+)\.)?s3(?:[.-][a-z0-9-]+){0,2}\.amazonaws\.com(?:\.cn)?")
_S3_CONSOLE_PATH = re.compile(r"/s3/(?:buckets|object)/(?P<bucket>[^/]+)/?")
_PIPE = re.compile(r"pipe:\s*(?:aws|s3cmd|s5cmd|curl|wget|cat)\s")


@dataclass(frozen=True)
class Address:
    scheme: str
    """Names the kind of store. Those that end in "-index" list buckets or repos, and hold no files."""
    root: str
    path: str
    revision: str | None = None
    config: str | None = None
    split: str | None = None


def parse(url: str | os.PathLike[str]) -> Address:
    """Read an address. A glob or a brace range stays in the path as it was typed."""
    text = os.fspath(url)
    if not text.strip() or "\0" in text:
        raise UsageError("The address is empty or not text. Give a path, s3://bucket/prefix or hf://datasets/org/name.")
    if not isinstance(url, str):
        return _local(text)
    pasted = text.strip()
    if pasted.startswith("pipe:"):
        return parse(_piped(pasted))
    if pasted.startswith(tuple(f"{host}/" for host in _HUB_HOSTS)) and not os.path.lexists(pasted.partition("/")[0]):
        pasted = f"https://{pasted}"
    scheme, separator, rest = pasted.partition("://")
    if not separator:
        return _local(text)
    found = None
    try:
        match scheme.lower():
            case "file":
                from urllib.request import url2pathname

                found = _local(url2pathname(urlsplit(pasted).path))
            case "s3" | "s3a" | "s3n":
                found = _s3(rest)
            case "hf":
                found = _hub(rest.strip("/"))
            case "http" | "https":
                found = _hub_page(urlsplit(pasted)) or _s3_page(urlsplit(pasted))
    except ValueError:
        pass
    if found is None:
        raise UsageError(
            f"{_without_secrets(pasted)} is not a path, an s3://bucket/prefix address, an hf://datasets/org/name "
            "address or the page of a Hub dataset."
        )
    return found


def as_repo(url: str | os.PathLike[str]) -> Address | None:
    """Return the Hub's reading of `org/name[@revision]`, unless a local path has that name."""
    if isinstance(url, str) and re.fullmatch(rf"{_NAME}/{_NAME}(?:@.+)?", url, re.A) and not os.path.lexists(url):
        return _hub(f"datasets/{url}")
    return None


def _without_secrets(url: str) -> str:
    return re.sub(r"(?<=://)[^/@]*:[^/@]*@|\?.*", "", url)


def _local(path: str) -> Address:
    return Address("file", "", Path(os.path.abspath(os.path.expanduser(path))).as_posix())


def _s3(rest: str) -> Address | None:
    bucket, _, key = rest.partition("/")
    if not rest.strip("/"):
        return Address("s3-index", "", "")
    return Address("s3", bucket, key.strip("/")) if bucket and "@" not in bucket else None


def _hub(rest: str) -> Address | None:
    if _HUB_INDEX.fullmatch(rest):
        return Address("hf-index", "", rest)
    if found := _HUB_BUCKET.fullmatch(rest):
        return Address("hf-bucket", found["root"], (found["path"] or "").strip("/"))
    return _repo(found) if (found := _HUB_REPO.fullmatch(rest)) else None


def _repo(found: re.Match[str]) -> Address:
    revision = found["revision"] and unquote(found["revision"])
    revision = revision and re.sub(r"^refs/(?:heads|tags)/", "", revision)
    return Address("hf", f"datasets/{found['repo']}", (found["path"] or "").strip("/"), revision)


def _hub_page(page: SplitResult) -> Address | None:
    own = urlsplit(os.environ.get("HF_ENDPOINT", ""))
    if own.netloc and page.netloc.lower() == own.netloc.lower():
        route = page.path.removeprefix(own.path.rstrip("/")).strip("/")
    elif page.hostname in _HUB_HOSTS:
        route = page.path.strip("/")
    else:
        return None
    if found := _BUCKET_PAGE.fullmatch(route):
        return Address("hf-bucket", found["root"], unquote(found["path"] or ""))
    if found := _REPO_PAGE.fullmatch(route):
        address = _repo(found)
        config, split = (found[name] and unquote(found[name]) for name in ("config", "split"))
        root = address.root.removesuffix(".git")
        return replace(address, root=root, path=unquote(address.path), config=config, split=split)
    if route in ("", "datasets"):
        return Address("hf-index", "", route)
    profile = re.fullmatch(rf"({_NAME})(?:/datasets)?", route)
    return Address("hf-index", "", f"datasets/{profile[1]}") if profile else None


def _s3_page(page: SplitResult) -> Address | None:
    host = page.hostname or ""
    if found := _S3_HOST.fullmatch(host):
        return _s3(f"{found['bucket'] or ''}{unquote(page.path)}".lstrip("/"))
    if f".{host}".endswith(".console.aws.amazon.com") and (found := _S3_CONSOLE_PATH.fullmatch(page.path)):
        return _s3(f"{found['bucket']}/{parse_qs(page.query).get('prefix', [''])[0]}")
    return None


def _piped(text: str) -> str:
    """Return the one address that a WebDataset `pipe:` command would download."""
    lexer = shlex.shlex(text.removeprefix("pipe:"), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = []
    if words[-2:] == ["||", "true"]:
        del words[-2:]
    sources = words[1:] if words[:1] == ["cat"] else [word for word in words if re.match(r"\w+://", word)]
    if any(re.match("--(profile|endpoint)", word) for word in words):
        # Dropping the option would read a bucket of the same name on another service or account.
        raise UsageError(
            "The pipe: command names its own profile or endpoint. Give the s3:// address alone, with AWS_PROFILE, "
            "AWS_ENDPOINT_URL or a saved connection."
        )
    if not _PIPE.match(text) or len(sources) != 1 or any(set(word) <= set("();<>|&") for word in words):
        raise UsageError(
            "Corpusdock never runs a pipe: command, and understands only a plain download such as "
            "`pipe:aws s3 cp s3://bucket/key -`. Give the address itself."
        )
    return sources[0]
