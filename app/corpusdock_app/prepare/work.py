"""What Prepare asks of the core. All of this runs in a helper process."""

import os
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec

import corpusdock as cd
from corpusdock_app.dialogs.request import call, command, literal
from corpusdock_app.dialogs.work import Forecast, fit_of, launched
from corpusdock_app.look.options import in_window_words
from corpusdock_app.look.words import duration
from corpusdock_app.prepare.draft import Draft, DraftStep, source_keywords, source_options
from corpusdock_app.prepare.stages import Stage, preview_stages

OF_THE_JOB = (
    *("allow_partial", "overwrite", "append", "public", "restart", "ignore_space"),
    *("workers", "scratch", "scratch_limit", "cluster", "limit_rate"),
)
"""The keywords of `cd.run`, which a recipe does not hold."""
_OF_THE_RECIPE = ("rejects", "seed", "skip_bad_rows", "skip_bad_files")
_OF_ESTIMATES = ("allow_partial", "workers", "scratch", "scratch_limit")
_EXAMPLES = 20


@dataclass(frozen=True)
class Kind:
    name: str
    summary: str
    options: list[cd.StepOption]


@dataclass(frozen=True)
class Declared:
    steps: dict[str, Kind]
    input_formats: list[str]
    compressions: dict[str, list[str]]


@dataclass(frozen=True)
class Problem:
    """Why a draft cannot be used: a fault, or code that has not been allowed."""

    message: str = ""
    step: int | None = None
    """The number in the draft of the step at fault."""
    source: str | None = None
    code: tuple[str, ...] = ()


class _NotAllowed(Exception):
    """Its arguments are the functions."""


def declared() -> Declared:
    def option(own: cd.StepOption) -> cd.StepOption:
        return replace(own, default=msgspec.to_builtins(own.default))

    steps = {kind.name: Kind(kind.name, kind.summary, list(map(option, kind.options))) for kind in cd.step_kinds()}
    return Declared(steps, cd.input_formats(), {name: cd.compressions(name) for name in cd.output_formats()})


def _only(values: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in names}


def _recipe(draft: Draft, stand_in: str | None = None) -> "cd.Recipe":
    """`stand_in` is the destination if the draft has none."""
    sources = {source.get("name", ""): source_keywords(source) for source in draft.sources}
    if len(sources) < len(draft.sources):
        raise cd.UsageError("Two sources have the same name. Rename one.")
    output = {"url": stand_in} | _only(draft.output, cd.Output.__struct_fields__)
    steps = [draft.steps[number].spec() for number in draft.running()]
    plain = _only(draft.output, _OF_THE_RECIPE)
    return cd.Recipe(sources, steps, output if output["url"] else None, **plain, folder=draft.folder)


def _runnable(draft: Draft, allowed: Collection[str], stand_in: str | None = None) -> "cd.Recipe":
    """Whatever may run a recipe's steps gets the recipe here, so that no code runs unasked."""
    recipe = _recipe(draft, stand_in)
    if functions := [function for function in dict.fromkeys(recipe.code) if function not in allowed]:
        raise _NotAllowed(*functions)
    return recipe


def _problem(error: "cd.CorpusdockError | _NotAllowed", draft: Draft) -> Problem:
    if isinstance(error, _NotAllowed):
        return Problem(code=error.args)
    part, key, *_ = (*(error.culprit if isinstance(error.culprit, tuple) else ()), None, None)
    step = draft.running()[key] if part == "steps" and isinstance(key, int) else None
    return Problem(error.unplaced or error.message, step, key if part == "sources" else None)


@lru_cache(maxsize=3)
def _previewer(_page: int) -> tuple["cd.Previewer", threading.Lock]:
    return cd.Previewer(), threading.Lock()


def preview(draft: Draft, allowed: Collection[str], page: int) -> list[Stage] | Problem:
    """Calls with the same `page` share their samples."""
    previewer, lock = _previewer(page)
    try:
        recipe = _runnable(draft, allowed, ".")
        with lock:
            return preview_stages(previewer.preview(recipe, examples=_EXAMPLES), draft)
    except (cd.CorpusdockError, _NotAllowed) as error:
        return _problem(error, draft)


def forecasts(draft: Draft, allowed: Collection[str], warnings: list[str]) -> Iterator[Forecast | Problem]:
    """`warnings` are the preview's, which lead the estimate's own."""
    try:
        for found in cd.estimates(_runnable(draft, allowed, "."), **_only(draft.output, _OF_ESTIMATES)):
            figures = [
                ("Shards", found.shards.as_count()),
                ("Reads", found.download_bytes.as_size()),
                ("Writes", found.output_bytes.as_size()),
                ("Disk at peak", found.peak_bytes.as_size()),
                ("Time", f"roughly {duration(found.seconds)}"),
            ]
            # This page shows no figure for `load_dataset`.
            own = [note for note in found.notes if "load_dataset " not in note]
            notes = dict.fromkeys([*warnings, *own[:1], *found.alternatives[:2]])
            yield Forecast(
                figures,
                fit_of(found.verdict, found.ways[-1].tightest, found.summary),
                " ".join(in_window_words(note, "shard") for note in notes),
                (found.recommendation.format, found.recommendation.reason.replace("`", "")),
                found.final,
                found.refusal or "",
            )
    except (cd.CorpusdockError, _NotAllowed) as error:
        yield _problem(error, draft)


def start(draft: Draft, allowed: Collection[str]) -> tuple[str, bool] | Problem:
    """Return the job's id, and whether it had nothing left to do."""
    try:
        return launched(cd.run(_runnable(draft, allowed), start=False, **_only(draft.output, OF_THE_JOB)))
    except (cd.CorpusdockError, _NotAllowed) as error:
        return _problem(error, draft)


def save(draft: Draft, path: str) -> Problem | None:
    try:
        _recipe(draft).save(path)
    except cd.CorpusdockError as error:
        return _problem(error, draft)
    return None


def draft_of(recipe: "cd.Recipe", job_options: dict[str, Any], file: str | None = None) -> Draft:
    def spelt(url: str, resolved: str) -> str:
        """In a form, `org/name` is on the Hub, whereas a recipe may mean a folder beside it."""
        if "://" in url or os.path.isabs(url) or url.startswith(("~", ".")):
            return url
        return f"hf://datasets/{url}" if url == resolved else f"./{url}"

    def plain(part: "cd.Source | cd.Output", resolved: "cd.Source | cd.Output") -> dict[str, Any]:
        return {**msgspec.to_builtins(part), "url": spelt(part.url, resolved.url)}

    whole = recipe.resolved()
    output = plain(recipe.output, whole.output) if recipe.output and whole.output else {}
    others = {name: getattr(recipe, name) for name in _OF_THE_RECIPE} | _only(job_options, OF_THE_JOB)
    others["rejects"] = recipe.rejects and spelt(recipe.rejects, whole.rejects or "")
    return Draft(
        [source_options(name, plain(source, whole.sources[name])) for name, source in recipe.sources.items()],
        [DraftStep.of(cd.describe_step(step)) for step in recipe.steps],
        # A format that is left out would be taken for one that is still to be chosen.
        {"to": "parquet"} | output | {name: value for name, value in others.items() if value},
        file,
    )


def load(path: str) -> Draft:
    return draft_of(cd.Recipe.load(path), {}, os.path.abspath(path))


def as_code(draft: Draft) -> dict[str, str]:
    """Return the recipe, and the command and the Python that run it."""
    recipe, options = _recipe(draft).resolved(), _only(draft.output, OF_THE_JOB)
    steps = "".join(f"        {literal(cd.describe_step(step))},\n" for step in recipe.steps)
    arguments = [literal(msgspec.to_builtins(recipe.sources)), f"[\n{steps}    ]" if steps else "[]"]
    keywords = {name: msgspec.to_builtins(getattr(recipe, name)) for name in ("output", *_OF_THE_RECIPE)}
    made = call("cd.Recipe", arguments, {name: value for name, value in keywords.items() if value})
    started = call("cd.run", ["recipe"], options)
    return {
        "Recipe": recipe.text(),
        "Command": f"# With the recipe saved as recipe.yaml:\n{command('run', ['recipe.yaml'], options)}\n",
        "Python": f"import corpusdock as cd\n\nrecipe = {made}\njob = {started}\njob.wait()\n",
    }
