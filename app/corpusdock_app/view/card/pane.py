"""The Card tab."""

from typing import Any

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QResizeEvent, QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextBrowser

from corpusdock_app.background import Background
from corpusdock_app.look.states import StateStack
from corpusdock_app.look.theme import mono_font, theme
from corpusdock_app.look.widgets import column, tooltip
from corpusdock_app.view.card import work
from corpusdock_app.view.pane import Pane
from corpusdock_app.view.work import Handle

_LINE_WIDTH = 820
_STYLE = """
    a {{ color: {0.accent}; text-decoration: none; }}
    p, li {{ line-height: 125%; }}
    h1 {{ font-size: x-large; }} h2 {{ font-size: large; }} h3, h4 {{ font-size: medium; }}
    h1, h2, h3, h4 {{ font-weight: 600; margin-top: 18px; margin-bottom: 6px; }}
    code, pre {{ font-family: "{1}"; background-color: {0.hover}; }}
    pre {{ white-space: pre-wrap; }}
    td.code {{ border: 0; padding: 10px; background-color: {0.hover}; }}
    blockquote {{ color: {0.muted}; margin-left: 16px; }}
    table {{ border-collapse: collapse; margin-top: 6px; margin-bottom: 6px; }}
    th, td {{ border: 1px solid {0.outline}; padding: 5px 10px; }}
    th {{ background-color: {0.raised}; font-weight: 600; text-align: left; }}
"""


class _Page(QTextBrowser):
    """Loads nothing, whatever its text asks for."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setUndoRedoEnabled(False)
        self.setAccessibleName("Dataset card")
        self.anchorClicked.connect(self._follow)
        self.highlighted.connect(lambda address: self.setToolTip(tooltip(address.toString())))

    def loadResource(self, type: int, name: QUrl | str) -> Any:
        # Given nothing at all, the document would go and read the file by itself.
        return b""

    def _follow(self, address: QUrl) -> None:
        if work.WEB_ADDRESS.match(address.toString()):
            QDesktopServices.openUrl(address)

    def resizeEvent(self, event: QResizeEvent) -> None:
        side = max((self.width() - _LINE_WIDTH) // 2, 0)
        if side != self.viewportMargins().left():
            self.setViewportMargins(side, 0, side, 0)
        super().resizeEvent(event)


class CardPane(Pane):
    def __init__(self, background: Background) -> None:
        super().__init__(background)
        self.page = _Page()
        self.states = StateStack(self.page)
        column(self.states, on=self)
        self.setFocusProxy(self.page)
        self._parts: list[str] = []
        self._written = 0
        self._writing = QTimer(self, singleShot=True, interval=1)
        self._writing.timeout.connect(self._write_on)
        theme().changed.connect(self._write)

    def load(self, handle: Handle) -> None:
        self.states.show_loading("Reading the card…")
        self.background.submit(
            self, work.card, handle,
            on_result=self._show, on_error=lambda failure: self.states.show_error(failure, self.reload), lane="rows",
        )  # fmt: skip

    def _show(self, card: work.Card | None) -> None:
        self._parts = (
            [*card.parts, *["<p><i>The rest is too long to show here.</i></p>"] * card.shortened] if card else []
        )
        self._write()
        if card:
            self.states.show_content()
        else:
            self.states.show_empty("No card", "A README.md beside the data files would be shown here.", glyph="article")

    def _write(self) -> None:
        self.page.clear()
        self.page.document().setIndentWidth(22)
        self.page.document().setDefaultStyleSheet(_STYLE.format(theme().colours, mono_font().family()))
        self._written = 0
        self._write_on()

    def _write_on(self) -> None:
        if self._written >= len(self._parts):
            return
        if self._written:
            cursor = QTextCursor(self.page.document())
            cursor.movePosition(QTextCursor.MoveOperation.End)
            cursor.insertBlock(QTextBlockFormat(), QTextCharFormat())
            cursor.insertHtml(self._parts[self._written])
        else:
            self.page.setHtml(self._parts[0])
            self.page.document().setDocumentMargin(20)
        self._written += 1
        self._writing.start()
