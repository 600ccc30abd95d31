"""An S3 server on 127.0.0.1: MinIO, or moto's where MinIO cannot be had."""

import os
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import botocore.session

from tests.support.waiting import wait_until

ACCESS_KEY, SECRET_KEY = "testkey", "testsecret123"
_TOOLS = Path(__file__).parents[2] / ".tools" / "minio" / "bin"
MINIO = shutil.which("minio", path=os.pathsep.join([str(_TOOLS), os.environ.get("PATH", "")]))


def free_port():
    """Choose below the ports that the system hands out, so that no client takes it while its server restarts."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 20_000 + secrets.randbelow(12_000))) as probe:
            return probe.getsockname()[1]


class S3Server:
    def __init__(self, data, *, tls=False):
        self._data = Path(data)
        self._port = free_port()
        self.url = f"http{'s' * tls}://127.0.0.1:{self._port}"
        self.certificate = self._certify() if tls else None
        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        self.client = botocore.session.Session().create_client(
            "s3", "us-east-1", endpoint_url=self.url, verify=self.certificate, **keys
        )

    def _certify(self):
        (certs := self._data / "certs").mkdir(parents=True)
        names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", certs / "private.key", "-out", certs / "public.crt"]
        subprocess.run(["openssl", "req", "-x509", "-nodes", *names, *files], check=True, capture_output=True)
        return str(certs / "public.crt")

    def start(self):
        if MINIO:
            command = [MINIO, "server", self._data / "objects", "--address", f"127.0.0.1:{self._port}", "--quiet"]
            command += ["--certs-dir", self._data / "certs"]
        else:
            command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self._port)]
        off = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        env = {**os.environ, **off, "MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
        self._process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self._ready, "the S3 server to start")

    def _ready(self):
        trust = ssl.create_default_context(cafile=self.certificate) if self.certificate else None
        address = self.url + ("/minio/health/cluster" if MINIO else "/moto-api/")
        try:
            with urllib.request.urlopen(address, timeout=5, context=trust):
                return self.client.list_buckets()
        except OSError:
            return False

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
