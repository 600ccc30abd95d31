"""Over TLS, requests are signed and sent differently than over the plain loopback of the other tests."""

import random

import pytest

import corpusdock as cd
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
