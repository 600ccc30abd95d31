"""The contract for a step: one thing that is done to rows, such as a filter, dedup or tokenising.

A step's fields are its options, each declared with `Meta(description=...)`. Recipe keys, the JSON Schema and the
window's forms are made from those declarations. A step holds no state between batches, so any thread or process may
run it on any batch, and it must give the same answer each time, because a resumed job relies on that.

| Kind         | Sees                                   | Gives                                          |
|--------------|----------------------------------------|------------------------------------------------|
| `RowStep`    | One batch                              | New columns, and a reason for each dropped row |
| `CorpusStep` | One batch, and later all of their keys | Small keys, and later the rows to drop         |
| `OrderStep`  | One batch                              | Where its rows go                              |
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from msgspec import Meta, Struct
from numpy.typing import NDArray

from corpusdock.base.errors import CorpusdockError
from corpusdock.corpus.rows.access import choose

Keys = NDArray[np.uint64]
Indexes = NDArray[np.intp]
KEY_RANGE = 2**64

Address = Annotated[str, Meta(extra={"kind": "address"})]
"""A file or a corpus that a step reads. A relative path starts at the recipe, and editing it makes a new job."""
TokenizerName = Annotated[str, Meta(extra={"kind": "tokenizer"})]
"""A Hub model, or a tokenizer.json. A relative path starts at the recipe."""
Sql = Annotated[str, Meta(extra={"kind": "sql"})]
TextColumn = Annotated[str, Meta(description="The column that holds the text.", extra={"kind": "column"})]
Seed = Annotated[int, Meta(description="Decides what is drawn. 0 stands for the recipe's seed.")]
INTERNAL = Meta(extra={"internal": True})
"""Marks a field that `pinned` or `prepare` fills in. Users neither see it nor can give it."""


class Step(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The first line of a step's docstring is its help text, and its first field is what a plain value sets."""

    name: ClassVar[str]
    """What users call it. It is also its key in the registry. Steps that the engine adds have none."""
    holds_lock: ClassVar[bool] = True
    """Whether much of its work may hold Python's lock, so that threads would not use more than one core."""

    sources: Annotated[tuple[str, ...], Meta(description="The sources that it applies to, if not all.")] = ()

    def covers(self, source: str) -> bool:
        return not self.sources or source in self.sources

    @property
    def counted_as(self) -> str:
        """The name under which the manifest counts the rows that it drops."""
        return self.name

    @property
    def adds_rows(self) -> bool:
        """Whether it makes several rows of one. No survey can follow it, since a verdict is on a row of the source."""
        return False

    @property
    def program(self) -> object:
        """The user's code or template that it runs, if any, in a form that does not depend on where that is kept."""
        return None

    def as_run(self) -> "Step":
        """Return the step that the engine runs, where its options make it one of another kind."""
        return self

    def pinned(self) -> "Step":
        """Return the step to run, with its options checked and anything that they name, such as a tokenizer, found.

        It is called once, before the job is planned, and should be quick. The result is part of the job's identity.
        """
        return self

    def prepare(self, folder: Path) -> Self:
        """Save what every worker will need, such as an index, in an empty folder. Return a step that reads it there.

        A job calls this once, before its first pass. Samples and streams do not, so the step must work without it.
        """
        return self

    def columns(self, names: Sequence[str]) -> list[str] | None:
        """Return the columns that it reads, given those that there are.

        None means every column, including any that the sample of the corpus did not show.
        """
        return []

    def check(self, schema: pa.Schema) -> None:
        """Raise `UsageError` if it cannot work on rows of this schema. It is called before any work."""
        choose(schema, self.columns(schema.names))


@dataclass(frozen=True)
class Result:
    """What a row step makes of a batch. Each array has one value for each row that the step was given."""

    columns: Mapping[str, Any] = field(default_factory=dict)
    """Arrow arrays to add, or to put in place of the columns of those names."""
    reasons: pa.Array | None = None
    """Why each row is dropped, as "rule" or "rule: detail", or null for a row that is kept.

    The report counts rows by the rule, and is published, so a rule holds no path and nothing from the data.
    """
    counts: Mapping[str, int] = field(default_factory=dict)
    """Anything else for the report to count. Only a step that changes columns may give counts."""
    matches: pa.Array | None = None
    """For a dropped row, the text that it matched, if any. It goes only into the rejects."""
    metadata: Mapping[bytes, bytes] | None = None
    """The schema's new metadata, if it changes."""
    table: pa.Table | None = None
    origins: Indexes | None = None
    """In place of all the above: new rows, and in rising order the index of the row that each was made from."""

    @classmethod
    def dropping(cls, dropped: NDArray[np.bool_], reason: str) -> "Result":
        """Return a result that drops some rows, all for one reason."""
        return cls(reasons=pa.DictionaryArray.from_arrays(np.zeros(len(dropped), np.int8), [reason], mask=~dropped))


class RowFailure(CorpusdockError):
    """A step failed on some rows of its table. The engine ends the sentence with where they came from."""

    def __init__(self, fact: str, row: int, rows: int = 1) -> None:
        super().__init__(fact)
        self.row, self.rows = row, rows


class RowStep(Step, frozen=True):
    @property
    def drops_rows(self) -> bool:
        return False

    @property
    def changes_columns(self) -> bool:
        """Whether it adds, replaces or removes columns. If not, later passes reuse its saved verdicts."""
        return False

    def kept_columns(self, names: Sequence[str]) -> list[str] | None:
        """Return the columns that come out, in order, or None for all. New ones that it does not list come last."""
        return None

    def keeps_unknown_columns(self, names: Sequence[str]) -> bool:
        """Whether a column that the sample of the corpus did not show would pass through."""
        return self.kept_columns(names) is None

    def apply(self, table: pa.Table) -> Result:
        """Judge or transform a table of its `columns`. It is also given an empty one, to find the output's types."""
        return Result()

    def reapply(self, table: pa.Table) -> Result:
        """Change rows that `apply` has kept in an earlier pass. A step that does both may leave out the judging."""
        return self.apply(table)


@dataclass(frozen=True)
class Verdict:
    dropped: Keys
    """The ids of the rows to drop."""
    matched: Keys
    """For each of those, the id of the earlier row that it matched, or `NO_ROW`."""
    shared: Mapping[tuple[int, int], int] = field(default_factory=dict)
    """For two splits, by number, how many keys are in both. It is reported to the user."""


NO_ROW = np.uint64(KEY_RANGE - 1)
"""Stands for a match outside the corpus."""


class CorpusStep(Step, frozen=True):
    """A step that has to see every row before it can judge any. Its keys are spilled to disk in a pass of their own."""

    reason: ClassVar[str] = "duplicate"
    """Why it drops a row."""
    joins_clusters: ClassVar[bool] = False
    """Whether matches chain: rows that are linked through any keys are one cluster, and only its first row stays."""

    @property
    def outside(self) -> str | None:
        """What a reject is said to match, if that is `NO_ROW`."""
        return None

    @property
    def sees_all_outside(self) -> bool:
        """Whether it compares with all of that. Until it has been prepared, it may look at only the start."""
        return True

    @property
    def key_bytes(self) -> int:
        """The size of one row's keys, for the estimate of scratch space."""
        return 16

    def keys(self, table: pa.Table, ids: Keys) -> pa.Table:
        """Return keys for a table of its `columns`: any number for each row.

        The first column is `id`, from `ids`. The last is `key`, an evenly spread uint64.
        """
        raise NotImplementedError

    def judge(self, tables: Iterator[pa.Table]) -> Iterator[Verdict]:
        """Judge one range of keys. Ids grow in the order of the corpus, and a column `split` has been added.

        No key in one table is above a key in the next, but within a table they are not sorted.
        """
        raise NotImplementedError


class OrderStep(Step, frozen=True):
    """A step that decides where rows go, or how many do. The engine knows each: holdout, mix, shuffle and pack."""
