"""Work for the helper processes in the tests of `Background`."""

import os
import time
from pathlib import Path

import corpusdock as cd


def count(progress):
    for number in range(10**9):
        Path(progress).write_text(str(number))
        yield number


def ignore_cancelling():
    yield os.getpid()
    time.sleep(600)


def refuse():
    raise cd.Denied("No entry.")


def die():
    os._exit(1)
