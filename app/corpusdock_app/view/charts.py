"""Bar charts."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from corpusdock_app.look.theme import colour
from corpusdock_app.look.widgets import tooltip

Bars = Sequence[tuple[str, int]]

_WIDEST_BAR = 56
_AXIS_HEIGHT = 20


def _step(area: QRect, bars: Bars) -> float:
    return min(area.width() / max(len(bars), 1), _WIDEST_BAR)


def bar_at(area: QRect, bars: Bars, x: float) -> int | None:
    place = int((x - area.left()) // _step(area, bars)) if area.width() > 0 else -1
    return place if 0 <= place < len(bars) else None


def paint_bars(painter: QPainter, area: QRect, bars: Bars, ends: tuple[str, str], lit: int | None = None) -> None:
    """Draw bars on an axis, with a label under each end. A bar that is not zero is always visible."""
    step, most = _step(area, bars), max((value for _, value in bars), default=0) or 1
    floor, gap = area.bottom() - _AXIS_HEIGHT, min(step / 4, 2)
    painter.save()
    painter.fillRect(area.left(), floor, area.width(), 1, colour("outline"))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for place, (_, value) in enumerate(bars):
        height = max((floor - area.top()) * value / most, 1.5) if value else 0
        bar = QRectF(area.left() + place * step + gap / 2, floor - height, step - gap, height)
        painter.fillRect(bar, colour("accent", 1 if place == lit else 0.72))
    painter.setPen(colour("muted"))
    metrics = painter.fontMetrics()
    width = min(area.width(), max(int(step * len(bars)), metrics.horizontalAdvance("    ".join(ends))))
    axis = QRect(area.left(), floor + 2, width, _AXIS_HEIGHT)
    for text, side in zip(dict.fromkeys(ends), (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight), strict=False):
        short = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width() // 2 - 4)
        painter.drawText(axis, side | Qt.AlignmentFlag.AlignVCenter, short)
    painter.restore()


class BarChart(QWidget):
    """Each bar's label is its tooltip. `scale` names the height of the tallest."""

    clicked = Signal(int)

    def __init__(self, name: str, height: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(height)
        self.setMouseTracking(True)
        self.set_bars([], ("", ""))

    def set_bars(self, bars: Bars, ends: tuple[str, str], scale: str = "") -> None:
        self.bars, self._ends, self._scale = bars, ends, scale
        self._lit: int | None = None
        self.update()

    def _area(self) -> QRect:
        return self.rect().adjusted(self.fontMetrics().horizontalAdvance(self._scale) + 10 * bool(self._scale), 8, 0, 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self._area()
        with QPainter(self) as painter:
            if self._scale:
                painter.fillRect(area.left(), area.top(), area.width(), 1, colour("border"))
                painter.setPen(colour("muted"))
                for text, y in ((self._scale, area.top()), ("0", area.bottom() - _AXIS_HEIGHT)):
                    side = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                    painter.drawText(QRect(0, y - 10, area.left() - 8, 20), side, text)
            paint_bars(painter, area, self.bars, self._ends, self._lit)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (lit := bar_at(self._area(), self.bars, event.position().x())) != self._lit:
            self._lit = lit
            QToolTip.showText(event.globalPosition().toPoint(), "" if lit is None else tooltip(self.bars[lit][0]), self)
            self.update()

    def leaveEvent(self, event: object) -> None:
        self._lit = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := bar_at(self._area(), self.bars, event.position().x())) is not None:
            self.clicked.emit(place)
