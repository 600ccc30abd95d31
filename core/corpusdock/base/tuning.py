"""Process-wide settings. They are for our own processes, never for a library user's."""

import gc
import os
import sys
import threading
from importlib import _bootstrap

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _NoPandasForArrow:
    """pyarrow imports pandas on first use, which costs more than a whole preview. It asks once, and remembers."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name != "pandas":
            return
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in (_bootstrap.__name__, __name__):
            frame = frame.f_back
        if frame.f_globals.get("__name__", "").startswith(("corpusdock", "pyarrow")):
            raise ModuleNotFoundError(name)


def _import_one_at_a_time() -> None:
    """Python locks `package.module` before `package`, so two threads that first import the two can deadlock.

    It detects that and fails one of them. Our threads import most things on first use, so they take turns.
    """
    load, turn = getattr(_bootstrap, "_find_and_load", None), threading.RLock()

    def load_in_turn(*arguments: object) -> object:
        assert load
        with turn:
            return load(*arguments)

    if load:
        vars(_bootstrap)["_find_and_load"] = load_in_turn


def tune_process() -> None:
    """Make start-up quicker, and imports safe on any thread. Call it before anything imports pyarrow or NumPy."""
    sys.meta_path.insert(0, _NoPandasForArrow())
    _import_one_at_a_time()
    # Nothing here multiplies matrices, and NumPy would start a spinning thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and parsed rows make many objects and few cycles.
    gc.set_threshold(50_000)


def keep_freed_memory() -> None:
    """Have blocks of rows reuse one heap, instead of taking fresh pages from the kernel and faulting each one in."""
    if sys.platform != "linux":
        return
    import ctypes

    # Only glibc has this call.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_ARENA_MAX, min(len(os.sched_getaffinity(0)), 4))
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
