"""Running the peers' own clients, in a process that reads the test's environment afresh."""

import json
import subprocess
import sys
import textwrap

_PRELUDE = "import json, sys\n"
_DATASETS = "import datasets\ndatasets.config.USE_PARQUET_EXPORT = False\n"


def peer(code, *arguments, python=sys.executable):
    """Run `code`, and return the value that it leaves in `result`."""
    code = textwrap.dedent(code)
    script = _PRELUDE + _DATASETS * ("datasets." in code) + code + "\nprint('\\n' + json.dumps(result))"
    done = subprocess.run(
        [str(python), "-c", script, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def load_dataset(name):
    """Return the rows of each split, as `datasets.load_dataset` reads them."""
    return peer("result = {k: v.to_list() for k, v in datasets.load_dataset(sys.argv[1]).items()}", name)
