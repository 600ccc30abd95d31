"""The `corpusdock` command."""

from corpusdock.base.process import keep_pandas_out, leave, run_role


def main() -> None:
    run_role()
    keep_pandas_out()
    from corpusdock.cli.main import run

    leave(run())


if __name__ == "__main__":
    main()
