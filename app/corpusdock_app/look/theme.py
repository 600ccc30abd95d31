"""Light and dark colours, and the style made from them."""

import os
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication, QProxyStyle, QStyle, QStyleHintReturn, QStyleOption, QWidget

from corpusdock_app.look.resources import resource

MODES = ("system", "light", "dark")


@dataclass(frozen=True)
class Colours:
    window: str
    """Behind the sidebar, bars and dialogs."""
    surface: str
    """Behind content: lists, grids and fields."""
    raised: str
    """Headers, stripes and cards on a surface."""
    hover: str
    border: str
    outline: str
    """The edge of a control."""
    text: str
    muted: str
    faint: str
    accent: str
    on_accent: str
    selection: str
    good: str
    warning: str
    danger: str
    highlight: str
    """Behind text that matches a search."""
    series: tuple[str, ...]
    """For charts."""


_LIGHT = Colours(
    window="#f4f5f7", surface="#ffffff", raised="#f8f9fb", hover="#e9ebef", border="#e0e3e8", outline="#c8cdd6",
    text="#1c2128", muted="#5d6673", faint="#9aa2ae", accent="#2563d9", on_accent="#ffffff", selection="#dce8fd",
    good="#187a43", warning="#9a6200", danger="#c62f37", highlight="#ffe58f",
    series=("#3b76e1", "#1a9e8f", "#e0912f", "#8a63d2", "#d6588a", "#7d8896"),
)  # fmt: skip
_DARK = Colours(
    window="#1a1d22", surface="#22262c", raised="#282d34", hover="#31373f", border="#343a43", outline="#49515c",
    text="#e5e8ec", muted="#9fa8b5", faint="#6b7481", accent="#6ba1ff", on_accent="#0d1830", selection="#2b4168",
    good="#56c78a", warning="#e6b04e", danger="#ff7d82", highlight="#6b5716",
    series=("#6ba1ff", "#3cc4b3", "#f0ab56", "#ad8cf0", "#f080ab", "#939eac"),
)  # fmt: skip


class _Style(QProxyStyle):
    def styleHint(
        self,
        hint: QStyle.StyleHint,
        option: QStyleOption | None = None,
        widget: QWidget | None = None,
        returnData: QStyleHintReturn | None = None,
    ) -> int:
        if hint in (QStyle.StyleHint.SH_DialogButtonBox_ButtonsHaveIcons, QStyle.StyleHint.SH_UnderlineShortcut):
            return 0
        return super().styleHint(hint, option, widget, returnData)


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.colours = _LIGHT
        self.mode = ""

    @property
    def dark(self) -> bool:
        return self.colours is _DARK

    def set_mode(self, mode: str) -> None:
        """Style the whole application. `mode` is one of `MODES`."""
        hints = QApplication.styleHints()
        if not self.mode:
            QApplication.setStyle(_Style("Fusion"))
            hints.colorSchemeChanged.connect(self._apply)
        self.mode = mode
        # This sets the title bar's colour too, where the platform draws one.
        hints.setColorScheme(getattr(Qt.ColorScheme, mode.capitalize(), Qt.ColorScheme.Unknown))
        self._apply()

    def _apply(self) -> None:
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        system_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
        colours = _DARK if self.mode == "dark" or (self.mode == "system" and system_dark) else _LIGHT
        if colours is self.colours and app.styleSheet():
            return
        self.colours = colours
        # Replacing a sheet polishes each widget again for every ancestor. Setting a first one is four times quicker.
        app.setStyleSheet("")
        app.setPalette(_palette(colours))
        sheet = Path(resource("style.qss"))
        size = app.font().pointSizeF()
        values = {"folder": sheet.parent.as_posix(), "title": size * 1.4, "small": size * 0.92}
        app.setStyleSheet(
            Template(sheet.read_text("utf-8")).substitute(
                asdict(colours), **values, scheme="dark" if self.dark else "light"
            )
        )
        self.changed.emit()


def _palette(colours: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.window))
    for value, roles in (
        (colours.window, [role.Window]),
        (colours.surface, [role.Base, role.Button, role.ToolTipBase, role.Light]),
        (colours.raised, [role.AlternateBase]),
        (colours.border, [role.Mid, role.Midlight]),
        (colours.outline, [role.Dark, role.Shadow]),
        (colours.text, [role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText]),
        (colours.faint, [role.PlaceholderText]),
        (colours.selection, [role.Highlight]),
        (colours.accent, [role.Accent, role.Link, role.LinkVisited]),
    ):
        for each in roles:
            palette.setColor(each, QColor(value))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours.faint))
    return palette


@cache
def theme() -> Theme:
    """Return the application's one theme."""
    return Theme()


def colour(token: str, alpha: float = 1) -> QColor:
    """Return a field of `Colours` for a painter. Ask while painting, since the theme can change."""
    found = QColor(getattr(theme().colours, token))
    found.setAlphaF(alpha)
    return found


def even_out_fonts() -> None:
    """Call before Qt starts. It has FreeType thicken CFF fonts, so that CJK text looks bold beside Latin text."""
    os.environ.setdefault("FREETYPE_PROPERTIES", "cff:darkening-parameters=500,150,1000,100,1667,100,2333,0")


def mono_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font
