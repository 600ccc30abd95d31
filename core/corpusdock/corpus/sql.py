"""DuckDB, shut in: it sees the Arrow data that it is handed, and nothing else."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb


def connect(**settings: str | int) -> "duckdb.DuckDBPyConnection":
    """Return a connection with no files, network, extensions or Python variables, and no way to turn them on."""
    import duckdb

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            **settings,
            "enable_external_access": False,
            "lock_configuration": True,
        }
    )
