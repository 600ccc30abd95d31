"""A loopback relay that adds delay, caps the rate, counts bytes and requests, and cuts or stalls connections."""

import re
import socket
import struct
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

_REQUEST = re.compile(rb"(?:GET|HEAD|PUT|POST|DELETE) /")


class Relay:
    """Its attributes may be changed while it runs. "Up" is towards the server."""

    def __init__(self, target, *, delay_s=0.0, bytes_per_s=None, port=0):
        self._target = ("127.0.0.1", urlsplit(target).port)
        self.delay_s = delay_s
        """Added to each request."""
        self.bytes_per_s = bytes_per_s
        """Shared by all connections, in each direction."""
        self.cut_every_bytes = None
        """Reset whichever connection carries each multiple of this many bytes."""
        self.stall_after_bytes = None
        """Once, leave open but silent the connection that carries this byte."""
        self.offline = False
        self.bytes_up = self.bytes_down = self.requests = self.cuts = 0
        self._free_at = {True: 0.0, False: 0.0}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", port), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def reset_counts(self):
        self.bytes_up = self.bytes_down = self.requests = self.cuts = 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        for connection in (self._listener, *self._sockets):
            self._drop(connection)

    def _drop(self, connection):
        self._sockets.discard(connection)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        try:
            server = socket.create_connection(self._target)
        except OSError:
            self._drop(client)
            return
        for connection in (client, server):
            self._sockets.add(connection)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._pump, args=(server, client, False), daemon=True).start()
        self._pump(client, server, True)

    def _pump(self, source, sink, up):
        with suppress(OSError):
            while data := source.recv(1 << 18):
                fate, pause_s = self._account(data, up)
                if pause_s > 0:
                    time.sleep(pause_s)
                if fate == "stall":
                    sink.sendall(data[: len(data) // 2])
                    self._closed.wait()
                if fate:
                    for connection in (source, sink):
                        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    break
                sink.sendall(data)
        self._drop(source)
        self._drop(sink)

    def _account(self, data, up):
        if self.offline:
            return "cut", 0
        with self._lock:
            before, now, pause_s = self.bytes_up + self.bytes_down, time.monotonic(), 0
            after = before + len(data)
            if up:
                self.bytes_up += len(data)
            else:
                self.bytes_down += len(data)
            if self.bytes_per_s:
                self._free_at[up] = max(self._free_at[up], now - 0.02) + len(data) / self.bytes_per_s
                pause_s = max(self._free_at[up] - now, 0)
            if up and _REQUEST.match(data):
                self.requests += 1
                pause_s += self.delay_s
            if self.stall_after_bytes is not None and after > self.stall_after_bytes:
                self.stall_after_bytes = None
                return "stall", pause_s
            if self.cut_every_bytes and before // self.cut_every_bytes != after // self.cut_every_bytes:
                self.cuts += 1
                return "cut", pause_s
            return None, pause_s
