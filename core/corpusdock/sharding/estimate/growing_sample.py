"""Learning about a corpus within a budget: from its metadata, and from a sample that grows."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from corpusdock.base.control import current
from corpusdock.base.errors import Damaged, NotFound
from corpusdock.base.threads import ordered_map
from corpusdock.base.units import MIB, Figure
from corpusdock.corpus.manifest import read_manifest
from corpusdock.corpus.markers import MANIFEST
from corpusdock.corpus.rows.access import Widening
from corpusdock.corpus.sampling.sample import Sample
from corpusdock.corpus.sampling.sampler import FINE_PROBES, Sampler
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.plan.binding import Part, columns_to_read
from corpusdock.sharding.plan.sources import OpenSource
from corpusdock.stores import File
from corpusdock.stores.base import join

_READ_BYTES = 21 * MIB
_DECODED_BYTES = 28 * MIB
_FOOTERS_BYTES = 4 * MIB
_MOST_FOOTERS = {True: 128, False: 2000}
_FIRST_PROBES = 4
_GROWTH = 8


class GrowingSample:
    """Of one source, which has a `share` of the budget. Its splits share the probes by their size."""

    def __init__(self, source: OpenSource, columns: Sequence[str] | None, share: float) -> None:
        self.corpus = corpus = source.corpus
        self._share = share
        sizes = {name: sum(file.entry.size_bytes for file in files) for name, files in source.files.items()}
        shares = {name: size / max(sum(sizes.values()), 1) for name, size in sizes.items()}
        self._samplers = {
            name: Sampler(corpus.place.store, files, columns, max(round(FINE_PROBES * shares[name]), 8))
            for name, files in source.files.items()
        }
        self._widening, self._widened = Widening(), set[int]()
        self._read_bytes = 0
        self.bytes_per_s = 0.0
        """The best rate of reading that any round has seen."""

    def rounds(self) -> Iterator[bool]:
        """Read more each time, and yield whether that was the last."""
        samplers, first = self._samplers.values(), True
        # One page of Parquet can be many megabytes, and only a probe shows it.
        count = _FIRST_PROBES // (2 if self.corpus.format == "parquet" else 1)
        due = dict.fromkeys(samplers, max(count // len(samplers), 1))

        def visit(sampler: Sampler) -> None:
            if not (first and sampler.read_whole()):
                sampler.visit(due[sampler])

        while True:
            started, before = time.perf_counter(), current().read_bytes
            list(ordered_map(visit, due, 8))
            self._read_bytes += (read_bytes := current().read_bytes - before)
            self.bytes_per_s = max(self.bytes_per_s, read_bytes / (time.perf_counter() - started))
            due = self._affordable()
            if not due:
                break
            yield False
            first = False
        self._read_footers()
        yield True

    def _affordable(self) -> dict[Sampler, int]:
        samples = self.samples().values()
        decoded = sum(block.weight_bytes for sample in samples for probe in sample.probes for block in probe.blocks)
        visited = sum(sampler.visited for sampler in self._samplers.values())
        times = self._share * min(_READ_BYTES / max(self._read_bytes, 1), _DECODED_BYTES / max(decoded, 1))
        # A few probes say little of what the next will cost, so the budget is approached in steps.
        more = visited * (min(times if visited > 2 * _FIRST_PROBES else (times + 1) / 2, _GROWTH) - 1)
        waiting = sum(sampler.waiting for sampler in self._samplers.values())
        if more < min(waiting, visited / 5):
            return {}
        counts = {one: int(one.waiting * min(more / max(waiting, 1), 1)) for one in self._samplers.values()}
        return {sampler: count for sampler, count in counts.items() if count}

    def _read_footers(self) -> None:
        """Make the rows exact, where all the metadata that is still unread is within reach."""
        remote = self.corpus.place.store.remote
        unread = [
            (sampler, index)
            for sampler in self._samplers.values()
            if sampler.stated_rows
            for index, file in enumerate(sampler.files)
            if file.rows is None and index not in sampler.stated_rows
        ]
        footer_bytes = max((footer.serialized_size for _, footer in self._footers()), default=0)
        if len(unread) <= _MOST_FOOTERS[remote] and len(unread) * footer_bytes <= _FOOTERS_BYTES * (
            1 if remote else 16
        ):
            list(ordered_map(lambda pair: pair[0].read_metadata(pair[1]), unread, 32))

    def _footers(self) -> Iterator[tuple[int, Any]]:
        """Yield the size and the metadata of each Parquet file that has been opened."""
        for sampler in self._samplers.values():
            for index in sampler.opened():
                if sampler.files[index].format == "parquet":
                    with suppress(Damaged):
                        yield sampler.files[index].entry.size_bytes, sampler.footer(index)

    def samples(self) -> dict[str, Sample]:
        return {name: sampler.sample() for name, sampler in self._samplers.items()}

    def schema(self) -> pa.Schema:
        """Return the schema that holds every row seen."""
        for sample in self.samples().values():
            for block in (block for probe in sample.probes for block in probe.blocks):
                if id(block) not in self._widened:
                    self._widening.decode(block)
                    self._widened.add(id(block))
        return self._widening.shape.schema()

    def download_bytes(self, columns: Sequence[str] | None) -> Figure:
        """Return how much has to be fetched to read those columns, which only in Parquet is less than all."""
        files = [file for split in self.corpus.files().values() for file in split]
        stored = sum(entry.size_bytes for entry in {file.entry for file in files})
        footers = list(self._footers()) if columns is not None else []
        if not footers:
            return Figure.exactly(stored)
        prefixes = tuple(f"{name}." for name in columns or ())

        def unwanted(footer: Any) -> int:
            from corpusdock.formats.parquet.footer import FAULTS, Footer

            try:
                chunks = Footer(footer).chunks(range(footer.num_row_groups))
            except FAULTS:
                return 0  # Reading the file reports the damage.
            return sum(one.total_compressed_size for one in chunks if not f"{one.path_in_schema}.".startswith(prefixes))

        wanted = [(size - unwanted(footer), size) for size, footer in footers]
        shares, (known, seen) = [part / max(size, 1) for part, size in wanted], map(sum, zip(*wanted, strict=True))
        rest = max(stored - seen, 0)
        return Figure(
            *(round(known + rest * share) for share in (known / seen, min(shares) * 0.98, min(max(shares) * 1.02, 1)))
        )

    def recorded_arrow_bytes(self) -> int | None:
        """Return the size as Arrow from our own manifest, if the files are as it lists them."""
        files, root = self.corpus.files(), self.corpus.root
        if all(
            file.rows is not None and file.format in ("parquet", "arrow") for split in files.values() for file in split
        ):
            with suppress(NotFound):
                manifest = read_manifest(File(root.store, root.store.stat(join(root.path, MANIFEST))))
                shards = {shard.path: shard for config in manifest.configs().values() for shard in config.shards()}
                found = [shards.get(root.relative(file.entry)) for split in files.values() for file in split]
                if None not in found:
                    return sum(shard.arrow_bytes for shard in found if shard) or None
        return None


class GrowingSamples:
    """Of all the sources of a job."""

    def __init__(self, sources: Sequence[OpenSource], options: ShardOptions, *, rejects: bool) -> None:
        # `load_dataset` reads every column, unless it is given some of a Parquet file's.
        narrowed = options.columns is not None and sources[0].corpus.format == "parquet" and not rejects
        columns = columns_to_read(sources, options) if narrowed else None
        self.each = [GrowingSample(source, columns, 1 / len(sources)) for source in sources]

    def rounds(self) -> Iterator[bool]:
        """Read more each time, and yield whether that was the last."""
        waiting = [one.rounds() for one in self.each]
        while waiting := [rounds for rounds in waiting if not next(rounds)]:
            yield False
        yield True

    def samples(self) -> dict[Part, Sample]:
        return {(index, split): own for index, one in enumerate(self.each) for split, own in one.samples().items()}

    def schemas(self) -> list[pa.Schema]:
        return [one.schema() for one in self.each]
