"""The HTTP side of the stand-in Hub: routing, logins, and faults on demand."""

import json
import re
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from tests.hub_server.storage import HubError, Storage

ROUTES = []


def route(methods, pattern):
    pattern = pattern.replace("{repo}", r"(?P<repo_id>[\w.-]+/[\w.-]+?)").replace("{rev}", "(?P<revision>[^/]+)")

    def register(handler):
        ROUTES.append((methods.split(), re.compile(pattern), handler))
        return handler

    return register


@dataclass
class Reply:
    body: object = b""
    """Bytes, a (path, start, stop) range of a file, or anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    pattern: str
    status: int
    times: int
    headers: dict
    after_landing: bool


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    @property
    def storage(self):
        return self.server.storage

    @property
    def origin(self):
        """The address that the client used, which may be a relay's."""
        return f"http://{self.headers['Host']}"

    def option(self, name, default=None):
        return self.query.get(name, [default])[0]

    def chunks(self):
        while self._unread:
            if self._unread == "chunked":
                size = int(self.rfile.readline().split(b";")[0] or b"-1", 16)
                data = self.rfile.read(size + 2)[:-2] if size >= 0 else b""
                self._unread = "chunked" if size else 0
            else:
                data = self.rfile.read(size := min(self._unread, 1 << 20))
                self._unread -= size
            if len(data) != size:
                raise ConnectionError("The request was cut short")
            yield data

    def body(self):
        return b"".join(self.chunks())

    def json(self):
        return json.loads(self.body())

    def logged_in(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and self.server.tokens is not None and token not in self.server.tokens:
            raise HubError(401, "Invalid credentials in Authorization header")
        return bool(token)

    def require_login(self):
        if not self.logged_in():
            raise HubError(401, "Invalid username or password.")

    def repo(self, repo_id, *, write=False, content=False):
        repo, known = self.storage.repo(repo_id), self.logged_in()
        if repo is None or (repo["private"] and not known):
            raise HubError(404 if known else 401, "Repository not found", "RepoNotFound")
        if content and repo["gated"]:
            raise HubError(403 if known else 401, f"Access to dataset {repo_id} is restricted.", "GatedRepo")
        if write:
            self.require_login()
        return repo

    def handle_any(self):
        address = urlsplit(self.path)
        self.query = parse_qs(address.query)
        chunked = self.headers.get("Transfer-Encoding") == "chunked"
        self._unread = "chunked" if chunked else int(self.headers.get("Content-Length", 0))
        line = f"{self.command} {address.path}"
        self.server.requests.append(line)
        fault = self.server.take_fault(line)
        try:
            try:
                reply = self._answer(address.path) if not fault or fault.after_landing else None
            except HubError as error:
                reply = Reply(error.body, error.status, error.headers)
            self.body()
            self._send(Reply({"error": "A fault was asked for"}, fault.status, fault.headers) if fault else reply)
        except ConnectionError:
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_any

    def _answer(self, path):
        for methods, pattern, handler in ROUTES:
            if self.command in methods and (found := pattern.fullmatch(path)):
                reply = handler(self, **{name: unquote(value or "") for name, value in found.groupdict().items()})
                return reply if isinstance(reply, Reply) else Reply(reply)
        raise HubError(404, "No such route")

    def _send(self, reply):
        body, headers = reply.body, dict(reply.headers)
        if not isinstance(body, bytes | tuple):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        size = len(body) if isinstance(body, bytes) else body[2] - body[1]
        self.send_response(reply.status)
        for name, value in {**headers, "Content-Length": size}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD" or not size:
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
        else:
            with body[0].open("rb") as file:
                self.connection.sendfile(file, body[1], size)


class HubServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, data: Path, port=0):
        from tests.hub_server import buckets, reading, writing  # noqa: F401 (they register the routes)

        super().__init__(("127.0.0.1", port), Request)
        self.storage = Storage(data)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tokens = None
        """The tokens to accept, or None for any."""
        self.page_size = 1000
        self.lfs_part_bytes = 16 << 20
        self.signature = "1"
        """Changing it expires every download address handed out so far."""
        self.requests = []
        self._faults = []

    def fail(self, pattern, status, *, times=1, headers=None, after_landing=False):
        """Answer `status` to the next requests whose "METHOD /path" matches, instead of or after doing the work."""
        self._faults.append(Fault(pattern, status, times, headers or {}, after_landing))

    def take_fault(self, line):
        with self.storage.lock:
            for fault in self._faults:
                if fault.times and re.search(fault.pattern, line):
                    fault.times -= 1
                    return fault
        return None

    def count(self, pattern):
        return sum(bool(re.search(pattern, line)) for line in self.requests)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
