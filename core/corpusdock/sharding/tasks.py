"""The tasks of a shard job: writing a run of slices as shards, and scanning one for its schema."""

from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from corpusdock.base.threads import spawn
from corpusdock.corpus.access import scan_shape
from corpusdock.formats.base import Damage, Piece
from corpusdock.formats.shapes import pack_shape, unpack_schema
from corpusdock.jobs.tasks import TaskContext
from corpusdock.pipeline.options import ShardOptions
from corpusdock.sharding.pieces import Encoded, Encoder, Position, encode_slices
from corpusdock.sharding.plan import Portion
from corpusdock.sharding.staging import Draft, StagedFile
from corpusdock.stores import StoreSpec, connect

STAGED = "shard/"
_LISTED_DAMAGE = 1000
_TOLERANCE = 0.15


class ShardOrder(Struct, frozen=True, kw_only=True):
    source: StoreSpec
    portion: Portion
    options: ShardOptions
    schema: bytes
    passes_lines: bool
    destination: StoreSpec
    staging: str
    label: str
    scratch: str
    threads: int


class Staged(Struct, frozen=True):
    """A task's checkpoint. It has no files if the task's last rows were all damaged."""

    files: list[StagedFile]
    rows: int
    arrow_bytes: int
    facts: dict[str, Any]
    skipped: int
    next: Position | None


def staged_in(saved: dict[str, Any]) -> list[Staged]:
    marks = sorted(item for item in list(saved.items()) if item[0].startswith(STAGED))
    return [msgspec.convert(value, Staged) for _, value in marks]


@dataclass
class _Cutter:
    """Hands out the pieces of one shard after another, cutting by the bytes really written."""

    steps: Iterator[Encoded]
    shard_bytes: int
    context: TaskContext
    upcoming: Encoded | None = None
    rows: int = 0
    arrow_bytes: int = 0
    damage: list[Damage] = field(default_factory=list)

    def advance(self) -> None:
        """Move on to the next step that has a piece."""
        while (step := next(self.steps, None)) and step.piece is None:
            self.damage += step.damage
        self.upcoming = step

    def pieces(self) -> Iterator[Piece]:
        size = 0
        while (step := self.upcoming) and (piece := step.piece):
            overshoot = size + piece.size_bytes - self.shard_bytes
            if size and overshoot > min(self.shard_bytes - size, _TOLERANCE * self.shard_bytes):
                return
            size += piece.size_bytes
            self.rows += piece.rows
            self.arrow_bytes += step.arrow_bytes
            self.damage += step.damage
            self.context.check()
            self.context.progress(step.position.stored_bytes)
            yield piece
            self.advance()


def write_shards(payload: Any, context: TaskContext) -> None:
    order = msgspec.convert(payload, ShardOrder)
    done = staged_in(context.saved)
    start = done[-1].next if done else Position()
    if start is None:
        return
    context.progress(start.stored_bytes)
    writer = order.options.writer(unpack_schema(order.schema))
    encoder = Encoder(order.options, writer, order.passes_lines, order.label)
    portion, uploader = order.portion, connect(order.destination).uploader()
    steps = encode_slices(connect(order.source), portion.slices, encoder, start, portion.piece_bytes, order.threads)
    cutter = _Cutter(steps, order.options.shard_bytes, context)
    cutter.advance()

    def stage(index: int, draft: Draft, record: Staged, damage: list[Damage]) -> None:
        record = msgspec.structs.replace(record, files=draft.stage(context))
        for item in damage[:_LISTED_DAMAGE]:
            context.log(f"Skipped: {item}")
        context.save(f"{STAGED}{index:06d}", record)

    # One shard is written while the one before it is staged.
    staging: list[Future[None]] = []
    index = len(done)
    try:
        while cutter.upcoming or cutter.damage:
            draft = Draft(uploader, f"{order.staging}/{order.label}-{index:06d}", Path(order.scratch))
            try:
                facts = writer.write(cutter.pieces(), draft.create) if cutter.upcoming else {}
                while staging:
                    staging.pop().result()
            except BaseException:
                draft.discard()
                raise
            following = cutter.upcoming.position if cutter.upcoming else None
            record = Staged([], cutter.rows, cutter.arrow_bytes, facts, len(cutter.damage), following)
            staging.append(spawn(partial(stage, index, draft, record, cutter.damage)))
            cutter.rows, cutter.arrow_bytes, cutter.damage = 0, 0, []
            index += 1
        while staging:
            staging.pop().result()
    finally:
        wait(staging)


def scan_portion(payload: Any, context: TaskContext) -> Any:
    """Return the shape that holds every row of a portion."""
    order = msgspec.convert(payload, ShardOrder)
    return pack_shape(scan_shape(connect(order.source), order.portion.slices, order.options.columns, context.progress))
