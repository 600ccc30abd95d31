# PyInstaller: one folder that holds both programs. build.py runs this.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
import contents
import for_macos
import icons
import notices
import requirements
from product import COMMAND, NAME, VERSION, WINDOW

work, frozen = Path(workpath), Path(DISTPATH)
icons.write(frozen)

packages = ["corpusdock", "corpusdock_app", *contents.standard_library()]
analysis = Analysis(
    ["entry.py"],
    hiddenimports=[
        # Formats, steps, stores and the public API are all imported by name.
        *(module for name in packages for module in collect_submodules(name, contents.is_library_code)),
        *(module for module in requirements.modules() if module not in contents.UNUSED_MODULES),
        # This compiled module makes the modules that we import from fastwarc.
        "fastwarc._fastwarc",
    ],
    datas=[
        *collect_data_files("corpusdock", includes=["**/*.pyi"]),
        *collect_data_files("corpusdock_resources"),
        *collect_data_files("py3langid"),
        *collect_data_files("qtawesome", includes=["fonts/phosphor*"]),
        # For plug-ins such as keyring's backends, for `doctor`, and to compare versions with a cluster's.
        *copy_metadata("corpusdock"),
        *copy_metadata("distributed"),
        *(folder for name in requirements.bundled() for folder in copy_metadata(name, recursive=True)),
    ],
    excludes=contents.UNUSED_MODULES,
    # Paramiko is under the LGPL, so it stays as source files that a user can replace.
    module_collection_mode={"paramiko": "py"},
)
files = [entry for entry in analysis.binaries + analysis.datas if contents.wanted(entry)]

# Metadata alone does not put a package in the program.
code = [entry for entry in [*files, *analysis.pure, *analysis.scripts] if ".dist-info" not in entry[0]]
held = notices.write(code, work / "licences")
if absent := set(requirements.bundled()) - held:
    sys.exit(f"pyproject.toml requires {', '.join(sorted(absent))}, which the frozen program does not hold.")
files += [(f"licences/{text.name}", str(text), "DATA") for text in (work / "licences").iterdir()]

archive = PYZ(analysis.pure)
icon = {"win32": str(frozen / "icon.ico"), "darwin": str(frozen / "icon.icns")}.get(sys.platform)
# Qt's start-up hook loads Qt, which the command line must do without: a server may lack its libraries.
without_qt = [script for script in analysis.scripts if "pyside" not in script[0]]
programs = [
    EXE(archive, scripts, [("X utf8", None, "OPTION")], exclude_binaries=True, name=name, console=console, icon=icon)
    for name, scripts, console in ((WINDOW, analysis.scripts, False), (COMMAND, without_qt, True))
]
folder = COLLECT(*programs, files, name=COMMAND)
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name=f"{NAME}.app",
        icon=icon,
        version=VERSION,
        bundle_identifier=for_macos.IDENTIFIER,
        info_plist=for_macos.PROPERTIES,
    )
