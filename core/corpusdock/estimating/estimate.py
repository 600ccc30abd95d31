"""The estimate: a shard job's plan, not yet run."""

import os
import shutil
from dataclasses import dataclass
from typing import Any

from corpusdock.base import home
from corpusdock.base.threads import cores
from corpusdock.base.units import Figure, parse_size
from corpusdock.corpus.corpus import Corpus, open
from corpusdock.pipeline.options import ShardOptions
from corpusdock.pipeline.recommend import Recommendation, recommend_format
from corpusdock.pipeline.scratch import scratch_need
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
    scratch_bytes: Figure
    """The part of the peak that is scratch space."""
    scratch_limit_bytes: int | None
    recommendation: Recommendation

    @property
    def fits(self) -> bool:
        within_limit = self.scratch_limit_bytes is None or self.scratch_bytes.value <= self.scratch_limit_bytes
        return within_limit and self.peak_bytes.high <= self.free_bytes


def estimate(
    source: str | os.PathLike[str] | Corpus,
    *,
    dest: str | os.PathLike[str] | None = None,
    config: str | None = None,
    split: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    scratch_limit: str | int | None = None,
    workers: int | None = None,
    src_connection: str | None = None,
    **options: Any,
) -> Estimate:
    """Say what `shard` would need, from metadata and a small sample. `dest` defaults to the working folder."""
    chosen = ShardOptions.parse(**options)
    trial = try_on_sample(open(source, config=config, split=split, connection=src_connection), chosen)
    splits, target = trial.splits.values(), locate(dest or ".")
    output = sum((part.output_bytes for part in splits), _NOTHING)
    expanded = sum((part.expanded_bytes for part in splits), _NOTHING)
    limit_bytes = None if scratch_limit is None else parse_size(scratch_limit)
    remote = target.store.remote
    need = scratch_need(chosen, trial.splits, remote=remote, workers=workers or cores(), limit_bytes=limit_bytes)
    volume = os.fspath(scratch or home.scratch_dir()) if remote else target.path
    return Estimate(
        download_bytes=Figure.exactly(sum(part.stored_bytes for part in splits)),
        rows=sum((part.rows for part in splits), _NOTHING),
        expanded_bytes=expanded,
        output_bytes=output,
        peak_bytes=need.size_bytes if remote else need.size_bytes + output,
        free_bytes=shutil.disk_usage(nearest_existing(volume)).free,
        scratch_bytes=need.size_bytes,
        scratch_limit_bytes=limit_bytes,
        recommendation=recommend_format(expanded.value),
    )
