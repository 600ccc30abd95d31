"""The stand-in Hub is kept honest by the real clients."""

import random
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from tests.support.corpora import documents, parquet
from tests.support.peers import peer


@pytest.mark.parametrize("transport", ["xet", "lfs"])
def test_huggingface_hub_uploads_lists_and_downloads(hub, hub_server, local, monkeypatch, transport):
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1" if transport == "lfs" else "0")
    hub_server.page_size, hub_server.lfs_part_bytes = 2, 100_000
    files = {"a b/é.bin": random.Random(0).randbytes(300_000), "c.txt": b"text", "d/e/f.txt": b""}
    listed, downloaded = peer(
        """
        import huggingface_hub as hub
        hub.create_repo(sys.argv[1], repo_type="dataset", private=True)
        hub.upload_folder(repo_id=sys.argv[1], repo_type="dataset", folder_path=sys.argv[2])
        path = hub.hf_hub_download(sys.argv[1], "a b/é.bin", repo_type="dataset")
        result = hub.list_repo_files(sys.argv[1], repo_type="dataset"), open(path, "rb").read().hex()
        """,
        hub.repo_id,
        local.put(files),
    )
    assert sorted(listed) == [".gitattributes", *files]
    assert bytes.fromhex(downloaded) == files["a b/é.bin"]
    assert hub.files() == files
    assert bool(hub_server.count("POST /v1/xorbs")) == (transport == "xet")


def test_datasets_streams_and_hub_errors_have_their_classes(hub):
    rows = documents(20)
    hub.put({"data/train-00000-of-00001.parquet": parquet(rows)})
    streamed, errors = peer(
        """
        import huggingface_hub as hub
        errors = []
        for repo, name, revision in [("no/repo", "a", None), (sys.argv[1], "a", "old"), (sys.argv[1], "a", None)]:
            try:
                hub.hf_hub_download(repo, name, revision=revision, repo_type="dataset")
            except Exception as error:
                errors.append(type(error).__name__)
        result = list(datasets.load_dataset(sys.argv[1], split="train", streaming=True)), errors
        """,
        hub.repo_id,
    )
    assert streamed == rows
    assert errors == ["RepositoryNotFoundError", "RevisionNotFoundError", "RemoteEntryNotFoundError"]


def test_starts_by_hand_and_checks_tokens():
    command = [sys.executable, "-m", "tests.hub_server", "--port", "0", "--token", "good"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[1]) as server:
        try:
            address = server.stdout.readline().strip().removeprefix("HF_ENDPOINT=") + "/api/whoami-v2"
            answers = [httpx2.get(address, headers={"Authorization": f"Bearer {token}"}) for token in ("good", "bad")]
        finally:
            server.kill()
    assert [answer.status_code for answer in answers] == [200, 401]
