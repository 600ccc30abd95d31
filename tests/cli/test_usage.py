"""Help, wrong usage and Ctrl+C."""

import signal
import subprocess
from functools import partial

import pytest

from tests.support.commands import PROGRAM, corpusdock
from tests.support.corpora import documents, jsonl


def test_help_lists_commands_in_order_with_whole_summaries():
    listed = " ".join(corpusdock("--help").stdout.partition("Commands:")[2].split())
    assert listed.startswith("ls List one level of a folder, bucket or repo, or the files that a pattern matches. info")
    assert "..." not in listed


def test_help_shows_defaults():
    assert "[default: parquet]" in corpusdock("shard", "--help").stdout
    assert "[default: 30;" in corpusdock("hub", "search", "--help").stdout


@pytest.mark.parametrize("typed", ["", "hub", "rows", "rows a -n -1", "jobs nope", "--show-completion csh"])
def test_wrong_usage(typed):
    result = corpusdock(*typed.split(), status=2)
    assert result.stderr.startswith("Usage: corpusdock")
    assert not result.stdout


def test_ctrl_c_outside_a_job(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(jsonl(documents(5_000)))
    command = [*PROGRAM, "rows", tmp_path / "a.jsonl", "--all"]
    # A suite that was started in the background ignores the signal, and its children would too.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        # The rest of the rows do not fit in the pipe, so the command is still running.
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b""
    assert process.returncode == 130
