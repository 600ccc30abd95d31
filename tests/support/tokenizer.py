"""GPT-2's tokenizer: the one thing that tests fetch from beyond 127.0.0.1, once."""

import os
import subprocess
import sys
from pathlib import Path

_FOLDER = Path(__file__).parents[2] / ".tools" / "gpt2"
# Read before `isolate` replaces the environment.
_OUTSIDE = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"}
_FETCH = """
import sys, huggingface_hub
huggingface_hub.hf_hub_download("openai-community/gpt2", "tokenizer.json", local_dir=sys.argv[1])
"""


def gpt2():
    """Return the path of its tokenizer.json."""
    path = _FOLDER / "tokenizer.json"
    if not path.exists():
        subprocess.run([sys.executable, "-c", _FETCH, _FOLDER], env=_OUTSIDE, check=True)
    return path
