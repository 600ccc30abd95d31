"""A dataset repo on the Hugging Face Hub as a store."""

import re
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec.structs import replace

from corpusdock.base.errors import Denied, NotFound, Transient
from corpusdock.stores.base import Entry, Store, StoreSpec, join
from corpusdock.stores.hub_client import HubClient

if TYPE_CHECKING:
    from corpusdock.stores.uploads import Uploader

_PATHS_PER_REQUEST = 500
_MOST_ADDRESSES = 4096


def _entry(item: dict[str, Any]) -> Entry:
    if item["type"] == "directory":
        return Entry(item["path"], kind="folder")
    if item.get("lfs"):
        checksum = f"sha256:{item['lfs']['oid']}"
    else:
        checksum = f"xet:{item['xetHash']}" if item.get("xetHash") else f"git:{item['oid']}"
    # A repo that names its objects by SHA-256 has blob names that `checksum_of` does not compute.
    comparable = not checksum.startswith("git:") or len(item["oid"]) == 40
    return Entry(item["path"], item["size"], item["oid"], checksum=checksum if comparable else None)


class HubStore(Store):
    """Sees the commit that its revision named when it was first used."""

    def __init__(self, spec: StoreSpec) -> None:
        super().__init__(spec)
        self.client = HubClient(spec.connection)
        self.api = f"/api/{spec.root}"
        self.revision = quote(spec.revision or "main", safe="")
        self._addresses: dict[str, str] = {}

    def url(self, path: str) -> str:
        revision = f"@{quote(self.spec.revision, safe='')}" if self.spec.revision else ""
        return join(f"hf://{self.spec.root}{revision}", path)

    def describe(self, *fields: str) -> Any:
        """Return the repo's own record as it is now."""
        route = f"{self.api}/revision/{self.revision}"
        return self.client.call("GET", route, self.url(""), params={"expand": fields}).json()

    @cached_property
    def commit(self) -> str:
        return self.revision if re.fullmatch(r"[0-9a-f]{40}", self.revision) else str(self.describe("sha")["sha"])

    def pinned(self) -> StoreSpec:
        return replace(self.spec, revision=self.commit)

    def look_up(self, paths: Sequence[str], commit: str) -> dict[str, Entry]:
        """Return those of `paths` that exist at `commit`."""
        found: dict[str, Entry] = {}
        for start in range(0, len(paths), _PATHS_PER_REQUEST):
            form = {"paths": list(paths[start : start + _PATHS_PER_REQUEST])}
            items = self.client.call("POST", f"{self.api}/paths-info/{commit}", self.url(""), data=form).json()
            found.update((item["path"], _entry(item)) for item in items)
        return found

    def stat(self, path: str) -> Entry:
        commit = self.commit
        entry = self.look_up([path], commit).get(path) if path else Entry("", kind="folder")
        if entry is None:
            raise NotFound(f"{self.url(path)} does not exist. Check the path.")
        return entry

    def pages(self, folder: str, *, recursive: bool = False) -> Iterator[list[Entry]]:
        route = join(f"{self.api}/tree/{self.commit}", quote(folder, safe=""))
        for items in self.client.pages(route, self.url(folder), recursive=recursive):
            yield [_entry(item) for item in items if not recursive or item["type"] == "file"]

    def stream(self, entry: Entry, start: int, stop: int) -> Generator[bytes, None, None]:
        url = self.url(entry.path)
        # The signed address that a file redirects to serves every later range, outside the Hub's request quota.
        signed = self._addresses.get(entry.path)
        address = signed or f"/{self.spec.root}/resolve/{self.commit}/{quote(entry.path)}"
        wanted = f"{start}-{stop - 1}"
        headers = {"Range": f"bytes={wanted}", "Accept-Encoding": "identity"}
        try:
            with self.client.open("GET", address, url, headers=headers) as response:
                whole = (start, stop) == (0, entry.size_bytes)
                if not whole and not response.headers.get("Content-Range", "").startswith(f"bytes {wanted}/"):
                    raise Transient(f"The server ignored a range request for {url}.")
                if response.history:
                    if len(self._addresses) >= _MOST_ADDRESSES:
                        self._addresses.clear()
                    self._addresses[entry.path] = str(response.url)
                yield from response.iter_bytes()
        except (Denied, NotFound):
            if signed is None:
                raise
            self._addresses.pop(entry.path, None)
            yield from self.stream(entry, start, stop)

    def uploader(self) -> "Uploader":
        from corpusdock.stores.hub_upload import HubUploader

        return HubUploader(self)
