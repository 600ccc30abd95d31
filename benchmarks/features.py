"""Each feature as a whole process, through the library and the command line, on a small corpus and a large one.

python -m benchmarks.features [FEATURE...] [--small 2MB] [--size 250MB]

The corpus is chats as JSON Lines, on which nothing was tuned. `benchmarks.window` times the window.
"""

import argparse
import shutil
import sys

import corpusdock as cd
from benchmarks.corpora import corpus
from benchmarks.harness import measure, print_table, warm, workspace
from tests.support.commands import PROGRAM

_STEPS = ["where: id % 10 > 0", "dedup: messages", {"holdout": {"test": "1%"}}, "shuffle"]
# The command's arguments, and the same call. Both run in the workspace, where `source` is the corpus.
FEATURES = {
    "info": ("info source", "cd.open('source').info()"),
    "rows": ("rows source -n 100", "cd.open('source').rows(0, 100)"),
    "index": ("index source", "cd.open('source').index()"),
    "stats": ("stats source", "cd.stats(cd.open('source'))"),
    "search": ("search source quokka", "list(cd.search(cd.open('source'), 'quokka'))"),
    "estimate": ("estimate source --to parquet", "cd.estimate('source', to='parquet')"),
    "preview": ("preview recipe.yaml", "cd.preview('recipe.yaml')"),
    "run": ("run recipe.yaml", "cd.run('recipe.yaml').wait()"),
    "export": ("export source out/all.parquet", "cd.export('source', 'out/all.parquet')"),
    "verify": ("verify shards", "cd.verify('shards')"),
    "diff": ("diff source shards --key id", "cd.diff('source', 'shards', key='id')"),
    "drop": ("drop out --where id=7 --yes", "cd.drop('out', 'id=7').wait()"),
    "copy": ("copy source out", "cd.copy('source', 'out').wait()"),
}


def _seconds(folder, name, command):
    for made in ("out", "fresh-home"):
        shutil.rmtree(folder / made, ignore_errors=True)
    if name == "drop":
        shutil.copytree(folder / "shards", folder / "out")
    elif name == "export":
        (folder / "out").mkdir()
    return measure(command, env={"CORPUSDOCK_HOME": str(folder / "fresh-home")}, cwd=folder).seconds


def _prepared(folder, size_bytes):
    folder.mkdir()
    shutil.copytree(corpus("chat", size_bytes), folder / "source")
    warm(folder / "source")
    cd.shard(folder / "source", folder / "shards", shard_size="32MB").wait()
    cd.Recipe({"chats": folder / "source"}, _STEPS, {"url": folder / "out"}).save(folder / "recipe.yaml")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features", nargs="*", help=", ".join(FEATURES))
    parser.add_argument("--small", type=cd.parse_size, default="2MB")
    parser.add_argument("--size", type=cd.parse_size, default="250MB")
    given = parser.parse_args()
    sizes = given.small, given.size
    with workspace() as workplace:
        folders = [_prepared(workplace / str(size), size) for size in sizes]

        def row(name):
            arguments, call = FEATURES[name]
            commands = [*PROGRAM, *arguments.split()], [sys.executable, "-c", f"import corpusdock as cd; {call}"]
            return [f"`{name}`", *(f"{_seconds(folder, name, one):.2f}" for folder in folders for one in commands)]

        header = [f"{way}, {cd.format_size(size)}" for size in sizes for way in ("Command", "Library")]
        print_table(["Seconds", *header], map(row, given.features or FEATURES))


if __name__ == "__main__":
    main()
