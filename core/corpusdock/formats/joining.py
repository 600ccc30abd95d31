"""Decoding the blocks of many small files at once, since each call into Arrow costs as much as many rows do."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from corpusdock.formats.base import Block, Rows


def decode_jointly(blocks: Sequence[Block], decode: Callable[[Block], Rows]) -> Iterator[tuple[Rows, list[int]]]:
    """Yield the rows of `blocks` in order, each time with how many came from each of the blocks that gave them."""
    for key, group in groupby(blocks, lambda block: block.join_key):
        run = list(group)
        if key is not None and len(run) > 1:
            joined, counts = type(run[0]).join(run)
            rows = decode(joined)
            # Only a block of its own can say where its damage is.
            if not rows.damage and rows.table.num_rows == sum(counts):
                yield rows, counts
                continue
        for rows in map(decode, run):
            yield rows, [rows.table.num_rows]
