"""A short message that floats over the window's corner."""

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame, QWidget

from corpusdock_app.look.dialog import Verdict
from corpusdock_app.look.states import Step
from corpusdock_app.look.widgets import button, column, row, set_role, tool_button

_SHOWN_MS = 8000


class Toast(QFrame):
    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        set_role(self, "toast")
        self._over = over
        self._step: Step | None = None
        self.verdict, self.action = Verdict(), button("", self._act, role="link")
        self._timer = QTimer(self, singleShot=True, interval=_SHOWN_MS)
        self._timer.timeout.connect(self.hide)
        row(
            (column(None, self.verdict, None, spacing=0), 1),
            self.action,
            tool_button("x", "Dismiss", self.hide),
            on=self,
            margins=(12, 8, 6, 8),
        )
        over.installEventFilter(self)
        self.hide()

    def say(self, text: str, tone: str = "good", step: Step | None = None) -> None:
        self._step = step
        self.verdict.say(text, tone)
        self.action.setText(step[0] if step else "")
        self.action.setVisible(step is not None)
        self.show()
        self.raise_()
        self._place()
        self._timer.start()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def _act(self) -> None:
        self.hide()
        if self._step:
            self._step[1]()

    def _place(self) -> None:
        width = min(420, self._over.width() - 32)
        height = max(self.heightForWidth(width), self.minimumSizeHint().height())
        self.setGeometry(self._over.width() - width - 20, self._over.height() - height - 52, width, height)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.isVisible():
            self._place()
        return False
