"""Every job on this host, wherever it was started."""

from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

import corpusdock as cd
from corpusdock_app import work
from corpusdock_app.background import Background
from corpusdock_app.widgets import plain_label


class JobsPane(QWidget):
    def __init__(self, background: Background) -> None:
        super().__init__()
        self._background = background
        self._items: dict[str, QTreeWidgetItem] = {}
        self.list = QTreeWidget()
        self.list.setAccessibleName("Jobs")
        self.list.setHeaderLabels(["Job", "Destination", "State", "Progress", "Details"])
        self.list.setRootIsDecorated(False)
        for column, width in enumerate((130, 280, 90, 170)):
            self.list.setColumnWidth(column, width)
        self.message = plain_label()
        self.buttons = {action: QPushButton(action.capitalize()) for action in ("pause", "resume", "cancel")}
        bar = QHBoxLayout()
        bar.addWidget(self.message, 1)
        for action, button in self.buttons.items():
            button.clicked.connect(partial(self._steer, action))
            bar.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addWidget(self.list)
        layout.addLayout(bar)
        background.submit(self, work.watch_jobs, on_result=self._show, on_error=self.message.setText)

    def _show(self, statuses: list[cd.JobStatus]) -> None:
        for job in statuses:
            if job.id not in self._items:
                self._items[job.id] = QTreeWidgetItem()
                self.list.insertTopLevelItem(0, self._items[job.id])
                self.list.setCurrentItem(self._items[job.id])
            progress = f"{cd.format_size(job.done_bytes)} of {cd.format_size(job.total_bytes)}"
            details = job.error or job.reason or job.phase or " ".join(job.notes)
            for column, text in enumerate((f"{job.kind} {job.id}", job.destination, job.state, progress, details)):
                self._items[job.id].setText(column, text)

    def _steer(self, action: str) -> None:
        for job_id, item in self._items.items():
            if item.isSelected():
                self._background.submit(
                    job_id, work.steer_job, job_id, action, on_result=lambda _: None, on_error=self.message.setText
                )
