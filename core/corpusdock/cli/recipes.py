"""The commands for recipes: `run`, `preview`, `report` and `steps`."""

from collections.abc import Sequence
from typing import Any

import click

import corpusdock as cd
from corpusdock.base.units import plural
from corpusdock.cli import options as opt
from corpusdock.cli.output import say, say_json, say_table, shortened
from corpusdock.cli.progress import see_through
from corpusdock.cli.shard import job_options, work_options

_EXAMPLE_CHARACTERS = 150
_LEAD_CHARACTERS = 30
"""How much of a changed text is shown before its first change."""

recipe = click.argument("recipe", type=opt.ADDRESS, help="A YAML file.")


@click.command()
@recipe
@work_options
@job_options
def run(recipe: str, detach: bool, json: bool, **options: Any) -> None:
    """Build a corpus from a recipe. Run it again to resume."""
    see_through(cd.run(recipe, start=False, **options), detach=detach, json=json)


def _share(rows_out: int, rows_in: int, step: str) -> str:
    return f"{rows_out / rows_in:.1%}" if rows_in and step != "pack" else ""


def _rows(table: Any) -> list[Any]:
    import json

    return [json.loads(line) for line in bytes(cd.json_lines(table)).splitlines()] if table.num_rows else []


def _short(value: Any) -> str:
    return shortened(" ".join(str(value).split()), _EXAMPLE_CHARACTERS)


def _example(row: dict[str, Any]) -> str:
    own = {name: value for name, value in row.items() if name not in ("_step", "_reason", "_match")}
    return _short(repr(_short(own["text"])) if own.get("text") is not None else own)


@click.command()
@recipe
@click.option("--examples", default=3, type=click.IntRange(0, 1000), metavar="N", help="Rows to show for each step.")
@opt.json
def preview(recipe: str, examples: int, json: bool) -> None:
    """Run a recipe on a sample, and show what each step does. Nothing is written."""
    found = cd.preview(recipe, examples=examples)
    if json:
        steps = [
            {**vars(step), "share": step.share, "kept": _rows(step.kept), "dropped": _rows(step.dropped)}
            for step in found.steps
        ]
        say_json({**vars(found), "steps": steps, "examples": _rows(found.examples)})
        return
    say(f"{'All' if found.whole else 'A sample of'} {plural(found.sampled_rows, 'row')}.")
    lines = [("read", found.rows_read.as_count(), "", found.tokens_read.as_count() if found.tokens_read else "")]
    for step in found.steps:
        share = _share(step.rows_out.value, step.rows_in.value, step.step)
        lines.append((step.step, step.rows_out.as_count(), share, step.tokens.as_count() if step.tokens else ""))
    say()
    say_table([("Step", "Rows out", "Kept", "Tokens" if found.tokens else ""), *lines], right=[1, 2, 3])
    for number, step in enumerate(found.steps, 1):
        if step.reasons or step.changed or step.note:
            say()
            say(f"{number}. {step.step}")
            _say_step(step)
    for title, figures in (("By source", found.sources), ("By split", found.splits)):
        if len(figures) > 1:
            say()
            say(f"{title}: {', '.join(f'{name} {rows.as_count()}' for name, rows in figures.items())}.")
    for line in ["", *found.notes] if found.notes else ():
        say(line)


def _first_difference(before: str, after: str) -> int:
    shorter = min(len(before), len(after))
    return next((index for index in range(shorter) if before[index] != after[index]), shorter)


def _say_step(step: "cd.PreviewStep") -> None:
    for rule, rows in step.reasons.items():
        say(f"   {rule}: {rows.as_count()}")
    for row in _rows(step.dropped):
        match = f", matches {_short(row['_match'])}" if row.get("_match") else ""
        say(f"   - {_example(row)} ({row['_reason']}{match})")
    for row in _rows(step.kept) if step.reasons else ():
        say(f"   + {_example(row)}")
    for column, before, after in step.changed:
        start = max(_first_difference(before, after) - _LEAD_CHARACTERS, 0)
        say(f"   {column}: {_short(before[start:])!r}")
        say(f"   {'becomes':>{len(column) + 1}} {_short(after[start:])!r}")
    if step.note:
        say(f"   {step.note}")


def _say_steps(steps: Sequence["cd.StepReport"]) -> None:
    lines = [("Step", "Rows in", "Rows out", "Kept", "")]
    for step in steps:
        details = [f"{name}: {count:,}" for name, count in (*step.reasons.items(), *step.counts.items())] or [""]
        share = _share(step.rows_out, step.rows_in, step.step)
        lines.append((step.step, f"{step.rows_in:,}", f"{step.rows_out:,}", share, details[0]))
        lines += [("", "", "", "", detail) for detail in details[1:]]
    say_table(lines, right=[1, 2, 3])
    say()


def _say_sources(found: "cd.Report") -> None:
    lines = [("Source", "Size", "Rows read", "Rows written", "Tokens" if found.tokens else "")]
    for source in found.sources:
        size, tokens = cd.format_size(source.bytes_read), f"{source.tokens:,}" if source.tokens else ""
        lines.append((source.name, size, f"{source.rows_read:,}", f"{source.rows_written:,}", tokens))
    say_table(lines, right=[1, 2, 3, 4])
    say()


@click.command()
@opt.url
@opt.config
@opt.split
@opt.connection
@opt.json
def report(url: str, json: bool, **options: Any) -> None:
    """Say what each step did to make a corpus."""
    found = cd.report(url, **options)
    if json:
        import msgspec

        say_json(msgspec.to_builtins(found))
        return
    if found.steps:
        _say_steps(found.steps)
    if len(found.sources) > 1:
        _say_sources(found)
    skipped = f" Skipped {plural(found.skipped_rows, 'damaged row')}." if found.skipped_rows else ""
    say(f"Read {plural(found.rows_read, 'row')}, {cd.format_size(found.bytes_read)}.{skipped}")
    tokens = f", {plural(found.tokens, 'token')}" if found.tokens else ""
    splits = ", ".join(f"{split} {rows:,}" for split, rows in found.splits.items())
    say(f"Wrote {plural(found.rows_written, 'row')}, {cd.format_size(found.bytes_written)}{tokens}: {splits}.")


@click.command()
@click.argument("name", required=False, help="A step whose options to show.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a recipe.")
@opt.json
def steps(name: str | None, schema: bool, json: bool) -> None:
    """List the steps that a recipe can have."""
    if schema:
        say_json(cd.recipe_schema())
        return
    kinds = cd.step_kinds(name)
    if json:
        say_json(kinds)
    elif name is None:
        say_table([(kind.name, kind.summary) for kind in kinds])
    else:
        say(kinds[0].summary)
        say()
        say_table([(one.name, _default(one), one.description) for one in kinds[0].options])


def _default(option: "cd.StepOption") -> str:
    if option.required:
        return "needed"
    if isinstance(option.default, bool):
        return str(option.default).lower()
    if isinstance(option.default, tuple):
        return ", ".join(map(str, option.default))
    return "" if option.default in (None, {}) else str(option.default)
