"""Adds the program's folder to the user's PATH, or removes it. NSIS would cut a long PATH short."""

import ctypes
import os
import sys
import winreg

_EVERY_WINDOW, _SETTING_CHANGED, _UNLESS_HUNG = 0xFFFF, 0x1A, 2


def main() -> None:
    folder = os.path.dirname(sys.executable)
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            path, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            path, kind = "", winreg.REG_EXPAND_SZ
        others = [entry for entry in path.split(";") if entry and entry.lower() != folder.lower()]
        winreg.SetValueEx(key, "Path", 0, kind, ";".join([*others, folder] if sys.argv[2] == "add" else others))
    ctypes.windll.user32.SendMessageTimeoutW(
        _EVERY_WINDOW, _SETTING_CHANGED, 0, "Environment", _UNLESS_HUNG, 2000, None
    )
