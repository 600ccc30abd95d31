"""What the web, Google Cloud Storage, Azure and SFTP do beyond the conformance suite."""

import base64
import gzip
import io
import json
import random
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from corpusdock.sharding.output.staged_shards import local_file
from corpusdock.stores.uploads import Sending
from tests.support import emulators
from tests.support.commands import kill_when, past

BIG = random.Random(0).randbytes(20_000_000)


def lines(numbers):
    return "".join(json.dumps({"n": n}) + "\n" for n in numbers).encode()


def numbers(url):
    return [row["n"] for row in cd.open(url).stream()]


@pytest.mark.parametrize("site", ["gcs", "azure", "sftp"])
def test_a_corpus_is_sharded_there_and_copied_back(request, site, source, local):
    site = request.getfixturevalue(site)
    cd.shard(source.put({"a.jsonl": lines(range(500))}), site.url, to="parquet", start=False).run()
    assert numbers(site.url) == list(range(500))
    cd.copy(site.url, local.url, start=False).run()
    assert local.files() == site.files()
    assert cd.verify(local.url).ok
    assert [check for check in cd.try_store(site.url) if check.result != "passed"] == []


@pytest.mark.parametrize("site", ["azure", "sftp"])
def test_an_upload_carries_on_inside_a_file(request, site, tmp_path, monkeypatch):
    site = request.getfixturevalue(site)
    (tmp_path / "big").write_bytes(BIG)
    place, saved = cd.locate(site.url), {}

    def stop(done_bytes):
        raise cd.Cancelled("Stopped after one part.")

    uploader, arguments = place.store.uploader(), (local_file(tmp_path / "big"), place.child("big"))
    with pytest.raises(cd.Cancelled):
        uploader.send(*arguments, Sending(saved=saved, save=saved.__setitem__, progress=stop))
    assert "big" not in site.files()
    assert uploader.upload_class(place.store, arguments[1], len(BIG), Sending(saved=saved)).held_bytes == 8 << 20
    uploader.send(*arguments, Sending(saved=saved, save=saved.__setitem__))
    assert site.files() == {"big": BIG}


def test_azure_lists_by_the_page_and_takes_a_saved_key(azure, azure_server, monkeypatch):
    azure.put(dict.fromkeys("abcde", b""))
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", "BlobEndpoint=http://127.0.0.1:9/nobody")
    endpoint = f"{azure_server}/{emulators.AZURE_ACCOUNT}"
    monkeypatch.setenv("CORPUSDOCK_HELD_SECRETS", "")
    cd.save_connection("mine", "azure", endpoint=endpoint, secret=emulators.AZURE_KEY, hold=True)
    place = cd.locate(azure.url, "mine")
    assert [len(page) for page in place.store.listing(place.path, flat=True, most=2)] == [2, 2, 1]
    cd.save_connection("open", "azure", endpoint=endpoint, anonymous=True)
    with pytest.raises(cd.Denied):
        cd.du(azure.url, connection="open")


def test_sftp_trusts_only_known_hosts(sftp, sftp_server, tmp_path, monkeypatch):
    import asyncssh
    import paramiko

    url, host = sftp.put({"a": b"1"}), f"[127.0.0.1]:{sftp_server.port}"
    second = sftp_server.known(sftp_server.host_keys[1])
    cases = {
        "": "not in known_hosts",
        sftp_server.known(asyncssh.generate_private_key("ssh-ed25519")): "posing",
        f"{second}@revoked {second}": "not in known_hosts",
        "# note\n" + second.replace(host, paramiko.HostKeys.hash_host(host)): None,
    }
    for number, (known, refusal) in enumerate(cases.items()):
        home = shutil.copytree(sftp_server.home, tmp_path / str(number))
        (home / ".ssh/known_hosts").write_text(known)
        (home / ".ssh/config").write_text(f"Host lab\n HostName 127.0.0.1\n Port {sftp_server.port}\n User tester\n")
        monkeypatch.setenv("HOME", str(home))
        if refusal:
            with pytest.raises(cd.Denied, match=refusal):
                cd.du(url)
        else:
            assert cd.du(f"sftp://lab/{sftp.folder.name}").files == 1


@pytest.mark.parametrize(
    ("url", "package", "extra"),
    [("gs://b/x", "gcsfs", "gcs"), ("az://b/x", "adlfs", "azure"), ("sftp://127.0.0.1:9/x", "paramiko", "sftp")],
)
def test_a_missing_extra_is_named(url, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(cd.Unsupported, match=f'Add the `{extra}` extra with `.* "{package}>='):
        cd.du(url)


@pytest.mark.parametrize("url", ["gs://b/x", "az://b/x", "sftp://127.0.0.1:9/x", "http://127.0.0.1:9/x"])
def test_a_server_that_is_down_never_looks_empty(url, tmp_path, monkeypatch):
    emulators.need({"gs": "gcsfs", "az": "adlfs", "sf": "paramiko", "ht": "httpx2"}[url[:2]], "azure,gcs,sftp")
    monkeypatch.setenv("HOME", str(tmp_path))
    with cd.Control(patience_s=0, stall_s=0.5).active(), pytest.raises(cd.Transient):
        cd.du(url)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_web_file_a_range_and_a_list_are_corpora(web, ranges, local):
    web.ranges, parquet = ranges, io.BytesIO()
    pq.write_table(pa.table({"n": range(5)}), parquet)
    parts = {f"p-{n:02d}.jsonl.gz": gzip.compress(lines([n])) for n in range(20)}
    url = web.put(parts | {"t.parquet": parquet.getvalue()})
    assert numbers(f"{url}/t.parquet?download=1") == list(range(5))
    assert numbers(f"{url}/p-{{00..19}}.jsonl.gz") == list(range(20))
    with emulators.WebSite() as other:
        elsewhere = other.put({"q.jsonl.gz": parts["p-07.jsonl.gz"]})
        assert sorted(numbers(f"{url}/p-03.jsonl.gz\n{elsewhere}/q.jsonl.gz")) == [3, 7]
    with pytest.raises(cd.NotFound, match="p-20"):
        numbers(f"{url}/p-{{00..20}}.jsonl.gz")
    cd.copy(f"{url}/p-{{00..19}}.jsonl.gz", local.url, start=False).run()
    assert local.files() == parts


def test_a_preview_fetches_little(web):
    url = web.put({"a.jsonl": lines(range(400_000))})
    assert cd.open(f"{url}/a.jsonl").rows(0, 3)["n"].to_pylist() == [0, 1, 2]
    assert web.sent < 2_000_000


@pytest.mark.parametrize("etags", [True, False])
def test_rows_and_columns_of_a_web_file_follow_a_change_that_keeps_its_size(web, etags):
    web.etags = etags
    for content, rows, name in ((b'{"a":1}\n{"a":2}\n', 2, "a"), (b'{"b":123456789}\n', 1, "b")):
        corpus = cd.open(web.put({"a.jsonl": content}) + "/a.jsonl")
        assert (corpus.index(), corpus.scan_schema().names) == (rows, [name])


def test_a_killed_download_resumes(web, local):
    url = f"{web.put({'big': BIG * 2})}/big"
    kill_when(past(0.6), "copy", url, local.url, "--limit-rate", "15MB")
    web.sent = 0
    cd.copy(url, local.url, start=False).run()
    assert (local.files(), web.sent < 2 * len(BIG)) == ({"big": BIG * 2}, True)


def test_a_server_without_ranges_sends_a_file_once_more_after_a_cut(web, local):
    web.ranges = False
    job = cd.copy(f"{web.put({'big': BIG})}/big", local.url, start=False)
    web.cut_after, web.sent = 9_000_000, 0
    job.run()
    assert (local.files(), web.sent) == ({"big": BIG}, 9_000_000 + len(BIG))


def test_pages_writes_and_secrets_are_refused_on_the_web(web, source, tmp_path, monkeypatch):
    url = web.put({"login.jsonl": b"<!doctype html>", "a.jsonl": lines([1])})
    with pytest.raises(cd.Unsupported, match="web page"):
        cd.open(f"{url}/login.jsonl")
    for work in (lambda: cd.copy(source.put({"a": b""}), url), lambda: cd.rm(f"{url}/a.jsonl")):
        with pytest.raises(cd.UsageError, match="can only be read"):
            work()
    for address in (f"{url}/a?Signature=hush", url.replace("//", "//me:hush@"), "sftp://me:hush@127.0.0.1:9/a"):
        with pytest.raises(cd.UsageError) as raised:
            cd.locate(address)
        assert "hush" not in str(raised.value)
    assert cd.locate(f"{url}/a.jsonl?author=me&keyword=x").url.endswith("?author=me&keyword=x")
    monkeypatch.setenv("HOME", str(tmp_path))
    for entry, sent in (("default", None), ("machine 127.0.0.1", f"Basic {base64.b64encode(b'me:pw').decode()}")):
        (tmp_path / ".netrc").write_text(f"{entry} login me password pw\n")
        (tmp_path / ".netrc").chmod(0o600)
        web.logins.clear()
        assert (numbers(f"{url}/a.jsonl"), web.logins) == ([1], {sent})
