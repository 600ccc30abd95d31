"""What the installers hold, as pyproject.toml declares it: the dependencies, and every extra that is for users."""

import re
import tomllib
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions
from importlib.util import find_spec

from product import ROOT

_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

EXTRAS = [name for name in _PROJECT["optional-dependencies"] if name != "dev"]
LIBRARY_ONLY = {"datasets"}
"""Only the Python library uses these, and the installers do not offer it."""


def bundled() -> list[str]:
    """Return the packages that the frozen program must hold, by the names that they are installed under."""
    lines = [*_PROJECT["dependencies"], *(line for name in EXTRAS for line in _PROJECT["optional-dependencies"][name])]
    names = set()
    for line in lines:
        try:
            names.add(distribution(re.split(r"[^\w.-]", line)[0]).name)
        except PackageNotFoundError:
            # A requirement with a marker may be for another system or another Python.
            if ";" not in line:
                raise
    return sorted(names - LIBRARY_ONLY)


def modules() -> list[str]:
    """Return their top-level modules, so that one is frozen even if Corpusdock imports it by name."""
    names = set(bundled())
    declared = [module for module, owners in packages_distributions().items() if names.intersection(owners)]
    return [module for module in declared if module.isidentifier() and find_spec(module)]
