"""The estimate: a shard job's plan, not yet run."""

import os
import shutil
from dataclasses import dataclass
from typing import Any

from corpusdock.base import home
from corpusdock.base.threads import cores
from corpusdock.base.units import Figure
from corpusdock.corpus.corpus import Corpus, open
from corpusdock.pipeline.options import ShardOptions
from corpusdock.pipeline.trial import try_on_sample
from corpusdock.stores import locate
from corpusdock.stores.local_upload import nearest_existing

_NOTHING = Figure.exactly(0)


@dataclass(frozen=True)
class Estimate:
    download_bytes: Figure
    rows: Figure
    expanded_bytes: Figure
    """The size as Arrow."""
    output_bytes: Figure
    peak_bytes: Figure
    """The most local disk that the shard job uses at once."""
    free_bytes: int

    @property
    def fits(self) -> bool:
        return self.peak_bytes.high <= self.free_bytes


def estimate(
    source: str | os.PathLike[str] | Corpus,
    *,
    dest: str | os.PathLike[str] | None = None,
    config: str | None = None,
    split: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    src_connection: str | None = None,
    **options: Any,
) -> Estimate:
    """Say what `shard` would need, from metadata and a small sample. `dest` defaults to the working folder."""
    chosen = ShardOptions.parse(**options)
    splits = try_on_sample(open(source, config=config, split=split, connection=src_connection), chosen).splits.values()
    output = sum((part.output_bytes for part in splits), _NOTHING)
    target = locate(dest or ".")
    volume, peak = target.path, output
    if target.store.remote:
        # Each worker writes one shard while it uploads another.
        most = int(2 * (workers or cores()) * chosen.shard_bytes * 1.2)
        volume = os.fspath(scratch or home.scratch_dir())
        peak = Figure(min(output.value, most), min(output.low, chosen.shard_bytes), min(output.high, most))
    return Estimate(
        download_bytes=Figure.exactly(sum(part.stored_bytes for part in splits)),
        rows=sum((part.rows for part in splits), _NOTHING),
        expanded_bytes=sum((part.expanded_bytes for part in splits), _NOTHING),
        output_bytes=output,
        peak_bytes=peak,
        free_bytes=shutil.disk_usage(nearest_existing(volume)).free,
    )
