"""Running one survey: a pass collects keys, and judging them gives a verdict on each row."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec import Struct, structs

from corpusdock.sharding.appending.index import Index, KeyFile, room_bytes
from corpusdock.sharding.appending.keys import IndexSpec
from corpusdock.sharding.appending.obstacles import allows_appends
from corpusdock.sharding.plan.plan import ALL_STRATA
from corpusdock.sharding.run import counting
from corpusdock.sharding.run.dispatch import Dispatcher
from corpusdock.sharding.run.drawing import KeyedPartition, draw_holdouts, draw_quota
from corpusdock.sharding.run.judging import (
    ROW_MASK,
    Judged,
    JudgingInputs,
    JudgingSpec,
    Pairs,
    clusters_in,
    judge_bucket,
    pairs_in,
)
from corpusdock.sharding.run.spill_files import bucket_count
from corpusdock.sharding.run.spill_tasks import VERDICTS_FILE, survey_partition
from corpusdock.sharding.run.task_spec import DROPPED, MATCHES, SURVEY, VERDICTS, FromSource
from corpusdock.sharding.run.verdicts import VerdictFile, joined_verdicts
from corpusdock.steps import verdicts
from corpusdock.steps.base import CorpusStep
from corpusdock.steps.holdout import Holdout
from corpusdock.steps.quota import Quota, main_split
from corpusdock.steps.registry import spell_step

NamedThresholds = dict[str, dict[str, str]]
"""As `Build.thresholds` in the manifest."""


class SurveyResult(Struct, frozen=True):
    verdicts: list[VerdictFile]
    """For each partition."""
    counts: dict[str, int]
    """The rows that its steps dropped."""
    shared: list[tuple[str, str, int]]
    thresholds: NamedThresholds
    notes: list[str]
    keys: list[KeyFile] | None = None
    """What its steps saved in the index, if they saved all."""


def named_thresholds(holdout: Holdout, bounds: Mapping[str, Sequence[int]]) -> NamedThresholds:
    return {
        size.name: {stratum: f"{own[number]:016x}" for stratum, own in bounds.items()}
        for number, size in enumerate(holdout.splits)
    }


class Survey:
    def __init__(self, dispatcher: Dispatcher, number: int, sources: Sequence[FromSource]) -> None:
        self._dispatcher, self._plan, self._space = dispatcher, dispatcher.plan, dispatcher.space
        self._number, self._sources, pipeline = number, sources, dispatcher.pipelines[0]
        self._keyed = {n: pipeline.steps[n] for n in pipeline.surveys[number].keyed}
        self._names = [own.source for own in dispatcher.pipelines]
        key_bytes = max((step.key_bytes for step in self._keyed.values() if isinstance(step, CorpusStep)), default=0)
        rows = sum(trial.source_rows.value for trial in self._plan.splits.values())
        self._buckets = bucket_count(2 * key_bytes * rows)
        self._counts, self._shared, self._notes = Counter[str](), Counter[tuple[str, str]](), list[str]()
        self._corpus_steps = [n for n, step in enumerate(pipeline.steps) if isinstance(step, CorpusStep)]
        self._keys: list[KeyFile] | None = []

    def carry_out(self) -> SurveyResult:
        dispatcher, buckets = self._dispatcher, dict.fromkeys(self._plan.splits, self._buckets)
        phase = f"Surveying rows for {', '.join(dict.fromkeys(step.name for step in self._keyed.values()))}"
        dispatcher.advance("survey", self._number)
        spilled = dispatcher.spill(
            phase, survey_partition, self._sources, f"s{self._number}", buckets=buckets, survey=self._number
        )
        self._extents = {label: found.extents for label, found in spilled.items()}
        self._verdicts, thresholds = self._first_verdicts(), NamedThresholds()
        for partition, found in zip(self._plan.partitions, spilled.values(), strict=True):
            self._counts.update({} if partition.old else counting.of_steps(found.counts))
        for position, (number, step) in enumerate(self._keyed.items()):
            dispatcher.advance("judging", number)
            if isinstance(step, Holdout):
                thresholds = self._hold_out(step, number)
            elif isinstance(step, Quota):
                self._fill_quota(step, number)
            elif isinstance(step, CorpusStep):
                self._judge(step, number, after_another=position > 0)
        shared = [(*pair, count) for pair, count in sorted(self._shared.items()) if count]
        return SurveyResult(self._verdicts, dict(+self._counts), shared, thresholds, self._notes, self._keys)

    def _first_verdicts(self) -> list[VerdictFile]:
        folder, files, rows = self._space.folder(VERDICTS, str(self._number)), [], Counter[tuple[str, bool]]()
        spilled = [self._space.bucket(SURVEY, VERDICTS_FILE, {label: own}) for label, own in self._extents.items()]
        self._space.claim(folder, sum(bucket.rows for bucket in spilled))
        for partition, bucket in zip(self._plan.partitions, spilled, strict=True):
            path = str(folder / str(partition.index))
            files.append(VerdictFile.write(path, rows[partition.split, partition.old], joined_verdicts(bucket)))
            rows[partition.split, partition.old] += bucket.rows
        return files

    def _count_drops(self, number: int, reason: str) -> None:
        for partition, file in zip(self._plan.partitions, self._verdicts, strict=True):
            dropped = 0 if partition.old else int(np.count_nonzero(file.read() == verdicts.DROPPED + number))
            self._counts[counting.key(counting.DROPPED, partition.source, number, reason)] += dropped

    def _judge(self, step: CorpusStep, number: int, *, after_another: bool) -> None:
        dispatcher, tasks = self._dispatcher, []
        # A split of an append may have no partitions, and then begins where the next does.
        numbers = [list(self._plan.splits).index(partition.split) for partition in self._plan.partitions]
        firsts = [bisect_left(numbers, split) for split in range(len(self._plan.splits))]
        index = self._index_spec(number)
        for bucket in range(self._buckets):
            label = f"s{self._number}k{number}b{bucket}"
            keys = self._space.bucket(SURVEY, f"{number}-{bucket}", self._extents)
            own = structs.replace(index, stem=index.stem and f"{index.stem}{label}")
            inputs_path = dispatcher.keep(label, JudgingInputs(keys, self._verdicts if after_another else [], own))
            spec = JudgingSpec(label, self._space, spell_step(step), inputs_path, firsts)
            tasks.append(dispatcher.named(judge_bucket, label, spec, keys.size_bytes))
        phase = "Finding duplicates" if step.counted_as == "duplicates" else f"Judging rows for {step.name}"
        judged = [msgspec.convert(receipt, Judged) for receipt in dispatcher.execute(phase, tasks)]
        for found in judged:
            self._keys = None if self._keys is None or found.saved is None else [*self._keys, *found.saved]
        splits = list(self._plan.splits)
        for first, second, keys_in_both in (item for found in judged for item in found.shared):
            self._shared[splits[first], splits[second]] += keys_in_both
        extents = {task.payload.label: found.dropped for task, found in zip(tasks, judged, strict=True)}
        buckets = [self._space.bucket(DROPPED, str(index), extents) for index in range(len(self._verdicts))]

        def pairs(index: int) -> Pairs:
            return ((ids & ROW_MASK, matched) for ids, matched in pairs_in(buckets[index]))

        clusters = None
        if step.joins_clusters:
            folder, rows = self._space.folder(DROPPED, "clusters"), [file.rows for file in self._verdicts]
            self._space.claim(folder, 8 * sum(rows))
            clusters = clusters_in(buckets, rows, folder / str(number))
        matches = self._space.folder(MATCHES, "all") if self._plan.rejects else None
        if matches:
            self._space.claim(matches, 8 * sum(file.rows for file in self._verdicts))
        self._verdicts = [
            file.drop((clusters or pairs)(index), number, matches and matches / str(index))
            for index, file in enumerate(self._verdicts)
        ]
        self._count_drops(number, step.reason)

    def _index_spec(self, number: int) -> IndexSpec:
        run, plan, step = self._dispatcher.run, self._plan, self._corpus_steps.index(number)
        known = [file for file in (plan.appending and plan.appending.memory.keys) or () if file.step == step]
        size_bytes = sum(extent.size_bytes for own in self._extents.values() for extent in own.values())
        # A cluster's workers do not see this host's folders.
        wanted = allows_appends(plan.options) and not run.settings.cluster
        stem = f"{run.id}/" if wanted and size_bytes <= room_bytes() else None
        return IndexSpec(str(Index(plan.destination.place()).folder), step, list(plan.splits), known, stem)

    def _with_keys(self, number: int) -> dict[int, KeyedPartition]:
        """Return the partitions that have spilled a key for each row, by their indexes."""
        held, found = [size.name for size in self._plan.options.held_out], {}
        for partition, (label, own) in zip(self._plan.partitions, self._extents.items(), strict=True):
            if (keys := self._space.bucket(SURVEY, str(number), {label: own})).files:
                splits = [
                    *(held if partition.split == self._plan.drawn_from else [partition.split] * len(held)),
                    partition.split,
                ]
                found[partition.index] = KeyedPartition(
                    self._verdicts[partition.index], keys, self._names[partition.source], splits
                )
        return found

    def _hold_out(self, holdout: Holdout, number: int) -> NamedThresholds:
        partitions = self._with_keys(number)
        found = draw_holdouts(holdout, list(partitions.values()), self._plan.fixed_bounds)
        for index, partition in partitions.items():
            self._verdicts[index] = partition.verdicts
        strata = [f"{stratum:016x}" for stratum in found.strata.tolist()] if holdout.stratify else [ALL_STRATA]
        return named_thresholds(holdout, dict(zip(strata, found.bounds.tolist(), strict=True)))

    def _fill_quota(self, quota: Quota, number: int) -> None:
        partitions = self._with_keys(number)
        drawn = draw_quota(quota, number, main_split(list(self._plan.splits)), list(partitions.values()))
        for index, partition in partitions.items():
            self._verdicts[index] = partition.verdicts
        self._notes += drawn.notes
        self._count_drops(number, quota.reason)
        for name, amount in drawn.amounts.items() if quota.by_source else ():
            self._counts[counting.key(counting.COUNTED, self._names.index(name), number, f"{quota.unit} mixed")] = (
                amount
            )
