"""Small files go to a local folder in batches, with the same outcome as one at a time."""

import os
import random
import subprocess

import pytest

import corpusdock as cd
from corpusdock.jobs.journal import Journal
from corpusdock.stores import File, locate
from corpusdock.stores.local.partials import partial_path, staged_path
from corpusdock.stores.uploads import Sending
from tests.support.commands import PROGRAM, kill_when
from tests.support.sites import LocalSite
from tests.transfer.helpers import MIB, copy, leftovers, noise


def some_files(chance, count):
    folders, sizes = ["", "a/", "a/b é/", "c/"], [0, 1, 100, 5000, 70_000]
    files = {
        f"{chance.choice(folders)}{number} ü.bin": chance.randbytes(chance.choice(sizes)) for number in range(count)
    }
    return files | {"largest": chance.randbytes(MIB), "too large": chance.randbytes(MIB + 1)}


def receipts(job_id):
    return {key: marks["receipt"] for key, marks in Journal().marks(job_id).items() if key.startswith("send/")}


def visible(site):
    return {name: content for name, content in site.files().items() if ".corpusdock-" not in name}


@pytest.mark.parametrize("count", [5, 100], ids=["synced apart", "synced together"])
def test_batches_give_what_single_sends_do(site, tmp_path, count):
    chance = random.Random(count)
    files, batched, single = some_files(chance, count), LocalSite(tmp_path), LocalSite(tmp_path)
    source = locate(site.put(files))
    stale = dict.fromkeys(chance.sample(sorted(files), 3), b"old")
    status = copy(source.url, batched.put(stale), overwrite=True)
    destination = locate(single.put(stale))
    uploader, saved = destination.store.uploader(), receipts(status.id)
    for entry in source.walk():
        name = source.relative(entry)
        sent = uploader.send(File(source.store, entry), destination.child(name), Sending(replace=True))
        receipt = saved[f"send/{name}"]
        assert (receipt["size_bytes"], receipt.get("checksum")) == (sent.size_bytes, sent.checksum)
        assert (batched.folder / name).stat().st_mode == (single.folder / name).stat().st_mode
    assert batched.files() == single.files()
    assert files.items() <= batched.files().items()
    assert status.done_files == status.total_files == len(saved)


@pytest.mark.parametrize("fault", ["gone", "changed", "under a file"])
def test_one_bad_file_is_named_and_stops_no_other(local, tmp_path, fault):
    files, out = {f"{number:03d}/file": noise(100, number) for number in range(100)}, LocalSite(tmp_path)
    job = cd.copy(local.put(files), out.url, start=False)
    blocker = {"050": b"x"} if fault == "under a file" else {}
    out.put(blocker)
    if fault == "gone":
        (local.folder / "050/file").unlink()
    elif fault == "changed":
        local.put({"050/file": b"new"})
    with pytest.raises(cd.CorpusdockError, match=r"050.file"):
        job.run()
    del files["050/file"]
    assert out.files() == files | blocker


def test_a_staged_file_has_no_name_until_it_is_settled_and_takes_none_by_force(local, tmp_path):
    files, out = {name: name.encode() for name in ("free", "taken", "replaced", "lost")}, LocalSite(tmp_path)
    source, destination = locate(local.put(files)), locate(out.url)
    staging = destination.store.uploader().staging()
    staged = [staging.stage(source.file(name), destination.child(name), lambda done: None) for name in files]
    assert not visible(out)
    out.put({"taken": b"theirs", "replaced": b"theirs"})
    os.unlink(staged_path(destination.child("lost")))
    assert staging.settle([(sent, sent.path.endswith("replaced")) for sent in staged]) == [True, False, True, False]
    staging.close()
    assert out.files() == {"free": b"free", "taken": b"theirs", "replaced": b"replaced"}


def test_a_file_that_appears_during_its_batch_fails_alone(local, tmp_path):
    # Two files of one batch lead to the same name, as on a disk that ignores case.
    files, out = {"one/file": b"first", "two/file": b"other", "two/more": b"more"}, LocalSite(tmp_path)
    (out.folder / "one").mkdir(parents=True)
    (out.folder / "two").symlink_to("one", target_is_directory=True)
    with pytest.raises(cd.Refused, match=r"file already exists and differs"):
        copy(local.put(files), out.url)
    assert sorted(os.listdir(out.folder / "one")) == ["file", "more"]
    assert (out.folder / "one/file").read_bytes() in (b"first", b"other")


@pytest.mark.parametrize("ending", ["resumed", "cancelled"])
def test_kills_in_the_middle_of_a_batch(local, tmp_path, home, ending):
    files, out = {f"{number:04d}": noise(1000, number) for number in range(600)}, LocalSite(tmp_path)
    command = "copy", local.put(files), out.url
    out.folder.mkdir()
    for named in (0, 100):

        def amid_a_batch(named=named):
            hidden = [name.startswith(".") for name in os.listdir(out.folder)]
            return hidden.count(True) >= 10 and hidden.count(False) >= named

        kill_when(amid_a_batch, *command, "--limit-rate", "150kB")
        arrived = visible(out)
        assert arrived.items() <= files.items()
        assert {key.removeprefix("send/") for key in receipts(cd.list_jobs()[0].id)} <= arrived.keys()
    if ending == "cancelled":
        cd.get_job(cd.list_jobs()[0].id).cancel()
        assert out.files() == arrived
    else:
        # The released version leaves a file that it was writing under this name.
        out.put({os.path.basename(partial_path(f"{out.url}/0599")): b"half"})
        subprocess.run([*PROGRAM, *command], check=True, capture_output=True)
        assert out.files() == files
    assert leftovers(home) == []
