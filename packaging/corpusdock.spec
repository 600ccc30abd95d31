# PyInstaller: one folder that holds both programs.
from PyInstaller.utils.hooks import collect_data_files, collect_submodules

analysis = Analysis(
    ["entry.py"],
    hiddenimports=collect_submodules("corpusdock") + collect_submodules("corpusdock_app"),
    datas=collect_data_files("corpusdock", includes=["*.pyi"]),
    excludes=["tkinter", "torch", "polars", "pytest", "mypy"],
)
archive = PYZ(analysis.pure)
programs = [
    EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console)
    for name, console in (("corpusdock", True), ("corpusdock-app", False))
]
COLLECT(*programs, analysis.binaries, analysis.datas, name="corpusdock")
