"""The Windows installer. It needs NSIS, which also runs on Linux."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from product import COMMAND, FILE_TYPES, HERE, NAME, ROOT, VERSION, WINDOW


def package(frozen: Path, stage: Path, out: Path) -> list[Path]:
    usual = os.path.join(os.environ.get("PROGRAMFILES(X86)", ""), "NSIS")
    makensis = shutil.which("makensis") or shutil.which("makensis", path=usual)
    if not makensis:
        sys.exit("The installer needs NSIS 3. Install it, and put makensis on the PATH.")
    suffixes = "".join(f"  !insertmacro ${{ACTION}} {suffix}\n" for kind in FILE_TYPES for suffix in kind.suffixes)
    (stage / "suffixes.nsh").write_text(f"!macro EachSuffix ACTION\n{suffixes}!macroend\n", "utf-8")
    installer = out / f"{COMMAND}-{VERSION}-windows-setup.exe"
    values = {
        "NAME": NAME,
        "VERSION": VERSION,
        "COMMAND": COMMAND,
        "WINDOW": WINDOW,
        "FILES": frozen / COMMAND / "*",
        "ICON": frozen / "icon.ico",
        "LICENSE": ROOT / "LICENSE",
        "SUFFIXES": stage / "suffixes.nsh",
        "OUTPUT": installer,
    }
    defines = [f"-D{name}={value}" for name, value in values.items()]
    subprocess.run([makensis, "-V2", "-WX", *defines, HERE / "installer.nsi"], check=True)
    return [installer]
