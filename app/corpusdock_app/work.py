"""What the window asks of the core. All of this runs in the helper process, and returns plain values."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import corpusdock as cd


@dataclass(frozen=True)
class Item:
    name: str
    url: str
    size_bytes: int | None


@dataclass(frozen=True)
class Opened:
    url: str
    format: str
    splits: list[str]
    split: str


@dataclass(frozen=True)
class Cells:
    columns: list[str]
    rows: list[tuple[str | None, ...]]
    damage: list[str]


def list_folder(url: str) -> Iterator[list[Item]]:
    """Yield the entries of the folder at `url`, or of the folder that holds the file there."""
    place = cd.locate(url)
    store, path = place.store, place.path
    if store.stat(path).kind == "file":
        path = path.rpartition("/")[0] or "/" * (not store.remote)
    parent = path.rpartition("/")[0] or "/" * (not store.remote)
    yield [Item("..", store.url(parent), None)] if parent != path else []
    entries = (entry for entry in cd.ls(store.url(path)) if not entry.name.startswith("."))
    while page := list(islice(entries, 500)):
        yield [Item(e.name, store.url(e.path), e.size_bytes if e.kind == "file" else None) for e in page]


@lru_cache(maxsize=8)
def _corpus(url: str) -> "cd.Corpus":
    return cd.open(url)


def open_corpus(url: str) -> Opened:
    _corpus.cache_clear()
    corpus = _corpus(url)
    return Opened(corpus.url, corpus.format, corpus.splits, corpus.split)


def read_rows(url: str, split: str, start: int, count: int) -> Cells:
    page = _corpus(url).select(split=split).page(start, count)
    rows = list(zip(*map(cd.cells, page.table.columns), strict=True))
    return Cells(page.table.column_names, rows, [str(damage) for damage in page.damage])


def estimate(url: str, options: dict[str, Any]) -> str:
    found = cd.estimate(_corpus(url), **options)
    return (
        f"{found.rows.as_count().capitalize()} rows in {found.download_bytes.as_size()}, "
        f"{found.expanded_bytes.as_size()} as Arrow. Sharding writes {found.output_bytes.as_size()} and needs "
        f"{found.peak_bytes.as_size()} of the {cd.format_size(found.free_bytes)} free, "
        f"so it {'fits' if found.fits else 'does not fit'}."
    )


def start_job(kind: str, source: str, destination: str, options: dict[str, Any]) -> str:
    return {"copy": cd.copy, "shard": cd.shard}[kind](source, destination, **options).id


def steer_job(job_id: str, action: str) -> None:
    getattr(cd.get_job(job_id), action)()


def watch_jobs() -> Iterator[list["cd.JobStatus"]]:
    shown = None
    while True:
        if (statuses := cd.list_jobs()) != shown:
            yield (shown := statuses)
        time.sleep(0.25)


def sample_corpus() -> str:
    return cd.sample_corpus()
