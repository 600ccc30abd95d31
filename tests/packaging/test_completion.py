"""Pressing Tab in real shells, set up with the lines that the manual gives."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.packaging.helpers import ROOT
from tests.support.commands import PROGRAM
from tests.support.waiting import wait_until

pty = pytest.importorskip("pty")

PROFILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
COMPLETED = {
    "doc": "doctor",
    "hub wh": "hub whoami",
    "jobs res": "jobs resume",
    "shard a b --shu": "shard a b --shuffle",
    "rows da": "rows data.jsonl",
    "rows two": "rows two words.jsonl",
    "copy s3://bucket/in da": "copy s3://bucket/in data.jsonl",
    "shard a b --tokenizer da": "shard a b --tokenizer data.jsonl",
}


def profile(shell):
    manual = (ROOT / "docs/command-line.md").read_text("utf-8")
    (line,) = re.findall(rf"`([^`]*--show-completion {shell}[^`]*)`", manual)
    return "autoload compinit; compinit -u\n" * (shell == "zsh") + line.replace("\\|", "|")


@pytest.mark.parametrize("shell", PROFILES)
def test_tab_completes(tmp_path, shell):
    if not (shutil.which(shell) and shutil.which("setsid")):
        pytest.skip(f"needs {shell} and setsid")
    program = tmp_path / "corpusdock"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(PROGRAM)} "$@"\n')
    program.chmod(0o755)
    # Without its folder of completions, fish starts a background job that reads every man page.
    for folder in (".config/fish", ".local/share/fish/generated_completions"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / PROFILES[shell]).write_text(profile(shell))
    for name in ("data.jsonl", "two words.jsonl", "lines"):
        (tmp_path / name).touch()
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}", "TERM": "dumb", "LANG": "C.UTF-8"}
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(["setsid", "--ctty", shell, "-i"], cwd=tmp_path, env=env, **streams)

    def lines():
        with suppress(BlockingIOError):
            os.read(keyboard, 1 << 16)
        return (tmp_path / "lines").read_text().splitlines()

    try:
        # Ctrl+A goes to the start of the line, so that the completed command is recorded and not run.
        os.write(keyboard, "".join(f"corpusdock {typed}\t\x01echo >>lines \n" for typed in COMPLETED).encode())
        wait_until(lambda: len(lines()) == len(COMPLETED), "every line")
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
    assert (tmp_path / "lines").read_text().splitlines() == [f"corpusdock {line}" for line in COMPLETED.values()]
