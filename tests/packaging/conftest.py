import os

import pytest


@pytest.fixture(scope="module")
def installing():
    if not os.environ.get("CORPUSDOCK_TEST_INSTALLS"):
        pytest.skip("installs the built packages; packaging/check runs it")
