"""The rows of a split, fetched a page at a time as the grid scrolls."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal

from corpusdock_app import work
from corpusdock_app.background import Background

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_PAGE_ROWS = 100


class RowsModel(QAbstractTableModel):
    trouble = Signal(str)

    def __init__(self, background: Background) -> None:
        super().__init__(background)
        self._background = background
        self._columns: list[str] = []
        self._rows: list[dict[str, str | None]] = []
        self._source: tuple[str, str] | None = None
        self._idle = False

    def show_split(self, source: tuple[str, str] | None) -> None:
        self._background.cancel(self)
        self.beginResetModel()
        self._columns, self._rows, self._source, self._idle = [], [], source, source is not None
        self.endResetModel()
        self.fetchMore(_ROOT)

    def canFetchMore(self, parent: Index) -> bool:
        return self._idle

    def fetchMore(self, parent: Index) -> None:
        if self._idle and self._source:
            self._idle = False
            wanted = (*self._source, len(self._rows), _PAGE_ROWS)
            self._background.submit(self, work.read_rows, *wanted, on_result=self._add, on_error=self.trouble.emit)

    def _add(self, page: work.Cells) -> None:
        if new := [name for name in page.columns if name not in self._columns]:
            self.beginInsertColumns(_ROOT, len(self._columns), len(self._columns) + len(new) - 1)
            self._columns += new
            self.endInsertColumns()
        if page.rows:
            self.beginInsertRows(_ROOT, len(self._rows), len(self._rows) + len(page.rows) - 1)
            self._rows += [dict(zip(page.columns, row, strict=True)) for row in page.rows]
            self.endInsertRows()
        self._idle = len(page.rows) == _PAGE_ROWS
        if page.damage:
            self.trouble.emit(page.damage[0])

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self._rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self._columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return self._rows[index.row()].get(self._columns[index.column()])

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return self._columns[section] if orientation == Qt.Orientation.Horizontal else str(section)
