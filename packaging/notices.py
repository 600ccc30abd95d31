"""Gathers the licence texts of all that the frozen program holds."""

import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import Distribution, distributions
from pathlib import Path

from contents import Entry, from_system
from product import HERE, ROOT

_TEXT = re.compile(r"licen[cs]e|copying|notice", re.I)
# The wheels of Qt and FastWARC carry no text; licences/README.txt says where theirs are.
_TEXT_IS_OURS = {"corpusdock", "fastwarc", "pyside6_essentials", "shiboken6"}


def _terms(package: Distribution) -> str:
    about = package.metadata
    classified = [line.rpartition(" :: ")[2] for line in about.get_all("Classifier", []) if line.startswith("License")]
    return about.get("License-Expression") or " OR ".join(classified) or about.get("License", "").partition("\n")[0]


def only_gpl(terms: str) -> bool:
    return all(re.search(r"(?<!L)GPL", choice) for choice in terms.split(" OR "))


def _add_package(package: Distribution, folder: Path) -> str:
    terms = _terms(package)
    # PyInstaller's exception lets its loader ship with any program, and its run-time hooks are under Apache-2.0.
    if only_gpl(terms) and not package.name.lower().startswith("pyinstaller"):
        sys.exit(f"{package.name} is under {terms}, so it cannot be bundled.")
    files = [file for file in package.files or () if file.suffix not in (".py", ".pyc")]
    texts = [file for file in files if _TEXT.search(str(file))]
    if package.name.lower() not in _TEXT_IS_OURS:
        if not texts:
            sys.exit(f"{package.name} carries no licence text. Add one to packaging/licences.")
        parts = (f"==== {file}\n\n".encode() + Path(file.locate()).read_bytes() for file in texts)
        (folder / f"{package.name}.txt").write_bytes(b"\n\n".join(parts))
    return f"{package.name} {package.version}: {terms or 'see its text'}"


def _add_system_library(path: Path, folder: Path) -> str:
    owner = subprocess.check_output(["dpkg-query", "-S", f"*/{path.parent.name}/{path.name}"], text=True).split(":")[0]
    shutil.copyfile(f"/usr/share/doc/{owner}/copyright", folder / f"{owner}.txt")
    return f"{owner} {subprocess.check_output(['dpkg-query', '-W', '-f', '${Version}', owner], text=True)}"


def write(entries: list[Entry], folder: Path) -> set[str]:
    """Fill `folder` with a text for each component, and an index. Return the names of the Python packages.

    Exit if a component is only under the GPL, or has no text.
    """
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(HERE / "licences", folder)
    shutil.copyfile(ROOT / "LICENSE", folder / "Corpusdock.txt")
    homes = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    shutil.copyfile(next(text for home in homes for text in sorted(home.glob("LICENSE*.txt"))), folder / "Python.txt")
    sources = {Path(source) for _, source, _ in entries if source}
    lines = {f"Python {sys.version.split()[0]}: PSF-2.0"}
    held = [found for found in distributions() if any(Path(file.locate()) in sources for file in found.files or ())]
    lines.update(_add_package(package, folder) for package in held)
    lines.update(_add_system_library(Path(entry[1]), folder) for entry in entries if from_system(entry))
    with (folder / "README.txt").open("a", encoding="utf-8") as index:
        index.writelines(f"{line}\n" for line in sorted(lines, key=str.lower))
    return {package.name for package in held}
