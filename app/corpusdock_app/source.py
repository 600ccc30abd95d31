"""What a job is to read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """A corpus, or part of one. None leaves the choice to the core: every split, every column, every row."""

    url: str
    connection: str | None = None
    config: str | None = None
    split: str | None = None
    columns: tuple[str, ...] | None = None
    where: str | None = None
