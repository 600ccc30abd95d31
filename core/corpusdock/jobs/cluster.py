"""Running tasks on a Dask cluster.

Dask only places a task and carries its messages. A task's saved state always comes from the runner's journal, also
when Dask starts the task again on another worker.
"""

import os
import threading
import traceback
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import msgspec

from corpusdock.base.control import Control, RateLimit
from corpusdock.base.errors import CorpusdockError, Refused, Unsupported, UsageError, rebuild
from corpusdock.base.extras import extra_advice
from corpusdock.base.messages import Message, MessageFields
from corpusdock.base.process import resolve
from corpusdock.jobs.tasks import Task, TaskContext, perform, plain

_CONNECT_S = 10
_POLL_S = 0.2
_AFFECT_THE_BYTES = ("corpusdock", "pyarrow", "isal", "tokenizers", "duckdb")


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise Unsupported("needs Dask.", "{advice}", option="cluster", advice=extra_advice("cluster")) from error
    return distributed


def _versions() -> dict[str, str]:
    return {name: version(name) for name in _AFFECT_THE_BYTES}


class Cluster:
    """An executor on the Dask scheduler at `address`. Workers use their own credentials; none is sent to them."""

    def __init__(self, address: str, slots: int) -> None:
        self.slots = slots
        self._address = address
        self._closing = threading.Lock()
        where = {"scheduler_file" if os.path.isfile(address) else "address": address}
        try:
            self._client = _distributed().Client(**where, timeout=_CONNECT_S, set_as_default=False)
        except ValueError as error:
            raise UsageError(
                f"{address} is not a Dask scheduler's address, such as tcp://10.0.0.1:8786, and there is no such file."
            ) from error
        except OSError as error:
            raise CorpusdockError(f"The Dask scheduler at {address} does not answer. Check that it runs.") from error

    def check(self, task: Task, control: Control) -> int:
        """Wait for a worker, then run `task` on each and raise the first failure. Return how many threads they have."""
        while not (threads := self._client.nthreads()):
            control.wait(f"The cluster at {self._address} has no workers yet.", 1)
        answers = self._client.run(_check, msgspec.json.encode(task), _versions(), on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, Exception):
                raise Refused(f"The worker {worker} cannot run Corpusdock ({answer!r}). Install it there.")
            if answer:
                kind, (fact, remedy, option, values) = answer
                raise rebuild(kind, (f"The worker {worker} cannot do this job. {fact}", remedy, option, values))
        return int(sum(threads.values()))

    def run(self, task: Task, context: TaskContext) -> Any:
        dask, name = _distributed(), f"corpusdock-{uuid4().hex}"
        rate = context.limit and context.limit.bytes_per_s / self.slots
        current = None
        try:
            events = dask.Queue(name, self._client)
            future = self._client.submit(_perform, msgspec.json.encode(task), name, rate, key=name)
            while True:
                context.check()
                try:
                    attempt, event, *values = msgspec.json.decode(events.get(timeout=_POLL_S))
                except TimeoutError:
                    if future.status in ("error", "cancelled"):
                        future.result()
                    continue
                if event == "start":
                    if current:
                        context.wait("A worker of the cluster was lost.", 0)
                    current = attempt
                    dask.Queue(attempt, self._client).put(msgspec.json.encode(context.saved).decode())
                elif attempt != current:
                    continue
                elif event == "receipt":
                    return values[0]
                elif event == "error":
                    raise rebuild(*values)
                elif event == "save":
                    context.save(*values)
                else:
                    context.report(event, *values)
        except CorpusdockError:
            raise
        except Exception as error:
            context.check()
            raise CorpusdockError(
                f"The cluster at {self._address} lost a task ({error!r}). Run the job again to carry on."
            ) from error

    def close(self) -> None:
        """The scheduler cancels the tasks of a client that has gone, whether it closed or was killed."""
        with self._closing, suppress(Exception):
            self._client.close(timeout=_CONNECT_S)


def _check(message: bytes, wanted: dict[str, str]) -> tuple[str, MessageFields] | None:
    for name, found in _versions().items():
        if found != wanted[name]:
            fact = f"It has {name} {found}, and this host has {wanted[name]}."
            return "Refused", Message(fact, "Install the same version.").fields
    task = msgspec.json.decode(message, type=Task)
    try:
        resolve(task.function)(plain(task.payload), TaskContext({}, lambda *event: None))
    except CorpusdockError as error:
        # A job waits for credentials that are missing on its own host, but nobody logs in on a worker.
        return type(error).__name__.replace("MissingCredentials", "Denied"), error.message.fields
    return None


def _perform(message: bytes, name: str, rate: float | None) -> None:
    dask, attempt = _distributed(), f"{name}-{uuid4().hex}"
    worker, client = dask.get_worker(), dask.get_client()
    events, inbox, finished = dask.Queue(name, client), dask.Queue(attempt, client), threading.Event()

    def report(*event: Any) -> None:
        events.put(msgspec.json.encode([attempt, *event]).decode())

    context = TaskContext({}, report, RateLimit(rate) if rate else None)

    def watch() -> None:
        # Dask cannot stop a thread. It only notes that nobody wants the result.
        while not finished.wait(_POLL_S):
            if getattr(worker.state.tasks.get(name), "state", None) in (None, "cancelled", "released"):
                context.cancel()

    threading.Thread(target=watch, daemon=True).start()
    try:
        report("start")
        while not context.stopped.is_set():
            with suppress(TimeoutError):
                context.saved.update(msgspec.json.decode(inbox.get(timeout=_POLL_S)))
                break
        context.check()
        report("receipt", perform(msgspec.json.decode(message, type=Task), context))
    except CorpusdockError as error:
        report("error", type(error).__name__, error.message.fields)
    except Exception as error:
        report("log", traceback.format_exc())
        report("error", "CorpusdockError", f"A task failed unexpectedly ({error!r}). The job's log has the details.")
    finally:
        finished.set()
        inbox.close()
