"""The task that writes a run of inputs as shards, and stages each one."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from corpusdock.base.threads import spawn
from corpusdock.corpus.tokenizing import serial_encoding
from corpusdock.formats.base import Piece, Writer
from corpusdock.jobs.tasks import TaskContext
from corpusdock.pipeline.scratch import DRAFT_SLACK_BYTES
from corpusdock.sharding.orders import DRAFTS, ROWS, Order, Position, Tally, read_order
from corpusdock.sharding.pieces import Step, encode_inputs
from corpusdock.sharding.spill import Extent, Spill
from corpusdock.sharding.staging import Draft, StagedFile, remove_drafts, uploads_in
from corpusdock.stores import connect

STAGED = "shard/"
_TOLERANCE = 0.15


class Staged(Struct, frozen=True):
    """A task's checkpoint. The last one may have no files."""

    files: list[StagedFile]
    rows: int
    arrow_bytes: int
    facts: dict[str, Any]
    counts: dict[str, int]
    held: dict[str, Extent]
    """The files of held-out rows, as they stand."""
    next: Position | None


def staged_in(saved: dict[str, Any]) -> list[Staged]:
    marks = sorted(item for item in list(saved.items()) if item[0].startswith(STAGED))
    return [msgspec.convert(value, Staged) for _, value in marks]


class _Cutter:
    """Hands out the pieces of one shard after another, cutting by the bytes really written."""

    def __init__(self, steps: Iterator[Step], order: Order, writer: Writer, spill: Spill, drafts: Path | None) -> None:
        self._steps = steps
        self._order = order
        self._writer = writer
        self._spill = spill
        self._drafts = drafts
        self._rows = self._arrow_bytes = self._size_bytes = self._uploading_bytes = 0
        self._tally = Tally()
        self.upcoming = self._next_with_a_piece()

    def _next_with_a_piece(self) -> Step | None:
        while (step := next(self._steps, None)) and step.piece is None:
            self._take(step)
        return step

    def _take(self, step: Step) -> None:
        self._spill.add(step.held)
        self._tally.add(step.tally)

    def pieces(self) -> Iterator[Piece]:
        order, measure = self._order, self._writer.measure()
        target = max(order.options.shard_bytes - order.overhead_bytes, order.options.shard_bytes // 2)
        most = min(target * (1 + _TOLERANCE), self._writer.largest_shard_bytes or 2 * target)
        while (step := self.upcoming) and (piece := step.piece):
            grown = measure(piece)
            if self._rows and (grown > most or grown - target > target - self._size_bytes):
                return
            self._size_bytes = grown
            if self._drafts:
                order.space.claim(self._drafts, self._uploading_bytes + self._draft_bytes)
            self._rows += piece.rows
            self._arrow_bytes += step.arrow_bytes
            self._take(step)
            yield piece
            self.upcoming = self._next_with_a_piece()

    @property
    def _draft_bytes(self) -> int:
        return self._size_bytes + self._order.overhead_bytes + DRAFT_SLACK_BYTES

    def close_shard(self) -> tuple[Staged, Tally]:
        """Return the checkpoint that follows the pieces handed out so far, without its files and facts."""
        tally, following = self._tally, self.upcoming.position if self.upcoming else None
        record = Staged([], self._rows, self._arrow_bytes, {}, dict(+tally.counts), self._spill.sync(), following)
        self._uploading_bytes = self._draft_bytes * self._order.overlaps
        self._rows = self._arrow_bytes = self._size_bytes = 0
        self._tally = Tally()
        return record, tally


def write_shards(payload: Any, context: TaskContext) -> None:
    order = read_order(payload)
    with serial_encoding if order.options.tokenizer else nullcontext():
        _write_shards(order, context)


def _write_shards(order: Order, context: TaskContext) -> None:
    done = staged_in(context.saved)
    start = done[-1].next if done else Position()
    if start is None:
        return
    assert order.destination
    context.progress(start.done_bytes)
    recipe, uploader, space = order.recipe(), connect(order.destination).uploader(), order.space
    stem, drafts = f"{order.staging}{order.label}", space.folder(DRAFTS, order.label)
    remove_drafts(uploader, stem, drafts)
    spill = Spill(space, space.folder(ROWS, order.label), done[-1].held if done else {})
    steps = encode_inputs(order, recipe, start, context)
    cutter = _Cutter(steps, order, recipe.writer, spill, None if uploader.direct_path(stem) else drafts)
    begun = uploads_in(context.saved)

    def write(index: int, cut: Future[tuple[Staged, Tally]], earlier: list[Future[None]]) -> None:
        def pieces() -> Iterator[Piece]:
            yield from cutter.pieces()
            cut.set_result(cutter.close_shard())

        draft = Draft(uploader, f"{stem}-{index:06d}", drafts, begun)
        try:
            facts = {}
            if cutter.upcoming:
                facts = recipe.writer.write(pieces(), draft.create)
            else:
                cut.set_result(cutter.close_shard())
            for shard in earlier:
                shard.result()
            record, tally = cut.result()
            record = msgspec.structs.replace(record, facts=facts, files=draft.stage(context))
        finally:
            draft.discard()
        tally.log(context)
        context.save(f"{STAGED}{index:06d}", record)

    # A shard begins once the one before it has all its pieces, so that finishing and staging that one take no time.
    shards: list[Future[None]] = []
    try:
        for index in count(len(done)):
            cut: Future[Any] = Future()
            shards.append(spawn(partial(write, index, cut, shards[-1:])))
            wait([cut, shards[-1]], return_when=FIRST_COMPLETED)
            overlaps = cut.done() and cutter.upcoming is not None and order.overlaps
            while len(shards) > overlaps:
                shards[0].result()
                del shards[0]
            if cutter.upcoming is None:
                break
    finally:
        wait(shards)
    space.claim(drafts, 0)
