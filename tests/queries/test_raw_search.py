"""Searching bytes first finds exactly what parsing every row does."""

import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from corpusdock.queries.caseless import caseless_pattern, foldings
from corpusdock.queries.raw_search import RawNeedle

LETTERS = 'abfiksAIKS17 /"\\\nßẞſ\u212aİıﬁéÉσςΣПп東😀𐐀𐐨'


def spelt(chance, text):
    """JSON in which any character may be an escape, with hexadecimal digits of either case."""

    def escape(character):
        digits = character.encode("utf-16-be").hex()
        digits = chance.choice([digits, digits.upper()])
        return "".join(f"\\u{digits[at : at + 4]}" for at in range(0, len(digits), 4))

    plain = (escape(each) if chance.random() < 0.1 else json.dumps(each, ensure_ascii=False)[1:-1] for each in text)
    return f'"{"".join(plain)}"'


def holds(text, needle, match_case):
    return needle in text if match_case else bool(re.search(caseless_pattern(needle), text))


@pytest.mark.parametrize("match_case", [False, True])
def test_no_value_that_matches_is_ruled_out(match_case):
    chance, ruled_out = random.Random(0), 0
    texts = ["".join(chance.choices(LETTERS, k=chance.randrange(7))) for _ in range(1500)]
    # Values as short as most of these are all taken for candidates, once there have been many hits.
    texts[::8] = [text + "x" * 400 for text in texts[::8]]
    forms = {
        False: pa.array(texts, pa.large_string()),
        True: pa.array([spelt(chance, t) for t in texts], pa.large_string()),
    }
    for _ in range(150):
        needle = chance.choice([str.upper, str.casefold, str])(chance.choice(texts)[:4]) or "ss"
        expected = [place for place, text in enumerate(texts[3:]) if holds(text, needle, match_case)]
        for in_json, values in forms.items():
            found = RawNeedle(needle, match_case=match_case, in_json=in_json).candidates(values[3:])
            assert found[expected].all(), needle
            ruled_out += (~found).sum()
    assert ruled_out > 150 * len(texts)


def test_a_match_is_found_at_the_end_of_a_long_value():
    values = pa.array(["x" * (2**19 - 3) + "Needle", "x" * 100, "needl", "e", "NEEDLE"], pa.large_string())
    found = RawNeedle("needle", match_case=False, in_json=False).candidates(values)
    assert found[[0, 1, 4]].tolist() == [True, False, True]


@pytest.mark.parametrize("needle", ["straße", "東a", "1234", '"', "text"])
def test_lines_give_the_rows_numbers_and_damage_that_pages_do(tmp_path, needle):
    chance = random.Random(1)
    for name in ("a.jsonl", "b.jsonl"):
        lines = []
        for number in range(3000):
            text = "x" * 100 + chance.choice(["STRASSE", "東A", '"', *[""] * 100])
            line = f'{{"id": {number}, "text": {spelt(chance, text) if text[-1] != "x" else json.dumps(text)}}}'
            lines.append(chance.choice([line[:-9], "", line + "\r", *[line] * 500]))
        (tmp_path / name).write_text("\n".join(lines), newline="", encoding="utf-8")
    pages = list(cd.open(tmp_path).pages())
    rows = [row for page in pages for row in page.table.to_pylist()]
    expected = [(n, row) for n, row in enumerate(rows) if any(holds(str(v), needle, False) for v in row.values())]
    found = list(cd.search(tmp_path, needle))
    assert [pair for part in found for pair in zip(part.row_numbers, part.table.to_pylist(), strict=True)] == expected
    assert bool(expected) == (needle != "text")
    assert (
        [fault for part in found for fault in part.damage] == [fault for page in pages for fault in page.damage] != []
    )
    assert found[-1].searched_rows == len(rows)


def test_every_character_is_found_by_what_it_folds_to():
    characters = foldings()
    values = pa.array([f"{'x' * 300}{each}." for each in characters], pa.large_string())
    for place, each in enumerate(characters):
        assert RawNeedle(each, match_case=False, in_json=False).candidates(values[place : place + 1]), each


@pytest.mark.parametrize("fault", [None, "damage", "schema"])
@pytest.mark.parametrize("columns", [None, ["chat", "id"]])
def test_row_groups_give_the_rows_numbers_and_damage_that_pages_do(tmp_path, fault, columns):
    chance = random.Random(2)
    for number in range(3):
        texts = ["x" * chance.randrange(300) + chance.choice(["STRASSE", "Straße", *[""] * 9]) for _ in range(600)]
        table = pa.table({"id": range(600), "chat": [[{"say": text}, {"say": None}] for text in texts]})
        path = tmp_path / f"{number}.parquet"
        pq.write_table(table.drop_columns("id") if number and fault == "schema" else table, path, row_group_size=200)
        if number == 1 and fault == "damage":
            content, start = (
                bytearray(path.read_bytes()),
                pq.read_metadata(path).row_group(1).column(0).data_page_offset,
            )
            content[start : start + 40] = b"\xff" * 40
            path.write_bytes(content)
    pages = list(cd.open(tmp_path).pages(0, columns))
    rows = [pair for page in pages for pair in enumerate(page.table.to_pylist(), page.start)]
    found = list(cd.search(tmp_path, "straße", columns=columns))
    assert [pair for part in found for pair in zip(part.row_numbers, part.table.to_pylist(), strict=True)] == [
        (number, row) for number, row in rows if holds(row["chat"][0]["say"], "straße", False)
    ]
    assert [each for part in found for each in part.damage] == [each for page in pages for each in page.damage]
    assert any(part.damage for part in found) == (fault == "damage")
    assert found[-1].searched_rows == rows[-1][0] + 1


@pytest.mark.parametrize("in_json", [False, True])
def test_letters_of_two_extended_latin_blocks_are_found_together(in_json):
    """As in Yoruba, Hausa, and Sanskrit or Arabic in Latin letters."""
    for letter in filter(str.isalpha, map(chr, range(0x100, 0x250))):
        for word in (f"{letter}ṣ", f"ọ{letter}"):
            values = pa.array([f"{'x' * 99} {each} {'x' * 99}" for each in (word, word.upper())], pa.large_string())
            assert RawNeedle(word, match_case=False, in_json=in_json).candidates(values).all(), word
