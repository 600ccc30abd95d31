"""Tries an installed Corpusdock on any system, with nothing but Python's own library and 127.0.0.1.

It fails if the program has a step, a format or a store that has no trial here.
"""

import argparse
import gzip
import os
import random
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import smoke_formats
import smoke_python
import smoke_steps
import smoke_stores
from product import COMMAND, WINDOW
from smoke_program import Installed, jsonl, wait_for

TRIED = {
    "steps": {*smoke_steps.TRIALS},
    "read": {*smoke_formats.READ, *smoke_formats.WRITTEN},
    "written": {*smoke_formats.WRITTEN},
    "stores": {"local", *smoke_stores.TRIALS},
}


def untried(registries: Mapping[str, Collection[str]]) -> list[str]:
    return [f"{kind}: {name}" for kind, names in registries.items() for name in names if name not in TRIED[kind]]


def write_corpus(folder: Path) -> list[dict[str, Any]]:
    chance = random.Random(0)
    rows = [{"id": n, "text": f"naïve 語 🙂 {chance.randbytes(150).hex()}"} for n in range(24_000)]
    folder.mkdir()
    for n in range(6):
        (folder / f"{n}.jsonl.gz").write_bytes(gzip.compress(jsonl(rows[n * 4_000 :][:4_000]), 1))
    return rows


def try_commands(installed: Installed, source: str, rows: list[dict[str, Any]]) -> None:
    assert not installed.ask("doctor")[0]["problems"]
    assert installed.ask("rows", source) == rows[:10]
    assert installed.ask("query", source, "select count(*) as n from data") == [{"n": len(rows)}]
    assert installed.ask("estimate", source)[0]["fits"]
    installed.ask("shard", source, "few", "--where", "id < 100", "--dedup", "text", "--rejects", "rejects")
    assert installed.ask("rows", "few", "--all") == rows[:100]
    assert installed.ask("verify", "rejects")[0]["rows"] == len(rows) - 100
    (job,) = installed.ask("shard", source, "shuffled", "--shuffle", "--detach")
    assert installed.ask("jobs", "wait", job["id"])[0]["state"] == "done"
    assert installed.ask("verify", "shuffled")[0]["rows"] == len(rows)


def try_completion(installed: Installed) -> None:
    program = installed.programs / COMMAND
    shell = "powershell" if os.name == "nt" else "bash"
    assert b"_CORPUSDOCK_COMPLETE" in subprocess.check_output([program, "--show-completion", shell])
    typed = {"_CORPUSDOCK_COMPLETE": f"{shell}_complete", "COMP_WORDS": f"{COMMAND} doc", "COMP_CWORD": "1"}
    assert b"doctor" in subprocess.check_output([program], env={**os.environ, **typed})


def try_a_kill(installed: Installed, source: str, rows: list[dict[str, Any]]) -> None:
    command = ("shard", source, "killed", "--shard-size", "20kB", "--workers", "2")
    process = installed.start(COMMAND, *command)
    wait_for(lambda: sum(len(names) for *_, names in os.walk(installed.work / "killed")) > 20, process)
    (job,) = (job for job in installed.ask("jobs") if job["state"] != "done")
    assert job["state"] == "interrupted"
    assert installed.ask(*command)[0]["id"] == job["id"]
    assert installed.ask("rows", "killed", "--all") == rows


def try_the_window(installed: Installed, source: str) -> None:
    """The window saves a place among the recent ones once a helper process has read it."""
    saved = installed.home / "config" / "window.json"
    process = installed.start(WINDOW, f"{source}/0.jsonl.gz")
    wait_for(lambda: saved.exists() and b"0.jsonl.gz" in saved.read_bytes(), process)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help=f"the folder that holds {COMMAND} and {WINDOW}")
    parser.add_argument("--no-window", action="store_true", help="try the command line alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work:
        installed, source = Installed(arguments.programs.absolute(), Path(work)), "données 語"
        rows = write_corpus(installed.work / source)
        missing = untried(smoke_python.registries(installed))
        assert not missing, f"Add a trial to packaging/smoke_*.py for {missing}."
        try_commands(installed, source, rows)
        smoke_steps.try_steps(installed)
        smoke_formats.try_formats(installed)
        smoke_stores.try_stores(installed)
        smoke_python.try_python(installed, source, len(rows))
        try_completion(installed)
        try_a_kill(installed, source, rows)
        if not arguments.no_window:
            try_the_window(installed, source)
    print("All passed.")


if __name__ == "__main__":
    main()
