"""Small files decoded together give just what each gives alone."""

import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corpusdock as cd
from corpusdock.formats.base import Reading
from corpusdock.formats.joining import decode_jointly
from corpusdock.formats.schema.shapes import join_rows
from corpusdock.formats.slices import DataFile, Slice, read_slices
from tests.sharding.helpers import shard

PNG = b"\x89PNG\r\n\x1a\n"
ROWS = st.fixed_dictionaries(
    {"id": st.integers(-9, 2**53)},
    optional={
        "text": st.text(max_size=8),
        "tags": st.lists(st.integers(0, 9), max_size=2),
        "any": st.sampled_from([1, "a", {}]),
    },
)


@st.composite
def json_files(draw):
    rows = draw(st.lists(ROWS, max_size=3))
    lines = [json.dumps(row, ensure_ascii=draw(st.booleans())) for row in rows]
    spellings = [
        "\n".join(lines),
        "\r\n".join(lines),
        json.dumps(rows, indent=1),
        json.dumps(rows[:1] and rows[0], indent=2),
    ]
    odd = ["\n\n".join(lines), "".join(lines), '{"id":', "1}", '{"id": 1}\nnull', "\ufeff" + "\n".join(lines)]
    return draw(st.sampled_from(spellings * 6 + odd)) + draw(st.sampled_from(["", "\n", "\n\n", "\r\n"]))


def compare(store, files, decode_in):
    def blocks():
        return [block for _, _, block in read_slices(store, map(Slice, files), Reading())]

    decode = decode_in(join_rows(block.shape() for block in blocks()).schema())
    alone, joined = list(map(decode, blocks())), list(decode_jointly(blocks(), decode))
    assert [count for _, counts in joined for count in counts] == [rows.table.num_rows for rows in alone]
    assert [one for rows, _ in joined for one in rows.damage] == [one for rows in alone for one in rows.damage]
    assert [row for rows, _ in joined for row in rows.table.to_pylist()] == [
        row for rows in alone for row in rows.table.to_pylist()
    ]
    return len(joined)


@settings(max_examples=150)
@given(st.lists(json_files(), min_size=2, max_size=6), st.booleans())
def test_json_files(texts, with_lines):
    with tempfile.TemporaryDirectory() as folder:
        store, files = cd.locate(folder).store, []
        for number, text in enumerate(texts):
            (path := Path(folder, f"{number}.json")).write_bytes(text.encode())
            files.append(DataFile(store.stat(path.as_posix()), "jsonl"))

        def decode_in(schema):
            return lambda block: (block.with_lines if with_lines else block.decode)(schema, partial=False)

        compare(store, files, decode_in)


@pytest.mark.parametrize("layout", ["classes", "captions", "table", "damaged"])
def test_media_files(tmp_path, layout):
    names = [f"{('cat', 'dog')[n % 2] if layout == 'classes' else 'all'}/{n}.png" for n in range(9)]
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(PNG + bytes([number]))
        if layout in ("captions", "damaged") and number != 4:
            (tmp_path / name).with_suffix(".txt").write_text(f"Picture {number}\n")
            (tmp_path / name).with_suffix(".json").write_text("{" if (layout, number) == ("damaged", 7) else "[1]")
    if layout == "table":
        rows = [json.dumps({"file_name": name, "size": number}) for number, name in enumerate(names)]
        (tmp_path / "metadata.jsonl").write_text("\n".join(rows))
    corpus = cd.open(tmp_path)
    calls = compare(corpus.place.store, corpus.files()["train"], lambda schema: lambda block: block.decode(schema))
    assert calls < len(names)


def test_a_job_names_the_small_file_that_is_damaged(tmp_path):
    (source := tmp_path / "source").mkdir()
    for number in range(300):
        (source / f"{number:03d}.json").write_text('{"id": ' if number == 217 else json.dumps({"id": number}))
    with pytest.raises(cd.Damaged, match=r"217\.json"):
        shard(source, tmp_path / "refused")
    shard(source, tmp_path / "out", skip_bad_rows=True, skip_bad_files=True)
    assert cd.open(tmp_path / "out").rows(0, 300) == pa.table({"id": [n for n in range(300) if n != 217]})
