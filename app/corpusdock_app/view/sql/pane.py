"""The SQL tab."""

import time
from functools import partial

from PySide6.QtCore import QItemSelectionModel, Signal
from PySide6.QtWidgets import QMenu

import corpusdock as cd
from corpusdock_app.background import Background, Failure
from corpusdock_app.look.widgets import button, caption, column, tooltip
from corpusdock_app.look.words import counted
from corpusdock_app.view.pane import Pane, ask_where_to_save, labelled_tool, shortcut, strip
from corpusdock_app.view.rows.grid import EXPORTS
from corpusdock_app.view.rows.table import Table
from corpusdock_app.view.sql import work
from corpusdock_app.view.sql.editor import SqlEditor
from corpusdock_app.view.sql.work import Report
from corpusdock_app.view.work import Handle, Tick

_MOST_REMEMBERED = 30


class SqlPane(Pane):
    """Runs a query over the whole split, and shows its rows as they come."""

    shard_wanted = Signal()
    view_wanted = Signal(object)
    answer_set_aside = Signal(str)
    """The address of rows that are ready for a shard job."""

    def __init__(self, background: Background) -> None:
        super().__init__(background)
        self.history: list[str] = []
        """The queries that have worked, latest first. It is changed in place."""
        self.report: Report | None = None
        self._ran, self._started = "", 0.0
        self.sql = SqlEditor("SQL", "SELECT * FROM data LIMIT 100", lines=4, multiline=True)
        self.table = Table(background, "Results")
        self.grid = self.table.grid
        self.run, self.halt = button("Run", self.start, role="primary"), button("Stop", self._halt, role="danger")
        self.run.setToolTip(tooltip("Ctrl+Enter"))
        self.earlier = QMenu(self)
        self.earlier.aboutToShow.connect(self._list_history)
        history = labelled_tool("clock-counter-clockwise", "History", "Earlier queries", menu=self.earlier)
        self.explore = button("Explore these rows", lambda: self.view_wanted.emit(self.picked), role="link")
        self.explore.setToolTip(tooltip("Make this query's condition and columns the view"))
        self.shard = button("Prepare these rows…", self.shard_wanted.emit, role="link")
        self.table.add_tools(self.explore, self.shard)
        self.export_all = self.table.export.menu().addAction("Export the whole answer…", self._ask_to_export)
        buttons = column(self.run, self.halt, history, None, spacing=4)
        column(strip("header", (self.sql, 1), buttons, margins=(12, 8, 12, 8)), (self.table, 1), on=self, spacing=0)
        self.setFocusProxy(self.sql)
        shortcut(self, "Run", ["Ctrl+Return", "Ctrl+Enter"], self.start)
        shortcut(self, "Stop", "Esc", self._halt)
        self.grid.activated.connect(lambda: self.table.inspect.setChecked(True))
        self.grid.all_selected.connect(self._say_what_is_selected)

    @property
    def picked(self) -> cd.View | None:
        return self.report.view if self.report else None

    def show_split(self, handle: Handle | None) -> None:
        super().show_split(handle)
        self._reset(running=False)
        self.table.footer.hide()
        message = "The table “data” is the whole split, in DuckDB's SQL. Any answer can be exported or prepared."
        self.table.states.show_empty("Query the whole split", message, glyph="terminal-window")

    def load(self, handle: Handle) -> None:
        """Nothing is read until it is asked for."""

    def _list_history(self) -> None:
        self.earlier.clear()
        for sql in self.history:
            text = caption(sql)
            self.earlier.addAction(text[:90] + "…" * (len(text) > 90), partial(self.sql.setPlainText, sql))
        if not self.history:
            self.earlier.addAction("No query has been run yet").setEnabled(False)

    def _reset(self, *, running: bool) -> None:
        self.table.clear()
        self.report = None
        self.explore.hide()
        self.shard.hide()
        self._set_running(running)

    def _set_running(self, running: bool) -> None:
        if self.run.hasFocus() or self.halt.hasFocus():
            self.setFocus()
        self.run.setVisible(not running)
        self.halt.setVisible(running)
        self.table.spinner.setVisible(running)

    def start(self) -> None:
        if self.handle and (sql := self.sql.toPlainText().strip()):
            self.background.cancel(self)
            self._reset(running=True)
            self._ran, self._started = sql, time.monotonic()
            self.table.footer.show()
            self.table.states.show_loading("Reading…")
            self.background.submit(
                self, work.run_query, self.handle, self.table.results_folder(), sql,
                on_result=self._heard, on_error=self._failed, lane="query",
            )  # fmt: skip

    def _heard(self, report: Report) -> None:
        rows, first, self.report = self.grid.rows, not self.grid.rows.rows, report
        self.explore.setVisible(report.view is not None)
        self.shard.setVisible(bool(report.found_rows))
        for block in report.blocks:
            rows.add(block)
        if report.blocks:
            self.table.states.show_content()
            self.grid.fit_columns()
            self.grid.updateGeometries()
        if first and rows.rows:
            place = rows.index(0, self.grid.richest_column())
            self.grid.selectionModel().setCurrentIndex(place, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if report.ended:
            self.history[:] = [self._ran, *(sql for sql in self.history if sql != self._ran)][:_MOST_REMEMBERED]
            self._end(f"{time.monotonic() - self._started:.1f} s")
            if not rows.rows:
                self.table.states.show_empty("No rows found", "The whole split was read.", glyph="magnifying-glass")
        else:
            self._describe()

    def _say_what_is_selected(self) -> None:
        if not self.report or self.report.full or not self.report.ended:
            held = counted(len(self.grid.rows.rows), "row")
            self.table.say(f"Selected only the {held} that the grid holds. Export can write the whole answer.")

    def _describe(self, *more: str) -> None:
        report, shown, parts = self.report, len(self.grid.rows.rows), []
        if report:
            parts = [f"The first {counted(shown, 'row')}" if report.full else counted(report.found_rows, "row")]
            parts.append(f"{cd.format_size(report.read_bytes)} read")
        self.table.set_status("  ·  ".join([*parts, *more]))

    def _end(self, how: str) -> None:
        self._set_running(False)
        self._describe(how)

    def _halt(self) -> None:
        if self.background.busy(self) and self.halt.isVisible():
            self.background.cancel(self)
            self._end("stopped")
            if not self.grid.rows.rows:
                self.table.states.show_empty("Stopped", "No rows had been found yet.", glyph="stop-circle")

    def _failed(self, failure: Failure) -> None:
        self._end("stopped by an error")
        if self.grid.rows.rows:
            self.table.show_damage([f"the rest of the split. {failure}"])
        else:
            self.table.footer.hide()
            self.table.states.show_error(failure, None if failure.kind == "UsageError" else self.start)

    def prepare_own_rows(self) -> bool:
        """If no view gives the rows that are shown, start to set them aside for a job, and return true."""
        report = self.report
        if not report or report.view is not None or not report.found_rows:
            return False

        def heard(tick: Tick[str]) -> None:
            self.table.set_status(f"Saving the answer for Prepare  ·  {cd.format_size(tick.read_bytes)} read")
            if tick.result:
                self._end("ready to prepare")
                self.answer_set_aside.emit(tick.result)

        def failed(failure: str) -> None:
            self._end("not saved")
            self.grid.failed(failure)

        shown = [block.key for block in self.grid.rows.blocks] if report.ended and not report.full else None
        self._set_running(True)
        self.background.submit(
            self, work.set_answer_aside, self.handle, self._ran, shown, on_result=heard, on_error=failed, lane="query"
        )
        return True

    def _ask_to_export(self) -> None:
        ask_where_to_save(self, "answer", EXPORTS, self._export)

    def _export(self, path: str) -> None:
        def ended(failure: str = "") -> None:
            self._set_running(False)
            if failure:
                self.grid.failed(failure)

        self._set_running(True)
        self.background.submit(
            self, work.export_answer, self.handle, self._ran, path,
            on_result=partial(self.grid.exporting, path), on_error=ended, on_done=ended, lane="query",
        )  # fmt: skip
