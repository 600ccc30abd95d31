"""The address bar: breadcrumbs, which give way to a text field on a click or Ctrl+L."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QMenu, QSizePolicy, QStackedWidget, QToolButton, QWidget

from corpusdock_app.browse.location import glyph_of
from corpusdock_app.browse.work import Crumb
from corpusdock_app.look.states import Glyph
from corpusdock_app.look.widgets import caption, plain_label, row, set_role, tool_button, tooltip

_WIDEST_CRUMB = 260
_CRUMB_PADDING = 34


class AddressBar(QStackedWidget):
    entered = Signal(str)
    crumb_chosen = Signal(str)
    left = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._url, self._crumbs = "", list[Crumb]()
        self.field = QLineEdit(placeholderText="Paste a path, s3://bucket/prefix, a Hub address or org/name")
        self.field.setAccessibleName("Address")
        self.field.returnPressed.connect(self._enter)
        self.field.installEventFilter(self)
        self.crumb_buttons: list[QToolButton] = []
        self._arrows: list[QWidget] = []
        self._trail, self._steps = QFrame(), row(spacing=0)
        set_role(self._trail, "crumbs")
        self._trail.setCursor(Qt.CursorShape.IBeamCursor)
        self._trail.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._glyph, self._via = Glyph("hard-drive"), plain_label(role="chip", wrap=False)
        self._more = tool_button("dots-three", "Folders above", self._offer_hidden)
        row(self._glyph, self._more, self._steps, None, self._via, on=self._trail, margins=(8, 2, 3, 2), spacing=2)
        self.addWidget(self.field)
        self.addWidget(self._trail)
        self.setFixedHeight(self.fontMetrics().height() + 14)

    def show_address(self, url: str, crumbs: list[Crumb], connection: str | None) -> None:
        typing = self.field.hasFocus() and (self.field.isModified() or (url, crumbs) == (self._url, self._crumbs))
        self._url = url
        self._via.setText(connection or "")
        self._via.setToolTip(tooltip(f"Through the connection {connection}"))
        self._via.setVisible(bool(connection))
        if crumbs != self._crumbs:
            self._crumbs = crumbs
            self._glyph.set(glyph_of(url))
            self._build()
        if not typing:
            self._rest()

    def edit(self) -> None:
        self.setCurrentWidget(self.field)
        self.field.setFocus()
        self.field.selectAll()

    def _build(self) -> None:
        for old in (*self.crumb_buttons, *self._arrows):
            old.hide()
            old.deleteLater()
        self.crumb_buttons, self._arrows = [], []
        for crumb in self._crumbs:
            made, arrow = QToolButton(), Glyph("caret-right", "faint", 10)
            made.setText(
                caption(self.fontMetrics().elidedText(crumb.name, Qt.TextElideMode.ElideMiddle, _WIDEST_CRUMB))
            )
            made.setToolTip(tooltip(crumb.url))
            made.setCursor(Qt.CursorShape.ArrowCursor)
            made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            made.clicked.connect(partial(self._choose, crumb.url))
            set_role(made, "here" if crumb is self._crumbs[-1] else "crumb")
            self._steps.addWidget(made)
            self._steps.addWidget(arrow)
            self.crumb_buttons.append(made)
            self._arrows.append(arrow)
        self._fit()

    def _fit(self) -> None:
        """Fold away the crumbs nearest the top until the rest fit, with room left to click in."""
        room = self.width() - 100 - (self._via.sizeHint().width() if self._via.text() else 0)
        for number, (made, arrow) in enumerate(zip(self.crumb_buttons[::-1], self._arrows[::-1], strict=True)):
            room -= self.fontMetrics().horizontalAdvance(made.text()) + _CRUMB_PADDING
            made.setVisible(room >= 0 or not number)
            arrow.setVisible(room >= 0 and number > 0)
        self._more.setVisible(any(made.isHidden() for made in self.crumb_buttons))

    def _offer_hidden(self) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for crumb, made in zip(self._crumbs, self.crumb_buttons, strict=True):
            if made.isHidden():
                menu.addAction(caption(crumb.name), partial(self._choose, crumb.url))
        menu.popup(self._more.mapToGlobal(self._more.rect().bottomLeft()))

    def _choose(self, url: str, _checked: bool = False) -> None:
        self.crumb_chosen.emit(url)

    def _rest(self) -> None:
        self.field.setText(self._url)
        self.setCurrentWidget(self._trail if self._crumbs else self.field)

    def _enter(self) -> None:
        text = self.field.text().strip()
        # File managers and shells put quotes round a path that they copy.
        if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":
            text = text[1:-1]
        if text:
            self.field.setModified(False)
            self.entered.emit(text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.edit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            self._rest()
            self.left.emit()
            return True
        away = (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason)
        if event.type() == QEvent.Type.FocusOut and isinstance(event, QFocusEvent) and event.reason() not in away:
            self._rest()
        return False
