"""Rows that cannot match are left unread, and no result changes by it."""

import datetime as dt
import io
import random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from corpusdock.formats.base import Reading, SkippedBlock
from corpusdock.formats.slices import Slice, read_slices
from corpusdock.queries.conditions import condition_in, condition_of
from corpusdock.steps.expressions import RowExpression

GROUP_ROWS = 4
NUMBERS = ["0", "-1", "2", "2.5", "0.1", "1e-1", "'2'", "9007199254740993", "9007199254740992e0", "'nan'::DOUBLE"]
MOMENTS = [
    "'2020-01-02'",
    "DATE '2020-01-02'",
    "TIMESTAMP '2020-01-02 00:00:00'",
    "TIMESTAMPTZ '2020-01-02 09:00:00+09'",
]
MIDNIGHT = 1_577_923_200
COLUMNS = {
    "i": (pa.int64(), [-1, 0, 2, 3, 2**53, 2**53 + 1], NUMBERS),
    "u": (pa.uint64(), [0, 2, 2**63, 2**64 - 1], [*NUMBERS, "18446744073709551615"]),
    "w": (pa.uint32(), [0, 2, 2**32 - 1], NUMBERS),
    "f": (pa.float64(), [-0.0, 0.0, 0.1, 2.5, float("nan"), float("inf")], NUMBERS),
    "g": (pa.float32(), [0.1, 2.0, float("nan")], NUMBERS),
    "s": (pa.string(), ["", "a", "it's", "é", "z", "😀" * 2000], ["''", "'a'", "'it''s'", "'é'", "'😀'", "NULL"]),
    "n": (pa.string(), ["02", "10", "2", "9"], ["2", "10", "'2'"]),
    "d": (pa.date32(), [dt.date(2020, 1, day) for day in (1, 2, 3)], MOMENTS),
    "t": (pa.timestamp("ns"), [MIDNIGHT * 10**9 + step for step in (-1, 0, 1, 10**12)], MOMENTS),
    "z": (pa.timestamp("s", "Asia/Tokyo"), [MIDNIGHT + step for step in (-1, 0, 1)], MOMENTS),
}


def random_test(chance, depth=2):
    if depth and chance.random() < 0.4:
        first, second = random_test(chance, depth - 1), random_test(chance, depth - 1)
        return chance.choice([f"({first} AND {second})", f"({first} OR {second})", f"NOT ({first})"])
    name = chance.choice(list(COLUMNS))
    a, b = chance.choices(COLUMNS[name][2], k=2)
    operator, no = chance.choice(["=", "!=", "<", "<=", ">", ">="]), chance.choice(["", "NOT"])
    shapes = [f"{name} {no} BETWEEN {a} AND {b}", f"{name} {no} IN ({a}, {b})", f"{name} IS {no} NULL"]
    return chance.choice([f"{name} {operator} {a}", f"{a} {operator} data.{name}", *shapes])


def blocks(corpus, where):
    files = map(Slice, corpus.files()[corpus.split])
    return [block for _, _, block in read_slices(corpus.place.store, files, Reading(where=where))]


def random_columns(chance, groups):
    columns = {}
    for name, (kind, values, _) in COLUMNS.items():
        pools = [chance.sample([*values, None], chance.choice([1, 1, 2, 3])) for _ in range(groups)]
        columns[name] = pa.array([chance.choice(pool) for pool in pools for _ in range(GROUP_ROWS)], kind)
    return columns


def parquet_of(table):
    pq.write_table(table, sink := io.BytesIO(), row_group_size=GROUP_ROWS)
    return sink.getvalue()


@pytest.mark.parametrize("padded", [False, True], ids=["by statistics", "by trial"])
def test_no_skipped_row_meets_the_condition(tmp_path, padded):
    chance, groups = random.Random(padded), 6 if padded else 40
    columns = random_columns(chance, groups)
    if padded:
        columns["padding"] = [chance.randbytes(30_000) for _ in range(groups * GROUP_ROWS)]
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=GROUP_ROWS, write_statistics=not padded)
    corpus = cd.open(tmp_path)
    table, skipped = corpus.batches().read_all(), 0
    for _ in range(30 if padded else 150):
        text = random_test(chance)
        try:
            matches = RowExpression(text, "where").matches(table)
        except cd.UsageError:
            continue
        start = 0
        for block in blocks(corpus, condition_of(text, corpus.schema)):
            rows = block.decode(corpus.schema)
            assert not matches[start : start + rows.skipped].any(), text
            start, skipped = start + rows.skipped + rows.table.num_rows, skipped + bool(rows.skipped)
        assert start == table.num_rows
    assert skipped > (10 if padded else 600)


def test_remembered_bounds_change_no_result(s3):
    chance = random.Random(0)
    table = pa.table({"id": range(12 * GROUP_ROWS), **random_columns(chance, 12)})
    parts = [
        table.slice(start * GROUP_ROWS, groups * GROUP_ROWS) for start, groups in ((0, 1), (1, 2), (3, 8), (11, 1))
    ]
    parts[0] = parts[0].set_column(0, "id", parts[0]["id"].cast(pa.int8()))
    corpus = cd.open(s3.put({f"{n}.parquet": parquet_of(part) for n, part in enumerate([*parts, table[:0]])}))
    matched = 0
    for text in ["id = 2", "id = 300", "id > 11", *(random_test(chance, 1) for _ in range(25))]:
        try:
            expected = table["id"].filter(RowExpression(text, "where").matches(table)).to_pylist()
        except cd.UsageError:
            continue
        for _ in ("from footers", "from the cache"):
            assert cd.query(corpus, f"SELECT id FROM data WHERE {text}").read_all()[0].to_pylist() == expected, text
        matched += bool(expected)
    assert matched > 10


def test_a_file_that_is_known_to_hold_no_match_is_not_opened_until_it_changes(s3, s3_relay):
    def file_from(first):
        return parquet_of(pa.table({"id": range(first, first + 10)}))

    def found(corpus, number):
        assert corpus.schema
        s3_relay.reset_counts()
        return cd.query(corpus, f"FROM data WHERE id = {number}").read_all().num_rows, s3_relay.requests

    corpus = cd.open(s3.put({f"{n}.parquet": file_from(10 * n) for n in range(8)}))
    assert found(corpus, 5) == (1, 8)
    assert found(corpus, 75) == (1, 1)
    assert found(corpus, 99) == (0, 0)
    cd.export(corpus, sink := io.BytesIO(), to="jsonl", where="id = 33")
    assert (sink.getvalue(), s3_relay.requests) == (b'{"id":33}\n', 1)
    assert found(cd.open(s3.put({"3.parquet": file_from(90)})), 99) == (1, 1)


@pytest.mark.parametrize("etags", [True, False])
def test_a_web_file_that_changes_but_keeps_its_size_is_read_again(web, etags):
    web.etags, files = etags, {first: parquet_of(pa.table({"id": range(first, first + 10)})) for first in (10, 20)}
    assert len(files[10]) == len(files[20])
    for first, content in files.items():
        url = web.put({"a.parquet": content}) + "/a.parquet"
        assert cd.query(url, f"FROM data WHERE id = {first}").read_all().num_rows == 1


@pytest.fixture(scope="module")
def ordered(tmp_path_factory):
    """Ids in order, and a `tag` whose statistics say nothing."""
    folder, chance = tmp_path_factory.mktemp("ordered"), random.Random(0)
    for number in range(2):
        ids = np.arange(number * 1000, number * 1000 + 1000)
        text = [chance.randbytes(2000).hex() for _ in ids]
        table = pa.table({"id": ids, "tag": [f"{n % 10}-{n}" for n in ids], "text": text})
        pq.write_table(table, folder / f"{number}.parquet", row_group_size=50)
    return folder


def read_share(folder, work):
    corpus = cd.open(folder)
    assert corpus.schema
    with cd.Control().active() as control:
        found = work(corpus)
    return found, control.read_bytes / sum(path.stat().st_size for path in folder.rglob("*.parquet"))


@pytest.mark.parametrize("condition", ["id = 1234", "tag = '4-1234'", "tag LIKE '%-1234' AND length(text) > 5"])
def test_sql_and_exports_read_little(ordered, condition):
    def exported(corpus):
        cd.export(corpus, sink := io.BytesIO(), to="parquet", where=condition)
        return pq.read_table(sink)

    for work in (lambda corpus: cd.query(corpus, f"FROM data WHERE {condition}").read_all(), exported):
        table, share = read_share(ordered, work)
        assert table["id"].to_pylist() == [1234]
        assert 0 < share < 0.1


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM data WHERE id < 0", 0),
        ("SELECT count(*) FROM data d WHERE d.id BETWEEN 990 AND 1009", 20),
        ("SELECT count(*) FROM data WHERE id < 5 OR tag = '9-1999'", 6),
        ("SELECT (SELECT count(*) FROM data) FROM data WHERE id = 5", 2000),
        ("SELECT count(*) FROM (SELECT id - 1500 AS id FROM data) WHERE id = 5", 1),
        ("WITH data AS (SELECT id - 1500 AS id FROM data) SELECT count(*) FROM data WHERE id = 5", 1),
        ("SELECT count(*) FROM data AS d(tag, id) WHERE id = '5-1005'", 1),
        ("SELECT (SELECT count(*) FROM data WHERE o.id = 5) FROM (SELECT 5 AS id) o", 2000),
        ("SELECT count(*) FROM (SELECT 5 AS k) LEFT JOIN data ON k = id WHERE id IS NULL", 0),
        ("SELECT (SELECT count(*) FROM query_table('data')) FROM data WHERE id = 5", 2000),
    ],
)
def test_only_a_condition_on_the_table_itself_is_used(ordered, sql, expected):
    assert cd.query(ordered, sql).read_all()[0].to_pylist() == [expected]


def test_damage_in_a_tested_column_is_reported(ordered, tmp_path):
    chunk = pq.read_metadata(ordered / "0.parquet").row_group(3).column(1)
    content, start = bytearray((ordered / "0.parquet").read_bytes()), chunk.dictionary_page_offset
    content[start : start + 40] = b"\xff" * 40
    (tmp_path / "a.parquet").write_bytes(content)
    with pytest.raises(cd.Damaged, match="row group 4"):
        cd.query(tmp_path, "FROM data WHERE tag LIKE '%-999'").read_all()


def test_chance_is_not_tried_twice(ordered):
    assert condition_in("FROM data WHERE id * random() < 1", "data", cd.open(ordered).schema) is None


def test_a_view_keeps_its_row_numbers_and_totals(ordered):
    found = list(cd.Explorer(ordered).scan(cd.View().where("id IN (70, 1234, 1999)")))
    assert [number for part in found for number in part.row_numbers] == [70, 1234, 1999]
    assert (found[-1].summary.rows.value, found[-1].summary.scanned_rows) == (3, 2000)
    corpus = cd.open(ordered)
    pages = list(corpus.pages(25, hint=condition_of("id = 1234", corpus.schema)))
    assert sum(page.skipped for page in pages) == 1925
    assert [number for page in pages for number in range(page.start, page.start + len(page.table))] == [
        *range(1200, 1250)
    ]


def test_partition_folders_are_skipped_unless_a_file_has_the_column_itself(tmp_path):
    for year, own in ((2023, {}), (2024, {}), (2025, {"year": ["2024", "2025"]})):
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table({"id": [year, year], **own}), tmp_path / f"year={year}" / "a.parquet")
    corpus = cd.open(tmp_path)
    found = blocks(corpus, condition_of("year = 2024", corpus.schema))
    assert [block.rows if isinstance(block, SkippedBlock) else None for block in found] == [2, None, None]
    assert cd.query(corpus, "SELECT id FROM data WHERE year = 2024").read_all()[0].to_pylist() == [2024, 2024, 2025]


def test_the_first_rows_of_a_sort_are_those_of_duckdb(tmp_path):
    chance = random.Random(0)
    columns = {"id": range(60), "text": [chance.randbytes(30_000) for _ in range(60)]}
    for name in "iufgd":
        kind, values, _ = COLUMNS[name]
        columns[name] = pa.array(chance.choices([*values, None, None], k=60), kind)
    pq.write_table(table := pa.table(columns), tmp_path / "a.parquet", row_group_size=GROUP_ROWS)
    peer = duckdb.connect()
    peer.register("data", table)
    for name in "iufgdiufgd":
        order = f"{name} {chance.choice(['', 'DESC', 'DESC NULLS FIRST'])}, id"
        sql = f"SELECT id, text FROM data ORDER BY {order} LIMIT {chance.choice([1, 3, 20, 55, 70, '2 OFFSET 30'])}"
        assert cd.query(tmp_path, sql).read_all()["id"].to_pylist() == [row[0] for row in peer.sql(sql).fetchall()], sql


def test_the_first_rows_of_a_sort_read_little(ordered):
    table, share = read_share(ordered, lambda corpus: cd.query(corpus, "FROM data ORDER BY id DESC LIMIT 2").read_all())
    assert table["id"].to_pylist() == [1999, 1998]
    assert share < 0.2
