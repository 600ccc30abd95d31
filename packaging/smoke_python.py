"""Trials of the user's own code inside the installed program."""

import json
from pathlib import Path
from typing import Any

from product import COMMAND
from smoke_program import Installed, jsonl

_IN_A_WORKER = """
import difflib, html.parser, statistics, sys, xml.dom.minidom

import duckdb, numpy, pyarrow as pa

import beside

def f(table):
    return table.append_column("role", pa.repeat(beside.joined(sys.argv), len(table)))
"""
# The command line cannot list the formats or the stores, so a step asks the program's own registries.
_REGISTRIES = """
import json
import pyarrow as pa
from corpusdock.formats.registry import input_formats, output_formats
from corpusdock.steps.registry import STEPS
from corpusdock.stores.registry import all_services

def f(table):
    stores = [service.name for service in all_services()]
    found = {"steps": list(STEPS), "read": input_formats(), "written": output_formats(), "stores": stores}
    return table.append_column("found", pa.repeat(json.dumps(found), len(table)))
"""


def _recipe(installed: Installed, name: str, source: str, code: str) -> str:
    step = installed.write(f"step_{name}.py", code)
    # Small shards make enough tasks for worker processes to be started.
    output = {"url": f"./python/{name}", "shard_size": "20kB"}
    recipe = {"sources": {"a": source}, "steps": [{"python": f"{step}:f"}], "output": output}
    return installed.write(f"step_{name}.yaml", json.dumps(recipe))


def registries(installed: Installed) -> dict[str, Any]:
    """Return the names of the program's steps, the formats that it reads and writes, and its stores."""
    source = installed.write("one.jsonl", jsonl([{"id": 0}]))
    installed.ask("run", _recipe(installed, "registries", source, _REGISTRIES))
    found: dict[str, Any] = json.loads(installed.ask("rows", "python/registries")[0]["found"])
    return found


def try_python(installed: Installed, source: str, count: int) -> None:
    installed.write("beside.py", "joined = ' '.join\n")
    installed.ask("run", _recipe(installed, "worker", source, _IN_A_WORKER), "--workers", "2")
    sql = "select count(*) as n from data where role like '% worker%'"
    assert installed.ask("query", "python/worker", sql) == [{"n": count}]

    frozen = Path(installed.ask("doctor")[0]["program"]).stem == COMMAND
    remedy = "install both it and Corpusdock with pip" if frozen else "Install it for the Python at"
    for name, code in {"top": "\nimport absent_library", "inside": "def f(table):\n  import absent_library"}.items():
        message = installed.refusal("run", _recipe(installed, name, source, code))
        assert all(words in message for words in (f"step_{name}.py (line 2)", "'absent_library'", remedy)), message
