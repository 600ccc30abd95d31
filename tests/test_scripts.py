import os
import shutil
import subprocess

import pytest


@pytest.mark.skipif(os.name == "nt", reason="the scripts are for bash")
def test_run_finds_its_checkout_through_a_chain_of_links(tmp_path, pytestconfig):
    (scripts := tmp_path / "a checkout" / "scripts").mkdir(parents=True)
    shutil.copy(pytestconfig.rootpath / "scripts" / "run", scripts)
    # The real environment, but for its installing.
    environment = (pytestconfig.rootpath / "scripts" / "environment.sh").read_text()
    (scripts / "environment.sh").write_text(environment + "python_environment() { :; }\n")
    (programs := scripts.parent / ".venv" / "bin").mkdir(parents=True)
    (programs / "corpusdock").write_text('#!/bin/sh\necho "$PWD" "$@"\n')
    (programs / "corpusdock").chmod(0o755)
    (tmp_path / "first").symlink_to("a checkout/scripts/run")
    (tmp_path / "bin").mkdir()
    (link := tmp_path / "bin" / "second").symlink_to("../first")
    assert subprocess.check_output([link, "info"], cwd=tmp_path, text=True) == f"{tmp_path} info\n"
