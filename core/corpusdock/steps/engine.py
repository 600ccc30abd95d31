"""The one engine that runs steps, for jobs, estimates, previews and streams.

It works out which passes over a source the steps need, and which columns each pass reads. A *survey* is a pass that
only collects keys, for corpus steps, quotas and exact holdouts. It ends in a saved verdict on every row, so that no
later pass has to run a filter again. The main pass comes last. Where rows wait on disk, for a shuffle or as a holdout,
they do so between the main pass and `finish`, with only the columns that `finish` needs.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from corpusdock.base.errors import CorpusdockError, UsageError
from corpusdock.corpus.rows.access import choose
from corpusdock.formats import stored
from corpusdock.formats.base import LINE, LINES, Block, Rows
from corpusdock.formats.conditions import Condition
from corpusdock.formats.joining import decode_jointly
from corpusdock.formats.schema.dictionaries import without_unused_values
from corpusdock.formats.schema.shapes import empty_table, without_views
from corpusdock.steps import verdicts
from corpusdock.steps.base import CorpusStep, OrderStep, RowStep, Step
from corpusdock.steps.batch import Batch
from corpusdock.steps.holdout import Holdout, places
from corpusdock.steps.quota import Quota
from corpusdock.steps.row_key import both
from corpusdock.steps.shuffle import Shuffle
from corpusdock.steps.tokens.pack import Pack
from corpusdock.steps.tokens.tokenize import UsesTokenizer
from corpusdock.steps.where import Where

S = TypeVar("S", bound=Step)
Columns = list[str] | None
"""None stands for every column, including any that the schema does not have yet."""
Keyed = CorpusStep | Holdout | Quota
"""The steps for which a survey collects keys."""


@dataclass(frozen=True)
class Pass:
    """One reading of the source. Steps are given by their numbers."""

    steps: Sequence[int]
    """Run on each batch, in order."""
    keyed: Sequence[int]
    """The steps whose keys are collected after `steps` have run. Only a survey has any."""
    columns: Columns
    """The source's columns that it decodes."""
    with_lines: bool = False
    """Whether each row also has its JSON line, in the column `LINE`."""
    decided: int = 0
    """An earlier pass has judged and counted the rows of the steps before this one."""


def keeps_columns(steps: Sequence[Step]) -> bool:
    """Return whether none of these steps changes columns. They may drop rows."""
    return not any(isinstance(step, RowStep) and step.changes_columns for step in steps)


def first_of(steps: Sequence[Step], kind: type[S]) -> S | None:
    return next((step for step in steps if isinstance(step, kind)), None)


def drops_rows(step: Step) -> bool:
    return step.drops_rows if isinstance(step, RowStep) else isinstance(step, CorpusStep | Quota)


def needs_survey(steps: Sequence[Step], *, small_source: bool) -> bool:
    """A small source is surveyed even for fractions, where chance would otherwise show in the holdouts' sizes."""
    holdout = first_of(steps, Holdout)
    exact = holdout and (holdout.needs_counts or (small_source and not any(step.adds_rows for step in steps)))
    return bool(exact) or any(isinstance(step.as_run(), CorpusStep | Quota) for step in steps)


@contextmanager
def blamed(step: Step) -> Iterator[None]:
    """Say which step a mistake is in, so that a recipe can give its line."""
    try:
        yield
    except CorpusdockError as error:
        error.culprit = error.culprit or step
        raise


class Pipeline:
    """Steps, bound to the schema of one source. Those that do not cover the source keep their numbers, and do nothing.

    With `passes_lines`, the output is the source's own JSON lines, and only the columns that steps read are parsed.
    `same_columns` makes every pass read the same columns. That is needed where damage is skipped, since damage in one
    column takes a whole row away. With `rejects`, dropped rows are wanted too, and whole.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        schema: pa.Schema,
        *,
        source: str = "",
        passes_lines: bool = False,
        small_source: bool = False,
        same_columns: bool = False,
        rejects: bool = False,
        check: bool = True,
    ) -> None:
        """Unless `check` is false, raise `UsageError` if the steps do not suit each other or the source."""
        surveyed = needs_survey(steps, small_source=small_source)
        check_order(steps, surveyed)
        self.schema, self.source, self.passes_lines = schema, source, passes_lines
        self.schemas = [schema]
        """What goes into each step, and what comes out of the last."""
        for step in steps:
            before = self.schemas[-1]
            self.schemas.append(schema_after(step, before, check=check) if step.covers(source) else before)
        self.steps = steps = [step.as_run() for step in steps]
        self.holdout, self.shuffle, self.pack = (
            first_of(steps, Holdout),
            first_of(steps, Shuffle),
            first_of(steps, Pack),
        )
        output: Columns = [] if passes_lines else self.pack.columns(self.schemas[-1].names) if self.pack else None
        self.finished_schema = LINES if passes_lines else choose(self.schemas[-1], output)
        """Of the tables that `finish` gives."""
        self.output_schema = self.pack.packed_schema(self.finished_schema) if self.pack else self.finished_schema
        self.moves_rows = any(drops_rows(step) or isinstance(step, Holdout | Shuffle) for step in steps)

        numbers = range(len(steps))
        # By `finish`, rows of several sources may have been mixed, and no row is dropped any more.
        self._finish_at = 1 + max((n for n in numbers if _comes_before_finish(steps[n])), default=-1)
        self._output_columns = self._needed(numbers[self._finish_at :], output) or None
        columns = self._needed(numbers, output)
        if columns == [] and not passes_lines:
            columns = schema.names[:1]
        dropping = [n for n in self._covering(numbers) if rejects and drops_rows(steps[n])]
        reviewed = range(1 + max(dropping, default=-1))
        self.columns = both(columns, self._needed(reviewed, [], whole_rejects=True))
        """All that is read of the source."""
        columns = self.columns if same_columns else columns

        self.surveys: list[Pass] = []
        decided = 0
        for group in _keyed_groups(steps) if surveyed else ():
            self.surveys.append(
                replace(self._survey(self._to_run(decided, group.start), group, same_columns), decided=decided)
            )
            decided = group.stop
        main = self._to_run(decided, self._finish_at)
        # The columns read affect block boundaries, and so the shards. Read fewer only when JSON lines pass through.
        self.main = Pass(main, (), self._needed(main, output) if passes_lines else columns, passes_lines, decided)
        self.trial = Pass(self._covering(range(self._finish_at)), (), columns, passes_lines)
        """Every step before `finish` in one pass, for a sample."""
        self.review = Pass(self._covering(reviewed), (), self.columns, passes_lines and same_columns)
        """Every step that leads up to a dropped row, to write the rejects."""
        self.all_decided = not any(drops_rows(steps[n]) for n in numbers[decided:])
        """Whether the verdicts name every row that is dropped."""

    def _covering(self, numbers: Sequence[int]) -> list[int]:
        return [n for n in numbers if self.steps[n].covers(self.source)]

    def _to_run(self, decided: int, stop: int) -> list[int]:
        """Of the steps before `decided`, only those that change columns or repeat rows have to be run again."""
        numbers = self._covering(range(stop))
        return [n for n in numbers if n >= decided or self.steps[n].adds_rows or not keeps_columns([self.steps[n]])]

    def _survey(self, numbers: list[int], group: range, same_columns: bool) -> Pass:
        keyed = [n for n in group if isinstance(self.steps[n], Keyed)]
        if same_columns or not self.schema.names:
            return Pass(numbers, keyed, self.columns, self.passes_lines)
        columns = self._needed([*numbers, *keyed], [])
        # Rows can be counted only if some column is read.
        return Pass(numbers, keyed, choose(self.schema, self.columns or None).names[:1] if columns == [] else columns)

    def _needed(self, numbers: Sequence[int], wanted: Columns, *, whole_rejects: bool = False) -> Columns:
        """Return the columns that must go into these steps, for `wanted` to come out of them."""
        for number in reversed(self._covering(numbers)):
            step, names = self.steps[number], self.schemas[number].names
            passed = step.kept_columns(names) if isinstance(step, RowStep) else None
            if wanted is None and isinstance(step, RowStep) and not step.keeps_unknown_columns(names):
                wanted = passed
            if wanted is not None:
                wanted = [name for name in wanted if name in names and (passed is None or name in passed)]
            wanted = None if whole_rejects and drops_rows(step) else both(wanted, step.columns(names))
        return wanted

    def condition(self, stage: Pass) -> Condition | None:
        """Return what lets readers leave out the rows that a pass's first step would drop."""
        first = self.steps[stage.steps[0]] if stage.steps else None
        # A survey saves a verdict on every row.
        if self.surveys or not isinstance(first, Where):
            return None
        from corpusdock.queries.conditions import condition_of

        return condition_of(first.condition, self.schema)

    def _rows(self, stage: Pass, block: Block) -> Rows:
        decode = block.with_lines if stage.with_lines else block.decode
        return decode(choose(self.schema, stage.columns), partial=stage.columns is not None)

    def decode(self, block: Block, stage: Pass) -> Batch:
        return _batch_of(self._rows(stage, block))

    def decode_all(self, blocks: Sequence[Block], stage: Pass) -> tuple[Batch, list[tuple[int, int]]]:
        """Return blocks as one batch, and how many rows of each were decoded and how many were left unread."""
        decoded = list(decode_jointly(blocks, partial(self._rows, stage)))
        sizes = [(count, rows.skipped) for rows, counts in decoded for count in counts]
        return self.join([_batch_of(rows) for rows, _ in decoded]), sizes

    def join(self, batches: Sequence[Batch]) -> Batch:
        """Return batches that have just been decoded as one."""
        # The first table gives the fields' metadata, and one that stands for unread rows has none.
        read = [batch for batch in batches if not batch.unread_rows] or batches
        table = pa.concat_tables([batch.table for batch in read])
        table = _cast(table, without_views(table.schema)) if self.moves_rows else table
        joined = Batch.of(table, [damage for batch in batches for damage in batch.damage])
        joined.unread_rows = sum(batch.unread_rows for batch in batches)
        joined.stored = stored.joined([batch.stored for batch in batches])
        return joined

    def run(self, stage: Pass, batch: Batch, *, draws_holdouts: bool = False) -> None:
        """Run a pass's steps on a batch. `draws_holdouts` says that it is of the split that holdouts come from."""
        if draws_holdouts and self.holdout and batch.places is None:
            batch.places = np.full(batch.table.num_rows, len(self.holdout.splits))
        for number in stage.steps:
            step = self.steps[number]
            if isinstance(step, RowStep):
                batch.apply(step, number, again=number < stage.decided)
            elif isinstance(step, Quota) and batch.verdicts is not None:
                batch.repeat(number, verdicts.copies(batch.verdicts[batch.indexes]))
            elif isinstance(step, Holdout) and batch.places is not None and batch.verdicts is None:
                batch.places[batch.indexes] = places(step.keys(batch.read_by(step)), step.likely_bounds())

    def output_columns(self, batch: Batch) -> pa.Table:
        """Return the columns of a batch that `finish` needs. Rows that have been dropped are still among them."""
        columns = [LINE] if self.passes_lines else self._output_columns
        return batch.table if columns is None else batch.table.select(columns)

    def finish(self, table: pa.Table) -> Batch:
        """Run the remaining row steps, which keep every row. The table is then ready to be packed or written."""
        batch = Batch.of(table)
        for number in range(self._finish_at, len(self.steps)):
            if isinstance(step := self.steps[number], RowStep):
                batch.apply(step, number)
        if self.pack:
            batch.table = batch.table.select(self.finished_schema.names)
        if self.moves_rows and batch.table.column_names == self.finished_schema.names:
            batch.table = _cast(batch.table, self.finished_schema)
        if self.moves_rows:
            batch.table = without_unused_values(batch.table)
        return batch


def _batch_of(rows: Rows) -> Batch:
    return replace(Batch.of(rows.table, rows.damage), unread_rows=rows.skipped, stored=rows.stored)


def _comes_before_finish(step: Step) -> bool:
    return drops_rows(step) or isinstance(step, Holdout) or bool(step.sources)


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    return table if table.schema == schema else table.cast(schema)


def schema_after(step: Step, schema: pa.Schema, *, check: bool) -> pa.Schema:
    with blamed(step):
        if check:
            step.as_run().check(schema)
        if not (isinstance(step, RowStep) and step.changes_columns):
            return schema
        batch = Batch.of(empty_table(schema))
        batch.apply(step)
        return batch.table.schema


def _keyed_groups(steps: Sequence[Step]) -> list[range]:
    """Return the runs of neighbouring steps whose keys can be collected in one survey."""
    groups: list[range] = []
    end = None
    for number, step in enumerate(steps):
        if isinstance(step, Keyed):
            groups.append(range(groups.pop().start if end == number else number, number + 1))
        if isinstance(step, Keyed) or (isinstance(step, Shuffle) and end == number):
            end = number + 1
    return groups


def _tokenises_the_text_of(earlier: Step, step: Step) -> bool:
    makes_ids = isinstance(earlier, UsesTokenizer) and earlier.makes_ids
    same_rows = not step.sources or any(map(earlier.covers, step.sources))
    return makes_ids and same_rows and getattr(earlier, "column", None) == getattr(step, "column", None)


def check_order(steps: Sequence[Step], surveyed: bool) -> None:
    for number, step in enumerate(steps):
        with blamed(step):
            if isinstance(step, Shuffle | Pack) and step.sources:
                raise UsageError(f"The step {step.name} takes the rows of every source, so it cannot have sources.")
            for earlier in steps[:number]:
                if isinstance(earlier, Pack) or (isinstance(earlier, OrderStep) and type(earlier) is type(step)):
                    raise UsageError(f"The step {step.name} cannot come after {earlier.name}.")
                if step.name == "redact" and _tokenises_the_text_of(earlier, step):
                    raise UsageError(
                        f"The step redact cannot come after {earlier.name}, since the ids would keep what it removes. "
                        "Put it earlier. To drop rows by their tokens first, use count_tokens."
                    )
                if earlier.adds_rows and surveyed and isinstance(step.as_run(), Keyed):
                    raise UsageError(
                        f"The step {step.name} cannot come after {earlier.name}, which makes several rows of one. Put "
                        "it earlier, or run it on the output as a second job."
                    )
            if number > verdicts.LAST_KEYED_STEP and isinstance(step.as_run(), Keyed):
                raise UsageError(f"The step {step.name} has to be among the first {verdicts.LAST_KEYED_STEP}.")
