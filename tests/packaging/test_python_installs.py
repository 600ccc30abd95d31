"""The wheel and a git URL, each in a new environment outside the checkout."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.packaging.helpers import ROOT, main_job, run, smoke

pytestmark = [pytest.mark.usefixtures("installing"), pytest.mark.timeout(900)]

UV = (sys.executable, "-m", "uv")
OF_THE_EXTRAS = "qt|pyside|shiboken|gcsfs|google|grpc|adlfs|azure|paramiko|dask|distributed"


@pytest.fixture(params=["wheel", "git"])
def origin(request, tmp_path):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}"
    # This builds the wheel from the source archive, so it tries both.
    run(*UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", ROOT)
    return next((tmp_path / "dist").glob("*.whl")).as_uri()


def follow_the_advice(message):
    """Run the command that a message gives for a missing extra, with the versions that the tests use."""
    (command,) = re.findall(r"extra with `(.+)`", message)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run("sh", "-c", f"{command} -c constraints.txt", cwd=ROOT, env={**os.environ, "PATH": path})


def test_works_without_the_extras_and_says_how_to_add_each(origin, s3, hub, tmp_path):
    programs = tmp_path / "venv" / "bin"
    # One environment has pip and the other has not, so that each form of the advice is followed.
    run(*UV, "venv", *(["--seed"] if origin.endswith(".whl") else []), "--python", sys.executable, programs.parent)
    install = (*UV, "pip", "install", "--python", programs / "python", "-c", ROOT / "constraints.txt")
    run(*install, f"corpusdock @ {origin}", cwd=tmp_path)
    (packages,) = programs.parent.glob("lib/*/site-packages")
    assert not [path.name for path in packages.iterdir() if re.search(OF_THE_EXTRAS, path.name, re.I)]
    for name in ("corpusdock/py.typed", "corpusdock_app/py.typed", "corpusdock_resources/style.qss"):
        assert (packages / name).is_file()
    assert list(packages.glob("corpusdock-*.dist-info/licenses/LICENSE"))
    main_job(programs / "corpusdock", s3, hub, tmp_path)

    missing = [
        ("corpusdock-app",),
        *(("corpusdock", "ls", url) for url in ("gs://bucket", "az://bucket", "sftp://127.0.0.1:9/x")),
    ]
    for program, *arguments in missing:
        follow_the_advice(run(programs / program, *arguments, status=1, cwd=tmp_path).stderr)
    smoke(programs)

    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n')
    on_a_cluster = (programs / "corpusdock", "shard", "a.jsonl", "out", "--cluster", "tcp://127.0.0.1:9")
    follow_the_advice(run(*on_a_cluster, status=1, cwd=tmp_path).stderr)
    assert "does not answer" in run(*on_a_cluster, status=1, cwd=tmp_path).stderr
