"""Phosphor icons, drawn as outlines in the theme's colours at any scale.

The font comes with qtawesome. Importing that package loads a dozen others, which would double the start-up time.
"""

import json
from functools import cache, lru_cache

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPainterPath, QPen, QPixmap, QRawFont

from corpusdock_app.look.resources import package_folder
from corpusdock_app.look.theme import theme

_EM = 256


@cache
def _font() -> tuple[QRawFont, dict[str, str]]:
    folder = package_folder("qtawesome") / "fonts"
    codes = json.loads(max(folder.glob("phosphor-charmap*.json")).read_bytes())
    return QRawFont(str(max(folder.glob("phosphor*.ttf"))), _EM), codes


@cache
def _outline(name: str) -> QPainterPath:
    font, codes = _font()
    path = font.pathForGlyph(font.glyphIndexesForString(chr(int(codes[name], 16)))[0])
    path.setFillRule(Qt.FillRule.WindingFill)
    return path.translated(0, font.ascent() + (_EM - font.ascent() - font.descent()) / 2)


@lru_cache(maxsize=512)
def _pixmap(name: str, ink: str, side: int, scale: float) -> QPixmap:
    pixmap = QPixmap(QSize(side, side) * scale)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(pixmap.width() / _EM, pixmap.width() / _EM)
        # The font's lines are a little thin beside text at small sizes.
        painter.setPen(QPen(QColor(ink), 3) if side < 24 else Qt.PenStyle.NoPen)
        painter.setBrush(QColor(ink))
        painter.drawPath(_outline(name))
    pixmap.setDevicePixelRatio(scale)
    return pixmap


def paint_icon(painter: QPainter, rect: QRect | QRectF, name: str, token: str = "muted") -> None:
    side = int(min(rect.width(), rect.height()))
    corner = QPoint(int(rect.x() + (rect.width() - side) / 2), int(rect.y() + (rect.height() - side) / 2))
    scale = painter.device().devicePixelRatioF()
    painter.drawPixmap(corner, _pixmap(name, getattr(theme().colours, token), side, scale))


class _Engine(QIconEngine):
    def __init__(self, name: str, token: str) -> None:
        super().__init__()
        self._name, self._token = name, token

    def _token_for(self, mode: QIcon.Mode) -> str:
        return "faint" if mode == QIcon.Mode.Disabled else self._token

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        paint_icon(painter, rect, self._name, self._token_for(mode))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        return self.scaledPixmap(size, mode, state, 1)

    def scaledPixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State, scale: float) -> QPixmap:
        ink = getattr(theme().colours, self._token_for(mode))
        # Spare width stays empty, as the gap before a button's text.
        pixmap = QPixmap(size.expandedTo(QSize(1, 1)) * scale)
        pixmap.fill(Qt.GlobalColor.transparent)
        pixmap.setDevicePixelRatio(scale)
        with QPainter(pixmap) as painter:
            painter.drawPixmap(0, 0, _pixmap(self._name, ink, max(min(size.width(), size.height()), 1), scale))
        return pixmap

    def clone(self) -> QIconEngine:
        return _Engine(self._name, self._token)


@cache
def icon(name: str, token: str = "muted") -> QIcon:
    """Return the Phosphor icon `name`, such as "folder" or "play-fill", in one of the theme's colours."""
    _outline(name)
    return QIcon(_Engine(name, token))
