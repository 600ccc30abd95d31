"""The helper process. Decoding can hold the GIL for seconds, so the window's process never does any."""

import os
import threading
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import corpusdock as cd


def serve(pipe: Connection) -> None:
    """Run each request on a thread of its own. A request without a function cancels the one with its number."""
    cd.keep_pandas_out()
    controls: dict[int, cd.Control] = {}
    guard = threading.Lock()

    def reply(*message: Any) -> None:
        with guard:
            pipe.send(message)

    def answer(number: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            with controls[number].active() as control:
                result = function(*arguments)
                for item in result if isinstance(result, Iterator) else [result]:
                    control.check()
                    reply(number, "result", item)
            reply(number, "end", None)
        except cd.CorpusdockError as error:
            reply(number, "error", str(error))
        except Exception as error:
            traceback.print_exc()
            reply(number, "error", f"Something went wrong inside Corpusdock ({error!r}).")
        finally:
            del controls[number]

    while True:
        try:
            number, function, arguments = pipe.recv()
        except (EOFError, OSError):
            os._exit(0)
        if function is not None:
            controls[number] = cd.Control()
            threading.Thread(target=answer, args=(number, function, arguments), daemon=True).start()
        elif control := controls.get(number):
            control.cancel()
