"""Writing to a Hub repo: content first, then commits that name it."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from corpusdock.base.errors import Damaged, MissingCredentials, NotFound, Refused, Unsupported
from corpusdock.stores import hub_blobs
from corpusdock.stores.files import File
from corpusdock.stores.hub import HubStore
from corpusdock.stores.hub_client import LOG_IN
from corpusdock.stores.places import connect
from corpusdock.stores.retry import retrying
from corpusdock.stores.uploads import Sending, Sent, Uploader, checksum_of

FILES_PER_COMMIT = 100
_COMMIT_TIMEOUT_S = 90


class HubUploader(Uploader):
    store: HubStore
    needs_commit = True

    def check(self, folder: str, *, public: bool) -> None:
        store = self.store
        if not store.client.authorization():
            raise MissingCredentials(f"Writing to {store.url(folder)} needs a Hub token. {LOG_IN}")
        store.client.call("GET", "/api/whoami-v2", store.url(folder))
        try:
            private = store.describe("private").get("private")
        except NotFound:
            if store.spec.revision not in (None, "main"):
                raise
            return
        if not private and not public:
            raise Refused(f"{store.url('')} is public, so anyone could read the result. Use --public to write there.")

    def create(self, *, public: bool) -> None:
        try:
            self.store.describe("sha")
        except NotFound:
            _, owner, name = self.store.spec.root.split("/")
            visibility = "public" if public else "private"
            repo = {"name": name, "organization": owner, "type": "dataset", "visibility": visibility}
            self.store.client.call("POST", "/api/repos/create", self.store.url(""), json=repo, allow=(409,))

    def send(self, source: File, path: str, sending: Sending) -> Sent:
        store = self.store
        sample = base64.b64encode(source.read(0, 512)).decode()
        request = {
            "files": [{"path": path, "size": source.size_bytes, "sample": sample}],
            "supportsXetUploadMode": True,
        }
        answer = store.client.call("POST", f"{store.api}/preupload/{store.revision}", store.url(path), json=request)
        mode = answer.json()["files"][0]["uploadMode"]
        if not source.size_bytes or (mode == "regular" and not sending.source_is_temporary):
            return Sent(path, source.size_bytes, checksum_of(source, "git"), (source.store.pinned(), source.entry))
        if hub_blobs.xet_available():
            checksum = hub_blobs.send_over_xet(store, source, path, sending, by_xet_hash=mode == "xet")
        elif mode == "xet":
            raise Unsupported(f"{store.url('')} takes large files over Xet alone. Unset HF_HUB_DISABLE_XET.")
        else:
            checksum = hub_blobs.send_over_lfs(store, source, path, sending)
        return Sent(path, source.size_bytes, checksum)

    def abandon(self, path: str, saved: Mapping[str, Any]) -> None:
        """The Hub discards content that no commit names, and offers no way to do it sooner."""

    def commit(
        self,
        message: str,
        *,
        add: Sequence[Sent] = (),
        move: Sequence[tuple[Sent, str]] = (),
        delete: Sequence[str] = (),
    ) -> None:
        changes: list[Sent | str] = [*add]
        for sent, path in move:
            changes += [replace(sent, path=path), sent.path]
        changes += delete
        for start in range(0, len(changes), 2 * FILES_PER_COMMIT):
            batch = changes[start : start + 2 * FILES_PER_COMMIT]
            retrying(lambda batch=batch: self._attempt_commit(message, batch))  # type: ignore[misc]

    def _outstanding(self, changes: Sequence[Sent | str], commit: str) -> list[Sent | str]:
        """Return the additions and deletions that `commit` does not show."""
        there = self.store.look_up([change if isinstance(change, str) else change.path for change in changes], commit)

        def shown(change: Sent | str) -> bool:
            if isinstance(change, str):
                return change not in there
            entry = there.get(change.path)
            return entry is not None and entry.size_bytes == change.size_bytes and entry.checksum == change.checksum

        return [change for change in changes if not shown(change)]

    def _attempt_commit(self, message: str, changes: Sequence[Sent | str]) -> None:
        store = self.store
        # A commit that timed out may have landed, so each attempt sends only what is still missing.
        changes = self._outstanding(changes, store.revision)
        if not changes:
            return
        lines = [{"key": "header", "value": {"summary": message}}, *map(_operation, changes)]
        answer = store.client.attempt(
            "POST",
            f"{store.api}/commit/{store.revision}",
            store.url(""),
            content="".join(json.dumps(line) + "\n" for line in lines),
            headers={"Content-Type": "application/x-ndjson"},
            timeout=_COMMIT_TIMEOUT_S,
        )
        for change in self._outstanding(changes, answer.json()["commitOid"]):
            path = change if isinstance(change, str) else change.path
            raise Damaged(f"The Hub accepted a commit but does not show {store.url(path)} as it was sent.")


def _operation(change: Sent | str) -> dict[str, Any]:
    if isinstance(change, str):
        return {"key": "deletedFile", "value": {"path": change}}
    if change.inline:
        spec, entry = change.inline
        content = base64.b64encode(File(connect(spec), entry).read()).decode()
        return {"key": "file", "value": {"path": change.path, "content": content, "encoding": "base64"}}
    algorithm, _, oid = (change.checksum or "").partition(":")
    return {"key": "lfsFile", "value": {"path": change.path, "algo": algorithm, "oid": oid, "size": change.size_bytes}}
