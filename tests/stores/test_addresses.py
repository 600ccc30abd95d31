"""What people type and paste, and the levels above a bucket or repo."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusdock as cd
from corpusdock.stores import urls
from tests.support.commands import corpusdock, json_output

PAGE = "https://huggingface.co/datasets"


@pytest.mark.parametrize(
    ("pasted", "meant"),
    [
        (f" {PAGE}/a/b/ \n", "hf://datasets/a/b"),
        ("hf.co/datasets/a/b.git", "hf://datasets/a/b"),
        (f"{PAGE}/a/b/tree/v1/x%20y", "hf://datasets/a/b@v1/x y"),
        (f"{PAGE}/a/b/blob/main/x.csv#L3", "hf://datasets/a/b@main/x.csv"),
        (f"{PAGE}/a/b/resolve/main/100%2525.csv?download=true", "hf://datasets/a/b@main/100%25.csv"),
        (f"{PAGE}/a/b/tree/refs%2Fconvert%2Fparquet/en", "hf://datasets/a/b@refs%2Fconvert%2Fparquet/en"),
        (f"{PAGE}/a/b/tree/refs/pr/3", "hf://datasets/a/b@refs%2Fpr%2F3"),
        (f"{PAGE}/a/b/discussions/4", "hf://datasets/a/b"),
        ("https://huggingface.co/lab/datasets", "hf://datasets/lab"),
        ("https://huggingface.co/buckets/a/b/tree/x", "hf://buckets/a/b/x"),
        ("hf://datasets/a/b/x-{00..12}?.tar", "hf://datasets/a/b/x-{00..12}?.tar"),
        ("pipe:aws s3 cp s3://b/x-{00..12}.tar -", "s3://b/x-{00..12}.tar"),
        ("pipe: aws s3 cp --quiet 's3://b/x y#1.tar' - || true", "s3://b/x y#1.tar"),
        (f"pipe:curl -s -L {PAGE}/a/b/resolve/main/{{0..3}}.tar", "hf://datasets/a/b@main/{0..3}.tar"),
        ("https://my.b.s3.eu-west-1.amazonaws.com/x%20y?X-Amz-Signature=1", "s3://my.b/x y"),
        ("https://s3.amazonaws.com/b/x", "s3://b/x"),
        ("https://us-east-1.console.aws.amazon.com/s3/buckets/b?region=r&prefix=x/y/", "s3://b/x/y"),
    ],
)
def test_pasted_forms(pasted, meant):
    assert cd.locate(pasted).url == meant


def test_a_viewer_page_on_our_own_endpoint_chooses_the_split(hub):
    hub.put({"train.jsonl": b'{"a":1}\n', "test.jsonl": b'{"a":2}\n'})
    page = f"{hub.server.url}/datasets/{hub.repo_id}/viewer/default/test?row=1"
    assert cd.open(page).rows().to_pylist() == [{"a": 2}]


@pytest.mark.parametrize(
    "text",
    [
        "pipe:touch ran",
        "pipe:aws s3 cp s3://b/x -;touch ran",
        "pipe:aws s3 cp s3://b/x - | gzip -d",
        "pipe:aws s3 cp --profile other s3://b/x -",
        "pipe:aws s3 cp 's3://b/x",
        "https://example.invalid/datasets/a/b?token=secret",
        "s3://key:secret@b/x",
        "hf://datasets/../..",
        "https://[",
    ],
)
def test_what_is_not_understood_is_refused(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cd.UsageError) as raised:
        cd.locate(text)
    assert "secret" not in str(raised.value)
    assert not list(tmp_path.iterdir())


@given(st.sampled_from(["", "hf://", "hf://datasets/a/b", "s3://", f"{PAGE}/", "pipe:cat ", "file://"]), st.text())
def test_any_text_is_an_address_or_a_usage_error(start, rest):
    with suppress(cd.UsageError):
        assert urls.parse(start + rest).scheme


def test_org_slash_name_is_a_repo_only_for_reading_and_only_without_a_local_path(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub.put({"a.jsonl": b'{"a":1}\n'})
    assert cd.open(hub.repo_id).url == hub.url
    assert not cd.locate(hub.repo_id).store.remote
    with pytest.raises(cd.NotFound, match=r"dta/train does not exist.*hf://datasets/dta/train"):
        cd.open("dta/train")
    (tmp_path / hub.repo_id).mkdir(parents=True)
    assert not cd.locate(hub.repo_id, must_exist=True).store.remote


def test_a_single_name_stands_for_its_repo(hub_server):
    hub_server.storage.create("lab/squad", formerly="squad")
    assert cd.locate("hf://datasets/squad", must_exist=True).url == "hf://datasets/lab/squad"
    assert cd.locate(f"{PAGE}/squad/tree/main/x", must_exist=True).url == "hf://datasets/lab/squad@main/x"
    with pytest.raises(cd.UsageError, match="names no bucket or repo"):
        cd.open("hf://datasets/lab")


def test_walks_down_and_up_again(site):
    place = cd.locate(site.put({"x/y": b"1"}) + "/x")
    trail = place.breadcrumbs()
    assert (trail[0].parent, trail[-1].name) == (None, "x")
    above = trail[-3]
    entry = next(entry for page in above.pages() for entry in page if entry.name == trail[-2].name)
    assert above.enter(entry).url == site.url


def test_lists_s3_buckets(s3):
    assert {"name": s3.bucket, "kind": "folder", "size_bytes": None} in json_output("ls", "s3://")


def test_lists_owners_and_their_datasets(hub_server):
    hub_server.page_size = 2
    for name in "abc":
        hub_server.storage.create(f"lab/{name}", private=name == "c")
    assert [entry.name for entry in cd.ls("hf://")] == ["tester", "lab"]
    assert [entry.name for entry in cd.ls("hf://datasets/lab")] == ["a", "b", "c"]
    assert list(cd.ls("hf://datasets/tester")) == []
    with pytest.raises(cd.NotFound, match="Check the name"):
        list(cd.ls("hf://datasets/labb"))


def test_the_hub_command(hub):
    hub.put({"a": b"1"})
    assert json_output("hub", "whoami") == [{"name": "tester", "organisations": ["lab"]}]
    assert [(found["url"], found["private"]) for found in json_output("hub", "search", "repo")] == [(hub.url, True)]
    commits = json_output("hub", "commits", hub.repo_id)
    assert [commit["title"] for commit in commits] == ["Add files", "initial commit"]
    assert corpusdock("hub", "refs", hub.url).stdout.split()[-3:] == ["main", "branch", commits[0]["id"]]


def test_private_and_gated_repos_say_what_to_do(hub, monkeypatch):
    hub.server.storage.create(hub.repo_id, gated=True)
    hub.server.storage.create("lab/hidden", private=True)
    with pytest.raises(cd.Denied, match="Accept its terms"):
        cd.open(hub.put({"a.jsonl": b"{}\n"})).rows()
    monkeypatch.delenv("HF_TOKEN")
    for url in ("hf://datasets/lab/hidden", "hf://"):
        with pytest.raises(cd.CorpusdockError, match="hf auth login"):
            list(cd.ls(url))
