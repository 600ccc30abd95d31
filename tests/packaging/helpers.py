import subprocess
import sys
from pathlib import Path

import corpusdock as cd
from tests.support.corpora import documents, jsonl
from tests.support.peers import load_dataset

ROOT = Path(__file__).parents[2]


def run(*command, status=0, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, encoding="utf-8", check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def built(ending):
    (path,) = (ROOT / "dist").glob(f"corpusdock[-_]{cd.__version__}[-_]*{ending}")
    return path


def smoke(programs, *options):
    run(sys.executable, ROOT / "packaging" / "smoke.py", programs, *options)


def main_job(program, s3, hub, folder):
    """Shard from S3 to the Hub, and have `datasets` read the result."""
    rows = documents(2_000)
    run(program, "shard", s3.put({"a.jsonl.gz": jsonl(rows, "gzip")}), hub.url, "--to", "parquet", cwd=folder)
    assert load_dataset(hub.repo_id) == {"train": rows}
