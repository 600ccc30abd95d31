"""Over TLS, requests are signed and sent differently than over the plain loopback of the other tests."""

import random
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import corpusdock as cd
from corpusdock.stores import locate
from tests.support.corpora import documents, jsonl
from tests.support.s3_server import S3Server
from tests.support.sites import LocalSite, S3Site

pytestmark = pytest.mark.minio


@pytest.fixture
def secure(tmp_path, monkeypatch):
    with S3Server(tmp_path / "s3", tls=True) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


def test_copies_and_shards(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", secure.certificate)
    rows, site, back = documents(500), S3Site(secure), LocalSite(tmp_path)
    files = {"a b/é.jsonl": jsonl(rows), "large.bin": random.Random(0).randbytes(12_000_000), "empty": b""}
    # Enough for some to skip botocore's request machinery.
    files |= {f"small/{number}": bytes([number]) for number in range(30)}
    cd.copy(LocalSite(tmp_path).put(files), site.url).wait()
    cd.copy(site.url, back.url).wait()
    assert site.files() == back.files() == files
    cd.shard(f"{site.url}/a b", f"{site.url}/out", shard_size="30kB").wait()
    assert cd.open(f"{site.url}/out").rows(0, 1000).to_pylist() == rows
    assert {check.result for check in cd.try_store(site.url)} == {"passed"}


def test_an_unknown_certificate_is_not_trusted(secure):
    with pytest.raises(cd.CorpusdockError, match="certificate"):
        list(cd.ls(S3Site(secure).put({"a": b"a"})))


def test_a_bundle_that_is_named_after_a_refusal_is_used(secure, monkeypatch):
    url = S3Site(secure).put({"a": b"a"})
    with pytest.raises(cd.Denied, match="Set AWS_CA_BUNDLE"):
        list(cd.ls(url))
    monkeypatch.setenv("AWS_CA_BUNDLE", secure.certificate)
    assert len(list(cd.ls(url))) == 1


def test_a_certificate_for_another_name_is_not_taken_for_an_outage(secure, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", secure.certificate)
    monkeypatch.setenv("AWS_ENDPOINT_URL", secure.url.replace("127.0.0.1", "localhost"))
    with pytest.raises(cd.Denied, match="names another host"):
        list(cd.ls(S3Site(secure).url))


def test_an_unreadable_bundle_is_not_taken_for_an_outage(secure, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("No certificate")
    (tmp_path / "cut").write_text(Path(secure.certificate).read_text()[:200])
    for name in ("missing", "text", "cut", "s3"):
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / name))
        with pytest.raises(cd.Denied, match="Check AWS_CA_BUNDLE"):
            list(cd.ls(S3Site(secure).url))


def test_a_bundle_that_disappears_is_not_taken_for_a_missing_file(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(bundle := shutil.copy(secure.certificate, tmp_path / "bundle")))
    place = locate(S3Site(secure).put({"a": b"content"}))
    list(place.walk())
    bundle.unlink()
    with closing(place.store.exchange("get_object", "corpus/a", {"Key": "corpus/a"}, small=True)["Body"]) as body:
        assert body.read() == b"content"
