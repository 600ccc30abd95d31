"""The card beside a job's options: its estimate, whether it fits, and who will see the result."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QLabel, QWidget

from corpusdock_app.dialogs.work import Audience, Fit, Forecast
from corpusdock_app.look.dialog import Verdict
from corpusdock_app.look.states import Spinner
from corpusdock_app.look.widgets import column, paint_meter, plain_label, row, set_role


class _Meter(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(6)
        self.share, self.token = 0.0, "accent"

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_meter(painter, QRectF(self.rect()), self.share, self.token)


class Summary(QFrame):
    def __init__(self, names: list[str]) -> None:
        super().__init__()
        set_role(self, "card")
        self.setFixedWidth(self.fontMetrics().averageCharWidth() * 40)
        self.figures: dict[str, QLabel] = {}
        self._names = {name: plain_label(name, "muted", wrap=False) for name in names}
        self.fit, self.note, self.audience = Verdict(), Verdict(), Verdict()
        self._spinner, self._meter, grid = Spinner(14), _Meter(), QGridLayout()
        grid.setVerticalSpacing(5)
        for number, name in enumerate(names):
            self.figures[name] = plain_label(wrap=False)
            self.figures[name].setAlignment(Qt.AlignmentFlag.AlignRight)
            grid.addWidget(self._names[name], number, 0)
            grid.addWidget(self.figures[name], number, 1)
        heading = row(plain_label("Estimate", "heading"), None, self._spinner)
        seen_by = column(plain_label("Who can see the result", "heading"), self.audience, margins=(0, 10, 0, 0))
        column(heading, grid, self._meter, self.fit, self.note, seen_by, None, on=self, margins=14, spacing=9)
        self.clear()

    @property
    def busy(self) -> bool:
        return not self._spinner.isHidden()

    def clear(self, message: str = "", tone: str = "muted") -> None:
        self.show_forecast(Forecast([(name, "–") for name in self.figures if name != "Tokens"]))
        self.note.say(message, tone)

    def begin(self) -> None:
        """Grey the figures, which no longer describe the options."""
        self._spinner.show()
        for stale in (*self.figures.values(), self.fit, self.note):
            stale.setEnabled(False)

    def show_forecast(self, forecast: Forecast) -> None:
        self._spinner.setVisible(not forecast.final)
        values = dict(forecast.figures)
        for name, figure in self.figures.items():
            figure.setText(values.get(name, ""))
            for label in (figure, self._names[name]):
                label.setVisible(name in values)
        for fresh in (*self.figures.values(), self.fit, self.note):
            fresh.setEnabled(True)
        fit = forecast.fit or Fit("", "good", 0)
        self._meter.setVisible(forecast.fit is not None)
        self._meter.share, self._meter.token = fit.share, "accent" if fit.tone == "good" else fit.tone
        self._meter.update()
        self.fit.say(fit.sentence, fit.tone)
        self.note.say(forecast.note)

    def show_audience(self, audience: Audience) -> None:
        self.audience.say(audience.sentence, "warning" if audience.is_public else "muted", audience.glyph)
