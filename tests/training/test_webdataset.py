import bz2
import gzip
import io
import lzma
import pickle
import tarfile
from itertools import pairwise

import msgspec
import pytest
import webdataset

import corpusdock as cd
from corpusdock.formats.base import Reading
from tests.support.corpora import SHARED_DATA, needs_shared_data, values
from tests.support.training import decoded, read_all, reader_of


def tar_of(members, layout=tarfile.PAX_FORMAT):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w", format=layout) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.mtime, info.size = 1.5, len(content or b"")
            info.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
            archive.addfile(info, io.BytesIO(content or b""))
    return sink.getvalue()


def pairs(count, folder=""):
    return [
        (f"{folder}{n}.{field}", b"%d" % n * size) for n in range(count) for field, size in (("txt", 300), ("cls", 1))
    ]


@pytest.fixture
def put(tmp_path):
    def put(content, name="a.tar"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return put


def in_ranges(path, step):
    reader = reader_of(path)
    cuts = [*range(0, reader.file.size_bytes, step), None]
    found = [decoded(reader, Reading(start, stop, first_block_bytes=1)) for start, stop in pairwise(cuts)]
    assert not any(damage for _, damage in found)
    return [row for rows, _ in found for row in rows]


@pytest.mark.parametrize("layout", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("folder", ["", "./", "é.x" * 20 + "/" + "y" * 60 + "/"])
def test_long_names_and_ranges(put, layout, folder):
    path = put(tar_of(pairs(20, folder), layout))
    rows = [{"__key__": f"{folder}{n}", "txt": str(n) * 300, "cls": n} for n in range(20)]
    assert read_all(path).to_pylist() == rows
    assert in_ranges(path, 700) == rows


@pytest.mark.parametrize(
    ("name", "pack"), [("a.tgz", gzip.compress), ("a.tar.bz2", bz2.compress), ("A.TAR.XZ", lzma.compress)]
)
def test_compressed(put, name, pack):
    assert read_all(put(pack(tar_of(pairs(300))), name))["cls"].to_pylist() == list(range(300))


def test_names_split_and_are_skipped_as_in_webdataset(put):
    skipped = [("d.x", None), ("README", b""), ("._a.txt", b""), ("d.x/._a.b.TXT", b""), ("__meta__/a.txt", b"")]
    path = put(tar_of([("d.x/a.b.TXT", b"1"), *skipped, ("d.x/a.json", b'{"n": NaN}'), ("b.id", b"007")]))
    assert read_all(path).to_pylist() == [
        {"__key__": "d.x/a", "b.TXT": "1", "json": '{"n": NaN}', "id": None},
        {"__key__": "b", "b.TXT": None, "json": None, "id": "007"},
    ]


def test_pickles_stay_bytes_and_labels_keep_their_spelling(put):
    packed, binary = pickle.dumps(print), msgspec.msgpack.encode({1: b"x"})
    path = put(tar_of([("a.pyd", packed), ("a.cls", b"7\n"), ("a.mp", binary), ("b.cls", b"007")]))
    assert values(read_all(path)) == [
        {"__key__": "a", "pyd": packed, "cls": 7, "mp": binary},
        {"__key__": "b", "pyd": None, "cls": "007", "mp": None},
    ]


@pytest.mark.parametrize("count", [2, 400])
def test_members_that_are_not_adjacent_are_named(put, count):
    path = put(tar_of(sorted(pairs(count), key=lambda member: member[0][-3:])))
    with pytest.raises(cd.Damaged, match="'0' that are not adjacent"):
        read_all(path)
    if count > 2:
        assert "not adjacent" in decoded(reader_of(path), Reading(path.stat().st_size // 4))[1][0]


def test_keys_with_dots_are_named(put):
    with pytest.raises(cd.Damaged, match="first dot"):
        read_all(put(tar_of([(f"v1.{n}.txt", b"") for n in range(1200)])))


def test_joined_archives_give_every_sample(put):
    path = put(tar_of(pairs(5)) * 2)
    assert [row["cls"] for row in in_ranges(path, 900)] == [*range(5)] * 2


def test_a_bad_sample_hides_no_other(put):
    members = [("a.txt", b"\xff"), ("b.txt", b"b"), ("c.txt", b"1"), ("c.txt", b"2"), ("d.json", b"{"), ("e.txt", b"e")]
    rows, damage = decoded(reader_of(put(tar_of(members))))
    assert [row["txt"] for row in rows] == ["b", "e"]
    assert [text.partition("sample ")[2] for text in damage] == [
        "'a', is not UTF-8 text.",
        "'c', has the field 'txt' twice.",
        "'d', is not valid JSON.",
    ]


def test_a_cut_anywhere_is_named_and_gives_only_whole_samples(put):
    content = tar_of(pairs(3))
    whole = decoded(reader_of(put(content)))[0]
    for size in range(256, len(content.rstrip(b"\0")) + 512, 256):
        rows, damage = decoded(reader_of(put(content[:size])))
        assert rows == whole[: len(rows)] and "truncated" in damage[0]


def test_a_tar_inside_never_gives_false_rows(put):
    inner = tar_of(pairs(9, "inner/"))
    early = put(tar_of([("x.tar", inner), ("x.txt", b""), *pairs(9)]))
    assert [row["__key__"] for row in in_ranges(early, 3000)] == ["x", *"012345678"]
    late = put(tar_of([*pairs(40), ("x.tar", inner), ("x.txt", b"")]), "late.tar")
    assert read_all(late)["tar"][-1].as_py() == inner
    with pytest.raises(cd.Unsupported, match="holds other tar files"):
        in_ranges(late, 9000)


def test_a_large_member_among_small_ones(put):
    path = put(tar_of([*pairs(3), ("big.bin", b"0 " * 10_000_000), *pairs(3, "later/")]))
    assert [len(row.get("bin") or b"") for row in in_ranges(path, 7_000_000)] == [0, 0, 0, 20_000_000, 0, 0, 0]


@needs_shared_data
@pytest.mark.parametrize("name", ["compressed.tar", "mpdata.tar", "sample.tgz", "tendata.tar", "testgz.tar"])
def test_samples_of_the_webdataset_project(name):
    path = SHARED_DATA / "webdataset" / name
    samples = webdataset.WebDataset(str(path), shardshuffle=False)
    samples = samples if name == "tendata.tar" else samples.decode()
    expected = [{k: v for k, v in sample.items() if k == "__key__" or not k.startswith("__")} for sample in samples]
    assert values(read_all(path)) == expected
