"""Following every job on this host, at no cost while none is active."""

import threading
from collections.abc import Generator

from watchdog.events import FileCreatedEvent, FileModifiedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from corpusdock.base.control import current
from corpusdock.base.errors import os_errors
from corpusdock.base.threads import spawn
from corpusdock.jobs.journal import Journal
from corpusdock.jobs.status import JobStatus

_POLL_S = 0.25


class _Listener(FileSystemEventHandler):
    def __init__(self) -> None:
        self.rung = threading.Event()

    def on_any_event(self, event: FileSystemEvent) -> None:
        self.rung.set()


def watch_jobs() -> Generator[list[JobStatus], None, None]:
    """Yield what `list_jobs` returns, now and after each change, until the current `Control` is cancelled."""
    journal, control, listener, observer = Journal(), current(), _Listener(), Observer()
    observer.schedule(listener, str(journal.bell), event_filter=[FileCreatedEvent, FileModifiedEvent])
    with os_errors(journal.bell):
        observer.start()
    spawn(control.stopped.wait).add_done_callback(lambda _: listener.rung.set())
    try:
        shown = None
        while not control.stopped.is_set():
            # A transaction waits for whoever rang the bell to commit.
            with journal.transaction():
                statuses = journal.statuses()
            if statuses != shown:
                yield (shown := statuses)
            # Progress, and the death of a runner, ring no bell.
            listener.rung.wait(_POLL_S if any(status.active for status in statuses) else None)
            listener.rung.clear()
    finally:
        observer.stop()
