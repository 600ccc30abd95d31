"""Finds the pictures that ship with the window."""

from importlib.util import find_spec
from pathlib import Path


def package_folder(name: str) -> Path:
    """Return the folder of an installed package, without importing it."""
    spec = find_spec(name)
    assert spec and spec.submodule_search_locations, f"{name} is not installed"
    return Path(next(iter(spec.submodule_search_locations)))


def resource(name: str) -> str:
    # An editable install holds only a copy made when it was installed, so a checkout's own folder comes first.
    checkout = Path(__file__).parents[3] / "resources" / name
    return (checkout if checkout.is_file() else package_folder("corpusdock_resources") / name).as_posix()
