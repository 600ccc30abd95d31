"""What every format must do. To add one, add a file of `ROWS` to `FILES`."""

from itertools import pairwise

import pytest

import corpusdock as cd
from corpusdock.formats.base import Reading
from corpusdock.formats.slices import open_reader
from tests.support.corpora import documents, jsonl, parquet, values

ROWS = documents(3000)
FILES = {
    "a.parquet": lambda: parquet(ROWS, row_group_size=700),
    "A.JSONL": lambda: jsonl(ROWS),
    "a.jsonl.gz": lambda: jsonl(ROWS[:10], "gzip") + jsonl(ROWS[10:], "gzip"),
    "a.jsonl.zst": lambda: jsonl(ROWS[:10], "zstd") + jsonl(ROWS[10:], "zstd"),
}


@pytest.fixture(params=FILES)
def name(request):
    return request.param


def test_reads_any_rows_on_any_store(site, name):
    corpus = cd.open(site.put({name: FILES[name]()}))
    assert values(corpus.rows(0, 3)) == ROWS[:3]
    assert values(corpus.rows(1390, 20, columns=["id"])) == [{"id": n} for n in range(1390, 1410)]
    assert values(corpus.rows(2998, 10)) == ROWS[2998:]
    assert corpus.rows(3000).num_rows == 0
    assert values(corpus.batches().read_all()) == ROWS


def test_adjacent_ranges_give_each_row_once(local, name):
    corpus = cd.open(local.put({name: FILES[name]()}))
    reader = open_reader(corpus.place.store, corpus.files()["train"][0])
    size = reader.file.size_bytes
    cuts = [0, 1, 2, 500, size // 3, size // 2, size - 1, size] if reader.splittable else [0, size]
    blocks = [block for start, stop in pairwise(cuts) for block in reader.blocks(Reading(start, stop))]
    assert [row for block in blocks for row in values(block.decode(corpus.schema).table)] == ROWS
    assert sum(block.stored_bytes for block in blocks) == pytest.approx(size, rel=0.05)


def test_a_cut_file_is_named_as_truncated(local, name):
    content = FILES[name]()
    corpus = cd.open(local.put({name: content[: len(content) * 2 // 3]}))
    page = corpus.page(0, len(ROWS))
    assert values(page.table) == ROWS[: page.table.num_rows]
    assert [name in str(damage) and "truncated" in str(damage) for damage in page.damage] == [True]
    with pytest.raises(cd.Damaged, match="truncated"):
        corpus.batches().read_all()
