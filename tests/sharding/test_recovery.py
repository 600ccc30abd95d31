"""What changes at the destination while a job is stopped."""

import shutil

import pytest

import corpusdock as cd
from tests.sharding.helpers import kill_after, shard
from tests.support.commands import corpusdock
from tests.support.corpora import documents, jsonl

ROWS = documents(600)
OPTIONS = {"shard_size": "40kB", "holdout": "dev=20"}
ARGUMENTS = ["--shard-size=40kB", "--holdout=dev=20"]


@pytest.fixture
def url(source):
    return source.put({"a.jsonl": jsonl(ROWS)})


@pytest.mark.parametrize("moment", ["shard/000001", " publishing"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_destination_that_was_deleted_is_written_again(url, local, sharded, moment, shuffle):
    kill_after(moment, 1, "shard", url, local.url, *ARGUMENTS, *["--shuffle"] * shuffle)
    shutil.rmtree(local.folder)
    assert shard(url, local.url, shuffle=shuffle, **OPTIONS).id == cd.list_jobs()[0].id
    assert local.files() == sharded(url, shuffle=shuffle, **OPTIONS)


def test_a_job_whose_shards_are_gone_can_be_restarted(url, local):
    kill_after(" publishing", 1, "shard", url, local.url, *ARGUMENTS)
    shutil.rmtree(local.folder)
    shard(url, local.url, restart=True, **OPTIONS)
    assert cd.verify(local.url) == cd.Verification(len(ROWS), [])


def test_a_staged_object_that_expired_is_written_again(url, s3, sharded):
    kill_after("shard/000001", 1, "shard", url, s3.url, *ARGUMENTS)
    s3.client.delete_object(Bucket=s3.bucket, Key=f"corpus/{min(s3.files())}")
    shard(url, s3.url, **OPTIONS)
    assert s3.files() == sharded(url, **OPTIONS)


@pytest.mark.parametrize(("no_xet", "shuffle"), [("0", True), ("1", False)])
def test_shards_that_the_hub_dropped_are_written_again(url, hub, sharded, monkeypatch, no_xet, shuffle):
    monkeypatch.setenv("HF_HUB_DISABLE_XET", no_xet)
    kill_after("shard/000001", 1, "shard", url, hub.url, *ARGUMENTS, *["--shuffle"] * shuffle)
    for path in hub.server.storage.root.glob("*/*"):
        if path.parent.name in ("xorbs", "xet") or (path.is_file() and path.read_bytes().startswith(b"PAR1")):
            path.unlink()
    job = cd.get_job(shard(url, hub.url, shuffle=shuffle, **OPTIONS).id)
    assert any("no longer has" in message for _, message in job.log())
    assert hub.files() == sharded(url, shuffle=shuffle, **OPTIONS)


def test_a_repo_that_became_public_while_the_job_was_queued(url, hub):
    job = cd.shard(url, hub.url, start=False)
    hub.server.storage.create(hub.repo_id, private=False)
    with pytest.raises(cd.Refused, match="--public"):
        job.run()
    assert hub.files() == {}
    shard(url, hub.url, public=True)
    assert cd.verify(hub.url).ok


def test_overwrite_lets_a_refused_job_finish_and_leaves_no_empty_folder(url, local):
    job = cd.shard(url, local.url, start=False)
    shard(url, local.url, to="mds")
    with pytest.raises(cd.Refused, match="--overwrite"):
        job.run()
    assert shard(url, local.url, overwrite=True).id == job.id
    assert {path.name for path in local.folder.iterdir()} == {".corpusdock.json", "README.md", "data"}


def test_a_cancel_while_publishing_finishes_and_says_so(url, local):
    kill_after(" publishing", 1, "shard", url, local.url)
    assert "so it was finished" in corpusdock("jobs", "cancel").stdout
    assert cd.verify(local.url).ok
