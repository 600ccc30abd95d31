"""The wheel and a git URL, each in a new environment outside the checkout."""

import sys

import pytest

from tests.packaging.helpers import ROOT, main_job, run, smoke

pytestmark = [pytest.mark.usefixtures("installing"), pytest.mark.timeout(900)]

UV = (sys.executable, "-m", "uv")


@pytest.fixture(params=["wheel", "git"])
def origin(request, tmp_path):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}"
    # This builds the wheel from the source archive, so it tries both.
    run(*UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", ROOT)
    return next((tmp_path / "dist").glob("*.whl")).as_uri()


def test_works_without_qt_and_then_with_it(origin, s3, hub, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(*UV, "venv", "--python", sys.executable, programs.parent)
    install = (*UV, "pip", "install", "--python", programs / "python", "-c", ROOT / "constraints.txt")
    run(*install, f"corpusdock @ {origin}", cwd=tmp_path)
    (packages,) = programs.parent.glob("lib/*/site-packages")
    assert not [path.name for path in packages.iterdir() if "qt" in path.name.lower() or "pyside" in path.name.lower()]
    for name in ("corpusdock/py.typed", "corpusdock_app/py.typed", "corpusdock_resources/style.qss"):
        assert (packages / name).is_file()
    assert list(packages.glob("corpusdock-*.dist-info/licenses/LICENSE"))
    assert "corpusdock[app]" in run(programs / "corpusdock-app", status=1, cwd=tmp_path).stderr
    main_job(programs / "corpusdock", s3, hub, tmp_path)

    run(*install, f"corpusdock[app] @ {origin}", cwd=tmp_path)
    smoke(programs)
