"""Sending the content of a large file to the Hub, over Xet or LFS. A commit gives it a name later."""

import os
import re
from typing import Any

from corpusdock.base import home
from corpusdock.base.control import current
from corpusdock.base.errors import CorpusdockError, Denied, Transient
from corpusdock.stores.files import File
from corpusdock.stores.hub import HubStore
from corpusdock.stores.retry import retrying
from corpusdock.stores.uploads import Sending, checksum_of

_LFS = {"Accept": "application/vnd.git-lfs+json", "Content-Type": "application/vnd.git-lfs+json"}


def xet_available() -> bool:
    return os.environ.get("HF_HUB_DISABLE_XET", "").upper() not in ("1", "ON", "YES", "TRUE")


def send_over_xet(store: HubStore, source: File, path: str, sending: Sending, *, by_xet_hash: bool) -> str:
    """Return the checksum that names the content in a commit."""
    # Xet's own journal lets a new attempt skip the blocks that were acknowledged, but only if it is flushed.
    os.environ.setdefault("HF_XET_DATA_SESSION_XORB_METADATA_FLUSH_MAX_COUNT", "1")
    os.environ.setdefault("HF_XET_CACHE", str(home.cache_dir() / "xet"))
    import hf_xet

    def attempt() -> Any:
        control = current()
        commit = None
        try:
            commit = hf_xet.XetSession(hf_xet.XetConfig().with_config("telemetry.enabled", False)).new_upload_commit(
                token_refresh_url=f"{store.client.endpoint}{store.api}/xet-write-token/{store.revision}",
                token_refresh_headers=store.client.authorization(),
                progress_callback=lambda total, _items: sending.progress(total.total_bytes_completed),
            )
            stream = commit.start_upload_stream(name=path)
            for data in source.chunks():
                control.pace(len(data))
                stream.write(data)
            result = stream.finish()
            commit.wait_to_finish()
        except Exception as error:
            if commit is not None:
                commit.abort()
            if isinstance(error, CorpusdockError):
                raise
            if isinstance(error, hf_xet.XetAuthenticationError):
                raise Denied(f"The Hub's storage rejected the token for {store.url(path)}.") from error
            raise Transient(f"The upload of {store.url(path)} was cut off.") from error
        return result.xet_info

    info = retrying(attempt)
    return f"xet:{info.hash}" if by_xet_hash else f"sha256:{info.sha256}"


def send_over_lfs(store: HubStore, source: File, path: str, sending: Sending) -> str:
    """Return the checksum that names the content in a commit."""
    client, url = store.client, store.url(path)
    checksum = sending.saved.get("checksum") or checksum_of(source, "sha256")
    sending.save("checksum", checksum)
    blob = {"oid": checksum.partition(":")[2], "size": source.size_bytes}
    request = {"operation": "upload", "transfers": ["basic", "multipart"], "hash_algo": "sha256", "objects": [blob]}
    route = f"/{store.spec.root}.git/info/lfs/objects/batch"
    answer = client.call("POST", route, url, json=request, headers=_LFS).json()["objects"][0]
    if "error" in answer:
        raise CorpusdockError(f"The Hub will not take {url}: {answer['error'].get('message')}")
    actions = answer.get("actions") or {}

    def put(address: str, start: int, stop: int) -> str:
        def body() -> Any:
            done = start
            for data in source.stream(start, stop):
                current().pace(len(data))
                yield data
                sending.progress(done := done + len(data))

        headers = {"Content-Length": str(stop - start)}
        response = retrying(lambda: client.attempt("PUT", address, url, content=body(), headers=headers))
        return response.headers.get("ETag", "")

    if upload := actions.get("upload"):
        header = upload.get("header") or {}
        if "chunk_size" in header:
            size = int(header["chunk_size"])
            addresses = sorted((int(key), value) for key, value in header.items() if re.fullmatch(r"\d+", key))
            parts = [
                {"partNumber": n, "etag": put(address, (n - 1) * size, min(n * size, source.size_bytes))}
                for n, address in addresses
            ]
            client.call("POST", upload["href"], url, json={"oid": blob["oid"], "parts": parts}, headers=_LFS)
        else:
            put(upload["href"], 0, source.size_bytes)
    if verify := actions.get("verify"):
        client.call("POST", verify["href"], url, json=blob)
    return checksum
