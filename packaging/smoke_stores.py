"""A trial of each remote store: its client has to load, and to begin talking to a server on 127.0.0.1.

tests/packaging/test_tarball.py goes further, and writes to an emulator of each.
"""

import socket
import subprocess
import threading
from contextlib import suppress

from product import COMMAND
from smoke_program import Installed, endpoints, wait_for

TRIALS = {
    "s3": ("s3://smoke-bucket/a.jsonl", b"smoke-bucket"),
    "hub": ("hf://datasets/smoke/repo", b"smoke/repo"),
    "gcs": ("gs://smoke-bucket/a.jsonl", b"/b/smoke-bucket"),
    "azure": ("az://smoke-bucket/a.jsonl", b"SharedKey smoke:"),
    "sftp": ("sftp://smoke@{server}/a.jsonl", b"SSH-2.0-"),
    "web": ("http://{server}/a.jsonl", b"/a.jsonl HTTP"),
}
"""For each service, an address and something that its client sends for it."""


def _listen(server: socket.socket, heard: bytearray) -> None:
    with suppress(OSError):
        connection = server.accept()[0]
        with connection:
            while data := connection.recv(65536):
                heard += data


def _try_store(installed: Installed, address: str, expected: bytes) -> None:
    heard = bytearray()
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=_listen, args=(server, heard), daemon=True).start()
        where = f"127.0.0.1:{server.getsockname()[1]}"
        url = address.format(server=where)
        print(COMMAND, "rows", url, flush=True)
        # With no home folder of the user's, no key, proxy or login of theirs is found.
        env = dict.fromkeys(("HOME", "USERPROFILE"), str(installed.work))
        if where not in url:
            env |= endpoints(f"http://{where}")
        wait_for(lambda: expected in heard, installed.start(COMMAND, "rows", url, env=env, stdout=subprocess.DEVNULL))


def try_stores(installed: Installed) -> None:
    for address, expected in TRIALS.values():
        _try_store(installed, address, expected)
