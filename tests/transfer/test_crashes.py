"""Copies killed at random moments. CORPUSDOCK_TEST_KILLS sets how many kills there are in all."""

import os
import random
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack

import pytest

from tests.hub_server.storage import Storage
from tests.support.commands import PROGRAM
from tests.support.relay import Relay
from tests.support.s3_server import S3Server, free_port
from tests.support.sites import HubSite, LocalSite, S3Site
from tests.support.waiting import wait_until
from tests.transfer.helpers import MIB, leftovers, noise

ROUTES = ["to-s3", "to-xet", "to-lfs", "from-s3", "from-hub"]
KILLS = -(-int(os.environ.get("CORPUSDOCK_TEST_KILLS", 15)) // len(ROUTES))
_SERVE = (
    "import pathlib, sys; from tests.hub_server import HubServer; "
    "server = HubServer(pathlib.Path(sys.argv[1]), int(sys.argv[2])); "
    "server.lfs_part_bytes = 5 << 20; server.serve_forever()"
)


class HubProcess:
    def __init__(self, folder):
        self.storage, self._port = Storage(folder), free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self):
        self._process = subprocess.Popen([sys.executable, "-c", _SERVE, str(self.storage.root), str(self._port)])
        wait_until(self._ready, "the stand-in Hub to start")

    def _ready(self):
        try:
            return urllib.request.urlopen(f"{self.url}/api/datasets", timeout=5).close() is None
        except OSError:
            return False

    def kill(self):
        self._process.kill()
        self._process.wait()


def run_until(command, relay, chance, total_bytes, server, restart):
    """Run the command, and kill it at a random point in its traffic. Return whether it was killed before its end."""
    relay.reset_counts()
    by_requests = chance.random() < 0.4
    mark = chance.randint(1, 25) if by_requests else chance.uniform(0, 0.9) * total_bytes
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    try:
        while process.poll() is None and (relay.requests if by_requests else relay.bytes_up + relay.bytes_down) < mark:
            time.sleep(0.002)
        if restart and process.poll() is None:
            server.kill()
            server.start()
        time.sleep(chance.uniform(0, 0.03))
    finally:
        process.kill()
        _, errors = process.communicate()
    # A server that dies during planning fails the command, before there is a job to wait for it.
    assert process.returncode <= 0 or (restart and "cannot be reached" in errors), errors
    return process.returncode != 0


@pytest.mark.minio
@pytest.mark.timeout(300 + 30 * KILLS)
@pytest.mark.parametrize("route", ROUTES)
def test_kills_and_server_restarts_end_with_identical_bytes(route, tmp_path, home, monkeypatch):
    chance, on_s3 = random.Random(route), route.endswith("s3")
    server = S3Server(tmp_path / "s3") if on_s3 else HubProcess(tmp_path / "hub")
    with ExitStack() as stack:
        server.start()
        stack.callback(server.kill)
        relay = stack.enter_context(Relay(server.url, delay_s=0.005, bytes_per_s=100_000_000))
        monkeypatch.setenv("AWS_ENDPOINT_URL" if on_s3 else "HF_ENDPOINT", relay.url)
        monkeypatch.setenv("HF_HUB_DISABLE_XET", str(int(route == "to-lfs")))
        kills = 0
        while kills < KILLS:
            sizes = {"large.bin": 17 * MIB + 1, "a/medium.bin": 6 * MIB, "a/b/small.bin": 150_000, "empty": 0}
            files = {name: noise(size, chance.random()) for name, size in sizes.items()}
            files |= {f"text/{number}.txt": f"{chance.random()}\n".encode() for number in range(8)}
            remote, local = (S3Site if on_s3 else HubSite)(server), LocalSite(tmp_path)
            source, destination = (local, remote) if route.startswith("to") else (remote, local)
            command = [*PROGRAM, "copy", source.put(files), destination.url]
            for _ in range(min(chance.randint(2, 6), KILLS - kills)):
                if not run_until(command, relay, chance, sum(sizes.values()), server, restart=kills % 8 == 1):
                    break
                kills += 1
                for name, content in destination.files().items():
                    assert name.rpartition("/")[2].startswith(".") or content == files[name], name
            finished = subprocess.run(command, capture_output=True, text=True, check=False)
            assert finished.returncode == 0, finished.stderr
            assert {k: v for k, v in destination.files().items() if k != ".gitattributes"} == files
            assert leftovers(home) == []
            for name in files if on_s3 else ():
                # MinIO finds unfinished uploads by their exact key alone.
                listed = server.client.list_multipart_uploads(Bucket=remote.bucket, Prefix=f"corpus/{name}")
                assert not listed.get("Uploads")
