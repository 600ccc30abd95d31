"""mosaicml-streaming and Spark judge our output, each from the environment that `scripts/peers` makes for it."""

import os
from functools import partial
from pathlib import Path

import pytest

from tests.support.peers import peer

ROOT = Path(__file__).parents[2]


@pytest.fixture
def judge():
    """Takes a peer's name, and returns `peer` for its environment."""
    if not os.environ.get("CORPUSDOCK_TEST_PEERS"):
        pytest.skip("needs the peers' own environments: run scripts/test --peers")
    return lambda name: partial(peer, python=ROOT / f".venv-{name}" / "bin" / "python")
