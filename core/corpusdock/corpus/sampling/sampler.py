"""Samples of a split, spread over its files and over places within them. The same files give the same samples."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import structs

from corpusdock.base.errors import Damaged
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import KIB, MIB
from corpusdock.corpus.rows.index import count_rows
from corpusdock.corpus.sampling.probing import ParquetRun, StretchReader
from corpusdock.corpus.sampling.sample import Probe, Sample
from corpusdock.corpus.sampling.stated_sizes import size_boosts
from corpusdock.corpus.sampling.strata import stratify, visiting_order
from corpusdock.formats.base import Block, Damage, Reader, damaged_block
from corpusdock.formats.bytes.suffixes import split_codec
from corpusdock.formats.slices import DataFile, open_reader
from corpusdock.stores import Store

PROBES = 12
PROBE_BYTES = 256 * KIB
FINE_PROBES = 80
FINE_PROBE_BYTES = 112 * KIB
"""With the rest of its last row, it mostly comes in a reader's first request."""
_THREADS = 32
_FEWEST_ROWS = 6
_UNWEIGHED_ROW_BYTES = {"text": -4, "mds": 4}
_SLOW_CODECS = {"bz2": 4, "xz": 2}


class Sampler:
    """Visits a split's strata a few at a time. Each stratum not yet visited goes by the nearest that is."""

    def __init__(self, store: Store, files: Sequence[DataFile], columns: Sequence[str] | None, fine: int = 0) -> None:
        """`fine` asks for that many short probes, in place of the usual dozen longer ones."""
        count, probe_bytes = (fine, FINE_PROBE_BYTES) if fine else (PROBES, PROBE_BYTES)
        self._fine = bool(fine)
        self.store, self.files, self.columns = store, files, columns
        self._sizes = [file.entry.size_bytes for file in files]
        self._count, self._probe_bytes, self._weight_bytes = count, probe_bytes, probe_bytes
        count = min(count, max(sum(self._sizes) // probe_bytes, 2 * len(files), 8))
        self._boosts = size_boosts(store, files) if fine or not store.remote else {}
        weights = [round(size * self._boosts.get(index, 1)) for index, size in enumerate(self._sizes)]
        self._strata = stratify(weights, count, probe_bytes)
        self._waiting = visiting_order(self._strata)
        self._readers: dict[int, Reader] = {}
        self._starts: dict[int, list[int] | None] = {}
        self._runs: dict[tuple[int, int], StretchReader] = {}
        self._visited: dict[int, tuple[int, int]] = {}
        self._unreadable: dict[int, Block] = {}
        self._whole: list[StretchReader] | None = None
        self.stated_rows: dict[int, int] = {}
        """The rows of each file whose metadata has been read and gives them."""

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def visited(self) -> int:
        return len(self._visited)

    def reader(self, index: int) -> Reader:
        if index not in self._readers:
            self._readers.setdefault(index, open_reader(self.store, self.files[index], fetch_small=True))
        return self._readers[index]

    def opened(self) -> list[int]:
        return sorted(self._readers)

    def read_metadata(self, index: int) -> None:
        """Note a file's rows, if it states them."""
        file = self.files[index]
        # Counting a remote Arrow stream takes a request for each batch.
        if file.rows is None and not (file.format == "arrow" and self.store.remote):
            try:
                if (rows := self.reader(index).row_count()) is not None:
                    self.stated_rows[index] = rows
            except Damaged as error:
                damage = Damage.of(self.store.url(file.entry.path), error, file.entry.size_bytes)
                self._unreadable[index] = damaged_block(damage)

    def footer(self, index: int) -> Any:
        """Return the metadata of a Parquet file."""
        file = self.files[index]
        reader: Any = open_reader(self.store, structs.replace(file, options={})) if file.options else self.reader(index)
        return reader.metadata

    def read_whole(self) -> bool:
        """Read every row if that costs no more than the probes would, and return whether it did."""
        budget = self._count * self._probe_bytes
        if len(self.files) > self._count or sum(self._sizes) > min(budget, 8 * MIB):
            return False
        most_bytes, total_bytes = max(2 * budget, 8 * MIB), max(sum(self._sizes), 1)

        def read(index: int) -> StretchReader | None:
            run = StretchReader(self.reader(index), 0, self.columns, MIB)
            return run if run.take(max(most_bytes * self._sizes[index] / total_bytes, MIB)) else None

        runs = list(ordered_map(read, range(len(self.files)), _THREADS))
        if None not in runs:
            self._whole, self._waiting = list(filter(None, runs)), []
        return self._whole is not None

    def visit(self, count: int) -> None:
        chosen, self._waiting = self._waiting[:count], self._waiting[count:]
        files = sorted({self._strata[at].file for at in chosen})
        new = [index for index in files if index not in self._starts]
        self._starts.update(zip(new, ordered_map(self._entries, new, _THREADS), strict=True))
        for at in chosen:
            stratum, starts = self._strata[at], self._starts[self._strata[at].file]
            start = stratum.position if starts is None else starts[max(bisect_right(starts, stratum.position) - 1, 0)]
            self._visited[at] = stratum.file, start
        # The first visit to a compressed stream takes all that its strata are due.
        for at in [at for at in self._waiting if self._strata[at].file in new and self._codec(self._strata[at].file)]:
            self._waiting.remove(at)
            self._visited[at] = self._strata[at].file, 0
            chosen.append(at)
        hits = Counter(self._visited[at] for at in chosen)
        widths = {self._visited[at]: self._strata[at].size_bytes for at in chosen}
        list(ordered_map(lambda place: self._read(place, hits[place], widths[place]), hits, _THREADS))
        self._move_astray(chosen)
        if self._waiting and (firsts := [run.stretches[0].blocks[0] for run in self._runs.values() if run.stretches]):
            # A probe of one or two rows would favour the short ones.
            row_bytes = sum(block.weight_bytes for block in firsts[:4]) / max(
                sum(count_rows(b)[0] for b in firsts[:4]), 1
            )
            self._weight_bytes = int(min(max(self._probe_bytes, _FEWEST_ROWS * row_bytes), MIB))

    def _codec(self, index: int) -> str | None:
        file = self.files[index]
        return None if file.format == "parquet" else split_codec(file.entry.name)[1]

    def _entries(self, index: int) -> list[int] | None:
        """Return the places where a file can be entered, or None if it can be anywhere."""
        if self._codec(index):
            return [0]
        reader = self.reader(index)
        try:
            self.read_metadata(index)
            if groups := reader.row_groups():
                return sorted(start for start, _ in groups)
            return None if self._sizes[index] > 2 * self._probe_bytes and reader.enterable else [0]
        except Damaged:
            return [0]

    def _read(self, place: tuple[int, int], hits: int, width_bytes: float) -> None:
        index, start = place
        if codec := self._codec(index):
            self._runs[place] = self._read_stream(index, codec, hits)
            return
        reader, size_bytes = self.reader(index), self._sizes[index]
        parquet = self.files[index].format == "parquet" and self._starts[index] != [0]
        # A Parquet page is fetched and decoded whole, however few of its rows are wanted.
        weight_bytes = max(self._weight_bytes, 512 * KIB * (parquet and self._fine))
        begin = partial(StretchReader, reader, columns=self.columns, block_bytes=weight_bytes)
        if place not in self._runs and parquet:
            metadata, starts = self.footer(index), [first for first, _ in reader.row_groups() or []]
            filled = [at for at in range(metadata.num_row_groups) if metadata.row_group(at).num_rows]
            group = filled[starts.index(start)] if start in starts else 0
            self._runs[place] = ParquetRun(reader, start, self.columns, weight_bytes, metadata, group)
        elif place not in self._runs:
            # Entered by its bytes, an Arrow file would give the same rows for every place in one batch.
            rows = (reader.row_count() or 0) if start and self.files[index].format == "arrow" else 0
            self._runs[place] = begin(start, skip_rows=rows * start // size_bytes)
        run = self._runs[place]
        small = size_bytes <= 2 * self._probe_bytes and not parquet
        for _ in range(hits):
            if small:
                run.take(16 * self._probe_bytes)
            else:
                run.take(0.7 * weight_bytes, width_bytes, doubtful=self._starts[index] == [0])

    def _move_astray(self, chosen: Sequence[int]) -> None:
        """Move the probes that fell in a very long row to its start, and those that found no row to the file's."""
        for at in chosen:
            index, start = self._visited[at]
            run, is_json = self._runs[index, start], self.files[index].format == "jsonl"
            other = run.long_row_start() if is_json and run.reader.enterable else None
            if other is None and start and not run.stretches and not run.broken:
                other = 0
            if other is not None:
                self._visited[at] = index, other
                if (index, other) not in self._runs:
                    self._read((index, other), 1, math.inf)
        self._runs = {place: self._runs[place] for place in self._visited.values()}

    def _read_stream(self, index: int, codec: str, hits: int) -> StretchReader:
        shortest, longest = (512 * KIB, 8 * MIB) if self._fine else (256 * KIB, MIB)
        # The reader's requests double in size, so one of them ends where such a prefix does.
        prefix_bytes = min(max(1 << round(math.log2(hits * self._probe_bytes)), shortest), longest)
        if codec in _SLOW_CODECS:
            prefix_bytes = max(prefix_bytes // _SLOW_CODECS[codec], 512 * KIB)
        file = self.files[index]
        run = StretchReader(open_reader(self.store, file, head_bytes=prefix_bytes), 0, self.columns, self._weight_bytes)
        run.take_stream(codec, prefix_bytes, max(hits, 3 * self._fine), _UNWEIGHED_ROW_BYTES.get(file.format, 0))
        return run

    def sample(self) -> Sample:
        if self._whole is not None:
            probes = [
                Probe(stretch.blocks, index, 1, 1) for index, run in enumerate(self._whole) for stretch in run.stretches
            ]
            return Sample(probes, None, True, [block for run in self._whole for block in run.broken])
        useful = sorted(at for at, place in self._visited.items() if self._runs[place].stretches)
        stands: dict[tuple[int, int], float] = defaultdict(float)
        for at, stratum in enumerate(self._strata if useful else ()):
            after = bisect_right(useful, at)
            near = {
                other: (self._strata[other].file != stratum.file, abs(other - at))
                for other in useful[max(after - 1, 0) : after + 1]
            }
            place = self._visited[min(near, key=near.__getitem__)]
            stands[place] += stratum.size_bytes / self._boosts.get(place[0], 1)
        by_file: dict[int, float] = defaultdict(float)
        for (index, _), size_bytes in stands.items():
            by_file[index] += size_bytes
        probes = []
        for place in sorted(stands):
            index, run = place[0], self._runs[place]
            scale = stands[place] / sum(stretch.covers_bytes for stretch in run.stretches)
            # Rounding must not pass for bytes in files unseen, which would widen the range.
            borrowed = 1 - self._sizes[index] / by_file[index] if by_file[index] > self._sizes[index] + 0.5 else 0
            exact = not run.start or self.files[index].format != "csv"
            for stretch in run.stretches:
                share = stretch.covers_bytes * scale
                sizes = share, stretch.covers_bytes, share * borrowed
                probes.append(Probe(stretch.blocks, index, *sizes, stretch.doubt, exact, run.unseen, run.surprise))
        counts = [
            self.stated_rows.get(index) if file.rows is None else file.rows for index, file in enumerate(self.files)
        ]
        broken = [
            block
            for (index, start), run in sorted(self._runs.items())
            for block in run.broken
            if not start or self.files[index].format != "csv"
        ]
        return Sample(
            probes,
            None if None in counts else sum(filter(None, counts)),
            not self._strata,
            [*broken, *self._unreadable.values()],
        )


def take_sample(
    store: Store, files: Sequence[DataFile], columns: Sequence[str] | None = None, *, fine: bool = False
) -> Sample:
    """Return a sample of a few megabytes, or with `fine` one of about ten."""
    sampler = Sampler(store, files, columns, FINE_PROBES * fine)
    if not sampler.read_whole():
        costly = files and (files[0].format == "parquet" or split_codec(files[0].entry.name)[1])
        sampler.visit(2 * PROBES if costly else FINE_PROBES)
    return sampler.sample()


def can_enter(store: Store, file: DataFile) -> bool:
    try:
        return file.entry.size_bytes > 2 * PROBE_BYTES and open_reader(store, file).enterable
    except Damaged:
        return False
