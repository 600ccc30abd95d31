#!/usr/bin/env python3
"""Builds this system's installers into dist/: a .deb and a tarball, a Windows installer, or a macOS disk image."""

import os
import shutil
import subprocess
import sys
import venv
from importlib import import_module
from pathlib import Path

from product import HERE, ROOT
from requirements import EXTRAS

WORK = ROOT / "build"
SYSTEM = {"linux": "for_linux", "win32": "for_windows", "darwin": "for_macos"}[sys.platform]


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True)


def environment() -> Path:
    """Return a Python with the wheel and its pinned dependencies alone, so that no development tool is frozen."""
    folder = WORK / "venv"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
    pinned = ("install", "-q", "-c", "constraints.txt")
    run(python, "-m", "pip", *pinned, "--disable-pip-version-check", "uv")
    project = f".[{','.join(EXTRAS)}]"
    run(python, "-m", "uv", "pip", *pinned, "--reinstall-package", "corpusdock", project, "pyinstaller")
    return python


def main() -> None:
    # PyInstaller would freeze what it finds there in place of the installed packages.
    os.environ.pop("PYTHONPATH", None)
    if sys.platform == "linux":
        run("bash", "-c", 'source scripts/environment.sh && system_packages "${QT_PACKAGES[@]}" binutils')
    folders = ("--workpath", WORK / "analysis", "--distpath", WORK / "frozen")
    run(environment(), "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN", *folders, HERE / "corpusdock.spec")
    shutil.rmtree(WORK / "stage", ignore_errors=True)
    for folder in (WORK / "stage", ROOT / "dist"):
        folder.mkdir(exist_ok=True)
    for made in import_module(SYSTEM).package(WORK / "frozen", WORK / "stage", ROOT / "dist"):
        print(f"{made}  {made.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
