"""DuckDB gives from the files themselves just what it gives from our own reader, damage included."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from corpusdock.queries.database import session
from corpusdock.queries.direct import files_to_allow, read_directly
from corpusdock.queries.table import Plan, ScannedTable
from tests.queries.test_query import ODD

NAN = float("nan")
ALIKE = {
    "flag": (pa.bool_(), [True, False]),
    "small": (pa.int8(), [-128, 0, 127]),
    "wide": (pa.uint32(), [0, 2**32 - 1]),
    "big": (pa.uint64(), [0, 2**63, 2**64 - 1]),
    "real": (pa.float64(), [0.0, 1.5, 2.5, NAN, float("inf")]),
    "zero": (pa.float32(), [0.0]),
    "text": (pa.string(), ["", "a\0b", "é", "😀" * 2000]),
    "filename": (pa.large_string(), ["a", "b"]),
    "file_row_number": (pa.int64(), [5, 7]),
    "bytes": (pa.binary(), [b"", b"\xff", b"a"]),
    "day": (pa.date32(), [dt.date(1, 1, 1), dt.date(2020, 1, 2)]),
    "ns": (pa.timestamp("ns"), [-1, 1_700_000_000_123_456_789]),
    "zoned": (pa.timestamp("us", "Asia/Tokyo"), [-1, 1_700_000_000_123_456]),
    "money": (pa.decimal128(30, 2), [Decimal("-1.50"), Decimal(10**27)]),
    "label": (pa.dictionary(pa.int32(), pa.string()), ["x", "y"]),
}


def twins(tmp_path, files):
    """The same files twice. DuckDB is never given a path that it would take for a pattern."""
    for folder in ("it's plain", "odd[1]"):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, content in files.items():
            (tmp_path / folder / name).write_bytes(content)
    return cd.open(tmp_path / "it's plain"), cd.open(tmp_path / "odd[1]")


def parquet(columns, **options):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream(), **options)
    return sink.getvalue().to_pybytes()


def outcome(corpus, sql):
    try:
        table = cd.query(corpus, sql).read_all()
    except cd.CorpusdockError as error:
        return type(error), str(error).replace(corpus.url, "")
    return table.schema, bytes(cd.json_lines(table))


def is_direct(corpus, columns=None):
    with session(allowed=lambda database: files_to_allow({"data": corpus}, "FROM data", database)) as running:
        source = ScannedTable("data", corpus, running.control)
        source.plan = Plan(columns)
        source.attach(running.database)
        return read_directly(source, running.database)


@pytest.mark.parametrize("checksums", [False, True])
def test_answers_are_those_of_our_own_reader(tmp_path, checksums):
    chance, files = random.Random(checksums), {}
    for number in range(2):
        columns = {"id": range(40 * number, 40 * number + 40)}
        columns |= {name: pa.array(chance.choices([*pool, None], k=40), kind) for name, (kind, pool) in ALIKE.items()}
        files[f"{number}.parquet"] = parquet(columns, row_group_size=4, write_page_checksum=checksums)
    direct, plain = twins(tmp_path, files)
    assert (is_direct(direct), is_direct(plain)) == (True, False)
    queries = [
        "FROM data ORDER BY id",
        "SELECT min(COLUMNS(*)), max(COLUMNS(*)), count(COLUMNS(*)) FROM data",
        "SELECT typeof(COLUMNS(* EXCLUDE id)), max(id) FROM data GROUP BY ALL",
        "SELECT count(*) FROM data WHERE real > 1e308 AND real != 'inf'::DOUBLE",
        "SELECT a.id, b.text FROM data a JOIN data b ON a.id = b.id + 7 ORDER BY 1",
        "SELECT sum(text::INT) FROM data WHERE text = 'é'",
        "FROM data ORDER BY real DESC, id LIMIT 30",
    ]
    for name in chance.sample(list(ALIKE), 5):
        queries += [
            f"SELECT {name}, count(*) FROM data GROUP BY 1 ORDER BY 1",
            f"FROM data ORDER BY {name} {chance.choice(['', 'DESC'])}, id LIMIT {chance.choice([1, 9, 79])}",
        ]
    for sql in queries:
        assert outcome(direct, sql) == outcome(plain, sql), sql


def test_odd_columns_and_unlike_files_are_left_to_our_own_reader(tmp_path):
    direct, plain = twins(tmp_path, {"a.parquet": parquet({name: ODD[name] for name in ODD if name})})
    read = {name for place, name in enumerate(direct.schema.names) if is_direct(direct, {place})}
    assert read == {"big", "ns", "day", "money", "flag", "label", "bytes", 'we"ird name'}
    sql = "SELECT max(big), any_value(typeof(cased)), any_value(typeof(json)), any_value(typeof(nested)) FROM data"
    assert outcome(direct, sql) == outcome(plain, sql)
    files = {"a.parquet": parquet({"n": pa.array([1], pa.int8())}), "b.parquet": parquet({"n": [1.5]})}
    assert cd.query(twins(tmp_path, files)[0], "SELECT sum(n) FROM data").read_all()[0].to_pylist() == [2.5]


@pytest.mark.parametrize(
    "options", [{"compression": "zstd"}, {"compression": "gzip"}, {"compression": "none", "write_page_checksum": True}]
)
def test_damage_is_reported_as_our_own_reader_reports_it(tmp_path, options):
    chance, reported = random.Random(0), 0
    sound = parquet({"n": range(300), "text": [f"é{n % 50}" for n in range(300)]}, row_group_size=100, **options)
    footer_start = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    for _ in range(15):
        content, at = bytearray(sound), chance.randrange(4, footer_start - 8)
        content[at : at + 8] = chance.randbytes(8)
        direct, plain = (
            outcome(corpus, "SELECT sum(n), sum(hash(text)) FROM data")
            for corpus in twins(tmp_path, {"a.parquet": content})
        )
        assert direct == plain, at
        reported += plain[0] is cd.Damaged
    assert reported > 5


def test_a_file_that_has_changed_is_refused(tmp_path):
    corpus, _ = twins(tmp_path, {"a.parquet": parquet({"n": [1]})})
    answer = cd.query(corpus, "SELECT sum(n) FROM data")
    (tmp_path / "it's plain" / "a.parquet").write_bytes(parquet({"n": [1, 2]}))
    with pytest.raises(cd.CorpusdockError, match="changed"):
        answer.read_all()


@pytest.mark.parametrize(
    "source", ["'{}'", '"{}"', "read_blob('{}')", "query_table('{}')", "data, (FROM read_parquet('{}'))"]
)
def test_sql_cannot_name_even_the_files_of_the_corpus(tmp_path, source):
    (path := tmp_path / "a.parquet").write_bytes(parquet({"n": [1]}))
    sql = f"SELECT count(*) FROM {source.format(path)}"
    assert not files_to_allow({"data": cd.open(path)}, sql, duckdb.connect())
    with pytest.raises(cd.UsageError):
        cd.query(path, sql).read_all()
