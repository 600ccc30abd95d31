"""The Settings dialog. Each change applies at once."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox, QWidget
from shiboken6 import isValid

from corpusdock_app.background import Background
from corpusdock_app.dialogs.launch import download_folder
from corpusdock_app.jobs import work
from corpusdock_app.look.dialog import Dialog, Verdict, choose_folder, form
from corpusdock_app.look.theme import MODES
from corpusdock_app.look.widgets import row, tool_button
from corpusdock_app.preferences import Preferences


class SettingsDialog(Dialog):
    def __init__(
        self, parent: QWidget, background: Background, preferences: Preferences, change: Callable[[str, object], None]
    ) -> None:
        super().__init__(parent, "Settings", dismiss="Close")
        self._background, self._owner = background, parent
        self.theme = QComboBox()
        self.theme.addItems(["Follow the system", "Light", "Dark"])
        self.theme.setCurrentIndex(MODES.index(preferences.theme))
        self.theme.currentIndexChanged.connect(lambda number: change("theme", MODES[number]))
        self.downloads = QLineEdit(preferences.download_folder, placeholderText=download_folder(""))
        self.downloads.setAccessibleName("Download folder")
        self.downloads.textChanged.connect(lambda text: change("download_folder", text.strip()))
        browse = tool_button(
            "folder-open", "Choose a folder", lambda: choose_folder(self, "Download folder", self.downloads.setText)
        )
        self.limit = QSpinBox(minimum=1, maximum=64)
        self.limit.setEnabled(False)
        self.verdict = Verdict()
        layout = form()
        layout.addRow("&Theme", self.theme)
        layout.addRow("Download folder", row((self.downloads, 1), browse, spacing=4))
        layout.addRow("&Jobs at once", self.limit)
        self.flags: dict[str, QCheckBox] = {}
        for name, text in (
            ("notify", "Notify me when a job ends"),
            ("mention_jobs_on_closing", "On closing, remind me that jobs go on"),
            ("show_hidden", "Show hidden files"),
        ):
            self.flags[name] = QCheckBox(text)
            self.flags[name].setChecked(getattr(preferences, name))
            self.flags[name].toggled.connect(lambda checked, name=name: change(name, checked))
            layout.addRow("", self.flags[name])
        self.arrange(layout, self.verdict, None)
        self.setMinimumWidth(520)
        background.submit(self, work.job_limit, on_result=self._show_limit, on_error=self.verdict.fail)

    def _show_limit(self, count: int) -> None:
        self.limit.setMaximum(max(count, self.limit.maximum()))
        self.limit.setValue(count)
        self.limit.setEnabled(True)
        self.limit.valueChanged.connect(self._set_limit)

    def _set_limit(self, count: int) -> None:
        # The topic is not this dialog, so that closing it does not drop the change.
        self._background.submit((self._owner, "limit"), work.job_limit, count, on_error=self._failed)

    def _failed(self, failure: str) -> None:
        if isValid(self):
            self.verdict.fail(failure)
