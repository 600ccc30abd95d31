"""The `corpusdock-app` command."""

import sys
from importlib.util import find_spec

import corpusdock as cd
from corpusdock_app import helper


def main() -> None:
    cd.run_role()
    if sys.argv[1:] == [helper.FLAG]:
        helper.serve()
    if find_spec("PySide6") is None:
        sys.exit("The window needs Qt. Install Corpusdock with its `app` extra: corpusdock[app].")
    from PySide6.QtWidgets import QApplication

    from corpusdock_app.window import Window

    app = QApplication(sys.argv)
    app.setApplicationName("Corpusdock")
    window = Window()
    window.show()
    for url in app.arguments()[1:2]:
        window.go(url)
    sys.exit(app.exec())


if __name__ == "__main__":
    main()
