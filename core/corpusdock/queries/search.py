"""Finding the rows that hold some text."""

import json
import os
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpusdock.base.cached import cached_property
from corpusdock.base.control import current
from corpusdock.base.errors import UsageError
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.corpus.corpus import Corpus, open
from corpusdock.corpus.rows.access import ROW_GROUP_BYTES, Page, Widening, choose
from corpusdock.formats.base import Block, Damage, Reading
from corpusdock.formats.json.reader import JsonBlock, Sifted
from corpusdock.formats.schema.json_text import TEXT, is_json, is_list, json_text, list_items
from corpusdock.formats.schema.shapes import take_rows
from corpusdock.formats.slices import Slice, read_slices
from corpusdock.queries.caseless import caseless_pattern
from corpusdock.queries.database import MOST_THREADS, attended
from corpusdock.queries.raw_search import RawNeedle

MOST_CHARACTERS = 10_000
_FIRST_PAGES = 4
_BLOCK_BYTES = 4 * MIB
_SIFTED_BYTES = 32 * KIB


@dataclass(frozen=True)
class Matches:
    """What was found in one stretch of a split, which may be nothing."""

    row_numbers: list[int]
    table: pa.Table
    searched_rows: int
    """How many rows have been searched so far."""
    damage: Sequence[Damage]


def search(
    corpus: Corpus | str | os.PathLike[str],
    text: str,
    *,
    columns: Sequence[str] | None = None,
    match_case: bool = False,
) -> Iterator[Matches]:
    """Yield the rows that hold `text`, literally, in any value at any depth, in row order and as they are found.

    With `columns`, only those are read, searched and returned. Bytes and floating-point numbers are not searched.
    """
    if not 0 < len(text) <= MOST_CHARACTERS or text.encode(errors="replace").decode() != text:
        raise UsageError(f"Give some text to search for, of at most {MOST_CHARACTERS:,} characters.")
    corpus, control = corpus if isinstance(corpus, Corpus) else open(corpus), current()
    found = _matches(corpus, columns, _Needle(text, match_case))
    return iter(partial(attended, lambda: next(found, None), control), None)


def _matches(corpus: Corpus, columns: Sequence[str] | None, needle: "_Needle") -> Iterator[Matches]:
    formats = {file.format for file in corpus.files()[corpus.split]}
    if formats <= {"jsonl"}:
        yield from _in_lines(corpus, columns, needle)
        return
    done: int | None = 0
    if formats == {"parquet"} and not corpus.place.store.remote:
        done = yield from _in_row_groups(corpus, columns, needle)
    if done is not None:
        yield from _in_pages(corpus, columns, needle, done)


def _in_pages(corpus: Corpus, columns: Sequence[str] | None, needle: "_Needle", start: int) -> Iterator[Matches]:
    # The row before is read too, so that its columns stay in the schema as it widens.
    pages = corpus.pages(max(start - 1, 0), columns)
    pages = (replace(page, start=start, table=page.table[1:]) if page.start < start else page for page in pages)
    yield from map(needle.in_page, islice(pages, _FIRST_PAGES))
    yield from ordered_map(needle.in_page, pages, cores())


def _in_row_groups(
    corpus: Corpus, columns: Sequence[str] | None, needle: "_Needle"
) -> Generator[Matches, None, int | None]:
    """Decode and search a row group on each core, where pages would come from one.

    Return the row from which pages have to take over, at damage or at a change of schema. None means all is done.
    """
    corpus.announce()

    def searched(numbered: tuple[int, int, Block]) -> tuple[pa.Schema, Matches]:
        rows = Widening(columns).decode(numbered[2])
        return rows.table.schema, needle.in_page(Page(0, rows.table, rows.damage))

    files = map(Slice, corpus.files()[corpus.split])
    reading = Reading(columns=columns, first_block_bytes=ROW_GROUP_BYTES, block_bytes=ROW_GROUP_BYTES)
    start, first = 0, None
    for schema, found in ordered_map(
        searched, read_slices(corpus.place.store, files, reading), min(cores(), MOST_THREADS)
    ):
        first = first or schema
        lacks_a_column = columns and pa.null() in schema.types
        if found.damage or lacks_a_column or not schema.equals(first, check_metadata=True):
            return start
        if found.searched_rows:
            yield Matches([start + place for place in found.row_numbers], found.table, start + found.searched_rows, [])
        start += found.searched_rows
    return None


def _in_lines(corpus: Corpus, columns: Sequence[str] | None, needle: "_Needle") -> Iterator[Matches]:
    """Check and count every line of JSON, but parse only those whose bytes may hold the text."""
    corpus.announce()
    raw, decoder, start = RawNeedle(needle.text, match_case=needle.match_case, in_json=True), Widening(columns), 0

    def sifted(numbered: tuple[int, int, Block]) -> Sifted:
        slice_index, block_index, block = numbered
        # The first rows are parsed whole, so that matches have the columns and the types that are usual.
        if not isinstance(block, JsonBlock) or block.declared or not (slice_index or block_index):
            return Sifted(block)
        return block.sifted(raw.candidates)

    files = map(Slice, corpus.files()[corpus.split])
    for part in ordered_map(sifted, read_slices(corpus.place.store, files, Reading(block_bytes=_BLOCK_BYTES)), cores()):
        rows = decoder.decode(part.block)
        if columns and rows.table.num_rows and pa.null() in rows.table.schema.types:
            choose(corpus.schema, [field.name for field in rows.table.schema if field.type == pa.null()])
        places = needle.places(rows.table)
        numbers = start + (places if part.places is None else part.places[places])
        start += rows.table.num_rows if part.places is None else part.rows
        yield Matches(numbers.tolist(), take_rows(rows.table, places), start, [*part.damage, *rows.damage])


@dataclass(frozen=True)
class _Needle:
    text: str
    match_case: bool

    def in_page(self, page: Page) -> Matches:
        places, table = self.places(page.table), page.table
        return Matches((places + page.start).tolist(), take_rows(table, places), page.start + len(table), page.damage)

    def places(self, table: pa.Table) -> np.ndarray:
        hits = np.zeros(table.num_rows, bool)
        for column in table.columns:
            if len(column):
                hits |= np.concatenate([self.holders(chunk) for chunk in column.chunks])
        return np.flatnonzero(hits)

    def holders(self, array: pa.Array) -> np.ndarray:
        kind, types = array.type, pa.types
        hits = np.zeros(len(array), bool)
        if is_json(kind):
            # Stored JSON may spell a character as an escape.
            spelt = array.storage.cast(TEXT)
            hits |= self.holders(spelt)
            for place in np.flatnonzero(_Needle("\\", True).holders(spelt) & ~hits):
                hits[place] = self.holders(pa.array(_strings_in(spelt[place].as_py()), TEXT)).any()
        elif isinstance(kind, pa.UuidType):
            return self.holders(json_text(array))
        elif isinstance(kind, pa.BaseExtensionType):
            return self.holders(array.storage)
        elif types.is_dictionary(kind):
            return self.holders(array.dictionary_decode())
        elif types.is_struct(kind):
            for child in array.flatten():
                hits |= self.holders(child)
        elif types.is_map(kind):
            return self.holders(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
        elif is_list(kind) or types.is_list_view(kind) or types.is_large_list_view(kind):
            lengths = pc.list_value_length(array).fill_null(0).to_numpy()
            hits[np.searchsorted(lengths.cumsum(), np.flatnonzero(self.holders(list_items(array))), "right")] = True
        elif kind in (pa.string(), TEXT, pa.string_view()) or (types.is_integer(kind) and self.numeric):
            text = array.cast(TEXT)
            maybe = self.raw.candidates(text) if text.nbytes > _SIFTED_BYTES else ~hits
            text = text if maybe.all() else text.filter(maybe)
            found = (
                pc.match_substring(text, self.text) if self.match_case else pc.match_substring_regex(text, self.pattern)
            )
            hits[maybe] = found.fill_null(False).to_numpy(zero_copy_only=False)
        elif (types.is_timestamp(kind) or types.is_date(kind) or types.is_decimal(kind)) and self.text[0].isdigit():
            return self.holders(json_text(array))
        return hits

    @cached_property
    def pattern(self) -> str:
        return caseless_pattern(self.text)

    @cached_property
    def raw(self) -> RawNeedle:
        return RawNeedle(self.text, match_case=self.match_case, in_json=False)

    @property
    def numeric(self) -> bool:
        return self.text.removeprefix("-").isdigit()


def _strings_in(document: str) -> list[bytes]:
    return [json.loads(found).encode(errors="replace") for found in re.findall(r'"(?:[^"\\]|\\.)*+"', document)]
