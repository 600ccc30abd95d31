import subprocess
import sys

import pytest

import corpusdock as cd
from corpusdock.base.threads import spawn
from tests.support.commands import PROGRAM, corpusdock, json_output
from tests.support.waiting import wait_until
from tests.transfer.helpers import leftovers


@pytest.fixture
def source(local):
    return local.put({"blob": bytes(1_000_000)})


def test_jobs_take_their_turns_in_order(source, tmp_path, home):
    assert json_output("jobs", "limit", 1) == [{"limit": 1}]
    first = cd.copy(source, tmp_path / "first", limit_rate="5kB")
    try:
        later = [cd.copy(source, tmp_path / str(number)) for number in range(3)]
        assert "limit is 1 running job" in wait_until(lambda: later[-1].status().reason, "the reason")
    finally:
        first.cancel()
    ends = [job.wait().updated_at for job in later]
    assert ends == sorted(ends)
    wait_until(lambda: not leftovers(home), "the runners to tidy up")
    corpusdock("jobs", "remove", "", status=2)
    corpusdock("jobs", "remove", first.id)
    assert cd.remove_finished_jobs() == 3
    assert cd.list_jobs() == []


def test_the_same_command_twice_at_once_is_one_job(source, tmp_path):
    command = [*PROGRAM, "copy", source, tmp_path / "out", "--limit-rate", "1MB"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    (status,) = cd.list_jobs()
    assert [message for _, message in cd.get_job(status.id).log()] == ["Copying", "Finishing", "Done"]


def test_an_unfinished_job_is_not_removed(source, tmp_path):
    with pytest.raises(cd.Refused, match="Cancel it first"):
        cd.copy(source, tmp_path / "out", start=False).remove()


def test_a_runner_that_cannot_start_fails_the_job(source, tmp_path, monkeypatch):
    with monkeypatch.context() as broken, pytest.raises(cd.CorpusdockError, match="could not start"):
        broken.setenv("PYTHONHOME", str(tmp_path / sys.platform))
        cd.copy(source, tmp_path / "out")
    (status,) = cd.list_jobs()
    assert status.state == "failed"
    assert cd.get_job(status.id).retry().wait().state == "done"


def test_a_watcher_hears_of_a_job_and_stops_when_cancelled(source, tmp_path):
    seen = []
    with cd.Control().active() as control:
        watching = spawn(lambda: [seen.append([job.state for job in jobs]) for jobs in cd.watch_jobs()])
    wait_until(lambda: seen == [[]], "the first listing")
    cd.copy(source, tmp_path / "out")
    wait_until(lambda: seen[-1] == ["done"], "the end of the job")
    control.cancel()
    watching.result(60)
