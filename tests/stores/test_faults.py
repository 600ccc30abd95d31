import random

import pytest

import corpusdock as cd
from corpusdock.stores import locate

BLOB = random.Random(1).randbytes(3_000_000)


@pytest.fixture(params=["s3", "hub"])
def remote(request):
    return request.getfixturevalue(request.param), request.getfixturevalue(f"{request.param}_relay")


def test_a_cut_read_goes_on_from_its_offset(remote):
    site, relay = remote
    file = locate(site.put({"blob": BLOB})).file("blob")
    # A reset discards what the client has not read yet, so the link must not run far ahead of it.
    relay.cut_every_bytes, relay.bytes_per_s = 1_000_000, 4_000_000
    assert file.read() == BLOB
    assert relay.cuts >= 2
    assert relay.bytes_down < 2 * len(BLOB)


def test_a_stalled_read_times_out_and_goes_on(remote):
    site, relay = remote
    file = locate(site.put({"blob": BLOB})).file("blob")
    relay.stall_after_bytes = 1_500_000
    with cd.Control(stall_s=1).active():
        assert file.read() == BLOB
    assert relay.stall_after_bytes is None


def test_an_unreachable_store_says_so(remote):
    site, relay = remote
    url = site.put({"a": b"a"})
    relay.offline = True
    with cd.Control(patience_s=0.2).active(), pytest.raises(cd.Transient, match="cannot be reached"):
        list(cd.ls(url))


@pytest.mark.minio
def test_wrong_s3_credentials(s3, monkeypatch):
    url = s3.put({"a.jsonl": b"{}"})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(cd.Denied, match="rejected the credentials"):
        cd.open(f"{url}/a.jsonl")


def test_wrong_hub_token(hub, hub_server):
    hub_server.tokens = ["another"]
    with pytest.raises(cd.Denied, match="rejected the token"):
        cd.open(hub.put({"a.jsonl": b"{}"}))


def test_the_hub_resolves_a_file_once_until_its_address_expires(hub, hub_server):
    file = locate(hub.put({"blob": BLOB})).file("blob")
    assert [file.read(n, n + 1) for n in range(5)] == [BLOB[n : n + 1] for n in range(5)]
    assert hub_server.count("/resolve/") == 1
    hub_server.signature = "2"
    assert file.read(0, 9) == BLOB[:9]
    assert hub_server.count("/resolve/") == 2
