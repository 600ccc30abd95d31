"""The names and sizes of a split's files."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import corpusdock as cd
from corpusdock_app.view.work import Handle, corpus_of

_BARS = 160
_FILES_AT_ONCE = 2000
_MOST_UNASSIGNED = 2000

FileRow = tuple[str, int | None, int | None]
"""A name, its bytes (None for a file in no split), and its rows where they are known without reading it."""


@dataclass(frozen=True)
class Overview:
    summary: str
    bars: list[tuple[str, int]]
    files_a_bar: int
    count: int


@dataclass(frozen=True)
class Unassigned:
    names: list[str]
    total: int


def files(handle: Handle) -> Iterator[Overview | list[FileRow] | Unassigned]:
    corpus = corpus_of(handle)
    found = [(corpus.root.relative(f.entry), f.entry.size_bytes, f.rows) for f in corpus.files()[corpus.split]]
    sizes, size = [size for _, size, _ in found] or [0], cd.format_size
    step = max(-(-len(found) // _BARS), 1)

    def bar(start: int) -> tuple[str, int]:
        part = sizes[start : start + step]
        if step == 1:
            return f"{found[start][0]}\n{size(part[0])}", part[0]
        return f"Files {start + 1:,} to {start + len(part):,}\n{size(min(part))} to {size(max(part))}", max(part)

    summary = f"1 file of {size(sizes[0])}"
    if len(found) != 1:
        summary = f"{len(found):,} files, {size(sum(sizes))} in all"
        summary += f"  ·  smallest {size(min(sizes))}, median {size(median(sizes))}, largest {size(max(sizes))}"
    yield Overview(summary, [bar(start) for start in range(0, len(found), step)], step, len(found))
    for start in range(0, len(found), _FILES_AT_ONCE):
        yield list(found[start : start + _FILES_AT_ONCE])
    names = corpus.unassigned
    yield Unassigned(names[:_MOST_UNASSIGNED], len(names))
