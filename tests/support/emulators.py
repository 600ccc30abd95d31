"""Google Cloud Storage, Azure, SFTP and web servers on 127.0.0.1, and an empty place on each."""

import asyncio
import http.server
import itertools
import os
import re
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import pytest

from tests.support.s3_server import free_port
from tests.support.sites import LocalSite
from tests.support.waiting import wait_until

AZURITE = Path(__file__).parents[2] / ".tools/azurite/node_modules/azurite/dist/src/blob/main.js"
AZURE_ACCOUNT, AZURE_KEY = "tester", "dGVzdC1rZXktb2YtdGhlLWVtdWxhdG9y"
_numbers = itertools.count()


def need(package, extra):
    return pytest.importorskip(package, reason=f"needs {package}: pip install -e '.[{extra}]'")


@contextmanager
def _serving(command, port, **env):
    def answers():
        assert process.poll() is None, f"{command} ended"
        try:
            urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=5).close()
        except OSError as error:
            return hasattr(error, "code")
        return True

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env={**os.environ, **env}, **quiet) as process:
        try:
            wait_until(answers, "an emulator to start", 120)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def gcs_server(folder):
    need("gcsfs", "gcs")
    need("gcp_storage_emulator", "dev")
    port = free_port()
    # Its queue of five connections would drop those of a parallel copy.
    start = "import socketserver as s, gcp_storage_emulator.__main__ as m, sys; s.TCPServer.request_queue_size = 512"
    options = ["-d", folder, "start", "-H", "127.0.0.1", "--port", port, "-q", "-M"]
    return _serving([sys.executable, "-c", f"{start}; m.main(sys.argv[1:])", *options], port)


def azure_server():
    need("adlfs", "azure")
    if not AZURITE.exists():
        pytest.skip("needs Azurite, which scripts/test installs where there is npm")
    port = free_port()
    options = ["--silent", "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    command = ["node", AZURITE, "--blobHost", "127.0.0.1", "--blobPort", port, *options]
    return _serving(command, port, AZURITE_ACCOUNTS=f"{AZURE_ACCOUNT}:{AZURE_KEY}")


def azure_string(url):
    return f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};BlobEndpoint={url}/{AZURE_ACCOUNT}"


class GcsSite:
    def __init__(self, url):
        import httpx2

        self.bucket, self._web = f"bucket-{next(_numbers)}", httpx2.Client(base_url=url, timeout=60)
        self._web.post("/storage/v1/b", json={"name": self.bucket}).raise_for_status()
        self.url = f"gs://{self.bucket}/corpus"

    def put(self, files):
        for name, content in files.items():
            route, query = f"/upload/storage/v1/b/{self.bucket}/o", {"uploadType": "resumable"}
            begun = self._web.post(route, params=query, json={"name": f"corpus/{name}"})
            self._web.put(begun.headers["Location"], content=content).raise_for_status()
        return self.url

    def files(self):
        names = [item["name"] for item in self._web.get(f"/storage/v1/b/{self.bucket}/o").json()["items"]]
        route = f"/download/storage/v1/b/{self.bucket}/o/"
        return {name.removeprefix("corpus/"): self._web.get(route + quote(name, safe="")).content for name in names}


class AzureSite:
    def __init__(self, url):
        from azure.storage.blob import BlobServiceClient

        self.bucket = f"bucket-{next(_numbers)}"
        self.client = BlobServiceClient.from_connection_string(azure_string(url)).create_container(self.bucket)
        self.url = f"az://{self.bucket}/corpus"

    def put(self, files):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda name: self.client.upload_blob(f"corpus/{name}", files[name], overwrite=True), files))
        return self.url

    def files(self):
        names = self.client.list_blob_names()
        return {name.removeprefix("corpus/"): self.client.download_blob(name).readall() for name in names}


class SftpServer:
    """Serves one folder as its root. `home` is a home folder whose ~/.ssh has a key for it, and knows its host key."""

    def __init__(self, folder):
        need("paramiko", "sftp")
        self._ssh = ssh = need("asyncssh", "dev")
        self.root, self.home, self.port = folder / "root", folder / "home", free_port()
        self.root.mkdir()
        (self.home / ".ssh").mkdir(parents=True)
        self.host_keys = [ssh.generate_private_key(kind) for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256")]
        self._key = ssh.generate_private_key("ssh-ed25519")
        self._key.write_private_key(self.home / ".ssh/id_ed25519")
        (self.home / ".ssh/known_hosts").write_text(self.known(self.host_keys[0]))
        self.url = f"sftp://tester@127.0.0.1:{self.port}"

    def known(self, key):
        return f"[127.0.0.1]:{self.port} {key.export_public_key().decode()}"

    async def _listen(self):
        return await self._ssh.listen(
            "127.0.0.1",
            self.port,
            server_host_keys=self.host_keys,
            authorized_client_keys=self._ssh.import_authorized_keys(self._key.export_public_key().decode()),
            sftp_factory=lambda channel: self._ssh.SFTPServer(channel, chroot=os.fsencode(self.root)),
            gss_host=None,
        )

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(self._listen())
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)


class SftpSite(LocalSite):
    def __init__(self, server):
        super().__init__(server.root)
        self.url = f"{server.url}/{self.folder.name}"


class WebSite(http.server.ThreadingHTTPServer):
    """`ranges`, `lengths` and `etags` say what it has. `cut_after` ends one answer early, and `sent` counts bytes."""

    ranges = lengths = etags = True
    cut_after = None
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebHandler)
        self.url, self.content, self.sent, self.logins = f"http://127.0.0.1:{self.server_port}/corpus", {}, 0, set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def put(self, files):
        self.content |= files
        return self.url

    def handle_error(self, request, client_address):
        """Clients hang up on answers that they have had enough of."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _WebHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, unquote(urlsplit(self.path).path).removeprefix("/corpus/")
        site.logins.add(self.headers.get("Authorization"))
        if name not in site.content:
            return self.send_error(404)
        body = whole = site.content[name]
        wanted = site.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and int(wanted[1]) >= len(whole):
            return self.send_error(416)
        self.send_response(206 if wanted else 200)
        if wanted:
            body = whole[int(wanted[1]) : int(wanted[2]) + 1]
            self.send_header("Content-Range", f"bytes {wanted[1]}-{int(wanted[1]) + len(body) - 1}/{len(whole)}")
        if site.lengths:
            self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/html" if whole.startswith(b"<") else "application/octet-stream")
        if site.etags:
            self.send_header("ETag", f'"{hash(whole)}"')
        self.end_headers()
        if site.cut_after and len(body) > site.cut_after:
            body, site.cut_after = body[: site.cut_after], None
        site.sent += len(body)
        with suppress(OSError):
            self.wfile.write(body)
        return None

    def log_message(self, *_):
        pass
