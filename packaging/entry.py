"""What a frozen program runs. Its own name says whether it is the window or the command line."""

import os
import sys
from pathlib import Path


def restore_environment() -> None:
    """Keep the bundled libraries from what we start: a browser, a player or an AWS credential process.

    The loader has read its path already, and our own child processes are told to set theirs afresh.
    """
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
        # Qt finds its plugins without these.
        for name in ("QT_PLUGIN_PATH", "QML2_IMPORT_PATH"):
            if os.environ.get(name, "").startswith(sys._MEIPASS):
                del os.environ[name]


restore_environment()
if sys.platform == "win32" and sys.argv[1:2] == ["--installer-path"]:
    from windows_path import main
elif Path(sys.executable).stem == "corpusdock-app":
    from corpusdock_app.__main__ import main
else:
    from corpusdock.__main__ import main

main()
