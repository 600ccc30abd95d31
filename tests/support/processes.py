"""Finding the product's processes among others, which may end, or be dead and unreaped, at any moment."""

from contextlib import suppress

import psutil


def started_with(*arguments, among):
    """Return the living processes whose command lines hold all of `arguments`."""
    found = []
    for process in among:
        with suppress(psutil.Error):
            if set(arguments) <= set(process.cmdline()):
                found.append(process)
    return found
