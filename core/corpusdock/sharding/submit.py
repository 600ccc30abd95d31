"""Starting a shard job."""

import os
from typing import Any

import msgspec
from msgspec.structs import replace

from corpusdock.base.units import parse_size
from corpusdock.corpus import in_memory
from corpusdock.corpus.corpus import Corpus, open
from corpusdock.corpus.manifest import MANIFEST, read_manifest
from corpusdock.estimating.settings import shard_settings
from corpusdock.jobs.handle import Job
from corpusdock.jobs.status import ENDED, JobStatus
from corpusdock.jobs.submit import submit
from corpusdock.pipeline.options import ShardOptions
from corpusdock.sharding.plan import ShardPlan, entries_of, plan_shard
from corpusdock.stores import File, Place, locate


def shard(
    source: str | os.PathLike[str] | Corpus | in_memory.Rows,
    destination: str | os.PathLike[str],
    *,
    config: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    public: bool = False,
    restart: bool = False,
    ignore_space: bool = False,
    workers: int | None = None,
    scratch: str | os.PathLike[str] | None = None,
    scratch_limit: str | int | None = None,
    cluster: str | None = None,
    limit_rate: str | int | None = None,
    src_connection: str | None = None,
    dest_connection: str | None = None,
    start: bool = True,
    **options: Any,
) -> Job:
    """Convert and reshard a corpus. `options` are those of `ShardOptions.parse`. The same call again resumes the job.

    A job that will not fit is refused, unless `ignore_space`.
    The job runs in a process of its own, unless `start` is false: then call `job.run()` or `job.resume()`.
    """
    chosen = ShardOptions.parse(**options)
    settings = replace(
        shard_settings(workers, scratch, scratch_limit),
        limit_bytes_per_s=None if limit_rate is None else parse_size(limit_rate),
        cluster=os.path.abspath(cluster) if cluster and os.path.isfile(cluster) else cluster,
        overwrite=overwrite,
        public=public,
    )
    target = locate(destination, dest_connection)
    with in_memory.stored(source, (target.key, split, chosen.published()), settings.scratch) as held:
        corpus = open(held.source, config=config, split=split, connection=src_connection, encoding=encoding)
        draft = JobStatus(
            kind="shard",
            source=corpus.url,
            destination=target.url,
            destination_key=target.key,
            settings=settings,
            src_connection=src_connection,
            dest_connection=dest_connection,
        )
        job = _submit(draft, corpus, target, chosen, ignore_space=ignore_space, restart=restart, start=start)
        held.keep = job.state not in ENDED
        return job


def _submit(
    draft: JobStatus,
    corpus: Corpus,
    target: Place,
    chosen: ShardOptions,
    *,
    ignore_space: bool,
    restart: bool,
    start: bool,
) -> Job:
    def plan() -> tuple[ShardPlan, dict[str, int]]:
        made = plan_shard(corpus, target, chosen, draft.settings, ignore_space=ignore_space)
        total_bytes = sum(portion.size_bytes for portion in made.portions)
        return made, {
            "total_bytes": total_bytes,
            "output_bytes": made.output_bytes,
            "scratch_bytes": made.scratch_bytes,
        }

    def still_done(saved: bytes, _marks: object) -> bool:
        there = target.contents()
        if MANIFEST not in there:
            return False
        manifest = read_manifest(File(target.store, there[MANIFEST]))
        shards = [shard for found in manifest.splits.values() for shard in found]
        whole = all(shard.path in there and there[shard.path].size_bytes == shard.size_bytes for shard in shards)
        earlier = msgspec.json.decode(saved, type=ShardPlan)
        versions = {path: entry.version for path, entry in earlier.entries().items()}
        unchanged = versions == {entry.path: entry.version for entry in entries_of(corpus)}
        return (
            whole
            and unchanged
            and (manifest.fingerprint, manifest.options) == (earlier.fingerprint, chosen.published())
        )

    identity = [corpus.place.key, corpus.config, corpus.chosen_split, target.key, chosen.published()]
    # Files that are read in another encoding give other rows.
    identity += sorted(
        {str(f.options["encoding"]) for files in corpus.files().values() for f in files if "encoding" in f.options}
    )
    return submit(draft, identity, plan, still_done=still_done, restart=restart, start=start)
