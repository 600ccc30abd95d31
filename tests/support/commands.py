"""Running the real command line."""

import json
import os
import subprocess
import sys

import corpusdock as cd
from tests.support.waiting import wait_until

PROGRAM = (
    [os.environ["CORPUSDOCK_TEST_PROGRAM"]]
    if "CORPUSDOCK_TEST_PROGRAM" in os.environ
    else [sys.executable, "-m", "corpusdock"]
)


def corpusdock(*arguments, status=0):
    result = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def json_output(*arguments):
    return [json.loads(line) for line in corpusdock(*arguments, "--json").stdout.split("\n") if line]


def kill_when(condition, *arguments):
    """Start a command, and `kill -9` it once `condition` holds."""
    process = subprocess.Popen([*PROGRAM, *map(str, arguments)], stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: condition() or process.poll() is not None, "the moment to kill")
        assert process.poll() is None, "The command ended before it could be killed."
    finally:
        process.kill()
        process.wait()


def past(share):
    """Return a condition that holds once the newest job is that far along."""
    return lambda: any(job.done_bytes > share * job.total_bytes for job in cd.list_jobs()[-1:] if job.active)
