"""Making sure that a job reads the files that it began with."""

from contextlib import suppress
from functools import partial

from corpusdock.base.errors import Changed, NotFound
from corpusdock.base.threads import cores, ordered_map
from corpusdock.base.units import MIB
from corpusdock.jobs.run import Run
from corpusdock.sharding.appending.index import SeenFile
from corpusdock.sharding.plan.inputs import content_hash, entries_of, input_digests, reading_of, source_state
from corpusdock.sharding.plan.plan import ShardPlan
from corpusdock.sharding.plan.sources import OpenSource
from corpusdock.stores import Entry, Place, Store
from corpusdock.stores.registry import connect
from corpusdock.transfer.ends import added_since

_HASHED_WHOLE_BYTES, _HASHED_WHOLE_FILES = 256 * MIB, 1000


def check_sources(run: Run, plan: ShardPlan) -> list[str]:
    """Raise if an input has changed, and return the names of data files added since the plan was made."""
    return [name for index in range(len(plan.sources)) for name in _check_source(run, plan, index)]


def recorded_inputs(run: Run, plan: ShardPlan) -> dict[str, list[str]]:
    """Return a digest of each input file, by split."""
    recorded = [run.get(f"inputs/{index}") for index in range(len(plan.sources))]
    return {split: [digest for own in recorded for digest in own.get(split, ())] for split in plan.splits}


def added_files(plan: ShardPlan, index: int, now: OpenSource) -> list[str]:
    """Return the names of a source's files that neither the job nor the corpus that it appends to has."""
    pinned, root = {entry.path for entry in entries_of(plan.files(index))}, now.corpus.root
    others = (entry for entry in entries_of(now.files) if entry.path not in pinned)
    return [root.relative(entry) for entry in others if not plan.is_known(root.store.url(entry.path))]


def seen_files(run: Run, plan: ShardPlan) -> dict[str, SeenFile]:
    """Return what tells a later append whether each input file is the same, by its address."""
    seen = {}
    for index, source in enumerate(plan.sources):
        store, digests, files = source.end.place().store, run.get(f"inputs/{index}"), plan.files(index)
        cheap = (
            not store.remote
            and plan.source_bytes <= _HASHED_WHOLE_BYTES
            and len(entries_of(files)) <= _HASHED_WHOLE_FILES
        )
        entries = entries_of(files)
        contents = ordered_map(partial(_content, store), entries, cores()) if cheap else [""] * len(entries)
        in_order = (digest for split in files for digest in digests[split])
        for entry, digest, content in zip(entries, in_order, contents, strict=True):
            seen[store.url(entry.path)] = SeenFile(entry.version, digest, content)
    return seen


def _content(store: Store, entry: Entry) -> str:
    with suppress(Changed, NotFound):
        return content_hash(store, entry)
    return ""


def _check_source(run: Run, plan: ShardPlan, index: int) -> list[str]:
    source, files, added = plan.sources[index], plan.files(index), []
    pinned = {entry.path: entry for entry in entries_of(files)}
    root, recorded = Place(connect(source.pinned), source.root), run.get(f"inputs/{index}")
    if run.resumed:
        added_since(source.end, pinned.values())
        now = source.open()
        if recorded and source_state(now.corpus) == source.state:
            return []
        if reading_of(now.files, pinned) != reading_of(files):
            raise Changed(
                f"The files of {now.corpus.url} are no longer split or read as when the job began: its card, an index "
                "or a metadata file has changed.",
                remedy="Put that back, or use {restart} to begin again.",
            )
        added = added_files(plan, index, now)
    digests = input_digests(root, files)
    for split, own in files.items() if recorded else ():
        for file, before, after in zip(own, recorded[split], digests[split], strict=True):
            if before != after:
                raise Changed(
                    f"{root.store.url(file.entry.path)} has changed since the job began.",
                    remedy="Put it back, or use {restart} to begin again.",
                )
    run.put(f"inputs/{index}", digests)
    return added
