import os
import shutil

import pytest

from tests.packaging.debian_root import DebianRoot


@pytest.fixture(scope="module")
def installing():
    if not os.environ.get("CORPUSDOCK_TEST_INSTALLS"):
        pytest.skip("installs the built packages; packaging/check runs it")


@pytest.fixture(scope="module")
def bare_debian(installing, tmp_path_factory):
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    folder = tmp_path_factory.mktemp("debian")
    folder.chmod(0o755)
    yield DebianRoot(folder)
    shutil.rmtree(folder)
