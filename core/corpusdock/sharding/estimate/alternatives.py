"""What would fit, when the job as asked would not. Each is worked out as the job itself was."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec

from corpusdock.base.errors import CorpusdockError
from corpusdock.base.messages import Message
from corpusdock.base.units import Figure, format_size
from corpusdock.corpus.sampling.sample import Sample
from corpusdock.jobs.status import Settings
from corpusdock.sharding.estimate.ways import Way, footprint
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.plan.binding import Part
from corpusdock.sharding.plan.trial import Trial
from corpusdock.stores import Place, StoreSpec
from corpusdock.stores.registry import connect

_MOST_OF_A_KIND = 3


def _other_volumes() -> Iterator[str]:
    """Yield a writable folder on each local disk, the emptiest first."""
    import psutil

    found: dict[str, tuple[int, str]] = {}
    for partition in psutil.disk_partitions():
        with suppress(OSError):
            if os.path.isdir(partition.mountpoint) and os.access(partition.mountpoint, os.W_OK):
                found.setdefault(partition.device, (shutil.disk_usage(partition.mountpoint).free, partition.mountpoint))
    yield from (folder for _, folder in sorted(found.values(), reverse=True))


def _columns_by_size(trial: Trial, samples: Mapping[Part, Sample]) -> list[tuple[str, int]]:
    sizes = Counter[str]()
    for name, tried in trial.tried.items():
        for probe, one in zip(samples[name].probes, tried, strict=True):
            sizes.update({column: round(size * probe.scale) for column, size in one.source_bytes.items()})
    chosen = trial.options.columns
    return [(name, size) for name, size in sizes.most_common() if chosen is None or name in chosen]


def alternatives(
    trial: Trial,
    samples: Mapping[Part, Sample],
    retry: Callable[[ShardOptions], Trial],
    target: Place,
    settings: Settings,
    rejects: Place | None,
) -> Iterator[str]:
    options = trial.options

    def need(trial: Trial = trial, target: Place = target, settings: Settings = settings) -> Figure | None:
        """Return the peak of a job that is sure to fit."""
        found = footprint(trial, target, settings, rejects)
        way = Way.of("shard", "", found.parts)
        limit = settings.scratch_limit_bytes
        within_limit = limit is None or found.scratch_bytes.value <= limit
        return (
            way.size_bytes if within_limit and all(v.needed_bytes.high <= v.room_bytes for v in way.volumes) else None
        )

    def changed(**changes: object) -> Figure | None:
        with suppress(CorpusdockError):
            return need(retry(msgspec.structs.replace(options, **changes)))
        return None

    # A recipe has no such options, and a step may have changed the columns.
    by_options = len(trial.pipelines) == 1 and not (options.steps or options.select)
    columns = _columns_by_size(trial, samples)
    choices = _ways_to_drop([name for name, _ in columns], options.text_column or "text")
    for dropped in choices if by_options and not options.only_ids else ():
        kept = tuple(name for name, _ in columns if name not in dropped)
        if peak := changed(columns=kept):
            yield _way("Leave out {dropped} ({columns} {kept})", peak, dropped=", ".join(dropped), kept=",".join(kept))
            break
    if len(trial.splits) > 1 and by_options and not options.holdouts:
        by_size = sorted(trial.splits.items(), key=lambda pair: -pair[1].stored_bytes)
        fitting = [(name, peak) for name, split in by_size if (peak := need(replace(trial, parts={(0, name): split})))]
        for name, peak in fitting[:_MOST_OF_A_KIND]:
            yield _way("Take one split ({split} {name})", peak, name=name)
    if options.shuffle and (peak := changed(shuffle=False)):
        yield _way("Do without {shuffle}", peak)
    if options.compression == "none" and "zstd" in trial.writer.compressions and (peak := changed(compression="zstd")):
        yield _way("Compress the shards ({compression} zstd)", peak)
    for folder in _other_volumes():
        elsewhere = target if target.store.remote else Place(target.store, folder)
        spilling = msgspec.structs.replace(settings, scratch=folder)
        free = format_size(shutil.disk_usage(folder).free)
        if need(settings=spilling):
            yield Message(
                f"Put the scratch space on the volume at {folder}", "({scratch}), which has {free} free.", free=free
            )
        elif need(target=elsewhere):
            yield f"Write to the volume at {folder}, which has {free} free."
        elif need(target=elsewhere, settings=spilling):
            yield Message(f"Write to the volume at {folder}, which has {free} free,", "with {scratch} there too.")
        else:
            continue
        break
    if not target.store.remote and (peak := need(target=Place(connect(StoreSpec("s3", "bucket")), ""))):
        yield f"Write straight to S3 or the Hub: {peak.as_size()} of scratch space."
    yield "Stream it, which takes no disk."


def _ways_to_drop(largest_first: Sequence[str], text_column: str) -> list[Sequence[str]]:
    """Return ever more columns to leave out. The main one, which is the text or else the largest, always stays."""
    main = [text_column] if text_column in largest_first else largest_first[:1]
    others = [name for name in largest_first if name not in main]
    return [others[:count] for count in sorted({1, 2, len(others)}) if 0 < count <= len(others)]


def _way(change: str, peak: Figure, **values: str) -> Message:
    return Message("", change + ": {size}.", size=peak.as_size(), **values)
