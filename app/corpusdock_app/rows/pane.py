"""An open corpus: its split, its estimate and its rows."""

from PySide6.QtWidgets import QComboBox, QHBoxLayout, QPushButton, QTableView, QVBoxLayout, QWidget

from corpusdock_app import work
from corpusdock_app.background import Background
from corpusdock_app.rows.model import RowsModel
from corpusdock_app.widgets import plain_label


class CorpusPane(QWidget):
    def __init__(self, background: Background) -> None:
        super().__init__()
        self._background = background
        self.url = ""
        self.splits = QComboBox()
        self.splits.setAccessibleName("Split")
        self.shard = QPushButton("Shard…")
        self.upload = QPushButton("Upload…")
        self.estimate = plain_label()
        self.message = plain_label("Open a corpus by its address, or try the sample.")
        self.sample = QPushButton("Open the sample corpus")
        self.model = RowsModel(background)
        self.grid = QTableView()
        self.grid.setAccessibleName("Rows")
        self.grid.setModel(self.model)
        self.grid.setWordWrap(False)
        self.grid.horizontalHeader().setDefaultSectionSize(220)
        self.grid.horizontalHeader().setStretchLastSection(True)

        header = QHBoxLayout()
        header.addWidget(self.splits)
        header.addStretch()
        header.addWidget(self.shard)
        header.addWidget(self.upload)
        layout = QVBoxLayout(self)
        layout.addLayout(header)
        for widget in (self.estimate, self.message, self.sample, self.grid):
            layout.addWidget(widget)
        for control in (self.splits, self.shard, self.upload):
            control.setEnabled(False)
        self.model.trouble.connect(self.message.setText)
        self.splits.textActivated.connect(self._show_split)

    def show_corpus(self, url: str) -> None:
        self.url = url
        self.sample.hide()
        self.splits.clear()
        self.estimate.clear()
        self.message.setText("Opening…")
        self.model.show_split(None)
        self.shard.setEnabled(False)
        self.upload.setEnabled(True)
        self._background.submit(self, work.open_corpus, url, on_result=self._opened, on_error=self.message.setText)

    def _opened(self, corpus: work.Opened) -> None:
        self.splits.addItems(corpus.splits)
        self.splits.setCurrentText(corpus.split)
        self.splits.setEnabled(True)
        self.shard.setEnabled(True)
        self._show_split(corpus.split)
        show = self.estimate.setText
        self._background.submit(self, work.estimate, self.url, {}, on_result=show, on_error=show)

    def _show_split(self, split: str) -> None:
        self.message.clear()
        self.model.show_split((self.url, split))
