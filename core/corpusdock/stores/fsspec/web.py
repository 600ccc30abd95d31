"""Files on a web server, which can be read and not listed.

fsspec's own HTTP client takes a whole file for the range that it asked for, so the requests are made here.
"""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from netrc import NetrcParseError, netrc
from typing import NoReturn
from urllib.parse import urlsplit

import httpx2

from corpusdock.base.cached import cached_property
from corpusdock.base.control import current
from corpusdock.base.errors import CorpusdockError, Denied, Unsupported, UsageError
from corpusdock.stores.base import Entry, Store
from corpusdock.stores.fsspec import web_addresses
from corpusdock.stores.fsspec.downloads import Download, download_of
from corpusdock.stores.fsspec.errors import from_status, unreachable
from corpusdock.stores.retry import WrongAnswer, retrying

_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_UNSIZED = "unsized "
_NO_RANGES = "whole "
"""How the version of a file begins that its server sends only from the start."""


@cache
def _client(process_id: int) -> httpx2.Client:
    return httpx2.Client(follow_redirects=True, limits=httpx2.Limits(max_connections=32))


def _login(url: str) -> tuple[str, str] | None:
    """Only a host that ~/.netrc names gets a login: its default one would go to every site."""
    with suppress(OSError, NetrcParseError):
        if found := netrc().hosts.get(urlsplit(url).hostname or ""):
            return found[0], found[2] or ""
    return None


def _stamp(response: httpx2.Response) -> str:
    return response.headers.get("ETag", "").removeprefix("W/") or response.headers.get("Last-Modified", "")


def _is_recoded(response: httpx2.Response, path: str) -> bool:
    """Some servers compress whatever they are asked. Others only label a .gz file so, and its bytes are the file."""
    return response.headers.get("Content-Encoding", "identity") != "identity" and not path.endswith((".gz", ".tgz"))


class WebStore(Store):
    lists = False

    def url(self, path: str) -> str:
        return web_addresses.spell(self.spec.scheme, path, self.spec.revision)

    def uploader(self) -> NoReturn:
        raise UsageError("A web address can only be read. Nothing is written, moved or deleted there.")

    @contextmanager
    def _get(self, path: str, wanted: str | None = None) -> Iterator[httpx2.Response]:
        url = self.url(path)
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={wanted}"} if wanted else {})
        timeout = httpx2.Timeout(current().stall_s, pool=None)
        try:
            with _client(os.getpid()).stream("GET", url, headers=headers, auth=_login(url), timeout=timeout) as answer:
                if not answer.is_success and answer.status_code != 416:
                    advice = "If it needs a login, put that in ~/.netrc."
                    raise from_status(answer.status_code, url, answer.reason_phrase, advice, answer.headers)
                yield answer
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, UnicodeError) as error:
            raise UsageError(f"{url} is not a valid web address.") from error
        except httpx2.TooManyRedirects as error:
            raise CorpusdockError(f"{url} redirects without end.") from error
        except httpx2.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Denied(f"The certificate of the server for {url} is not trusted. Set SSL_CERT_FILE.") from error
            raise unreachable(url) from error

    def stat(self, path: str) -> Entry:
        if not path or re.search(r"\{.*(,|\.\.).*\}|\*", path):
            raise self.missing(path)
        return retrying(lambda: self._describe(path))

    def _describe(self, path: str) -> Entry:
        """Asking for the first byte shows the size and whether ranges work, where HEAD may be refused."""
        with self._get(path, "0-0") as response:
            headers, stamp = response.headers, _stamp(response)
            if response.status_code == 416:
                return Entry(path, 0, stamp)
            if not path.endswith((".html", ".htm")) and _is_page(response):
                raise self._cannot_list(path, "is a web page, not a data file")
            with suppress(ValueError):
                self.dates[path] = parsedate_to_datetime(headers.get("Last-Modified", "")).timestamp()
            if not _is_recoded(response, path):
                if found := _RANGE.fullmatch(headers.get("Content-Range", "")):
                    return Entry(path, int(found[2]), f"{found[2]} {stamp}")
                if response.status_code == 200 and headers.get("Content-Length", "").isdecimal():
                    return Entry(path, int(headers["Content-Length"]), _NO_RANGES + stamp)
        # Only fetching all of it tells its size.
        entry = Entry(path, version=_UNSIZED + stamp)
        return Entry(path, self._download(entry, afresh=not stamp).size_bytes(), entry.version)

    def cache_key(self, entry: Entry) -> str:
        """A file with no ETag or date can change unseen, so what is learnt of it serves this visit alone."""
        return entry.version if entry.version.partition(" ")[2] else self._visit

    @cached_property
    def _visit(self) -> str:
        return os.urandom(16).hex()

    def pages(self, folder: str, *, recursive: bool = False) -> Iterator[list[Entry]]:
        with suppress(Denied):
            self.stat(folder)
            raise self.missing(folder)
        raise self._cannot_list(folder, "cannot be listed")

    def _cannot_list(self, path: str, fact: str) -> Unsupported:
        return Unsupported(
            f"{self.url(path)} {fact}. Give a file's own address, a range such as part-{{00..12}}.jsonl, or a list."
        )

    def stream(self, entry: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        if entry.version.startswith((_NO_RANGES, _UNSIZED)):
            yield from self._download(entry).read(start, stop)
            return
        with self._get(entry.path, f"{start}-{stop - 1}") as response:
            found = _RANGE.fullmatch(response.headers.get("Content-Range", ""))
            size = found[2] if found else response.headers.get("Content-Length", entry.size_bytes)
            if response.status_code == 416 or f"{size} {_stamp(response)}" != entry.version:
                raise self.changed(entry)
            if (int(found[1]) != start) if found else (start, stop) != (0, entry.size_bytes):
                raise WrongAnswer(f"The server ignored a range request for {self.url(entry.path)}.")
            yield from response.iter_raw()

    def _download(self, entry: Entry, *, afresh: bool = False) -> Download:
        def fetch() -> Generator[bytes, None, None]:
            with self._get(entry.path) as response:
                sized = entry.version.startswith(_NO_RANGES)
                resized = sized and response.headers.get("Content-Length") != str(entry.size_bytes)
                if resized or _stamp(response) != entry.version.partition(" ")[2]:
                    raise self.changed(entry)
                yield from response.iter_bytes() if _is_recoded(response, entry.path) else response.iter_raw()

        size = entry.size_bytes if entry.version.startswith(_NO_RANGES) else None
        return download_of((self.url(entry.path), entry.version, size), fetch, afresh=afresh)


def _is_page(response: httpx2.Response) -> bool:
    """Some servers call every file HTML, so its first byte has the last word."""
    is_called_html = "text/html" in response.headers.get("Content-Type", "")
    return is_called_html and next(response.iter_bytes(), b"").lstrip()[:1] in (b"<", b"")
