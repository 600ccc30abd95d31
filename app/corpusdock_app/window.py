"""The main window, which joins the panes."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLineEdit, QMainWindow, QSplitter

from corpusdock_app import work
from corpusdock_app.background import Background
from corpusdock_app.browse.files import Files
from corpusdock_app.browse.places import SAMPLE, Places
from corpusdock_app.dialogs.start import ShardDialog, UploadDialog
from corpusdock_app.jobs.pane import JobsPane
from corpusdock_app.rows.pane import CorpusPane


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Corpusdock")
        self.resize(1280, 720)
        self.background = Background(self)
        self.address = QLineEdit(placeholderText="A path, s3://bucket/prefix or hf://datasets/org/name")
        self.address.setAccessibleName("Address")
        self.places = Places()
        self.files = Files(self.background)
        self.corpus = CorpusPane(self.background)
        self.jobs = JobsPane(self.background)

        bar = self.addToolBar("Address")
        bar.setMovable(False)
        bar.addWidget(self.address)
        across, down = QSplitter(), QSplitter(Qt.Orientation.Vertical)
        for widget in (self.places, self.files, self.corpus):
            across.addWidget(widget)
        across.setSizes([150, 290, 840])
        down.addWidget(across)
        down.addWidget(self.jobs)
        down.setSizes([520, 170])
        self.setCentralWidget(down)

        self.address.returnPressed.connect(lambda: self.go(self.address.text()))
        self.places.chosen.connect(self.go)
        self.files.chosen.connect(self.go)
        self.corpus.sample.clicked.connect(lambda: self.go(SAMPLE))
        self.corpus.shard.clicked.connect(lambda: ShardDialog(self, self.background, self.corpus.url).open())
        self.corpus.upload.clicked.connect(lambda: UploadDialog(self, self.background, self.corpus.url).open())

    def go(self, url: str) -> None:
        if url == SAMPLE:
            self.background.submit(self, work.sample_corpus, on_result=self.go, on_error=self.corpus.message.setText)
            return
        self.address.setText(url)
        if url in ("s3://", "hf://datasets/"):
            self.address.setFocus()
            return
        self.files.show_folder(url)
        self.corpus.show_corpus(url)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.background.close()
        super().closeEvent(event)
