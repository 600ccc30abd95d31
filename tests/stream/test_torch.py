import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.stream.helpers import files_of

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-torch" / "bin" / "python"
pytestmark = pytest.mark.skipif(
    not os.environ.get("CORPUSDOCK_TEST_PEERS"), reason="needs torch's own environment: run scripts/test --peers"
)


@pytest.mark.parametrize(
    ("check", "store"),
    [
        ("torch_imported_late", "local"),
        ("epochs", "s3"),
        ("epochs_under_spawn", "hub"),
        ("equal_batches", "local"),
        ("stateful", "local"),
        ("other_numbers_of_workers", "local"),
        ("datasets_in_workers", "s3"),
    ],
)
def test_loaders(request, check, store):
    url = request.getfixturevalue(store).put(files_of([700, 1, 1300, 33, 900, 67]))
    done = subprocess.run([PYTHON, "-m", "tests.stream.loaders", check, url], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_example_is_killed_and_sees_the_same_rows(s3, tmp_path):
    url = s3.put(files_of([500] * 4 + [401]))

    def run(folder, checkpoints=None):
        with subprocess.Popen(
            [PYTHON, ROOT / "examples" / "train.py", url, tmp_path / folder, "--start", "fork"],
            stdout=subprocess.PIPE,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            start_new_session=True,
        ) as process:
            try:
                if checkpoints is None:
                    assert process.wait() == 0
                assert all(process.stdout.readline() for _ in range(checkpoints or 0))
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def steps(folder, rank):
        return list(map(json.loads, (tmp_path / folder / f"rows-{rank}.jsonl").read_text().splitlines()))

    run("calm")
    run("killed", 1)
    assert 25 <= len(steps("killed", 0)) < len(steps("calm", 0))
    run("killed")
    for rank in range(2):
        calm, killed = steps("calm", rank), steps("killed", rank)
        # The steps between the checkpoint and the kill are logged twice.
        assert all(step["rows"] == calm[step["step"] - 1]["rows"] for step in killed)
        assert {step["step"] for step in killed} == set(range(1, len(calm) + 1))
        assert killed[-1]["loss"] == pytest.approx(calm[-1]["loss"]) and calm[-1]["loss"] < calm[0]["loss"]
    first_epoch = [row for rank in range(2) for step in steps("calm", rank)[: len(calm) // 2] for row in step["rows"]]
    assert len(set(first_epoch)) == 2401
