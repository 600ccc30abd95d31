import random

import pytest

import corpusdock as cd
from corpusdock.stores.local.partials import suits_windows
from tests.support.commands import corpusdock
from tests.support.sites import LocalSite
from tests.transfer.helpers import copy

FILES = {"a b/é.txt": b"text", "empty": b"", "blob.bin": random.Random(0).randbytes(200_000)}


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


def test_a_refusal_comes_before_any_write_and_leaves_no_job_to_restart(site, tmp_path):
    source = LocalSite(tmp_path)
    site.put({"z": b"theirs"})
    with pytest.raises(cd.Refused, match="z already exists"):
        copy(source.put({"a": b"a", "z": b"ours!!"}), site.url)
    assert site.files() == {"z": b"theirs"}
    copy(source.put({"z": b"theirs"}), site.url)
    assert site.files() == source.files()
    assert len(cd.list_jobs()) == 1


def test_the_source_is_never_the_destination(site):
    site.put({"data/a": b"a"})
    for source, destination in (("", ""), ("", "/inside"), ("/data/a", "/data"), ("/data/*", "/data")):
        with pytest.raises(cd.Refused, match="source"):
            copy(site.url + source, site.url + destination, overwrite=True)
    assert site.files() == {"data/a": b"a"}


def test_a_name_that_leads_outside_fails_alone(local, hub):
    with pytest.raises(cd.Refused, match="does not stay inside"):
        copy(hub.put({"../escaped": b"x", "good": b"x"}), f"{local.url}/out")
    assert set(local.files()) == {"out/.gitattributes", "out/good"}


def test_links_out_of_the_source_are_left_out(local, tmp_path):
    (tmp_path / "secret").write_text("secret")
    local.put({"a": b"a"})
    (local.folder / "link").symlink_to(tmp_path / "secret")
    assert "link" in copy(local.url, tmp_path / "out").notes[-1]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a"]


_CARD = b"---\nconfigs:\n- config_name: en\n  data_dir: en\n- config_name: fr\n  data_dir: fr\n---\n"


@pytest.mark.parametrize(
    ("suffix", "options", "names"),
    [
        ("", ["--config", "fr"], ["fr/test.jsonl", "fr/train.jsonl"]),
        ("", ["--split", "test"], ["en/test.jsonl"]),
        ("", ["--include", "*.jsonl", "--exclude", "fr"], ["en/test.jsonl", "en/train.jsonl"]),
        ("/*/train.*", [], ["en/train.jsonl", "fr/train.jsonl"]),
        ("/fr/{train,test}.jsonl", [], ["test.jsonl", "train.jsonl"]),
    ],
)
def test_choosing_files(hub, local, suffix, options, names):
    rows = {f"{config}/{split}.jsonl": b'{"a": 1}\n' for config in ("en", "fr") for split in ("train", "test")}
    corpusdock("copy", hub.put({"README.md": _CARD, **rows}) + suffix, local.url, *options)
    assert sorted(local.files()) == names


def test_the_size_of_a_copy(local):
    assert cd.copy_size(local.put({**FILES, ".env": b"x"}), exclude="*.bin") == (2, 4, [".env"])


def test_a_file_is_no_destination(site, tmp_path):
    url = site.put({"a.txt": b"theirs"})
    with pytest.raises(cd.Refused, match=r"a\.txt is a file"):
        copy(LocalSite(tmp_path).put({"a.txt": b"ours"}), f"{url}/a.txt")
    assert site.files() == {"a.txt": b"theirs"}


def test_names_that_windows_would_alter():
    assert all(suits_windows(f"C:/out/{name}") for name in ("a.jsonl", "console.txt", ".gitattributes", "a b/é"))
    assert not any(suits_windows(f"C:/out/{name}") for name in ("a:b.jsonl", "NUL.txt", "con/a", "a.", "a /b"))
