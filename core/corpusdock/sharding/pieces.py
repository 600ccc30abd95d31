"""From a task's rows to encoded pieces, in parallel and repeatably.

Rows are gathered into groups by their size alone, and a group always encodes to the same pieces. So a position in the
output is a group's first block and a count of its pieces, and a resume needs nothing else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

import pyarrow as pa
from msgspec import structs

from corpusdock.base.errors import Changed
from corpusdock.base.threads import ordered_map
from corpusdock.corpus.tokenizing import INPUT_IDS, Packer
from corpusdock.formats.base import Lines, Piece
from corpusdock.jobs.tasks import TaskContext
from corpusdock.pipeline.recipe import Batch, Recipe, as_table, joined, row_count, weight
from corpusdock.sharding.orders import Order, Position, Tally
from corpusdock.sharding.reading import Read, read_inputs
from corpusdock.sharding.spill import Segment

_LARGEST_SHARE_OF_A_SHARD = 0.3


@dataclass
class _Group:
    start: Position
    parts: list[Batch] = field(default_factory=list)
    held: list[Segment] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    weight_bytes: int = 0


@dataclass(frozen=True)
class Step:
    """One step of a task's output. A group with no rows for the task's own split gives one step without a piece."""

    position: Position
    piece: Piece | None
    arrow_bytes: int
    held: Sequence[Segment] = ()
    """Rows for the holdouts."""
    tally: Tally = field(default_factory=Tally)


def encode_inputs(order: Order, recipe: Recipe, start: Position, context: TaskContext) -> Iterator[Step]:
    with order.pool() as pool:
        inputs = order.inputs()
        reads = read_inputs(order, recipe, inputs, start, pool)
        options, prepare = order.options, partial(_prepare, order, recipe)
        busy = options.tokenizer or options.picks_rows
        units = ordered_map(prepare, reads, order.threads, shared=pool) if busy else map(prepare, reads)
        groups = _groups(units, order, recipe, start, len(inputs), context)
        skip = start.pieces
        for steps in ordered_map(partial(_encode, order, recipe), groups, order.threads, shared=pool):
            # Where a group is cut depends on how small its rows compress, which an upgraded codec may change.
            if skip and [step.position.rows for step in steps[skip : skip + 1]] != [start.rows]:
                raise Changed("The rows now compress differently, so the job cannot carry on exactly. Use --restart.")
            yield from steps[skip:]
            skip = 0


def _prepare(order: Order, recipe: Recipe, read: Read) -> _Group:
    """Choose the task's own rows and tokenise them, and set the holdouts' rows aside."""
    unit, splits = _Group(read.start), read.by_split(order)
    rows = read.pick(splits.pop(order.split))
    if read.source and read.source.portion.split != order.split:
        # A holdout that is read from the source again has to weigh the same as one that was spilled.
        rows = Segment.of("", as_table(rows)).table()
    elif read.source:
        unit.tally.add(read.tally)
        for name, indexes in splits.items():
            if indexes is not None and len(indexes):
                segment = Segment.of(f"{name}-{read.source.portion.index}", as_table(read.pick(indexes)))
                unit.held += [segment] if order.buckets else []
                unit.weight_bytes += len(segment.data)
    if row_count(rows):
        if order.options.text_column and not isinstance(rows, Lines):
            unit.tally.counts["null_texts"] = rows[order.options.text_column].null_count
        unit.parts.append(recipe.finish(rows))
        unit.weight_bytes += weight(unit.parts[0])
    return unit


def _groups(
    units: Iterable[_Group], order: Order, recipe: Recipe, start: Position, inputs: int, context: TaskContext
) -> Iterator[_Group]:
    options, number = order.options, start.group
    packer = Packer(options.pack, recipe.tokenizer.type, start.tokens) if options.pack and recipe.tokenizer else None

    def begin(position: Position) -> _Group:
        return _Group(structs.replace(position, group=number, tokens=packer.rest if packer else b""))

    group = None
    for unit in units:
        context.check()
        context.progress(unit.start.done_bytes)
        group = group or begin(unit.start)
        for part in unit.parts:
            group.parts.append(pa.table({INPUT_IDS: packer.add(as_table(part)[INPUT_IDS])}) if packer else part)
        group.held += unit.held
        group.tally.add(unit.tally)
        group.weight_bytes += unit.weight_bytes
        if group.weight_bytes >= order.piece_bytes * 0.6:
            yield group
            group, number = None, number + 1
    group = group or begin(Position(inputs))
    if packer and options.tokenizer and options.tokenizer.end_id is not None:
        last, group.tally.counts["padding"] = packer.finish(options.tokenizer.end_id)
        group.parts.append(pa.table({INPUT_IDS: last}))
    yield group


def _encode(order: Order, recipe: Recipe, group: _Group) -> list[Step]:
    largest_bytes = order.options.shard_bytes * _LARGEST_SHARE_OF_A_SHARD

    def pieces(rows: Batch, label: str, weight_bytes: float) -> Iterator[tuple[Piece | None, int]]:
        """Halve the rows until each piece is a small part of a shard, or a single row."""
        count = row_count(rows)
        if count == 1 or weight_bytes <= 2 * order.piece_bytes:
            piece = recipe.writer.encode(rows, label)
            if count == 1 or piece.size_bytes <= largest_bytes:
                yield piece, 0 if isinstance(rows, Lines) else rows.nbytes
                return
            del piece
        halves = rows.halves() if isinstance(rows, Lines) else (rows.slice(0, count // 2), rows.slice(count // 2))
        for index, half in enumerate(halves):
            yield from pieces(half, f"{label}{index}", weight_bytes / 2)

    found: list[tuple[Piece | None, int]] = [(None, 0)]
    if any(map(row_count, group.parts)):
        rows = joined(group.parts)
        group.parts.clear()
        if order.options.picks_rows and group.start.group % (8 if order.threads > 2 else 32) == 0:
            # Arrow's allocator holds on to freed buckets long enough for several to add up.
            # Releasing costs page faults, so it is done more often only where more threads hold memory.
            pa.default_memory_pool().release_unused()
        found = list(pieces(rows, f"{order.label}-{group.start.group:07d}-0", weight(rows)))
    ends = accumulate(piece.rows if piece else 0 for piece, _ in found)
    later = [Step(structs.replace(group.start, pieces=n, rows=next(ends)), *found[n]) for n in range(1, len(found))]
    return [Step(group.start, *found[0], group.held, group.tally), *later]
