"""A corpus, as the library presents it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corpusdock.base.errors import Damaged, UsageError, announce
from corpusdock.base.units import Figure
from corpusdock.corpus.card_configs import card_features
from corpusdock.corpus.corpus_files import CorpusFiles
from corpusdock.corpus.finding.discovery import discover
from corpusdock.corpus.info import Info, describe
from corpusdock.corpus.notes import retyped_notes
from corpusdock.corpus.open_options import OpenOptions
from corpusdock.corpus.rows import access, schemas
from corpusdock.corpus.rows.access import Page, Position
from corpusdock.corpus.sampling.random_rows import random_rows
from corpusdock.formats.conditions import Condition
from corpusdock.formats.registry import ARCHIVES
from corpusdock.formats.slices import Slice
from corpusdock.stores import locate
from corpusdock.stores.base import join

if TYPE_CHECKING:
    from corpusdock.stream.plan import MixSource
    from corpusdock.stream.stream import Stream


Progress = Callable[[int, int], None]
"""Called with the bytes done and the bytes in all, from any thread."""


class Corpus(CorpusFiles):
    """The files at an address, pinned as they were listed. Use `corpusdock.open` to get one.

    A long listing goes on in the background. Until it has ended, `splits`, `format`, `row_count` and the rows at the
    start describe the files seen so far, and whatever needs every file waits. Threads may share a corpus.
    """

    def slices(self) -> list[tuple[Slice, int | None]]:
        """Cut the split into slices of a few megabytes, each with its row count where that is known.

        The same files always give the same slices. A compressed stream, a row group or a tar that may hold
        other tars is never cut.
        """
        return self._table().index.slices()

    @property
    def schema(self) -> pa.Schema:
        """The split's columns. For a large corpus they come from a sample, and a later row may widen them."""
        return self._table().schema_shape().schema()

    def scan_schema(self, progress: Progress | None = None) -> pa.Schema:
        """Find the schema that holds every row, and remember it for as long as the files stay the same."""
        table = self._table()
        total = table.index.size_bytes
        table.shape = schemas.whole_shape(table.store, table.files, lambda done: progress and progress(done, total))
        return table.shape.schema()

    @property
    def features(self) -> dict[str, dict[str, Any]]:
        """Each column as `datasets` would describe it, with label names and media kinds from the files or the card."""
        inventory = self._inventory()
        schema = self._table(inventory).schema_shape().schema()
        return schemas.described(schema, card_features(inventory.tree.card.metadata, self.config))

    @property
    def stated_features(self) -> dict[str, dict[str, Any]]:
        """`features` without the rows that finding a schema can take. Columns that nothing describes may be absent."""
        inventory = self._inventory()
        if schemas.is_declared(self.place.store, self._table(inventory).files):
            return self.features
        told = card_features(inventory.tree.card.metadata, self.config)
        # The files in an archive may state features of their own.
        return schemas.described(self.page(0, 100).table.schema, told) if told or self.format in ARCHIVES else {}

    @property
    def class_labels(self) -> dict[str, list[str]]:
        """The class names of each labelled column."""
        features = self.stated_features
        return {name: list(map(str, f["names"])) for name, f in features.items() if f.get("_type") == "ClassLabel"}

    def row_count(self) -> Figure:
        """Return the split's rows, from a little reading. An estimate improves as the index grows.

        While the listing goes on, it covers the files seen so far and is never exact.
        """
        inventory = self._inventory()
        figure = self._table(inventory).row_count()
        return figure if inventory.complete else replace(figure, high=2 * figure.high + 1)

    def index(self, progress: Progress | None = None, *, seekable: bool = True) -> int:
        """Count every row, so that any can be reached at once, and return how many. A cancelled count is kept.

        Without `seekable`, large compressed files get no seek index, and are counted in less than half the time.
        """
        return self._table().index.build(progress, seekable=seekable)

    def position(self, *, fraction: float | None = None, file: str | None = None) -> Position:
        """Return the place some way through the split, or at the start of a file, without counting what is before.

        `file` is a path from `root`, or from the store's root as in `DataFile.entry.path`.
        """
        if (fraction is None) == (file is None) or not 0 <= (fraction or 0) <= 1:
            raise UsageError("A position is either a file or a share of the split, from 0% to 100%.")
        table = self._table()
        if file is None:
            return table.at_fraction(fraction or 0)
        return table.at_file(file if table.holds(file) else join(self.root.path, file))

    def before(self, position: Position, rows: int) -> tuple[Position, int]:
        """Return a place up to `rows` earlier, and how many rows earlier it is: none only at the split's start.

        It counts one earlier part, which for CSV, tar or a compressed stream is a whole file.
        """
        if rows < 1:
            raise UsageError("The number of rows to go back must be at least 1.")
        table = self._table(self._inventory())
        return (table if table.holds(position.path) else self._table()).before(position, rows)

    def page(self, start: int | Position = 0, count: int = 10, columns: Sequence[str] | None = None) -> Page:
        """Return the sound rows from `start`, with any damage met on the way instead of an error.

        Row 0, and each `Page.next` after it, is read without waiting for the listing.
        """
        if (isinstance(start, int) and start < 0) or count < 0:
            raise UsageError("The first row and the number of rows cannot be negative.")
        inventory = self._inventory(whole=isinstance(start, int) and start > 0)
        if isinstance(start, Position) and not self._table(inventory).holds(start.path):
            inventory = self._inventory(whole=True)
        while True:
            with self._discovery.listing.held_back():
                self._table(inventory).settle_types(whole=False)
                page = self._table(inventory).page(start, count, columns)
            if inventory.complete or page.next:
                return self._table(inventory).checked(page, columns)
            inventory = self._discovery.after(inventory)

    def pages(
        self, start: int | Position = 0, columns: Sequence[str] | None = None, *, hint: Condition | None = None
    ) -> Iterator[Page]:
        """Yield every row from `start` on. A later page may have a wider schema.

        `hint` is for views. Rows that cannot meet it may be left unread, and are counted in `Page.skipped`.
        """
        self.announce()
        table = self._table()
        table.settle_types(whole=True)
        following: int | Position | None = start
        before = pa.schema([])
        try:
            while following is not None:
                page = table.checked(table.page(following, None, columns, hint), columns)
                following = page.next
                announce(retyped_notes(before, before := page.table.schema, page.start))
                if page.table.num_rows or page.damage or page.damage_before or page.skipped:
                    yield page
        finally:
            table.index.save()

    def rows(self, start: int | Position = 0, count: int = 10, columns: Sequence[str] | None = None) -> pa.Table:
        """Return up to `count` rows from `start`, or raise `Damaged` if any there or before cannot be read."""
        page = self.page(start, count, columns)
        for damage in page.damage_before:
            raise Damaged(f"{damage} The rows after it have no sure numbers; `page` returns them all the same.")
        return access.sound(page)

    def sample(self, count: int = 100, seed: int = 0, columns: Sequence[str] | None = None) -> Page:
        """Return random rows, in the split's order. The same files and seed give the same rows."""
        if count < 0:
            raise UsageError("The number of rows cannot be negative.")
        table = self._table()
        return table.checked(random_rows(table.store, table.files, count, seed, columns), columns)

    def batches(self, columns: Sequence[str] | None = None, *, quiet: bool = False) -> pa.RecordBatchReader:
        """Stream the whole split in `schema`. Raises `Damaged` or `Misfit` at the first row that prevents it.

        `quiet` is for a caller that has already called `announce`.
        """
        if not quiet:
            self.announce()
        schema = access.choose(self.schema, columns)
        tables = access.read_tables(self.place.store, self._table().files, schema, partial=columns is not None)
        return pa.RecordBatchReader.from_batches(schema, (batch for table in tables for batch in table.to_batches()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Let Polars, DuckDB, pandas and pyarrow take the corpus itself. Each call reads it afresh."""
        return self.batches().__arrow_c_stream__(requested_schema)

    def stream(self, **options: Any) -> "Stream":
        """Return the split's rows for training: dicts, or Arrow batches. `options` are those of `StreamOptions`."""
        from corpusdock.stream.options import StreamOptions
        from corpusdock.stream.stream import Stream

        chosen = StreamOptions.parse(**options)
        return Stream([self._as_mix_source()], chosen)

    def _as_mix_source(self) -> "MixSource":
        from corpusdock.stream.plan import MixSource
        from corpusdock.stream.reader_pool import RetryingControl

        RetryingControl().run(self.announce)
        table = self._table()
        return MixSource(self.url, self.root, table.files, RetryingControl().run(table.schema_shape))

    def to_datasets(self, columns: Sequence[str] | None = None) -> Any:
        """Return the split as a `datasets.IterableDataset` that reads it where it is, with a shard for each file."""
        from corpusdock.stream.to_datasets import iterable_dataset

        self.announce()
        schema, spec = access.choose(self.schema, columns), self.place.store.pinned()
        files = self._table().files
        return iterable_dataset(spec, files, schema, self.features, self.split, partial=columns is not None)

    def _repr_html_(self) -> str:
        from corpusdock.stream.to_datasets import notebook_table

        return notebook_table(f"{self.url} ({self.format}), split {self.split!r}", self.row_count(), self.page(0, 5))

    def info(self) -> Info:
        """Describe the chosen split, or every split, from metadata and a small sample."""
        tables = {name: self._table(split=name) for name in self.files()}

        return describe(self.format, self.configs, tables, self.unassigned, self.notes)


def open(
    url: "str | os.PathLike[str] | Corpus",
    *,
    config: str | None = None,
    split: str | None = None,
    connection: str | None = None,
    format: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    splits: bool = True,
    encoding: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Corpus:
    """Open the file, folder, glob or brace range at a local path, an s3:// address or an hf:// address.

    The address `-` is standard input.

    `format` reads files as that format, whatever their suffixes. The globs `include` and `exclude` choose among the
    files. Without `splits`, every file is in `train`. `encoding` is that of text files which are not UTF-8.
    `options` are for the reader, as in a card, such as `{"sep": ";", "header": None}`. They overrule the card.
    """
    chosen = OpenOptions.parse(
        format=format, include=include, exclude=exclude, splits=splits, encoding=encoding, options=options
    )
    if isinstance(url, Corpus):
        for name in chosen.keywords():
            raise UsageError(f"{url.url} is open already. Give `{name}` with its address.")
        return url.select(config=config, split=split or url.chosen_split)
    if url == "-":
        from corpusdock.corpus.standard_input import stored_input

        url = stored_input(chosen.encoding)
    place = locate(url, connection, must_exist=True)
    return Corpus(place, discover(place, chosen), config or place.config, split or place.split)
