"""The empty, loading and error states that every pane has."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QHideEvent, QPainter, QPaintEvent, QPen, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QPushButton, QStackedWidget, QWidget

from corpusdock_app.look.icons import paint_icon
from corpusdock_app.look.options import in_window_words
from corpusdock_app.look.theme import colour
from corpusdock_app.look.widgets import button, column, plain_label, row, set_role

Step = tuple[str, Callable[[], object]]
"""A button's text, and what it does."""

_TROUBLES = {
    "NotFound": ("question", "Not found"),
    "Denied": ("lock", "Access denied"),
    "MissingCredentials": ("key", "Sign-in needed"),
    "Transient": ("cloud-slash", "No answer"),
    "Damaged": ("file-x", "The data is damaged"),
    "Incomplete": ("hourglass", "Not finished yet"),
    "Unsupported": ("prohibit", "This cannot be read"),
    "UsageError": ("warning-circle", "Check what you typed"),
    "Changed": ("arrows-clockwise", "The files have changed"),
    "DiskFull": ("hard-drives", "The disk is full"),
}


class Spinner(QWidget):
    """Turns only while it is on screen."""

    def __init__(self, side: int = 16) -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self.setAccessibleName("Loading")
        self._angle = 0
        self._timer = QTimer(self, interval=40)
        self._timer.timeout.connect(self._turn)

    def _turn(self) -> None:
        self._angle = (self._angle - 14) % 360
        self.update()

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def paintEvent(self, event: QPaintEvent) -> None:
        ring, width = QRectF(self.rect()).adjusted(2, 2, -2, -2), 1 + self.width() / 18
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colour("border"), width))
            painter.drawEllipse(ring)
            painter.setPen(QPen(colour("accent"), width, c=Qt.PenCapStyle.RoundCap))
            painter.drawArc(ring, self._angle * 16, 100 * 16)


class Glyph(QWidget):
    """An icon by itself."""

    def __init__(self, name: str, token: str = "muted", side: int = 16) -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self.set(name, token)

    def set(self, name: str, token: str = "muted") -> None:
        self._name, self._token = name, token
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self.rect(), self._name, self._token)


class StateStack(QStackedWidget):
    """Shows `content`, or says why there is none. `state` is "content", "empty", "loading" or "error"."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.state = "content"
        self.content = content
        self.title, self.message = plain_label(role="heading"), plain_label(role="muted")
        self.buttons: list[QPushButton] = []
        self._glyph, self._spinner = Glyph("tray", side=40), Spinner(28)
        self._steps = row()
        self._notice = QFrame()
        set_role(self._notice, "surface")
        for label in (self.title, self.message):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            label.setMinimumWidth(60)
        picture, steps = row(None, self._glyph, self._spinner, None), row(None, self._steps, None, margins=(0, 6, 0, 0))
        self._layout = column(None, picture, self.title, self.message, steps, None, on=self._notice, spacing=6)
        # The margins follow the width, so they must not also hold it open.
        self._notice.setMinimumSize(120, 60)
        self.addWidget(content)
        self.addWidget(self._notice)

    def show_content(self) -> None:
        self.state = "content"
        self.setCurrentWidget(self.content)

    def show_loading(self, message: str = "Loading…", steps: Sequence[Step] = ()) -> None:
        self._show("loading", "", message, steps)

    def show_empty(self, title: str, message: str = "", steps: Sequence[Step] = (), glyph: str = "tray") -> None:
        self._glyph.set(glyph, "faint")
        self._show("empty", title, message, steps)

    def show_error(self, failure: str, retry: Callable[[], object] | None = None, steps: Sequence[Step] = ()) -> None:
        """Show a `Failure` under a title that suits its kind. One about credentials offers the connections."""
        kind = getattr(failure, "kind", "")
        glyph, title = _TROUBLES.get(kind, ("warning-circle", "That did not work"))
        offered = [*steps, *([("Try again", retry)] if retry else [])]
        manage = getattr(self.window(), "manage_connections", None)
        if manage and kind in ("Denied", "MissingCredentials"):
            offered.insert(0, ("Connections…", manage))
        self._glyph.set(glyph, "danger")
        self._show("error", title, in_window_words(failure), offered)

    def _show(self, state: str, title: str, message: str, steps: Sequence[Step]) -> None:
        self.state = state
        for label, text in ((self.title, title), (self.message, message[:1500])):
            label.setText(text)
            label.setVisible(bool(text))
        for old in self.buttons:
            old.hide()
            old.deleteLater()
        self.buttons = [button(text, step) for text, step in steps]
        for made in self.buttons:
            self._steps.addWidget(made)
            made.show()
        if self.buttons and state != "loading":
            set_role(self.buttons[0], "primary")
        self._spinner.setVisible(state == "loading")
        self._arrange()
        self._notice.setAccessibleName(title or message)
        self.setCurrentWidget(self._notice)

    def _arrange(self) -> None:
        side = max(16, (self.width() - 460) // 2)
        self._layout.setContentsMargins(side, 8, side, 8)
        self._glyph.setVisible(self.state != "loading" and self.height() > 170)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()
