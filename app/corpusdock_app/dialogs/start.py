"""The Shard and Upload dialogs."""

from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from corpusdock_app import work
from corpusdock_app.background import Background
from corpusdock_app.widgets import plain_label


class UploadDialog(QDialog):
    kind, title = "copy", "Upload"

    def __init__(self, parent: QWidget, background: Background, source: str) -> None:
        super().__init__(parent)
        self._background = background
        self._source = source
        self.setWindowTitle(self.title)
        self.setMinimumWidth(560)
        self.destination = QLineEdit(placeholderText="A folder, s3://bucket/prefix or hf://datasets/org/name")
        self.overwrite = QCheckBox("Replace what is there")
        self.public = QCheckBox("Allow a public Hub repo")
        self.message = plain_label()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.start = buttons.addButton(self.title, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self._start)
        buttons.rejected.connect(self.reject)
        self.form = QFormLayout(self)
        self.form.addRow("From", plain_label(source))
        self.form.addRow("To", self.destination)
        for widget in (self.overwrite, self.public, self.message, buttons):
            self.form.addRow("", widget)

    def options(self) -> dict[str, Any]:
        return {}

    def _start(self) -> None:
        self.message.setText("Checking…")
        options = {**self.options(), "overwrite": self.overwrite.isChecked(), "public": self.public.isChecked()}
        job = (self.kind, self._source, self.destination.text(), options)
        self._background.submit(
            self, work.start_job, *job, on_result=lambda _: self.accept(), on_error=self.message.setText
        )


class ShardDialog(UploadDialog):
    kind, title = "shard", "Shard"

    def __init__(self, parent: QWidget, background: Background, source: str) -> None:
        super().__init__(parent, background, source)
        self.format = QComboBox()
        self.format.addItems(["parquet", "jsonl"])
        self.shard_size = QLineEdit("256MB")
        self.form.insertRow(2, "Format", self.format)
        self.form.insertRow(3, "Shard size", self.shard_size)
        for signal in (self.destination.editingFinished, self.shard_size.editingFinished, self.format.activated):
            signal.connect(self._estimate)
        self._estimate()

    def options(self) -> dict[str, Any]:
        return {"to": self.format.currentText(), "shard_size": self.shard_size.text()}

    def _estimate(self) -> None:
        options, show = {**self.options(), "dest": self.destination.text() or None}, self.message.setText
        self._background.submit(self, work.estimate, self._source, options, on_result=show, on_error=show)
