"""The places on the left."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem

SAMPLE = "Sample corpus"
_PLACES = {SAMPLE: SAMPLE, "Home": str(Path.home()), "S3": "s3://", "Hugging Face Hub": "hf://datasets/"}


class Places(QListWidget):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Places")
        self.addItems(list(_PLACES))
        self.itemClicked.connect(self._choose)
        self.itemActivated.connect(self._choose)

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(_PLACES[item.text()])
