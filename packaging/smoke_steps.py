"""A trial of each step, by what it makes of three rows."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from smoke_program import Installed, jsonl

Rows = list[dict[str, Any]]

_PROSE = (
    "The committee met on Monday to discuss next year's budget. Nobody could agree on how much should go to the roads, "
    "so they put off the vote until spring. Anyone with a view may write to clerk@example.org."
)
_GERMAN = "Der Ausschuss hat am Montag getagt, und niemand konnte sich einigen. " * 8
_ROWS = [{"id": n, "text": text, "answer": "Monday"} for n, text in enumerate((_PROSE, _PROSE, _GERMAN))]
_VOCABULARY = {"?": 0, "Monday": 1, "</s>": 2}
_TEMPLATE = (
    "{% for m in messages %}{{ m.role }} : {{ m.content }} </s> {% endfor %}"
    "{{ 'assistant : ' if add_generation_prompt }}"
)
_FUNCTION = """
import pyarrow.compute as pc

def count_words(table):
    return table.append_column("words", pc.list_value_length(pc.utf8_split_whitespace(table["text"])))
"""
TOKENIZER = "tokenizer/tokenizer.json"
_MESSAGES = {"messages": {"prompt": "text", "response": "answer"}}
_TOKENIZE = {"tokenize": {"tokenizer": TOKENIZER, "eod_token": "</s>"}}


class Trial(NamedTuple):
    options: Any
    holds: Callable[[Rows], bool]
    """Whether the rows of the train split are right."""
    after: tuple[Any, ...] = ()
    """The steps that have to come first."""


def _keeps(*ids: int) -> Callable[[Rows], bool]:
    return lambda rows: sorted(row["id"] for row in rows) == list(ids)


TRIALS = {
    "select": Trial("id + 1 AS id", _keeps(1, 2, 3)),
    "where": Trial("regexp_matches(text, 'Montag')", _keeps(2)),
    "dedup": Trial("text", _keeps(0, 2)),
    "exclude": Trial({"key": "id", "hashes": ["1"]}, _keeps(0, 2)),
    "language": Trial({"keep": ["de"]}, _keeps(2)),
    "quality": Trial({"rules": ["gopher_repetition"]}, _keeps(0, 1)),
    "blocklist": Trial({"words": "words.txt"}, _keeps(2)),
    "near_dedup": Trial({}, _keeps(0, 2)),
    "decontaminate": Trial({"against": ["benchmark.jsonl"]}, _keeps(2)),
    "redact": Trial({}, lambda rows: "Monday" in rows[0]["text"] and "clerk" not in rows[0]["text"]),
    "sample": Trial(2, lambda rows: len(rows) == 2, after=({"select": "id"},)),
    "python": Trial("count.py:count_words", lambda rows: rows[0]["words"] == len(_PROSE.split())),
    "count_tokens": Trial({"tokenizer": TOKENIZER, "column": "answer"}, lambda rows: rows[0]["tokens"] == 1),
    "holdout": Trial({"sizes": {"test": 1}, "key": "id"}, lambda rows: len(rows) == 2),
    "mix": Trial({"weights": {"a": 1}, "rows": 6, "repeat": True}, _keeps(0, 0, 1, 1, 2, 2)),
    "shuffle": Trial({}, _keeps(0, 1, 2)),
    "tokenize": Trial(_TOKENIZE["tokenize"], lambda rows: rows[0]["input_ids"][:5] == [0, 0, 0, 0, 1]),
    "messages": Trial(_MESSAGES["messages"], lambda rows: rows[0]["messages"][1]["content"] == "Monday"),
    "chat": Trial(TOKENIZER, lambda rows: rows[0]["labels"][0] == -100 and 1 in rows[0]["labels"], after=(_MESSAGES,)),
    "pack": Trial(8, lambda rows: {len(row["input_ids"]) for row in rows} == {8}, after=(_TOKENIZE,)),
}


def write_tokenizer(installed: Installed) -> None:
    model = {"type": "WordLevel", "vocab": _VOCABULARY, "unk_token": "?"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    installed.write(TOKENIZER, json.dumps(tokenizer))
    installed.write("tokenizer/tokenizer_config.json", json.dumps({"chat_template": _TEMPLATE, "eos_token": "</s>"}))


def try_steps(installed: Installed) -> None:
    write_tokenizer(installed)
    installed.write("three.jsonl", jsonl(_ROWS))
    installed.write("benchmark.jsonl", jsonl([{"question": _PROSE}]))
    installed.write("words.txt", "committee\n")
    installed.write("count.py", _FUNCTION)
    for name, trial in TRIALS.items():
        steps = [*trial.after, {name: trial.options}]
        recipe = {"sources": {"a": "three.jsonl"}, "steps": steps, "output": f"./steps/{name}"}
        installed.ask("run", installed.write(f"{name}.yaml", json.dumps(recipe)))
        rows = installed.ask("rows", f"steps/{name}", "--split", "train", "--all")
        assert trial.holds(rows), f"The step {name} gave {rows}."
    assert installed.ask("preview", "language.yaml")[0]["rows_written"]["value"] == 1
    assert installed.ask("report", "steps/language")[0]["rows_read"] == len(_ROWS)
