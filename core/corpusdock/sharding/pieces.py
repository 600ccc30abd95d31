"""From a task's slices to encoded pieces, in parallel and repeatably.

Blocks are gathered into groups by their size alone, and a group always encodes to the same pieces. So a position in
the output is a group's first block and a count of its pieces, and a resume needs nothing else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile

import pyarrow as pa
from msgspec import Struct

from corpusdock.base.errors import Damaged
from corpusdock.base.threads import ordered_map, prefetch
from corpusdock.formats.base import Block, Damage, Lines, Piece, Reading, Writer
from corpusdock.formats.slices import Slice, read_slices
from corpusdock.pipeline.options import ShardOptions
from corpusdock.stores import Store

_LARGEST_SHARE_OF_A_SHARD = 0.3


class Position(Struct, frozen=True, array_like=True):
    slice: int = 0
    block: int = 0
    pieces: int = 0
    stored_bytes: int = 0
    """How much input comes before the block, for progress."""


@dataclass(frozen=True)
class Group:
    start: Position
    blocks: list[Block]


@dataclass(frozen=True)
class Encoded:
    """One step of a task's output. A group with no sound rows gives one step without a piece."""

    position: Position
    piece: Piece | None
    arrow_bytes: int
    damage: Sequence[Damage]


@dataclass(frozen=True)
class Encoder:
    options: ShardOptions
    writer: Writer
    passes_lines: bool
    label: str

    def encode(self, group: Group) -> list[Encoded]:
        rows, damage = self._rows(group.blocks)
        if damage and not self.options.skip_bad_rows:
            raise Damaged(f"{damage[0]} Mend it, or use --skip-bad-rows.")
        start = group.start
        pieces = list(self._pieces(rows, f"{self.label}-{start.slice:06d}-{start.block:07d}-0")) or [(None, 0)]
        return [
            Encoded(Position(start.slice, start.block, index, start.stored_bytes), *piece, () if index else damage)
            for index, piece in enumerate(pieces)
        ]

    def _rows(self, blocks: list[Block]) -> tuple[pa.Table | Lines, list[Damage]]:
        if self.passes_lines:
            found = [block.lines() for block in blocks]
            lines = [part for part, _ in found]
            data = lines[0].data if len(lines) == 1 else b"".join(part.data for part in lines)
            return Lines(data, sum(part.count for part in lines)), [item for _, damage in found for item in damage]
        decoded = [block.decode(self.writer.schema, partial=self.options.columns is not None) for block in blocks]
        table = pa.concat_tables([rows.table for rows in decoded]).combine_chunks()
        return table, [item for rows in decoded for item in rows.damage]

    def _pieces(self, rows: pa.Table | Lines, label: str) -> Iterator[tuple[Piece | None, int]]:
        """Halve the rows until each piece is a small part of a shard, or a single row."""
        count = rows.count if isinstance(rows, Lines) else rows.num_rows
        if not count:
            return
        piece = self.writer.encode(rows, label)
        if count == 1 or piece.size_bytes <= self.options.shard_bytes * _LARGEST_SHARE_OF_A_SHARD:
            yield piece, 0 if isinstance(rows, Lines) else rows.nbytes
            return
        del piece
        halves = rows.halves() if isinstance(rows, Lines) else (rows.slice(0, count // 2), rows.slice(count // 2))
        for index, half in enumerate(halves):
            yield from self._pieces(half, f"{label}{index}")


def _groups(blocks: Iterable[tuple[int, int, Block]], start: Position, piece_bytes: int) -> Iterator[Group]:
    group: Group | None = None
    weight, stored_bytes = 0, start.stored_bytes
    for slice_index, block_index, block in blocks:
        group = group or Group(Position(start.slice + slice_index, block_index, 0, stored_bytes), [])
        group.blocks.append(block)
        weight += block.weight_bytes
        stored_bytes += block.stored_bytes
        if weight >= piece_bytes * 0.6:
            yield group
            group, weight = None, 0
    if group:
        yield group


def encode_slices(
    store: Store, slices: Sequence[Slice], encoder: Encoder, start: Position, piece_bytes: int, threads: int
) -> Iterator[Encoded]:
    reading = Reading(columns=encoder.options.columns, first_block_bytes=piece_bytes, block_bytes=piece_bytes)
    blocks = dropwhile(lambda found: found[:2] < (0, start.block), read_slices(store, slices[start.slice :], reading))
    skip = start.pieces
    for steps in ordered_map(encoder.encode, prefetch(_groups(blocks, start, piece_bytes)), threads, threads + 1):
        yield from steps[skip:]
        skip = 0
