"""A preview or a report as the rows of a funnel, with examples as short texts. This runs in a helper process."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import corpusdock as cd
from corpusdock_app.look.words import percent
from corpusdock_app.prepare.draft import Draft, step_title

if TYPE_CHECKING:
    import pyarrow as pa

_TEXT_CHARACTERS = 700
_OTHER_CHARACTERS = 60
_MOST_OTHER_COLUMNS = 8
_COMPARED_WORDS = 600
_CONTEXT_CHARACTERS = 90
_EXPLAINING = ("_step", "_reason", "_match")

Span = tuple[str, str]
"""A text, and its look: "", "heading", "reason", "muted", "removed" or "added"."""
Example = list[Span]


@dataclass(frozen=True)
class Stage:
    title: str
    rows: cd.Figure
    """Those that come out."""
    change: str = ""
    tokens: cd.Figure | None = None
    text_bytes: cd.Figure | None = None
    step: int | None = None
    """Its number in the draft."""
    reasons: str = ""
    note: str = ""
    examples: dict[str, list[Example]] = field(default_factory=dict)
    """Under "Dropped", "Changed" and "Kept"."""
    columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What holds for the whole recipe. The last stage has them."""


def _change(step: str, rows_in: int, rows_out: int) -> str:
    if rows_in == rows_out or not rows_in:
        return ""
    if step == "pack":
        return "packed"
    return ("−" if rows_out < rows_in else "+") + percent(abs(rows_in - rows_out) / rows_in)


def _reasons(counts: dict[str, cd.Figure]) -> str:
    return "  ·  ".join(f"{rule}: {count.as_count()}" for rule, count in counts.items())


def _rows(table: "pa.Table") -> list[Example]:
    """Show each row's longest column as its text, and the others in a line under it."""
    names = [name for name in table.column_names if name not in _EXPLAINING]
    texts = {name: cd.cells(table[name], _TEXT_CHARACTERS) for name in table.column_names}
    lengths = {name: sum(len(text or "") for text in texts[name]) for name in names}
    main = next(
        (name for name in ("text", "messages") if name in names), max(names, key=lengths.__getitem__, default="")
    )
    examples = []
    for number in range(table.num_rows):
        row = {name: own[number] for name, own in texts.items()}
        why = [(f"{row['_reason']}", "reason")] if row.get("_reason") else []
        why += [(f"  ·  matches {row['_match']}", "muted")] if row.get("_match") else []
        others = "  ·  ".join(f"{name}: {_short(row[name])}" for name in names[:_MOST_OTHER_COLUMNS] if name != main)
        text = row.get(main)
        body = (text, "") if text and text.strip() else (f"{main} is {'null' if text is None else 'blank'}", "muted")
        examples.append([*why, *[("\n", "")] * bool(why), body, *[(f"\n{others}", "muted")] * bool(others)])
    return examples


def _short(text: str | None) -> str:
    line = "null" if text is None else " ".join(text.split())
    return line if len(line) <= _OTHER_CHARACTERS else line[:_OTHER_CHARACTERS] + "…"


def _difference(column: str, before: str, after: str) -> Example:
    """Show what was removed and added, from the first difference on."""
    old, new = (re.findall(r"\s+|\S+\s?", text) for text in (before, after))
    same = next(
        (n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), min(len(old), len(new))
    )
    start = max(same - 15, 0)
    whole = max(len(old), len(new)) <= start + _COMPARED_WORDS
    old, new = old[start : start + _COMPARED_WORDS], new[start : start + _COMPARED_WORDS]
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    # Where the texts were cut, the last difference may be only that of the cuts.
    if not whole and len(edits) > 2 and edits[-1][0] != "equal":
        edits.pop()
    spans = [(f"{column}\n", "heading"), ("…" * bool(start), "muted")]
    for kind, old_start, old_end, new_start, new_end in edits:
        was, now = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if kind == "equal":
            spans.append((_ends(was, _CONTEXT_CHARACTERS), ""))
        else:
            spans += [(_ends(was, _TEXT_CHARACTERS // 2), "removed"), (_ends(now, _TEXT_CHARACTERS // 2), "added")]
    return [span for span in [*spans, ("…" * (not whole), "muted")] if span[0]]


def _ends(text: str, each: int) -> str:
    return text if len(text) < 3 * each else f"{text[:each]} … {text[-each:]}"


def preview_stages(preview: "cd.Preview", draft: Draft) -> list[Stage]:
    sample = "The sample holds every row." if preview.whole else f"From a sample of {preview.sampled_rows:,} rows."
    read = sample + " A step with a tokenizer would count tokens here too." * (preview.tokens is None)
    stages = [Stage("Read", preview.rows_read, "", preview.tokens_read, preview.text_bytes, note=read)]
    waiting = draft.running()
    for step in preview.steps:
        # A source's own query is a stage too, though no step of the draft.
        number = waiting.pop(0) if waiting and draft.steps[waiting[0]].name == step.step else None
        examples = {
            "Dropped": _rows(step.dropped),
            "Changed": [_difference(*change) for change in step.changed],
            "Kept": _rows(step.kept),
        }
        stages.append(
            Stage(
                step_title(step.step),
                step.rows_out,
                _change(step.step, step.rows_in.value, step.rows_out.value),
                step.tokens,
                step.text_bytes,
                number,
                _reasons(step.reasons),
                step.note or "",
                examples,
                step.kept.column_names,
            )
        )
    shares = [counts for counts in (preview.splits, preview.sources) if len(counts) > 1]
    written = Stage(
        "Written",
        preview.rows_written,
        tokens=preview.tokens,
        text_bytes=stages[-1].text_bytes,
        reasons="  ·  ".join(map(_reasons, shares)),
        note=read,
        examples={"Kept": _rows(preview.examples)},
        warnings=preview.notes,
    )
    return [*stages, written]


def report_stages(report: "cd.Report") -> list[Stage]:
    def exactly(counts: dict[str, int]) -> str:
        return _reasons({name: cd.Figure.exactly(count) for name, count in counts.items()})

    steps = [
        Stage(
            step_title(step.step),
            cd.Figure.exactly(step.rows_out),
            _change(step.step, step.rows_in, step.rows_out),
            reasons=exactly(step.reasons | step.counts),
        )
        for step in report.steps
    ]
    read = exactly({source.name: source.rows_read for source in report.sources if len(report.sources) > 1})
    skipped = exactly({"damaged rows skipped": report.skipped_rows} if report.skipped_rows else {})
    tokens = {} if report.tokens is None else {"tokens": report.tokens}
    return [
        Stage("Read", cd.Figure.exactly(report.rows_read), reasons="  ·  ".join(filter(None, [read, skipped]))),
        *steps,
        Stage("Written", cd.Figure.exactly(report.rows_written), reasons=exactly(report.splits | tokens)),
    ]
