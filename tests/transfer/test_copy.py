import random

import pytest

import corpusdock as cd
from tests.support.sites import LocalSite

FILES = {"a b/é.txt": b"text", "empty": b"", "blob.bin": random.Random(0).randbytes(200_000)}


def copy(source, destination, **options):
    return cd.copy(source, destination, start=False, **options).run()


def test_up_and_down_again(site, tmp_path):
    source, back = LocalSite(tmp_path), LocalSite(tmp_path)
    status = copy(source.put({**FILES, ".env": b"secret", ".git/config": b"secret"}), site.url)
    assert site.files() == FILES
    assert ".env" in status.notes[-1]
    copy(site.url, back.url)
    assert {name: content for name, content in back.files().items() if name != ".gitattributes"} == FILES


def test_identical_files_are_skipped_and_different_ones_refused(site, tmp_path):
    source = LocalSite(tmp_path)
    first = copy(source.put(FILES), site.url)
    assert copy(source.url, site.url).id == first.id
    source.put({"new": b"12345"})
    assert copy(source.url, site.url).total_bytes == 5
    source.put({"a b/é.txt": b"TEXT"})
    with pytest.raises(cd.Refused, match="--overwrite"):
        copy(source.url, site.url)
    assert site.files()["a b/é.txt"] == b"text"
    copy(source.url, site.url, overwrite=True)
    assert site.files() == source.files()


def test_new_repos_are_private_and_public_ones_need_the_option(local, hub, hub_server):
    copy(local.put(FILES), hub.url)
    assert hub_server.storage.repo(hub.repo_id)["private"]
    hub_server.storage.create("tester/open")
    with pytest.raises(cd.Refused, match="--public"):
        copy(local.url, "hf://datasets/tester/open")
    assert copy(local.url, "hf://datasets/tester/open", public=True).state == "done"
