"""Text of any length, a page at a time. The helper does the searching."""

from bisect import bisect_left

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QTextCharFormat, QTextCursor, QTextOption
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QTextEdit, QWidget

import corpusdock as cd
from corpusdock_app.background import Background
from corpusdock_app.look.theme import colour, mono_font, theme
from corpusdock_app.look.widgets import ElidedLabel, column, plain_label, row, tool_button
from corpusdock_app.view.inspector import work
from corpusdock_app.view.inspector.paging import MOST_HITS, PAGE_BYTES, Span, TextPage
from corpusdock_app.view.pane import named, shortcut, strip

_MOST_NEEDLE = 1000


class TextView(QWidget):
    failed = Signal(object)

    def __init__(self, background: Background) -> None:
        super().__init__()
        self._background = background
        self._ref: work.Ref | None = None
        self.page = TextPage("", 0, 1, 0)
        self._hits: list[Span] = []
        self._hit = 0
        self.text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Text of the value")
        self.text.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.text.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.text.document().setDocumentMargin(10)
        self.needle = named(QLineEdit(placeholderText="Find in this value"), "Find in this value")
        self.needle.setMaxLength(_MOST_NEEDLE)
        self.tally = plain_label(role="muted", wrap=False)
        self.previous_hit = tool_button("caret-up", "Previous match (Shift+F3)", lambda: self._step(-1))
        self.next_hit = tool_button("caret-down", "Next match (F3)", lambda: self._step(1))
        self.position = ElidedLabel(role="muted")
        self.previous_page = tool_button("caret-left", "Previous page", lambda: self._turn(self.page.number - 1))
        self.next_page = tool_button("caret-right", "Next page", lambda: self._turn(self.page.number + 1))
        self.last_page = tool_button("caret-double-right", "Last page", lambda: self._turn(self.page.pages - 1))
        turns = (self.previous_page, self.next_page, self.last_page)
        self._pager = strip("footer", (self.position, 1), *turns, margins=(10, 2, 6, 2), spacing=0)
        finder = row((self.needle, 1), self.tally, self.previous_hit, self.next_hit, margins=(10, 0, 6, 0), spacing=4)
        column(finder, (self.text, 1), self._pager, on=self, spacing=0)

        self._typing = QTimer(self, singleShot=True, interval=150)
        self._typing.timeout.connect(self._find)
        self.needle.textChanged.connect(lambda: self._typing.start())
        self.needle.returnPressed.connect(lambda: self._step(1))
        shortcut(self, "Next match", "F3", lambda: self._step(1))
        shortcut(self, "Previous match", ["Shift+F3", "Shift+Return"], lambda: self._step(-1))
        theme().changed.connect(self._mark)

    def stop(self) -> None:
        self._background.cancel_all(self)
        self._ref = None

    def show_value(self, ref: work.Ref, page: TextPage) -> None:
        self._ref = ref
        self.text.setFont(mono_font() if page.is_json else self.font())
        self._show(page)
        self._find()

    def _show(self, page: TextPage) -> None:
        if page.text != self.page.text:
            self.text.setPlainText(page.text)
        self.page = page
        self._pager.setVisible(page.pages > 1)
        self.position.setText(f"Page {page.number + 1:,} of {page.pages:,}  ·  {cd.format_size(page.size_bytes)}")
        self.previous_page.setEnabled(page.number > 0)
        for turn in (self.next_page, self.last_page):
            turn.setEnabled(page.number + 1 < page.pages)
        self._mark()
        if page.current:
            self.text.setTextCursor(self._cursor((page.current[0], page.current[0])))
            self.text.centerCursor()

    def _cursor(self, span: Span) -> QTextCursor:
        cursor, end = QTextCursor(self.text.document()), self.text.document().characterCount() - 1
        cursor.setPosition(min(span[0], end))
        cursor.setPosition(min(span[1], end), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _mark(self) -> None:
        marks = []
        for span in self.page.marks:
            mark, look = QTextEdit.ExtraSelection(), QTextCharFormat()
            look.setBackground(colour("accent" if span == self.page.current else "highlight"))
            look.setForeground(colour("on_accent" if span == self.page.current else "text"))
            mark.cursor, mark.format = self._cursor(span), look
            marks.append(mark)
        self.text.setExtraSelections(marks)

    def _turn(self, number: int, current: Span | None = None) -> None:
        hits = self._hits
        near = hits[bisect_left(hits, (number * PAGE_BYTES, 0)) : bisect_left(hits, ((number + 1) * PAGE_BYTES + 4, 0))]
        if self._ref:
            self._background.submit(
                (self, "page"), work.text_page, self._ref, number, near, current,
                on_result=self._show, on_error=self.failed.emit, lane="rows",
            )  # fmt: skip

    def _find(self) -> None:
        self._background.cancel((self, "find"))
        self._hits, self._hit = [], 0
        if self._ref and (needle := self.needle.text()):
            self._background.submit(
                (self, "find"), work.find, self._ref, needle,
                on_result=self._found, on_error=self.failed.emit, on_done=self._searched, lane="rows",
            )  # fmt: skip
        elif self.page.marks:
            self._turn(self.page.number)
        self._count()

    def _found(self, hits: list[Span]) -> None:
        first = not self._hits
        self._hits += hits
        if first:
            self._step(0)
        self._count()

    def _searched(self) -> None:
        if not self._hits and self.page.marks:
            self._turn(self.page.number)
        self._count()

    def _count(self) -> None:
        found, searching = len(self._hits), self._background.busy((self, "find"))
        more = "+" * (searching or found >= MOST_HITS)
        self.tally.setText(f"{self._hit + 1:,} of {found:,}{more}" if found else "…" if searching else "No match")
        self.tally.setVisible(bool(self.needle.text()))
        for each in (self.previous_hit, self.next_hit):
            each.setEnabled(bool(found))

    def _step(self, by: int) -> None:
        if self._hits:
            self._hit = (self._hit + by) % len(self._hits)
            self._turn(self._hits[self._hit][0] // PAGE_BYTES, self._hits[self._hit])
            self._count()
