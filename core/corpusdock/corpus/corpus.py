"""A corpus, as the library presents it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from corpusdock.base.errors import NotFound, UsageError
from corpusdock.base.units import MIB, Figure
from corpusdock.corpus import access
from corpusdock.corpus.access import Page
from corpusdock.corpus.layout import Layout, discover
from corpusdock.corpus.sampling import take_sample
from corpusdock.formats.shapes import join_rows
from corpusdock.formats.slices import DataFile, Slice
from corpusdock.stores import Place, locate

_SCANNED_WHOLE_BYTES = 64 * MIB


@dataclass(frozen=True)
class SplitInfo:
    files: int
    size_bytes: int
    rows: Figure


@dataclass(frozen=True)
class Info:
    format: str
    configs: list[str]
    schema: pa.Schema
    splits: dict[str, SplitInfo]
    unassigned: list[str]
    """Data files that belong to no split."""


class Corpus:
    """The files at an address, pinned as they were listed. Use `corpusdock.open` to get one."""

    def __init__(self, place: Place, layout: Layout, config: str | None = None, split: str | None = None) -> None:
        self.place = place
        self._layout = layout
        self.config = _chosen("config", config, list(layout.configs), place.url) or next(iter(layout.configs))
        self.chosen_split = _chosen("split", split, self.splits, place.url)
        """None when no split was asked for: rows then come from `split`, and jobs take every split."""

    def __repr__(self) -> str:
        return f"<Corpus {self.url} ({self.format}), split {self.split!r}>"

    @property
    def url(self) -> str:
        return self.place.url

    @property
    def format(self) -> str:
        return self._layout.format

    @property
    def configs(self) -> list[str]:
        return list(self._layout.configs)

    @property
    def splits(self) -> list[str]:
        return list(self._layout.configs[self.config])

    @property
    def split(self) -> str:
        """The split that rows are read from."""
        return self.chosen_split or ("train" if "train" in self.splits else self.splits[0])

    @property
    def unassigned(self) -> list[str]:
        return self._layout.unassigned

    def select(self, *, config: str | None = None, split: str | None = None) -> "Corpus":
        """Return another part of the same listing."""
        return Corpus(self.place, self._layout, config or self.config, split)

    def files(self) -> Mapping[str, Sequence[DataFile]]:
        """Return the files of the chosen split, or of every split, in row order."""
        splits = self._layout.configs[self.config]
        return {self.chosen_split: splits[self.chosen_split]} if self.chosen_split else splits

    @property
    def _files(self) -> Sequence[DataFile]:
        return self._layout.configs[self.config][self.split]

    @cached_property
    def schema(self) -> pa.Schema:
        """The split's columns. For a large corpus they come from a sample, and a later row may widen them."""
        store, files = self.place.store, self._files
        if sum(file.entry.size_bytes for file in files) <= _SCANNED_WHOLE_BYTES:
            return access.scan_shape(store, map(Slice, files)).schema()
        return take_sample(store, files).shape().schema()

    def page(self, start: int = 0, count: int = 10, columns: Sequence[str] | None = None) -> Page:
        """Return the sound rows from `start`, with any damage met on the way instead of an error."""
        if start < 0 or count < 0:
            raise UsageError("The first row and the number of rows cannot be negative.")
        page = access.read_page(self.place.store, self._files, start, count, columns)
        self._check_columns(page.table.schema, columns)
        return page

    def pages(self, start: int = 0, columns: Sequence[str] | None = None) -> Iterator[Page]:
        """Yield every row from `start` on. A later page may have a wider schema."""
        for _, skip, rows in access.scan(self.place.store, self._files, start, access.Widening(columns)):
            self._check_columns(rows.table.schema, columns)
            yield Page(start, rows.table.slice(skip), rows.damage)
            start += rows.table.num_rows - skip

    def _check_columns(self, seen: pa.Schema, columns: Sequence[str] | None) -> None:
        if columns is not None and pa.null() in seen.types:
            access.choose(self.schema, columns)

    def rows(self, start: int = 0, count: int = 10, columns: Sequence[str] | None = None) -> pa.Table:
        """Return up to `count` rows from `start`, or raise `Damaged` if any there cannot be read."""
        return access.sound(self.page(start, count, columns))

    def batches(self, columns: Sequence[str] | None = None) -> pa.RecordBatchReader:
        """Stream the whole split in one schema."""
        schema = access.choose(self.schema, columns)
        tables = access.read_tables(self.place.store, self._files, schema, partial=columns is not None)
        return pa.RecordBatchReader.from_batches(schema, (batch for table in tables for batch in table.to_batches()))

    def info(self) -> Info:
        """Describe the chosen split, or every split, from metadata and a small sample."""
        splits, shapes = {}, []
        for name, files in self.files().items():
            sample = take_sample(self.place.store, files)
            shapes.append(sample.shape())
            rows = sample.rows(sample.tables(shapes[-1].schema()))
            splits[name] = SplitInfo(len(files), sum(file.entry.size_bytes for file in files), rows)
        return Info(self.format, self.configs, join_rows(shapes).schema(), splits, self.unassigned)


def _chosen(noun: str, name: str | None, names: list[str], url: str) -> str | None:
    if name is not None and name not in names:
        raise NotFound(f"{url} has no {noun} {name!r}. It has {', '.join(names)}.")
    return name


def open(
    url: "str | os.PathLike[str] | Corpus",
    *,
    config: str | None = None,
    split: str | None = None,
    connection: str | None = None,
) -> Corpus:
    """Open the file or folder at a local path, an s3:// address or an hf:// address."""
    if isinstance(url, Corpus):
        return url.select(config=config, split=split or url.chosen_split)
    place = locate(url, connection)
    return Corpus(place, discover(place), config, split)
