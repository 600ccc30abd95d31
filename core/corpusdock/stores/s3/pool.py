"""Plain HTTP connections to one server, kept open between requests."""

import ssl
import weakref
from collections import deque
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from botocore.httpsession import get_cert_path
from urllib3.util import wait_for_read

from corpusdock.base.units import KIB

_BLOCK_BYTES = 128 * KIB


def tls_context(trusted: str | bool) -> ssl.SSLContext:
    """`trusted` is what botocore calls `verify`. Loading certificates is slow, so all connections share the result."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(get_cert_path(trusted))
    return context


def _close_all(connections: deque[HTTPConnection]) -> None:
    while connections:
        connections.pop().close()


class Pool:
    """Threads may share it. It holds as many connections as have been in use at once."""

    def __init__(self, origin: str, tls: ssl.SSLContext | None, stall_s: float) -> None:
        self._host = urlsplit(origin).netloc
        self._tls = tls
        self._stall_s = stall_s
        self._idle: deque[HTTPConnection] = deque()
        weakref.finalize(self, _close_all, self._idle)

    def _take(self) -> HTTPConnection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                break
            # An idle connection has something to read only if the server has closed it.
            if not wait_for_read(connection.sock, 0):
                return connection
            connection.close()
        if self._tls:
            return HTTPSConnection(self._host, timeout=self._stall_s, blocksize=_BLOCK_BYTES, context=self._tls)
        return HTTPConnection(self._host, timeout=self._stall_s, blocksize=_BLOCK_BYTES)

    def send(self, method: str, target: str, headers: dict[str, str], body: Any) -> "Reply":
        connection = self._take()
        try:
            connection.request(method, target, body, headers)
            return Reply(connection.getresponse(), connection, self._idle)
        except BaseException:
            connection.close()
            raise


class Reply:
    """An answer whose body is still to be read. Closing it frees its connection."""

    def __init__(self, response: HTTPResponse, connection: HTTPConnection, idle: deque[HTTPConnection]) -> None:
        self.status, self.headers, self.read = response.status, response.headers, response.read
        self._response = response
        self._connection: HTTPConnection | None = connection
        self._idle = idle

    def close(self) -> None:
        connection, self._connection = self._connection, None
        was_read = self._response.length == 0
        self._response.close()
        if connection and connection.sock and was_read:
            self._idle.append(connection)
        elif connection:
            connection.close()
