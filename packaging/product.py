"""What every installer says about the product."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent

NAME = "Corpusdock"
COMMAND = "corpusdock"
WINDOW = "corpusdock-app"
SUMMARY = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["description"]
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "core/corpusdock/__init__.py").read_text("utf-8"))[0]
ICON = ROOT / "resources" / "corpusdock.svg"


class FileType(NamedTuple):
    title: str
    mime: str
    suffixes: tuple[str, ...]


# Types with a settled owner on most desktops, such as CSV, JSON and tar, are left alone.
FILE_TYPES = (
    FileType("Parquet file", "application/vnd.apache.parquet", ("parquet",)),
    FileType("JSON Lines file", "application/jsonl", ("jsonl", "ndjson")),
    FileType("Arrow file", "application/vnd.apache.arrow.file", ("arrow", "feather")),
)
