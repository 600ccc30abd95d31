import datetime as dt
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corpusdock as cd
from corpusdock.profiling.tally import Tally
from tests.support.commands import corpusdock
from tests.support.corpora import jsonl, parquet


def profiled(site, table, **options):
    url = site.put({"a.parquet": parquet(pa.table(table), **options)})
    return {column.name: column for column in cd.stats(url, exact=True).columns}


@given(st.lists(st.lists(st.integers(-50, 50), max_size=40), max_size=12), st.integers(1, 60))
def test_a_tally_is_exact_however_little_room_it_has(tmp_path_factory, batches, room):
    tally = Tally(tmp_path_factory.mktemp("tally") / "runs", room)
    for batch in batches:
        tally.add(np.array(batch, np.int64))
    found = [pair for values, counts in tally.counts() for pair in zip(values, counts, strict=True)]
    assert found == sorted(Counter(value for batch in batches for value in batch).items())


def test_figures_are_the_same_once_they_have_spilled(local, monkeypatch):
    draw = np.random.default_rng(0)
    numbers = draw.lognormal(5, 2, 60_000).astype(int)
    table = {"n": numbers, "x": draw.normal(size=60_000), "text": [f"{n}" * (n % 50) for n in numbers]}
    whole = profiled(local, table, row_group_size=3000)
    monkeypatch.setattr("corpusdock.profiling.columns._VALUES_IN_MEMORY", 8000)
    monkeypatch.setattr("corpusdock.queries.source._SMALL_BATCH_BYTES", 1)
    for name, column in profiled(local, table, row_group_size=3000).items():
        assert vars(column) == {**vars(whole[name]), "mean": pytest.approx(whole[name].mean)}
    for name in ("n", "x"):
        expected = np.percentile(table[name], [1, 5, 25, 50, 75, 95, 99], method="inverted_cdf")
        assert list(whole[name].quantiles.values()) == list(expected)
    assert whole["text"].distinct == len(set(table["text"]))
    assert [bar.count for bar in whole["text"].repeated] == [n for _, n in Counter(table["text"]).most_common(10)]


@pytest.mark.parametrize("nested", [False, True])
def test_values_that_repeat_far_apart_or_never_have_their_labels(local, nested):
    texts = [f"é{n}" for n in range(90_000)]
    texts[85_000], texts[60_001], texts[25_000], texts[88_000] = texts[30_000], texts[60_000], "l" * 99, "l" * 99
    column = [[text] for text in texts] if nested else texts
    found = profiled(local, {"text": column}, row_group_size=10_000)["text"]
    for stats in (found, *found.fields):
        assert [bar.count for bar in stats.commonest] == [2, 2, *[1] * 8]
    found = found.fields[0] if nested else found
    assert {bar.label for bar in found.repeated} == {"é30000", "é60000", "l" * 79 + "…"}
    assert {bar.label for bar in found.commonest} < set(texts)


def test_counts_empties_duplicates_and_extremes(local):
    long = "a page that was crawled again " * 10
    texts = ["", " \n", " " * 200, " " * 200 + "x", None, long, long, long, *(f"text {n}" for n in range(30))]
    (text,) = profiled(local, {"text": texts}).values()
    assert (text.nulls, text.empty, text.duplicates, text.shortest, text.longest) == (1, 3, 2, 0, 300)
    assert (text.repeated, text.quantiles["50%"]) == ([cd.Bin(long[:79] + "…", 3)], 7)


def test_times_and_odd_floats(local):
    days = [dt.date(2020, 1, n) for n in (1, 2, 2, 31)]
    found = profiled(local, {"day": days, "x": [1.5, float("nan"), float("nan"), float("-inf")]})
    assert (found["day"].quantiles["50%"], found["day"].repeated) == ("2020-01-02", [cd.Bin("2020-01-02", 2)])
    assert found["day"].histogram[0].low == dt.datetime(2020, 1, 1, tzinfo=dt.UTC).timestamp()
    assert (found["x"].distinct, found["x"].mean, found["x"].repeated) == (3, 1.5, [cd.Bin("nan", 2)])


def test_profiles_nested_fields(local):
    chat = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": ""}]
    rows = [{"meta": {"score": n} if n else None, "messages": chat[: n % 3]} for n in range(30)]
    url = local.put({"a.jsonl": jsonl(rows)})
    meta, messages = cd.stats(url).columns
    assert [(f.name, f.nulls, f.maximum) for f in meta.fields] == [("meta.score", 1, 29)]
    role, content = messages.fields[0].fields
    assert (role.name, role.count) == ("messages[].role", 30)
    assert (role.classes, content.empty, messages.empty) == ([cd.Bin("user", 20), cd.Bin("assistant", 10)], 10, 10)
    assert "user (20), assistant (10)" in corpusdock("stats", url).stdout


def test_classes_are_counted_by_name(local):
    names = [f"intent {n}" for n in range(77)]
    numbers = [n for n in range(77) for _ in range(n + 1)]
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": names}}}}
    table = pa.table({"label": numbers, "name": [names[n] for n in numbers]})
    found = profiled(local, table.replace_schema_metadata({"huggingface": json.dumps(features)}))
    assert found["label"].classes == found["name"].classes == [cd.Bin(names[n], n + 1) for n in range(76, -1, -1)]
    assert found["name"].histogram_of == "categories"
