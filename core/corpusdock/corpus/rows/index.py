"""How many rows each part of a split holds, learnt as its files are read.

A file that states its count is one part. Any other is cut into fixed byte ranges where its format allows, so parts
can be counted in any order and by any process, and the counts still add up. A file whose ranges prove not to meet
becomes one part again.
"""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate, chain, islice, takewhile

import pyarrow as pa
from msgspec import Struct

from corpusdock.base.cached import cached_property
from corpusdock.base.control import current
from corpusdock.base.errors import Damaged
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.corpus.rows import cache, seek_index
from corpusdock.formats.base import Block, Damage, Misled, Reader, Reading
from corpusdock.formats.slices import DataFile, Slice, blocks_of, open_reader
from corpusdock.stores import Store

PART_BYTES = 4 * MIB
_FOOTERS_AT_ONCE = 32
_SAVE_EVERY_S = 2
MOST_DAMAGE = 10


class Counts(Struct, array_like=True, gc=False):
    """What is known of one file."""

    rows: list[int | None]
    """Of each part. None where it has not been counted."""
    stated: bool = False
    """The count comes from metadata."""
    damage: list[tuple[int, Damage]] = []
    """The first few things in it that are unreadable, and so have no row number, each with its part."""

    @property
    def total(self) -> int | None:
        return None if None in self.rows else sum(filter(None, self.rows))

    def of_part(self, part: int) -> int | None:
        return self.rows[part] if part < len(self.rows) else None


def count_rows(block: Block) -> tuple[int, Sequence[Damage]]:
    """Count a block's sound rows in the cheapest way that agrees with decoding it."""
    if type(block).with_lines is not Block.with_lines:
        rows = block.with_lines(pa.schema([]), partial=True)
    else:
        rows = block.decode(block.shape().schema())
    return rows.table.num_rows, rows.damage


class Index:
    """Safe to share between threads. Call `save` to keep what has been learnt."""

    def __init__(self, store: Store, files: Sequence[DataFile]) -> None:
        self.store = store
        self.files = files
        self._counts: list[Counts | None] = []
        self._starts = [0]
        """The first row of each file, as far as every earlier one has been counted."""
        self._damaged: set[int] = set()
        self._unsaved: set[int] = set()
        self._saved_at = time.monotonic()
        self._lock = threading.RLock()

    @cached_property
    def ends(self) -> list[int]:
        """Where each file ends among the split's bytes."""
        return list(accumulate(file.entry.size_bytes for file in self.files))

    @property
    def size_bytes(self) -> int:
        return self.ends[-1] if self.files else 0

    def known(self, number: int) -> Counts | None:
        """Return what is known of a file without reading it."""
        with self._lock:
            if number >= (loaded := len(self._counts)):
                files = self.files[loaded : max(number + 1, 2 * loaded, 256)]
                keys = [b"" if file.rows == 1 else cache.file_key(self.store, file) for file in files]
                kept = cache.recall(list(filter(None, keys)), Counts) if any(keys) else {}
                self._counts += [
                    kept.get(key) if key else Counts([file.rows], True) for file, key in zip(files, keys, strict=True)
                ]
                self._damaged.update(n for n, c in enumerate(self._counts[loaded:], loaded) if c and c.damage)
            return self._counts[number]

    def rows_of(self, number: int) -> int | None:
        """Return a file's rows if they are known without reading it."""
        rows = self.files[number].rows
        return known.total if rows is None and (known := self.known(number)) else rows

    def counts(self, number: int, reader: Reader | None = None) -> Counts:
        """Return what is known of a file, reading its metadata if nothing is."""
        if known := self.known(number):
            return known
        reader = reader or open_reader(self.store, self.files[number])
        size = reader.file.size_bytes
        try:
            stated = reader.row_count()
            parts = -(-size // PART_BYTES) if stated is None and size > PART_BYTES and reader.splittable else 1
            found = Counts([stated] * parts, stated is not None)
        except Damaged as error:
            found = Counts([None], damage=[(0, Damage.of(reader.file.url, error, reader.file.size_bytes))])
        with self._lock:
            self._counts[number] = found = self._counts[number] or found
            self._unsaved.add(number)
            if found.damage:
                self._damaged.add(number)
        return found

    def part(self, number: int, part: int) -> Slice:
        last = part >= len(self.counts(number).rows) - 1
        return Slice(self.files[number], part * PART_BYTES, None if last else (part + 1) * PART_BYTES)

    def join_parts(self, number: int) -> bool:
        """Make a file one part, forgetting what its parts seemed to hold. Return whether it had several."""
        with self._lock:
            if several := len(self.counts(number).rows) > 1:
                self._counts[number] = Counts([None])
                self._unsaved.add(number)
            return several

    def learn(self, number: int, read: Slice, rows: int, damage: Sequence[Damage]) -> None:
        """Take in what a part holds, unless it has ceased to be a part."""
        part = read.start // PART_BYTES
        with self._lock:
            counts = self.counts(number)
            if counts.rows[part : part + 1] == [None] and read == self.part(number, part):
                counts.rows[part] = rows
                met = dict.fromkeys([*counts.damage, *((part, found) for found in damage)])
                counts.damage = sorted(met, key=lambda found: found[0])[:MOST_DAMAGE]
                self._unsaved.add(number)
                if damage:
                    self._damaged.add(number)
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        with self._lock:
            facts = {cache.file_key(self.store, self.files[n]): self._counts[n] for n in self._unsaved}
            self._unsaved.clear()
            self._saved_at = time.monotonic()
        cache.remember(facts)

    def damage(self) -> list[Damage]:
        """Return the first damage in what has been counted."""
        return self.damage_before(len(self.files), 0)

    def damage_before(self, number: int, part: int) -> list[Damage]:
        """Return the damage that was met in counting all that is before one part of a file."""
        with self._lock:
            found = (d for n in sorted(self._damaged) for at, d in self.counts(n).damage if (n, at) < (number, part))
            return list(islice(found, MOST_DAMAGE))

    def starts(self, up_to: float = float("inf")) -> list[int]:
        """Return the first row of each file that has one yet, and last the total, going no further than a row."""
        with self._lock:
            starts = self._starts
            while starts[-1] <= up_to and len(starts) <= len(self.files):
                if (total := self.rows_of(len(starts) - 1)) is None:
                    break
                starts.append(starts[-1] + total)
            return starts

    def total(self) -> int | None:
        starts = self.starts()
        return starts[-1] if len(starts) > len(self.files) else None

    def counted(self) -> tuple[int, int]:
        """Return the rows and the bytes of all the parts that have been counted."""
        rows = size = 0
        for number in range(len(self.files)):
            if counts := self.known(number):
                for part, found in enumerate(counts.rows):
                    if found is not None:
                        rows, size = rows + found, size + self._part_bytes(number, part, counts)
        return rows, size

    def _part_bytes(self, number: int, part: int, counts: Counts) -> int:
        return PART_BYTES if part < len(counts.rows) - 1 else self.files[number].entry.size_bytes - part * PART_BYTES

    def read_metadata(self, numbers: Iterable[int]) -> Iterator[int]:
        """Yield each of `numbers` once `counts` has its file, reading many footers at a time."""

        def read(number: int) -> int:
            self.counts(number)
            return number

        return (
            ordered_map(read, numbers, _FOOTERS_AT_ONCE, 4 * _FOOTERS_AT_ONCE)
            if self.store.remote
            else map(read, numbers)
        )

    def _uncounted(self, numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
        for number in self.read_metadata(n for n in numbers if not (c := self.known(n)) or None in c.rows):
            current().check()
            yield from ((number, part) for part, rows in enumerate(self.counts(number).rows) if rows is None)

    def _count(
        self, parts: Iterable[tuple[int, int]], advance: Callable[[int], None], *, seekable: bool = False
    ) -> Generator[None, None, None]:
        abandoned = threading.Event()

        def count(which: tuple[int, int]) -> None:
            number, part = which
            try:
                if part < len(self.counts(number).rows):
                    read(number, self.part(number, part))
            except Misled:
                if self.join_parts(number):
                    read(number, self.part(number, 0))

        def read(number: int, part: Slice) -> None:
            reader = open_reader(self.store, part.file, eager=True)
            codec = seek_index.codec_to_index(self.store, part.file) if seekable else None
            builder = seek_index.Builder(self.store, part.file, codec) if codec else None
            rows, damage = 0, list[Damage]()
            # A seek index can point only at the start of a block.
            size = MIB if builder else PART_BYTES
            for block in blocks_of(reader, Reading(part.start, part.stop, first_block_bytes=size, block_bytes=size)):
                current().check()
                if abandoned.is_set():
                    return
                if builder:
                    builder.add(block, rows, after_damage=bool(damage))
                more, faults = count_rows(block)
                rows, damage = rows + more, [*damage, *faults][:MOST_DAMAGE]
                advance(block.stored_bytes)
            self.learn(number, part, rows, damage)
            if builder:
                builder.save()

        try:
            yield from ordered_map(count, parts, 8 if self.store.remote else min(cores(), 8))
        finally:
            abandoned.set()

    def build(self, progress: Callable[[int, int], None] | None = None, *, seekable: bool = False) -> int:
        """Count every part and return the total. What was counted is kept, even if this is cancelled.

        `seekable` also gives each large compressed file a seek index, even if it has been counted before.
        """
        whole = (
            n for n in range(len(self.files)) if seekable and (c := self.known(n)) and len(c.rows) == 1 and c.total
        )
        again = [number for number in whole if seek_index.codec_to_index(self.store, self.files[number])]
        done = self.counted()[1] - sum(self.files[number].entry.size_bytes for number in again)

        def advance(size_bytes: int) -> None:
            nonlocal done
            with self._lock:
                done += size_bytes
                if progress:
                    progress(min(done, self.size_bytes), self.size_bytes)

        try:
            advance(0)
            unread = (number for number in range(len(self.files)) if not self.known(number))
            for number in self.read_metadata(unread):
                current().check()
                advance(self.files[number].entry.size_bytes * self.counts(number).stated)
            parts = chain(((number, 0) for number in again), self._uncounted(range(len(self.files))))
            for _ in self._count(parts, advance, seekable=seekable):
                pass
            advance(self.size_bytes)
        finally:
            self.save()
        return self.starts()[-1]

    def count_part(self, number: int, part: int) -> int:
        if self.counts(number).of_part(part) is None:
            list(self._count([(number, part)], lambda _: None))
        return self.counts(number).of_part(part) or 0

    def find(self, row: int) -> tuple[int, int, int]:
        """Return a file, a part and a number of rows to pass over from there, to arrive at `row`.

        The parts that are well short of the row are counted in parallel. The last stretch is left to the reader, who
        would otherwise read it twice.
        """
        if not row:
            # Files without a sound row are not passed over, so that their damage is met.
            return 0, 0, 0
        while True:
            starts = self.starts(row)
            number = bisect_right(starts, row) - 1
            part, left = 0, row - starts[number]
            if number == len(self.files) or not left:
                return number, 0, left
            counts = self.known(number)
            before = self.ends[number] - self.files[number].entry.size_bytes
            if counts is None and self.files[number].rows is not None:
                counts = self.counts(number)
            if counts is None:
                # Footers are fetched as far as the files so far suggest that the row is.
                last = bisect_right(self.ends, before * row // starts[number]) if starts[number] else number
                numbers = range(number, min(last + 1, len(self.files), 64 * number + 64))
                for read in self.read_metadata(numbers):
                    current().check()
                    if self.starts(row)[-1] > row or not self.counts(read).stated:
                        break
                continue
            for rows in counts.rows:
                if rows is None:
                    break
                if left < rows:
                    return number, part, left
                part, left = part + 1, left - rows
            else:
                return number, 0, row - starts[number]
            at = before + part * PART_BYTES
            reach = at + 0.9 * left * (at / (row - left) if row > left else self._bytes_a_row(number, part, left))
            if not self._count_towards(row, number, reach):
                return number, part, left

    def _bytes_a_row(self, number: int, part: int, left: int) -> float:
        if left < 1000:
            return 0
        reader = open_reader(self.store, self.files[number])
        block = next(blocks_of(reader, Reading(part * PART_BYTES, first_block_bytes=96 * KIB)), None)
        return block.stored_bytes / max(count_rows(block)[0], 1) if block else 0

    def _count_towards(self, row: int, first: int, reach: float) -> bool:
        """Count the parts that end before the byte `reach`, or until `row` is passed. Return whether there were any."""

        def short(which: tuple[int, int]) -> bool:
            number, part = which
            stop = self.part(number, part).stop
            return self.ends[number] - (self.files[number].entry.size_bytes - stop if stop else 0) <= reach

        numbers = range(first, min(bisect_right(self.ends, reach) + 1, len(self.files)))
        any_counted = False
        with closing(self._count(takewhile(short, self._uncounted(numbers)), lambda _: None)) as counting:
            for _ in counting:
                any_counted = True
                if self.starts(row)[-1] > row:
                    break
        return any_counted

    def slices(self, numbers: range | None = None, *, built: bool = False) -> list[tuple[Slice, int | None]]:
        """Cut the split, or some of its files, into slices of a few megabytes. The cuts depend on the files alone.

        `built` promises that `build` has run, which proves the cuts of files that do not split surely.
        """

        def cut(number: int) -> list[tuple[Slice, int | None]]:
            file = self.files[number]
            if file.entry.size_bytes <= PART_BYTES:
                return [(Slice(file), self.rows_of(number))]
            reader = open_reader(self.store, file)
            counts = self.counts(number, reader)
            if not counts.stated and (len(counts.rows) == 1 or not (built or reader.splits_surely)):
                return [(Slice(file), self.rows_of(number))]
            if not counts.stated:
                return [(self.part(number, part), rows) for part, rows in enumerate(counts.rows)]
            return _cut_stated(file, reader, counts.total)

        numbers = range(len(self.files)) if numbers is None else numbers
        large = [number for number in numbers if self.files[number].entry.size_bytes > PART_BYTES]
        cuts = dict(zip(large, ordered_map(cut, large, _FOOTERS_AT_ONCE), strict=True))
        self.save()
        return [found for number in numbers for found in cuts.get(number) or cut(number)]


def _cut_stated(file: DataFile, reader: Reader, total: int | None) -> list[tuple[Slice, int | None]]:
    groups = reader.row_groups()
    if groups:
        runs: list[list[int]] = []
        for start, rows in sorted(groups):
            if runs and start - runs[-1][0] < PART_BYTES // 2:
                runs[-1][1] += rows
            else:
                runs.append([start if runs else 0, rows])
        stops = [*(start for start, _ in runs[1:]), None]
        return [(Slice(file, start, stop), rows) for (start, rows), stop in zip(runs, stops, strict=True)]
    if not reader.splittable:
        return [(Slice(file), total)]
    size = file.entry.size_bytes
    return [(Slice(file, start, min(start + PART_BYTES, size)), None) for start in range(0, size, PART_BYTES)]
