"""Logs where the UI thread is when it stops answering."""

import logging
import sys
import threading
import time
import traceback

from PySide6.QtCore import QObject, Qt, Signal

_STALL_S = 0.2
_WATCH_S = 1.0


class StallWatch(QObject):
    """Pings the UI thread for a second after each `rouse`, so an idle window costs nothing."""

    _ping = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._roused, self._answered = threading.Event(), threading.Event()
        self._closed = False
        self._ping.connect(self._answer, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True)
        self._thread.start()

    def rouse(self) -> None:
        self._roused.set()

    def close(self) -> None:
        self._closed = True
        self._roused.set()
        self._answered.set()
        self._thread.join()

    def _answer(self) -> None:
        self._answered.set()

    def _watch(self, ui_thread: int) -> None:
        while self._roused.wait() and not self._closed:
            self._roused.clear()
            until = time.monotonic() + _WATCH_S
            while time.monotonic() < until:
                self._answered.clear()
                if self._closed:
                    return
                self._ping.emit()
                if not self._answered.wait(_STALL_S):
                    stack = "".join(traceback.format_stack(sys._current_frames().get(ui_thread), limit=8))
                    logging.getLogger(__name__).warning("The window stalled for over 200 ms, here:\n%s", stack)
                    self._answered.wait()
                time.sleep(0.05)
