"""The file list."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

import corpusdock as cd
from corpusdock_app import work
from corpusdock_app.background import Background


class Files(QTreeWidget):
    chosen = Signal(str)

    def __init__(self, background: Background) -> None:
        super().__init__()
        self._background = background
        self.setAccessibleName("Files")
        self.setHeaderLabels(["Name", "Size"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.itemActivated.connect(lambda item: self.chosen.emit(item.data(0, Qt.ItemDataRole.UserRole)))

    def show_folder(self, url: str) -> None:
        self.clear()
        self._background.submit(self, work.list_folder, url, on_result=self._add, on_error=lambda message: None)

    def _add(self, items: list[work.Item]) -> None:
        for item in items:
            size = item.size_bytes
            row = QTreeWidgetItem(self, [item.name + "/", ""] if size is None else [item.name, cd.format_size(size)])
            row.setData(0, Qt.ItemDataRole.UserRole, item.url)
