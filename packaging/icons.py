"""Draws the icon in the forms that each system wants."""

from pathlib import Path

from PIL import Image
from product import ICON
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader


def write(folder: Path) -> None:
    reader = QImageReader(str(ICON))
    reader.setScaledSize(QSize(1024, 1024))
    if not reader.read().save(str(folder / "icon.png")):
        raise SystemExit(f"{ICON} cannot be drawn: {reader.errorString()}.")
    with Image.open(folder / "icon.png") as image:
        image.save(folder / "icon.ico")
        image.save(folder / "icon.icns")
