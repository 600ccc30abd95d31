"""The `corpusdock-app` command."""

import argparse
import sys
from importlib.util import find_spec

import corpusdock as cd
from corpusdock_app import helper


def main() -> None:
    cd.run_role()
    if sys.argv[1:] == [helper.FLAG]:
        helper.serve()
    parser = argparse.ArgumentParser(prog="corpusdock-app", description="Open the Corpusdock window.")
    parser.add_argument(
        "urls", nargs="*", metavar="URL", help="a path, s3://bucket/prefix or a Hub address; a tab for each"
    )
    parser.add_argument("--version", action="version", version=f"Corpusdock {cd.__version__}")
    arguments = parser.parse_args()
    if not (find_spec("PySide6") and find_spec("qtawesome")):
        sys.exit(f"The window needs Qt and some other libraries. {cd.extra_advice('app')}")
    from corpusdock_app.application import run

    sys.exit(run(arguments.urls))


if __name__ == "__main__":
    main()
