"""Telling a user how to add an optional part of Corpusdock."""

import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec


def extra_advice(extra: str) -> str:
    """Return a sentence that says how to add an extra, such as "gcs", to this installation.

    Its command names the extra's own requirements, because no package index has Corpusdock itself.
    """
    from importlib import metadata

    if getattr(sys, "frozen", False):
        return f"This build cannot be added to. Install Corpusdock with pip instead, with its `{extra}` extra."
    try:
        package = metadata.distribution("corpusdock")
    except metadata.PackageNotFoundError:
        return f"Install Corpusdock with pip, with its `{extra}` extra."
    wanted = []
    for line in package.requires or ():
        requirement, _, marker = line.partition(";")
        if re.search(rf"extra == ['\"]{extra}['\"]", marker):
            wanted.append(f'"{requirement.strip()}"')
    command = _install_command((package.read_text("INSTALLER") or "").strip())
    return f"Add the `{extra}` extra with `{command} {' '.join(wanted)}`."


def _install_command(installer: str) -> str:
    """The `pip` on the user's PATH may belong to another environment, so the command names this one's Python."""
    python = subprocess.list2cmdline([sys.executable]) if os.name == "nt" else shlex.quote(sys.executable)
    if find_spec("pip"):
        return f"{python} -m pip install"
    if installer == "uv":
        return f"uv pip install --python {python}"
    return f"pip --python {python} install"
