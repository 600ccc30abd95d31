"""Jumping to a row of a compressed file gives what reading up to it does."""

import gzip
import json
import random

import pyarrow as pa
import pytest

import corpusdock as cd
from corpusdock.corpus.rows import seek_index
from corpusdock.corpus.sampling import random_rows
from corpusdock.formats.bytes import seeking

ROWS = 24_000


def in_pieces(compress):
    """Members end in the middle of lines."""
    return lambda data: b"".join(compress(data[at : at + 300_001]) for at in range(0, len(data), 300_001))


PACKERS = {
    "one.jsonl.gz": lambda data: gzip.compress(data, 1),
    "members.json.gz": in_pieces(lambda data: gzip.compress(data, 1)),
    "frames.jsonl.zst": in_pieces(lambda data: pa.Codec("zstd", 1).compress(data, asbytes=True)),
}


@pytest.fixture(autouse=True)
def small_files_too(monkeypatch):
    monkeypatch.setattr(seek_index, "SMALLEST_BYTES", 1)
    monkeypatch.setattr(seeking, "SPACING_BYTES", 2**19)


@pytest.fixture(scope="module")
def lines():
    chance = random.Random(0)
    rows = ({"id": number, "text": chance.randbytes(chance.randrange(500)).hex()} for number in range(ROWS))
    return [json.dumps(row).encode() + chance.choice([b"\n", b"\r\n", b"\n\n"]) for row in rows]


@pytest.mark.parametrize("name", PACKERS)
def test_any_row_is_reached_by_reading_little(tmp_path, lines, name):
    (path := tmp_path / name).write_bytes(PACKERS[name](b"\xef\xbb\xbf" + b"".join(lines)))
    assert cd.open(path).index(seekable=False) == cd.open(path).index() == ROWS
    corpus = cd.open(path)
    for start in [0, ROWS - 1, *random.Random(1).sample(range(ROWS), 12)]:
        assert corpus.rows(start, 3).to_pylist() == list(map(json.loads, lines[start : start + 3]))
    assert [n for page in corpus.pages(15_000) for n in page.table["id"].to_pylist()] == [*range(15_000, ROWS)]
    with cd.Control().active() as control:
        cd.open(path).rows(ROWS - 2, 1)
    assert control.read_bytes < 0.6 * path.stat().st_size


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize("name", PACKERS)
def test_damage_is_reported_as_without_an_index(tmp_path, lines, name, cut):
    packed = PACKERS[name](b"".join([*lines[:12_000], b"{broken\n", *lines[12_000:]]))
    (path := tmp_path / name).write_bytes(packed[:-2000] if cut else packed)

    def read():
        pages = [page for start in (11_999, 20_000) for page in cd.open(path).pages(start)]
        ids = [number for page in pages for number in page.table["id"].to_pylist()]
        return ids, {damage for page in pages for damage in (*page.damage, *page.damage_before)}

    cd.open(path).index(seekable=False)
    plain = read()
    cd.open(path).index()
    assert read() == plain
    assert len(plain[1]) == 1 + cut


@pytest.mark.parametrize("name", PACKERS)
def test_a_sample_comes_from_all_over_an_indexed_file(tmp_path, lines, name, monkeypatch):
    monkeypatch.setattr(random_rows, "_DRAWN_WHOLE_BYTES", 0)
    monkeypatch.setattr(seeking, "SPACING_BYTES", 2**21)
    (path := tmp_path / name).write_bytes(PACKERS[name](b"".join(lines)))
    assert max(cd.open(path).sample(200).table["id"].to_pylist()) < ROWS / 8
    cd.open(path).index()
    for count in (200, 20_000):
        drawn = cd.open(path).sample(count, seed=1).table.to_pylist()
        ids = [row["id"] for row in drawn]
        assert drawn == [json.loads(lines[number]) for number in sorted(set(ids))]
        assert {4 * number // ROWS for number in ids} == {0, 1, 2, 3}
        assert len(ids) == count


def test_a_sample_says_so_when_an_index_reaches_only_the_start(tmp_path, lines, monkeypatch):
    monkeypatch.setattr(random_rows, "_DRAWN_WHOLE_BYTES", 0)
    (tmp_path / "a.jsonl.zst").write_bytes(pa.Codec("zstd", 1).compress(b"".join(lines), asbytes=True))
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b"".join([*lines[:15_000], b"{broken\n", *lines[15_000:]]), 1))
    for path in tmp_path.glob("?.jsonl.*"):
        cd.open(path).index()
        page = cd.open(path).sample(100)
        assert page.from_start and max(page.table["id"].to_pylist()) < ROWS / 8


def test_a_changed_file_or_index_is_not_trusted(tmp_path, lines):
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"".join(lines), 1))
    cd.open(path).index()
    (kept,) = seek_index.kept_files()
    kept.write_bytes(kept.read_bytes()[:-50_000] + bytes(50_000))
    assert cd.open(path).rows(ROWS - 1, 1)["id"].to_pylist() == [ROWS - 1]
    cd.open(path).index()
    path.write_bytes(gzip.compress(b"".join(lines[7:]), 1))
    assert cd.open(path).rows(20_000, 1)["id"].to_pylist() == [20_007]


def test_a_cancel_stops_the_index(tmp_path, lines):
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"".join(lines), 1))
    file = cd.open(path).place.store, cd.open(path).files()["train"][0].entry
    with cd.Control().active() as control, pytest.raises(cd.Cancelled):
        control.cancel()
        seeking.gzip_states(seek_index.File(*file))
