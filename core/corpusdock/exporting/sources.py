"""The rows of an export, after its steps: from a corpus, from a query, or from what a program holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corpusdock.base.control import current
from corpusdock.base.errors import Damaged, UsageError
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import MIB
from corpusdock.corpus.corpus import Corpus
from corpusdock.corpus.rows.known_bounds import read_possible_blocks
from corpusdock.formats.base import Block, Damage, Reading
from corpusdock.formats.schema.shapes import conform, empty_table, join_rows, shape_of_table
from corpusdock.steps.base import Step
from corpusdock.steps.batch import Batch
from corpusdock.steps.engine import Pipeline, keeps_columns

if TYPE_CHECKING:
    from corpusdock.queries.query import Answer

_SCANNED_FOR_A_COLUMN_BYTES = 256 * MIB


class Source(ABC):
    corpora: Sequence[Corpus] = ()
    skipped: Sequence[Damage] = ()

    @abstractmethod
    def tables(self, steps: Sequence[Step], *, as_json: bool) -> Iterator[pa.Table]:
        """Yield an empty table of the output's columns, and then its rows. With `as_json`, they may be `LINES`."""

    def widen(self) -> bool:
        """After a `Misfit`, find the schema of every row. Return whether `tables` can then be called again."""
        return False


def _finished(pipeline: Pipeline, batch: Batch) -> pa.Table:
    pipeline.run(pipeline.main, batch)
    table = pipeline.output_columns(batch)
    return pipeline.finish(table if batch.kept is None else table.take(batch.kept)).table


@dataclass
class CorpusSource(Source):
    corpus: Corpus
    skip_bad_rows: bool
    skip_bad_files: bool
    progress: Callable[[int, int], None] | None
    skipped: list[Damage] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.corpora = [self.corpus]
        self.files = self.corpus.files()[self.corpus.split]
        self.size_bytes = sum(file.entry.size_bytes for file in self.files)

    def _pipeline(self, steps: Sequence[Step], as_json: bool) -> Pipeline:
        lines = as_json and keeps_columns(steps) and all(file.format == "jsonl" for file in self.files)
        # Lines that no step looks into need no schema.
        schema = pa.schema([]) if lines and not steps else self.corpus.schema
        try:
            return Pipeline(steps, schema, passes_lines=lines)
        except UsageError:
            # A column may be in rows that the sample missed. Looking is worth it unless a typo would cost minutes.
            if self.size_bytes > _SCANNED_FOR_A_COLUMN_BYTES:
                raise
        return Pipeline(steps, self.corpus.scan_schema(), passes_lines=lines)

    def tables(self, steps: Sequence[Step], *, as_json: bool) -> Iterator[pa.Table]:
        pipeline = self._pipeline(steps, as_json)
        yield empty_table(pipeline.output_schema)

        def process(block: Block) -> tuple[pa.Table, Sequence[Damage], int]:
            batch = pipeline.join([pipeline.decode(block, pipeline.main)])
            return _finished(pipeline, batch), batch.damage, block.stored_bytes

        where = pipeline.condition(pipeline.main)
        reading = Reading(columns=None if pipeline.passes_lines else pipeline.columns, where=where)
        blocks = read_possible_blocks(self.corpus.place.store, self.files, reading)
        self.skipped, done_bytes = [], 0
        for table, damage, stored_bytes in ordered_map(process, blocks, cores()):
            current().check()
            for fault in damage:
                if not fault.is_skipped(bad_rows=self.skip_bad_rows, bad_files=self.skip_bad_files):
                    raise Damaged(str(fault), remedy=f"To go on without it, use {fault.remedy}.")
                self.skipped.append(fault)
            if self.progress:
                self.progress(done_bytes := done_bytes + stored_bytes, self.size_bytes)
            yield table

    def widen(self) -> bool:
        before = self.corpus.schema
        return bool(self.corpus.scan_schema(self.progress) != before)


class HeldSource(Source):
    """Rows that can be read once, such as an Arrow table or a data frame."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows

    def _tables(self) -> Iterator[pa.Table]:
        from corpusdock.sharding.plan.in_memory import tables_of

        if isinstance(self.rows, list) and self.rows and all(isinstance(table, pa.Table) for table in self.rows):
            schema = join_rows(map(shape_of_table, self.rows)).schema()
            return (conform(table, schema) for table in self.rows)
        return tables_of(self.rows)

    def tables(self, steps: Sequence[Step], *, as_json: bool) -> Iterator[pa.Table]:
        tables = self._tables()
        first = next(tables)
        pipeline = Pipeline(steps, first.schema)
        yield empty_table(pipeline.output_schema)
        for table in chain([first], tables):
            current().check()
            yield _finished(pipeline, pipeline.join([Batch.of(conform(table, first.schema))])) if steps else table


class AnswerSource(HeldSource):
    rows: "Answer"

    def __init__(self, answer: "Answer") -> None:
        super().__init__(answer)
        self.corpora = answer.corpora

    def _tables(self) -> Iterator[pa.Table]:
        with self.rows as answer:
            yield answer.first_table()
            yield from answer

    def widen(self) -> bool:
        before = [corpus.schema for corpus in self.corpora]
        if [corpus.scan_schema() for corpus in self.corpora] == before:
            return False
        self.rows = self.rows.again()
        return True
