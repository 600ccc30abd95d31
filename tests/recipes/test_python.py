"""The user's own functions."""

import textwrap

import pytest

import corpusdock as cd
from tests.recipes.helpers import rows, run, write
from tests.sharding.helpers import in_files
from tests.support.commands import corpusdock
from tests.support.corpora import documents


@pytest.fixture
def function(tmp_path):
    def step(body):
        head = "import pyarrow as pa\nimport pyarrow.compute as pc\n\ndef f(table):\n"
        (tmp_path / "steps.py").write_text(head + textwrap.indent(body, "    "))
        return {"python": f"{tmp_path}/steps.py:f"}

    return step


@pytest.fixture
def sources(tmp_path):
    return {"a": write(tmp_path / "a", documents(100))}


@pytest.mark.parametrize(
    "body",
    [
        "return table.filter(pc.greater(table['id'], 9))",
        "return table.filter(pc.greater(table['id'], 9)).sort_by([('id', 'descending')])",
        "return pa.Table.from_pylist([{'id': row['id']} for row in table.to_pylist() if row['id'] > 9])",
    ],
)
def test_rows_that_it_does_not_return_are_counted_and_rejected(tmp_path, sources, function, body):
    run(tmp_path / "out", sources, function(body), "dedup: id", rejects=tmp_path / "rejects")
    assert [row["id"] for row in rows(tmp_path / "out")] == list(range(10, 100))
    assert [(row["id"], row["_step"]) for row in rows(tmp_path / "rejects")] == [(n, "python") for n in range(10)]
    assert cd.report(tmp_path / "out").steps[0].reasons == {"not returned": 10}


def test_it_can_make_several_rows_of_one(tmp_path, sources, function):
    step = function("return pa.concat_tables([table, table])")
    run(tmp_path / "out", sources, step, {"holdout": {"dev": "20%"}}, "shuffle")
    train, dev = ([row["id"] for row in rows(tmp_path / "out", split)] for split in ("train", "dev"))
    assert sorted(train + dev) == sorted(2 * list(range(100)))
    assert not set(train) & set(dev)
    with pytest.raises(cd.UsageError, match="dedup cannot come after python"):
        run(tmp_path / "other", sources, step, "dedup")


@pytest.mark.parametrize(("failing", "place"), [("id_ == 30_007", "row 7 of"), ("True", "row")])
def test_an_exception_names_the_function_the_file_and_the_row(tmp_path, local, function, failing, place):
    url = local.put(in_files(documents(40_000, words=20), 4))
    step = function(f"for id_ in table['id'].to_pylist():\n    assert not {failing}, 'no good'\nreturn table")
    with pytest.raises(cd.CorpusdockError) as caught:
        run(tmp_path / "out", {"a": url}, "where: id % 2 = 1", step)
    assert f"The function f in {tmp_path}/steps.py raised AssertionError: no good (line 6)" in str(caught.value)
    assert place in str(caught.value)
    assert f"{url}/part-0000{'3' if place != 'row' else ''}" in str(caught.value)


def test_editing_its_file_makes_a_new_job_and_it_may_use_pandas(tmp_path, sources, function):
    for number in (1, 2):
        step = function(f"return pa.Table.from_pandas(table.to_pandas().assign(n={number}))")
        cd.Recipe(sources, [step], tmp_path / "out").save(tmp_path / "r.yaml")
        corpusdock("run", tmp_path / "r.yaml", "--overwrite")
        assert {row["n"] for row in rows(tmp_path / "out")} == {number}
    assert len(cd.list_jobs()) == 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return None", "returned NoneType"),
        ("import absent", r"steps.py \(line 5\) needs a module that is missing: No module named 'absent'. Install it"),
        ("return (", "cannot be loaded: SyntaxError"),
        ("return table.select(['text']).sort_by('text')", "Return the column _row"),
    ],
)
def test_a_function_that_cannot_serve_is_refused_before_any_work(tmp_path, sources, function, body, words):
    with pytest.raises(cd.UsageError, match=words):
        run(tmp_path / "out", sources, function(body))
    assert not cd.list_jobs()


def test_it_runs_on_a_cluster(tmp_path, sources, function, cluster):
    cluster.add(WHERE="worker")
    with cluster.client() as client:
        client.wait_for_workers(1, timeout=90)
    step = function("import os\nreturn table.append_column('at', pa.repeat(os.environ.get('WHERE', ''), len(table)))")
    run(tmp_path / "out", sources, step, "dedup", cluster=cluster.address, rejects=tmp_path / "rejects")
    assert {row["at"] for row in rows(tmp_path / "out")} == {"worker"}


def test_it_can_return_views(tmp_path, sources, function):
    step = function("return table.append_column('copy', table['text'].cast(pa.string_view()))")
    run(tmp_path / "out", sources, step, "where: id < 3")
    assert [row["copy"] for row in rows(tmp_path / "out")] == [row["text"] for row in documents(100)[:3]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return table.select(['_row'])", "no columns of their own"),
        ("return pa.table({'id': table['id'], '_row': table['text']})", "changed the column _row"),
    ],
)
def test_rows_need_columns_and_their_own_numbers(tmp_path, sources, function, body, message):
    with pytest.raises(cd.UsageError, match=message):
        run(tmp_path / "out", sources, function(body))


def test_a_late_column_that_it_does_not_return_is_not_written(tmp_path, function):
    given = documents(60_000)
    given[41_234]["late"] = "private"
    run(tmp_path / "out", {"a": write(tmp_path / "a", given)}, function("return table.select(['id'])"))
    assert rows(tmp_path / "out") == [{"id": n} for n in range(60_000)]
