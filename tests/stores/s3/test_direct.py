"""Small files skip botocore's request machinery. The server must not be able to tell, nor the caller."""

import random
from contextlib import closing

import pytest

import corpusdock as cd
from corpusdock.stores import locate
from corpusdock.stores.s3.parts import Body
from tests.stores.s3.gateway import Answer, error
from tests.support.sites import LocalSite
from tests.transfer.helpers import copy

pytestmark = pytest.mark.minio

_OF_BOTOCORE = "amz-sdk-invocation-id"
_VARYING = (_OF_BOTOCORE, "amz-sdk-request", "x-amz-date", "user-agent")


def outcome(store, operation, key, content, *, small, crc=True, **arguments):
    """Return what a caller can learn from one attempt."""
    if operation == "put_object":
        arguments |= Body([content], len(content), lambda done: None).arguments(crc=crc)
    try:
        answer = store.exchange(operation, key, {"Key": key, **arguments}, small=small)
    except cd.CorpusdockError as failure:
        return type(failure), str(failure), getattr(failure, "retry_after_s", None)
    found = [answer.get(name) for name in ("ETag", "ContentRange", "VersionId")]
    if operation == "put_object":
        return *found, answer.get("ChecksumCRC32")
    with closing(answer["Body"]) as body:
        return *found, body.read()


def both_ways(gateway, store, *request, **arguments):
    """Make a request through botocore and then directly. Check that they agree, and return the outcome."""
    seen, answer = [], gateway.before

    def watch(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        if "authorization" in headers:
            headers["authorization"] = headers["authorization"].partition("Signature=")[0]
        steady = {name: value for name, value in headers.items() if name not in _VARYING}
        seen.append((_OF_BOTOCORE in headers, request.command, request.path, steady, request.read_body()))
        return answer(request)

    gateway.before = watch
    plain, direct = (outcome(store, *request, small=small, **arguments) for small in (False, True))
    gateway.before = answer
    assert direct == plain
    assert [request[0] for request in seen] == [True, False]
    assert seen[0][1:] == seen[1][1:]
    return direct


@pytest.fixture
def store(s3, gateway):
    place = locate(s3.put({"a": b"content"}))
    list(place.walk())
    return place.store


@pytest.mark.parametrize("temporary", [False, True], ids=["lasting keys", "temporary keys"])
def test_requests_and_answers_are_those_of_botocore(store, gateway, become, temporary):
    if temporary:
        become("*")
    chance = random.Random(temporary)
    options = [
        {},
        {"StorageClass": "REDUCED_REDUNDANCY"},
        {"RequestPayer": "requester"},
        {"crc": False},
    ]
    for number in range(24):
        key = "/".join("".join(chance.choices("aZ09 +%&?#=~*'(é日😀;:@$,", k=5)) for _ in range(chance.randint(1, 3)))
        content = chance.randbytes(chance.choice([1, 100, 300_000]))
        etag, *_ = both_ways(gateway, store, "put_object", key, content, **options[number % len(options)])
        reading = {"Range": f"bytes=0-{len(content) - 1}", "IfMatch": etag}
        assert both_ways(gateway, store, "get_object", key, None, **reading)[-1] == content
    both_ways(gateway, store, "put_object", "empty", b"")
    both_ways(gateway, store, "put_object", key, b"other", IfNoneMatch="*")
    both_ways(gateway, store, "put_object", key, b"other", ServerSideEncryption="aws:kms", SSEKMSKeyId="unknown")
    both_ways(gateway, store, "get_object", key, None, IfMatch='"other"')
    assert both_ways(gateway, store, "get_object", "missing", None)[0] is cd.NotFound


@pytest.mark.parametrize("operation", ["get_object", "put_object"])
def test_a_refusal_is_read_by_botocore_and_not_asked_for_twice(store, gateway, operation):
    answers = [
        error(503, "SlowDown", **{"Retry-After": "7"}),
        error(500, "InternalError"),
        error(401, "AccessDenied"),
        error(400, "BadDigest"),
        error(400, "InvalidObjectState"),
        error(501, "NotImplemented"),
        Answer(502, b"<html>Bad gateway"),
        Answer(418),
    ]
    for answer in [*answers, error(200, "InternalError")] if operation == "put_object" else answers:
        gateway.before = lambda request, answer=answer: answer
        assert issubclass(both_ways(gateway, store, operation, "corpus/a", b"new")[0], cd.CorpusdockError)


def test_a_redirect_is_followed_and_remembered(store, gateway):
    gateway.signs, seen = True, []

    def redirect(request):
        seen.append(("/eu-west-1/" in request.headers["Authorization"], _OF_BOTOCORE in request.headers))
        return None if seen[-1][0] else error(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-1"})

    gateway.before = redirect
    for _ in range(2):
        assert outcome(store, "get_object", "corpus/a", None, small=True)[-1] == b"content"
    assert seen == [(False, False), (True, True), (True, False)]


@pytest.mark.parametrize("status", [301, 307])
def test_a_route_that_was_redirected_is_not_taken_again(store, gateway, status):
    gateway.signs, seen = True, []

    def redirect(request):
        seen.append(_OF_BOTOCORE in request.headers)
        return error(status, "Redirect") if request.command == "GET" else Answer(200)

    gateway.before = redirect
    assert issubclass(outcome(store, "get_object", "corpus/a", None, small=True)[0], cd.CorpusdockError)
    assert not seen[0]
    seen.clear()
    outcome(store, "get_object", "corpus/a", None, small=True)
    assert all(seen)


def test_a_proxy_is_never_gone_around(s3, gateway, s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", gateway.url)
    gateway.before = lambda request: Answer(200, b"through the proxy")
    store = locate(s3.url).store
    for _ in range(2):
        assert outcome(store, "get_object", "a", None, small=True)[-1] == b"through the proxy"


def test_many_small_files_ride_out_cut_connections(s3, s3_relay, local, tmp_path):
    chance, back = random.Random(0), LocalSite(tmp_path)
    files = {f"{number}.bin": chance.randbytes(20_000) for number in range(100)}
    s3_relay.cut_every_bytes = 700_000
    copy(local.put(files), s3.url)
    status = copy(s3.url, back.url)
    assert s3_relay.cuts >= 4
    assert back.files() == s3.files() == files
    assert "no checksum" not in " ".join(status.notes)
