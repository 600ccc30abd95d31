"""The macOS bundle's properties, and the disk image that carries it."""

import platform
import subprocess
from pathlib import Path

from product import COMMAND, FILE_TYPES, NAME, VERSION, WINDOW

IDENTIFIER = f"{COMMAND}.{NAME}"
PROPERTIES = {
    "CFBundleExecutable": WINDOW,
    "CFBundleVersion": VERSION,
    # PyInstaller would hide a bundle that also holds a console program from the Dock.
    "LSBackgroundOnly": False,
    "LSMinimumSystemVersion": "14.0",
    "NSHighResolutionCapable": True,
    "CFBundleDocumentTypes": [
        {
            "CFBundleTypeName": kind.title,
            "CFBundleTypeExtensions": list(kind.suffixes),
            "CFBundleTypeRole": "Viewer",
            "LSHandlerRank": "Alternate",
        }
        for kind in FILE_TYPES
    ],
}


def package(frozen: Path, stage: Path, out: Path) -> list[Path]:
    image = out / f"{COMMAND}-{VERSION}-macos-{platform.machine()}.dmg"
    # ditto keeps the links and attributes that the signature covers.
    subprocess.run(["ditto", frozen / f"{NAME}.app", stage / f"{NAME}.app"], check=True)
    (stage / "Applications").symlink_to("/Applications")
    subprocess.run(
        ["hdiutil", "create", "-ov", "-format", "ULFO", "-volname", NAME, "-srcfolder", stage, image], check=True
    )
    return [image]
