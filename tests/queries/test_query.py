"""SQL, search and statistics, over real files."""

import io
import json
import random
import subprocess
import sys
import threading
import time
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from tests.support.commands import corpusdock, json_output

ODD = {
    "big": pa.array([2**64 - 1, None], pa.uint64()),
    "ns": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns")),
    "zoned": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Asia/Tokyo")),
    "clock": pa.array([1, None], pa.time64("ns")),
    "day": pa.array([19_000, None], pa.date32()),
    "span": pa.array([1_000_000_001, None], pa.duration("ns")),
    "seconds": pa.array([-90_000, None], pa.duration("s")),
    "half": pa.array([0.1, None], pa.float32()).cast(pa.float16()),
    "json": pa.array(['{"a": 1e999}', None], pa.json_()),
    "nothing": pa.nulls(2),
    "huge": pa.array([Decimal(10**50), None], pa.decimal256(60, 0)),
    "money": pa.array([Decimal("1.50"), None], pa.decimal128(5, 2)),
    "flag": pa.array([True, None]),
    "label": pa.array(["x", None]).dictionary_encode(),
    "uuid": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
    "bytes": pa.array([b"\xff" * 100, None]),
    "nested": pa.array([[{"ok": True, "d": 5}], None], pa.list_(pa.struct({"ok": pa.bool_(), "d": pa.duration("ns")}))),
    "vector": pa.array([[1.5, 2], [0, 1]], pa.list_(pa.float32(), 2)),
    "pairs": pa.array([[("k", True)], None], pa.map_(pa.string(), pa.bool_())),
    "cased": pa.array([{"a": 1, "A": 2}, None]),
    'we"ird name': pa.array([float("inf"), float("-inf")]),
    "": pa.array([1, 2]),
}


def parquet(table, **options):
    pq.write_table(pa.table(table), sink := io.BytesIO(), **options)
    return sink.getvalue()


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def rows(corpus, sql):
    return [tuple(row.values()) for row in cd.query(corpus, sql).read_all().to_pylist()]


@pytest.fixture
def numbers(local):
    return local.put({"a.parquet": parquet({"n": range(50_000)}, row_group_size=5000)})


@pytest.fixture(scope="module")
def wide_file():
    chance = random.Random(0)
    return parquet({"n": range(2000), "text": [chance.randbytes(2000).hex() for _ in range(2000)]}, row_group_size=100)


@pytest.fixture
def remote(s3, s3_relay, wide_file):
    return s3.put({f"{n}.parquet": wide_file for n in range(5)})


def test_runs_on_every_store(site):
    url = site.put({f"{part}.jsonl": jsonl({"n": n, "odd": n % 2} for n in range(100)) for part in "ab"})
    found = json_output("query", url, "SELECT odd, sum(n) AS total, count(*) AS n FROM data GROUP BY 1 ORDER BY 1")
    assert found == [{"odd": 0, "total": 4900, "n": 100}, {"odd": 1, "total": 5000, "n": 100}]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM data", [(50_000,)]),
        ("SELECT count(*) FROM (FROM data LIMIT 7)", [(7,)]),
        ("SELECT count(*) FROM data a JOIN data b ON a.n = b.n + 10", [(49_990,)]),
        ("SELECT n FROM data WHERE n = (SELECT max(n) FROM data)", [(49_999,)]),
        ("SELECT n FROM data WHERE n % 10000 = 1 LIMIT 3;", [(1,), (10_001,), (20_001,)]),
        ("SELECT n FROM data WHERE n IN (5, 49999, -1, -2, -3, -4, -5, -6)", [(5,), (49_999,)]),
        ("SELECT n FROM data LIMIT 2 OFFSET 4999", [(4999,), (5000,)]),
        ("SELECT n FROM data OFFSET 49999", [(49_999,)]),
        ("SELECT n FROM (FROM data LIMIT 6000) WHERE n % 5000 = 0", [(0,), (5000,)]),
        ("SELECT DISTINCT n // 50000 FROM data", [(0,)]),
        ("SELECT row_number() OVER () AS r FROM data QUALIFY n = 30000", [(30_001,)]),
        ("SELECT n FROM data WHERE n < 0", []),
        ("SELECT 1 -- no table", [(1,)]),
    ],
)
def test_gives_what_sql_means(numbers, sql, expected):
    assert rows(numbers, sql) == expected


@pytest.mark.parametrize("sql", ["SELECT * FROM data", "SELECT * FROM data ORDER BY big", "FROM data WHERE false"])
def test_values_come_out_unchanged(local, sql):
    corpus = cd.open(local.put({"a.parquet": parquet(ODD)}))
    found, stored = cd.query(corpus, sql).read_all(), corpus.rows(0, 0 if "false" in sql else 2)
    assert bytes(cd.json_lines(found)) == bytes(cd.json_lines(stored))
    assert {name for name in ODD if found[name].type != stored[name].type} <= {"cased"}


def test_computed_values_are_exact(local):
    url = local.put({"a.parquet": parquet(ODD)})
    sql = "SELECT sum(big) AS a, sum(big) * -4 AS b, [sum(1)] AS c, max(span) // 1000000000 AS span FROM data"
    assert json_output("query", url, sql) == [{"a": 2**64 - 1, "b": -4 * (2**64 - 1), "c": [2], "span": 1}]


def test_columns_that_differ_only_by_case(local):
    url = local.put({"a.jsonl": jsonl([{"text": "small", "Text": "capital", "é": 1}])})
    found = cd.query(url, """SELECT é, Text, "text", 'Text' AS word FROM data WHERE data.Text = 'capital'""")
    assert found.read_all().to_pylist() == [{"é": 1, "Text": "capital", "text": "small", "word": "Text"}]
    with pytest.raises(cd.UsageError, match="not found"):
        cd.query(url, "SELECT TEXT FROM data")


@pytest.mark.parametrize(
    ("sql", "share"),
    [
        ("SELECT sum(n) FROM data", 0.1),
        ("SELECT count(*) FROM data", 0.1),
        ("SELECT * FROM data LIMIT 5", 0.15),
        ("SELECT * FROM data LIMIT 5 OFFSET 5", 0.3),
    ],
)
def test_reads_only_what_it_needs(remote, s3_relay, wide_file, sql, share):
    with cd.Control().active() as control:
        assert rows(remote, sql)
    assert 0 < control.read_bytes <= s3_relay.bytes_down < share * 5 * len(wide_file)


def test_a_rare_match_comes_before_the_rest_is_read(remote, s3_relay, wide_file):
    with cd.query(remote, "SELECT text FROM data WHERE n = 3") as answer:
        assert next(iter(answer)).num_rows == 1
        assert s3_relay.bytes_down < len(wide_file)


@pytest.mark.parametrize(
    "work",
    [
        lambda corpus: rows(corpus, "SELECT max(text) FROM data"),
        lambda corpus: rows(corpus, "SELECT n FROM data WHERE length(text) = 0"),
        lambda corpus: rows(corpus, "SELECT sum(hash(range)) FROM range(1000000000000)"),
        lambda corpus: list(cd.search(corpus, "needle")),
        lambda corpus: cd.stats(corpus, exact=True),
    ],
)
def test_a_cancel_does_not_wait_for_a_stalled_read(remote, s3_relay, home, work):
    corpus = cd.open(remote)
    assert corpus.schema
    s3_relay.stall_after_bytes = s3_relay.bytes_down + 1_000_000
    control, started = cd.Control(stall_s=60), time.monotonic()
    threading.Timer(0.5, control.cancel).start()
    with control.active(), pytest.raises(cd.Cancelled):
        work(corpus)
    assert time.monotonic() - started < 20
    assert not list(home.glob("scratch/*"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{folder}/secret.txt')",
        "SELECT * FROM glob('{folder}/*')",
        "FROM 'http://127.0.0.1:9/a.parquet'",
        "COPY data TO '{folder}/out.csv'",
        "SELECT 1; ATTACH '{folder}/out.db'",
        "SET enable_external_access = true",
        "LOAD httpfs",
        "SELECT missing FROM data",
        "SELEC",
        "",
        "SELECT (CASE WHEN n > 40000 THEN 'x' ELSE '1' END)::INT, row_number() OVER () FROM data",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
    ],
    ids=lambda sql: sql[:30],
)
def test_bad_sql_is_one_line_and_touches_nothing(numbers, tmp_path, sql):
    (tmp_path / "secret.txt").write_text("x")
    with pytest.raises(cd.UsageError, match=r"\A[^\n]+\Z"):
        rows(numbers, sql.format(folder=tmp_path))
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("sql", ["PIVOT data ON n{} USING count(*)", "FROM (PIVOT data ON n{} USING count(*))"])
def test_a_pivot_is_asked_for_its_list(numbers, sql):
    with pytest.raises(cd.UsageError, match="IN list"):
        rows(numbers, sql.format(""))
    assert rows(numbers, sql.format(" IN (1)"))


@pytest.mark.parametrize("sql", ["FROM data", "SELECT sum(n) FROM data", "SELECT count(*) FROM data"])
def test_damage_is_our_own_error(local, sql):
    url = local.put({"a.jsonl": b'{"n":1}\n{"n":\n{"n":3}\n'})
    with pytest.raises(cd.Damaged, match="line 2"):
        rows(url, sql)


def test_search_gives_row_numbers(local):
    records = [{"text": "hay", "chat": [{"say": "hay"}], "any": n if n % 2 else "hay"} for n in range(30_000)]
    records[3]["text"], records[20_000]["any"] = "a CAFÉ.* b", "café.*"
    records[29_999]["chat"].append({"say": "Café.*"})
    url = local.put({"a.jsonl": jsonl(records[:10]), "b.jsonl": jsonl(records[10:])})

    def found(text, **options):
        return [number for matches in cd.search(url, text, **options) for number in matches.row_numbers]

    assert found("café.*") == [3, 20_000, 29_999]
    assert found("Café", match_case=True) == found("café", columns=["chat"]) == [29_999]
    assert found("say") == []
    assert json_output("search", url, "café", "-n", 1) == [{"row": 3, "values": records[3]}]


def test_search_passes_over_odd_columns(local):
    assert [found.row_numbers for found in cd.search(local.put({"a.parquet": parquet(ODD)}), "2023-11")] == [[0]]


def test_exact_stats(local):
    records = [{"n": n % 40, "text": "é" * (100 + n % 3), "lang": "en" if n % 4 else None} for n in range(40_000)]
    found = cd.stats(local.put({"a.jsonl": jsonl(records)}), exact=True)
    n, text, lang = found.columns
    assert (found.exact, found.rows.value, n.distinct, n.minimum, n.maximum) == (True, 40_000, 40, 0, 39)
    assert n.mean == pytest.approx(19.5)
    assert [(bar.low, bar.count) for bar in n.histogram] == [(low, 2000) for low in range(0, 40, 2)]
    assert (text.histogram_of, text.distinct) == ("lengths", 3)
    assert [(bar.label, bar.count) for bar in text.histogram] == [("100", 13_334), ("101", 13_333), ("102", 13_333)]
    assert (lang.null_share, lang.histogram) == (0.25, [cd.Bin("en", 30_000)])


def test_a_sample_spans_files_and_positions(remote, s3, s3_relay, wide_file):
    s3.put({f"z{n}.parquet": parquet(pq.read_table(io.BytesIO(wide_file)).drop_columns("n")) for n in range(2)})
    found = cd.stats(remote)
    n = next(column for column in found.columns if column.name == "n")
    assert not found.exact
    assert 0.1 < n.null_share < 0.5
    assert n.maximum > 1200
    assert s3_relay.bytes_down < 3 * len(wide_file)


def test_stats_of_every_type(local):
    url = local.put({"a.parquet": parquet(ODD)})
    [found] = json_output("stats", url)
    columns = {column["name"]: column for column in found["columns"]}
    assert found["exact"]
    assert list(columns) == list(ODD)
    assert [column["nulls"] for column in columns.values()] == [array.null_count for array in ODD.values()]
    assert (columns["big"]["maximum"], columns["ns"]["minimum"]) == (2**64 - 1, "2023-11-14T22:13:20.123456789")
    assert "All 2 rows" in corpusdock("stats", url).stdout


def test_many_small_batches_keep_their_order_up_to_the_damage(local):
    url = local.put({f"{n:03d}.jsonl": jsonl([{"n": n}]) for n in range(200)} | {"z.jsonl": b'{"n":\n'})
    assert rows(url, "FROM data LIMIT 200") == [(n,) for n in range(200)]


def test_a_script_ends_with_an_answer_half_read(local, home):
    url = local.put({"a.parquet": parquet({"n": range(3_000_000)}, row_group_size=50_000)})
    sql = "SELECT n, row_number() OVER () FROM data"
    script = f"import sys, corpusdock; answer = corpusdock.query(sys.argv[1], {sql!r}); next(answer)"
    subprocess.run([sys.executable, "-c", script, url], check=True, timeout=60)
    assert not list(home.glob("scratch/*"))
