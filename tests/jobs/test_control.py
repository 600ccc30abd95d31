import os
import random
import threading

import pytest

import corpusdock as cd
from corpusdock.jobs.journal import Journal
from corpusdock.jobs.runner import answer_request
from tests.support.commands import past
from tests.support.sites import LocalSite
from tests.support.waiting import wait_until

FILES = {"blob": random.Random(0).randbytes(12_000_000)}


@pytest.fixture
def slow_job(local, tmp_path):
    source = LocalSite(tmp_path)
    job = cd.copy(source.put(FILES), local.url, limit_rate="500kB")
    wait_until(past(0), "some progress")
    yield job, source
    job.cancel()


def test_pause_then_the_same_call_resumes(slow_job, local):
    job, source = slow_job
    assert job.pause().state == "paused"
    assert "blob" not in local.files()
    assert cd.copy(source.url, local.url).wait().id == job.id
    assert local.files() == FILES


def test_cancel_leaves_nothing(slow_job, local):
    job, _ = slow_job
    assert job.cancel().state == "cancelled"
    assert local.files() == {}
    with pytest.raises(cd.Cancelled):
        job.wait()


def test_a_changed_source_is_named_and_restart_begins_again(slow_job, local):
    job, source = slow_job
    job.pause()
    os.truncate(source.folder / "blob", 100)
    with pytest.raises(cd.Changed, match=r"blob has changed.*--restart"):
        cd.copy(source.url, local.url).wait()
    assert cd.copy(source.url, local.url, restart=True).wait().id != job.id
    assert local.files() == source.files()


def test_a_second_job_for_one_destination_waits_its_turn(slow_job, local, tmp_path):
    job, _ = slow_job
    second = cd.copy(LocalSite(tmp_path).put({"other": b"x"}), local.url)
    assert job.id in wait_until(lambda: second.status().reason, "the reason")
    job.cancel()
    second.wait()
    assert local.files() == {"other": b"x"}


def test_a_pause_that_its_runner_has_just_answered_does_not_run_the_job(slow_job, local):
    job, _ = slow_job
    job.pause()
    wait_until(lambda: answer_request(Journal(), job.id), "the runner to leave")
    assert job.state == "paused"
    assert "blob" not in local.files()


def test_a_resume_waits_for_a_runner_that_is_leaving(local, tmp_path):
    job, claimed = cd.copy(LocalSite(tmp_path).put({"a": b"x"}), local.url, start=False), threading.Event()
    job.pause()

    def linger():
        with Journal().claim(job.id):
            claimed.set()
            threading.Event().wait(0.3)

    threading.Thread(target=linger).start()
    claimed.wait()
    assert job.run().state == "done"


def test_a_pause_does_not_undo_a_cancel(slow_job):
    job, _ = slow_job
    Journal().ask(job.id, "cancel")
    assert job.pause().state == "cancelled"
