"""The one door to background work. Widgets submit a function here and hear back on the UI thread."""

import itertools
import multiprocessing
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from PySide6.QtCore import QObject, Signal

from corpusdock_app.helper import serve


@dataclass(frozen=True)
class _Request:
    topic: Hashable
    on_result: Callable[[Any], object]
    on_error: Callable[[str], object]


class Background(QObject):
    _arrived = Signal(int, str, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._numbers = itertools.count(1)
        self._requests: dict[int, _Request] = {}
        self._arrived.connect(self._deliver)
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        self._listener = threading.Thread(target=self._listen, args=(self._pipe,), daemon=True)
        self._listener.start()

    def _listen(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._arrived.emit(*pipe.recv())
        self._arrived.emit(0, "died", None)

    def submit(
        self,
        topic: Hashable,
        function: Callable[..., Any],
        *arguments: Any,
        on_result: Callable[[Any], object],
        on_error: Callable[[str], object],
    ) -> None:
        """Run a function of `work` in the helper process, superseding any earlier request on the same topic.

        `on_result` is called with what it returns, or with each item that it yields.
        """
        self.cancel(topic)
        number = next(self._numbers)
        self._requests[number] = _Request(topic, on_result, on_error)
        self._send(number, function, arguments)

    def cancel(self, topic: Hashable) -> None:
        for number in [number for number, request in self._requests.items() if request.topic == topic]:
            del self._requests[number]
            self._send(number, None, ())

    def _send(self, *message: Any) -> None:
        # If the helper has died, the listener is about to say so.
        with suppress(OSError):
            self._pipe.send(message)

    def _deliver(self, number: int, event: str, value: Any) -> None:
        if event == "died" and not self._pipe.closed:
            lost, self._requests = self._requests, {}
            self._start()
            for each in lost.values():
                each.on_error("Reading stopped unexpectedly, perhaps for lack of memory.")
        elif event == "result" and (request := self._requests.get(number)):
            request.on_result(value)
        elif (request := self._requests.pop(number, None)) and event == "error":
            request.on_error(value)

    def close(self) -> None:
        self._requests.clear()
        self._process.kill()
        self._process.join()
        self._listener.join()
        self._pipe.close()
