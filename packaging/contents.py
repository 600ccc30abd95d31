"""What goes into the frozen program, of all that PyInstaller finds.

Qt's parts and the system's libraries are let in by name, so nothing that is only under the GPL can slip in.
"""

import re
import sys
from importlib.util import find_spec
from pathlib import Path, PurePath

from requirements import LIBRARY_ONLY

Entry = tuple[str, str, str]
"""PyInstaller's name in the bundle, source and kind."""

UNUSED_MODULES = [
    # Only the library hands a corpus to these.
    *LIBRARY_ONLY,
    *("pandas", "torch"),
    *(f"pyarrow.{name}" for name in ("_azurefs", "_flight", "_gcsfs", "_hdfs", "_s3fs", "flight", "tests")),
    *("PySide6.QtNetwork", "PIL.ImageQt", "qtawesome", "qtpy"),
    *("pip", "pkg_resources", "setuptools", "uv"),
    # Python's tools for developers, and its modules for terminals, Tk and Unix logins.
    *("antigravity", "distutils", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "this", "venv"),
    *("curses", "_curses", "_curses_panel", "tkinter", "_tkinter", "turtle", "turtledemo", "crypt", "_crypt", "nis"),
    # These link to libraries under the GPL.
    *("readline", "_gdbm", "_dbm"),
]

_QT_MODULES = {"Core", "DBus", "Gui", "OpenGL", "Svg", "WaylandClient", "Widgets", "XcbQpa"}
_QT_PLUGINS = re.compile(
    r"platforms/(lib)?q(cocoa|offscreen|wayland|windows|xcb)\."
    r"|imageformats/(lib)?q(gif|ico|jpeg|svg|webp)\."
    r"|platforminputcontexts/lib(compose|ibus)|platformthemes/libqxdg|iconengines/|styles/"
    r"|wayland-decoration-client/|wayland-shell-integration/libxdg"
)
# Python's own needs, and the X helpers that desktops often lack. The rest must match the user's drivers and fonts.
_SYSTEM_LIBRARIES = re.compile(
    r"lib(python3.*|bz2|crypto|expat|ffi|lzma|mpdec|sqlite3|ssl|uuid|z"
    r"|xcb-(cursor|icccm|image|keysyms|render-util|util))\.so"
)
_UNUSED_FILES = re.compile(
    r"(^|/)(lib)?arrow_(azure|flight|gcs|python_flight|s3)\b"
    r"|^pyarrow/(include|includes|src|tests)/|^pyarrow/.*\.(pxd|pxi|pyx|h|lib)$"
    r"|^PySide6/(Qt/)?translations/|opengl32sw|^distributed/http/static/"
    # It records the folder that the wheel was built from.
    r"|/direct_url\.json$"
)
# S3, and the services that credentials come from.
_AWS_SERVICES = {"s3", "signin", "sso", "sso-oidc", "sts"}


def standard_library() -> list[str]:
    """Return the modules of Python's own that a user's `python` step may import, whether or not Corpusdock does."""
    return [name for name in sorted(sys.stdlib_module_names) if name not in UNUSED_MODULES and find_spec(name)]


def is_library_code(module: str) -> bool:
    return not {"test", "tests"} & set(module.split("."))


def from_system(entry: Entry) -> bool:
    _, source, kind = entry
    in_system_folder = source.startswith(("/lib", "/usr/lib")) and not Path(source).is_relative_to(sys.prefix)
    return sys.platform == "linux" and kind == "BINARY" and in_system_folder


def wanted(entry: Entry) -> bool:
    name = PurePath(entry[0]).as_posix()
    if from_system(entry):
        return bool(_SYSTEM_LIBRARIES.match(name))
    if plugin := re.match(r"PySide6/(?:Qt/)?plugins/(.*)", name):
        return bool(_QT_PLUGINS.match(plugin[1]))
    if module := re.search(r"(?:^|/)(?:lib)?Qt6?([A-Z][A-Za-z0-9]*)", name):
        return module[1] in _QT_MODULES
    if service := re.match(r"botocore/data/([^/]+)/", name):
        return service[1] in _AWS_SERVICES
    return not _UNUSED_FILES.search(name)
