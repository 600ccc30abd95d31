"""The feeds that mix, filter, tokenise and pack the rows of others."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np
import pyarrow as pa

from corpusdock.base.errors import UsageError
from corpusdock.corpus.stream.decoding import check_text
from corpusdock.corpus.stream.marks import Chunk, Feed, Mark, Tap, joined, skipping
from corpusdock.corpus.stream.options import Row
from corpusdock.corpus.stream.order import chance
from corpusdock.corpus.stream.values import dicts
from corpusdock.corpus.tokenizing import INPUT_IDS, Packer, Tokenizer

_ROUND_ROWS = 512
_HOPELESS_ROWS, _HOPELESS_LAPS = 10_000, 100


def mixed(feeds: Sequence[Feed], weights: Sequence[float], key: object, mark: Mark) -> Iterator[Chunk]:
    """Draw each row from a feed chosen by weight, until one of them runs out."""
    marks = mark.inner or [Mark()] * len(feeds)
    taps = [Tap(feed(start), start) for feed, start in zip(feeds, marks, strict=True)]

    def rounds() -> Iterator[Chunk]:
        for number in count(mark.at):
            here = Mark(at=number, inner=[tap.mark for tap in taps])
            choices = chance(key, number).choice(len(taps), _ROUND_ROWS, p=weights)
            places = [np.flatnonzero(choices == n) for n in range(len(taps))]
            drawn = [tap.draw(len(wanted)) for tap, wanted in zip(taps, places, strict=True)]
            counts = [sum(map(len, tables)) for tables in drawn]
            end = min((p[n] for p, n in zip(places, counts, strict=True) if n < len(p)), default=_ROUND_ROWS)
            if end:
                order = np.concatenate([p[:n] for p, n in zip(places, counts, strict=True)]).argsort()[:end]
                yield Chunk(here, joined([table for tables in drawn for table in tables]).take(order))
            if end < _ROUND_ROWS:
                return

    return skipping(rounds(), mark.skip)


def _inner(mark: Mark) -> Mark:
    return mark.inner[0] if mark.inner else Mark()


def filtered(feed: Feed, keep: Callable[[Row], object], mark: Mark) -> Iterator[Chunk]:
    def chunks() -> Iterator[Chunk]:
        refused, since = 0, _laps(_inner(mark))
        for inner, table in feed(_inner(mark)):
            kept = table.filter(pa.array([bool(keep(row)) for row in dicts(table)]))
            refused, since = (0, _laps(inner)) if kept.num_rows else (refused + table.num_rows, since)
            if _laps(inner) - since > (1 if refused >= _HOPELESS_ROWS else _HOPELESS_LAPS):
                raise UsageError("The filter keeps none of a worker's rows, so the epoch cannot be filled. Loosen it.")
            yield Chunk(Mark(inner=[inner]), kept)

    return skipping(chunks(), mark.skip)


def _laps(mark: Mark) -> int:
    return min(map(_laps, mark.inner), default=mark.lap)


def tokenized(feed: Feed, tokenizer: Tokenizer, text: str | Callable[[Row], str | None], mark: Mark) -> Iterator[Chunk]:
    """Add the column `input_ids`. Rows keep their places, so the marks stay as they are."""
    for inner, table in feed(mark):
        try:
            made = [] if isinstance(text, str) else [text(row) for row in dicts(table)]
            texts = table[text] if isinstance(text, str) else pa.array(made, pa.large_string())
        except pa.ArrowTypeError as error:
            raise UsageError(f"The function `text` must return a string or None ({error}).") from error
        check_text(text, texts.type)
        others = table.drop_columns([INPUT_IDS] * (INPUT_IDS in table.column_names))
        yield Chunk(inner, others.append_column(INPUT_IDS, tokenizer.encode(texts)))


def packed(feed: Feed, length: int, pad_id: int, mark: Mark) -> Iterator[Chunk]:
    """A mark names the chunk that a sequence starts in and the tokens before it there, so it holds no tokens itself."""

    def chunks() -> Iterator[Chunk]:
        kind, unwanted = pa.list_(pa.int32()), mark.at
        packer, origin = Packer(length, kind), Mark(at=mark.at, inner=mark.inner)
        for inner, table in feed(_inner(mark)):
            ids = table[INPUT_IDS].combine_chunks().flatten()
            wanted, unwanted = ids[unwanted:], max(unwanted - len(ids), 0)
            sequences = packer.add(pa.chunked_array([pa.ListArray.from_arrays([0, len(wanted)], wanted, kind)]))
            if len(sequences):
                yield Chunk(origin, pa.table({INPUT_IDS: sequences}))
                origin = Mark(at=len(ids) - len(packer.rest) // kind.value_type.byte_width, inner=[inner])
        yield Chunk(origin, pa.table({INPUT_IDS: packer.finish(pad_id)[0]}))

    return skipping(chunks(), mark.skip)


def limited(chunks: Iterator[Chunk], rows: int) -> Iterator[Chunk]:
    while rows > 0 and (chunk := next(chunks, None)):
        yield Chunk(chunk.mark, chunk.table.slice(0, rows))
        rows -= chunk.table.num_rows
