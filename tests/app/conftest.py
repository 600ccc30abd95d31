import sys
from importlib.util import find_spec

import psutil
import pytest

from tests.support.processes import started_with

collect_ignore_glob = [] if find_spec("PySide6") else ["*.py"]

# The offscreen platform says this of every window that asks for something only a real screen has.
_OFFSCREEN = "This plugin does not support"


def helpers():
    return started_with("--window-helper", among=psutil.Process().children())


@pytest.fixture(autouse=True)
def _clean(qapp, qtlog):
    """Fails a test that makes Qt warn, or that leaves a helper process behind."""
    from PySide6.QtCore import QEvent, QtMsgType

    from corpusdock_app.look.theme import theme

    theme().set_mode("light")
    yield
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    harmless = (QtMsgType.QtDebugMsg, QtMsgType.QtInfoMsg)
    assert not [r.message for r in qtlog.records if r.type not in harmless and _OFFSCREEN not in r.message]
    assert not helpers()


@pytest.fixture
def background(_clean, monkeypatch, pytestconfig):
    """Helper processes start on first use, and see the environment as it is then."""
    from corpusdock_app.background import Background

    monkeypatch.setattr(sys, "path", [str(pytestconfig.rootpath), *sys.path])
    made = Background()
    yield made
    made.close()


@pytest.fixture
def open_window(_clean, qtbot):
    from corpusdock_app.window import Window

    opened = []

    def open_window():
        window = Window()
        opened.append(window)
        window.resize(1280, 720)
        window.show()
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        window.start()
        return window

    yield open_window
    for window in opened:
        window.quit()
        window.deleteLater()


@pytest.fixture
def window(request, open_window):
    """The main window, opened once the test's servers are in the environment."""
    for name in ("site", "s3", "hub", "hub_server", "s3_relay", "hub_relay"):
        if name in request.fixturenames:
            request.getfixturevalue(name)
    return open_window()


@pytest.fixture
def until(qtbot):
    """Waits for a condition, for long enough on a loaded machine."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)
