from dataclasses import dataclass

import pytest

from tests.support.relay import Relay
from tests.support.sites import LocalSite


@dataclass
class Route:
    """The two ends of a copy, and the relay on its remote side."""

    name: str
    source: object
    destination: object
    relay: Relay

    def moved_bytes(self):
        return self.relay.bytes_up + self.relay.bytes_down

    def arrived(self):
        return {name: content for name, content in self.destination.files().items() if name != ".gitattributes"}


@pytest.fixture(params=["xet", "lfs"])
def hub_protocol(request, monkeypatch, hub_server):
    monkeypatch.setenv("HF_HUB_DISABLE_XET", str(int(request.param == "lfs")))
    hub_server.lfs_part_bytes = 5 << 20
    return request.param


@pytest.fixture(params=["to-s3", "to-xet", "to-lfs", "from-s3", "from-hub"])
def route(request, tmp_path, monkeypatch):
    store = "s3" if request.param.endswith("s3") else "hub"
    site, relay = request.getfixturevalue(store), request.getfixturevalue(f"{store}_relay")
    monkeypatch.setenv("HF_HUB_DISABLE_XET", str(int(request.param == "to-lfs")))
    if store == "hub":
        site.server.lfs_part_bytes = 5 << 20
    ends = (LocalSite(tmp_path), site) if request.param.startswith("to") else (site, LocalSite(tmp_path))
    return Route(request.param, *ends, relay)
