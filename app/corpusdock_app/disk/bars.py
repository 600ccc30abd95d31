"""A stacked bar, and the key to its colours."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from corpusdock_app.look.theme import colour, theme

_THINNEST = 3
_RISE = 4


def _series(place: int) -> QColor:
    series = theme().colours.series
    return QColor(series[place % len(series)])


class Swatch(QWidget):
    def __init__(self, series: int) -> None:
        super().__init__()
        self._series = series
        self.setFixedSize(10, 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(_series(self._series))
            painter.drawRoundedRect(self.rect(), 2, 2)


class StackedBar(QWidget):
    """Parts side by side on a track that is as long as the free space. A part is never too thin to see."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(14 + 2 * _RISE)
        self.setMinimumWidth(80)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.set_parts([], 1)

    def set_parts(
        self, parts: Sequence[tuple[int, int]], scale_bytes: int, room_bytes: int | None = None, high_bytes: int = 0
    ) -> None:
        """Each part is a colour's place in the series and a size. The width stands for `scale_bytes`."""
        self.parts, self._scale_bytes, self._room_bytes, self._high_bytes = parts, scale_bytes, room_bytes, high_bytes
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect()).adjusted(0, _RISE, -2, -_RISE)
        per_byte = area.width() / max(self._scale_bytes, 1)
        room = area.width() if self._room_bytes is None else self._room_bytes * per_byte
        outline = QPainterPath()
        outline.addRoundedRect(area, 3, 3)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipPath(outline)

            def fill(left: float, width: float, shade: QColor) -> None:
                painter.fillRect(QRectF(left, area.top(), width, area.height()), shade)

            fill(0, room, colour("hover"))
            fill(room, max(area.width() - room, 0), colour("danger", 0.12))
            left = 0.0
            for series, size_bytes in self.parts:
                width = max(size_bytes * per_byte, _THINNEST)
                fill(left, width, shade := _series(series))
                left += width
            if self.parts and self._high_bytes * per_byte > left:
                shade.setAlphaF(0.3)
                fill(left, self._high_bytes * per_byte - left, shade)
            painter.setClipping(False)
            if room < area.width() - 1:
                painter.fillRect(QRectF(round(room), 0, 2, self.height()), colour("text"))
