"""A recipe as typed Python."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from corpusdock.base.errors import CorpusdockError, KeyPath, UsageError
from corpusdock.base.units import nearest
from corpusdock.steps.base import Step
from corpusdock.steps.holdout import SPLIT_NAME_RULE, is_split_name
from corpusdock.steps.registry import BadOption, StepSpec, parse_step, plain
from corpusdock.steps.sources import check_source_names

MOST_SOURCES = 1000
_OTHER_SPELLINGS = {"licence": "license", "language": "languages"}

S = TypeVar("S", bound=Struct)


def _told(description: str) -> Meta:
    return Meta(description=description)


class Source(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A corpus to read. The options from `connection` to `options` are those of `open`."""

    url: Annotated[str, _told("A path, or an address on any store.")]
    connection: Annotated[str | None, _told("A saved connection.")] = None
    config: Annotated[str | None, _told("The config to read.")] = None
    split: Annotated[str | None, _told("The split to read, if not all.")] = None
    format: Annotated[str | None, _told("Reads the files as this format. With files, each is a row.")] = None
    include: Annotated[str | tuple[str, ...], _told("Only files that match these globs.")] = ()
    exclude: Annotated[str | tuple[str, ...], _told("No files that match these globs.")] = ()
    splits: Annotated[bool, _told("If false, every file is train.")] = True
    encoding: Annotated[str | None, _told("The encoding of text files that are not UTF-8.")] = None
    options: Annotated[dict[str, Any], _told("Reader options, as in a card, such as sep or header.")] = {}
    select: Annotated[str | tuple[str, ...] | None, _told("Its columns, as in: content AS text, meta.url")] = None
    sql: Annotated[str | None, _told("A whole query over the table data, in place of select.")] = None
    into: Annotated[str | None, _told("The split that all its rows go to, if not to their own.")] = None


class Output(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where and how the corpus is written. The last three options go into its card."""

    url: Annotated[str, _told("The folder to write in, on any store.")]
    to: Annotated[str, _told("parquet, jsonl, arrow, webdataset, mds or tokens.")] = "parquet"
    shard_size: Annotated[str | int, _told("The size of a shard, as stored.")] = "256MB"
    compression: Annotated[str | None, _told("Such as zstd:3, gzip or none.")] = None
    connection: Annotated[str | None, _told("A saved connection.")] = None
    config: Annotated[str | None, _told("The name of the config that is written.")] = None
    license: Annotated[str | None, _told("Such as cc-by-4.0.")] = None
    languages: Annotated[str | tuple[str, ...], _told("Such as [en, ja].")] = ()
    description: Annotated[str | None, _told("In Markdown.")] = None


class Mistake(UsageError):
    """Something wrong in one part of a recipe."""

    def __init__(self, fact: str, path: KeyPath = ()) -> None:
        super().__init__(fact)
        self.culprit = self.path = path


@dataclass(frozen=True, init=False)
class Recipe:
    """Sources, the steps that their rows go through, and an output. Each part may also be given as in the file."""

    sources: dict[str, Source]
    steps: tuple[Step, ...]
    output: Output | None
    """A preview needs none."""
    rejects: str | None
    seed: int
    skip_bad_rows: bool
    skip_bad_files: bool
    folder: Path | None = field(compare=False)
    """Where relative paths start, if not in the working folder."""
    places: Mapping[KeyPath, str] = field(compare=False, repr=False)
    """The file and the line of each part, if it was loaded."""

    def __init__(
        self,
        sources: Mapping[str, Source | Mapping[str, Any] | str | os.PathLike[str]],
        steps: Sequence[StepSpec] = (),
        output: Output | Mapping[str, Any] | str | os.PathLike[str] | None = None,
        rejects: str | os.PathLike[str] | None = None,
        seed: int = 0,
        skip_bad_rows: bool = False,
        skip_bad_files: bool = False,
        folder: str | os.PathLike[str] | None = None,
        places: Mapping[KeyPath, str] | None = None,
    ) -> None:
        named = _sources(sources)
        values = {
            "sources": named,
            "steps": _steps(steps, list(named)),
            "output": None if output is None else _part(Output, output, ("output",), "The output"),
            "rejects": _value("rejects", rejects, str | None, "an address") or None,
            "seed": _value("seed", seed, int, "a whole number"),
            "skip_bad_rows": _value("skip_bad_rows", skip_bad_rows, bool, "true or false"),
            "skip_bad_files": _value("skip_bad_files", skip_bad_files, bool, "true or false"),
            "folder": None if folder is None else Path(folder).absolute(),
            "places": places or {},
        }
        for own in fields(self):
            object.__setattr__(self, own.name, values[own.name])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Recipe":
        """Read a local file. A mistake raises `UsageError`, with its line. No code is run."""
        from corpusdock.recipes.recipe_file import load_recipe

        return load_recipe(path)

    @classmethod
    def parse(cls, text: str, folder: str | os.PathLike[str] | None = None) -> "Recipe":
        """Read a recipe from YAML. Its relative paths start at `folder`."""
        from corpusdock.recipes.recipe_file import parse_recipe

        return parse_recipe(text, "The recipe", folder)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as YAML. Relative paths are changed so that they lead to the same places from there."""
        from corpusdock.recipes.recipe_file import save_recipe

        save_recipe(self, path)

    def text(self) -> str:
        """Return it as YAML."""
        from corpusdock.recipes.recipe_file import recipe_text

        return recipe_text(self)

    def resolved(self) -> "Recipe":
        """Return it with no relative paths."""
        from corpusdock.recipes.paths import resolved

        return resolved(self)

    @property
    def code(self) -> list[str]:
        """The user's own functions that it would run, each as FILE.py:NAME."""
        from corpusdock.steps.declarations import values_of

        return [function for step in self.resolved().steps for function in values_of(step, "function")]


def _value(key: str, value: Any, kind: Any, wanted: str) -> Any:
    try:
        return msgspec.convert(plain(value), kind)
    except (msgspec.ValidationError, UsageError):
        raise Mistake(f"The recipe's {key} has to be {wanted}, not {value!r}.", (key,)) from None


def _part(kind: type[S], given: Any, path: KeyPath, title: str) -> S:
    """Check a source or an output. An address alone stands for its `url`."""
    given = plain(given)
    if isinstance(given, str):
        given = {"url": given}
    if not isinstance(given, dict):
        raise Mistake(f"{title} has to be an address, or options such as {{url: ./corpus}}.", path)
    declared, values = {own.name: own.type for own in msgspec.structs.fields(kind)}, dict[str, Any]()
    for key, value in given.items():
        if (name := _OTHER_SPELLINGS.get(key, key)) not in declared:
            raise Mistake(f"{title} has no option {key!r}. {nearest(key, declared)}", (*path, key))
        # A split or a config may be named by a number.
        value = str(value) if name in ("config", "split", "into") and type(value) is int else value
        try:
            values |= {} if value is None else {name: msgspec.convert(value, declared[name])}
        except msgspec.ValidationError as error:
            raise Mistake(f"{title} cannot take that {key} ({error}).", (*path, key)) from error
    if not values.get("url", "").strip():
        raise Mistake(f"{title} needs a url.", path)
    return kind(**values)


def _sources(given: Any) -> dict[str, Source]:
    if not isinstance(given, Mapping) or not given:
        raise Mistake("A recipe needs sources, each under a name, as in `sources: {web: ./raw}`.", ("sources",))
    if len(given) > MOST_SOURCES:
        raise Mistake(f"There are over {MOST_SOURCES:,} sources, which is the limit.", ("sources",))
    sources = {}
    for name, own in given.items():
        path = ("sources", name)
        if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,64}", name):
            raise Mistake(f"{name!r} cannot name a source. Use up to 64 letters, digits, _, . and -.", path)
        if name == "url":
            raise Mistake("Give the source a name, as in `sources: {web: {url: ./raw}}`.", path)
        sources[name] = source = _part(Source, own, path, f"The source {name}")
        if source.select and source.sql:
            raise Mistake(f"The source {name} has both select and sql. Keep one.", (*path, "sql"))
        if source.into is not None and not is_split_name(source.into):
            raise Mistake(f"{source.into!r} cannot name a split. Use {SPLIT_NAME_RULE}.", (*path, "into"))
    return sources


def _steps(given: Any, sources: list[str]) -> tuple[Step, ...]:
    if given is not None and not isinstance(given, list | tuple):
        raise Mistake("The steps have to be a list, so start each with a dash, as in `- dedup: text`.", ("steps",))
    steps = []
    for index, spec in enumerate(given or ()):
        try:
            steps.append(parse_step(spec))
            check_source_names(steps[-1], sources)
        except CorpusdockError as error:
            option = (next(iter(spec)), error.key) if isinstance(error, BadOption) and isinstance(spec, dict) else ()
            raise Mistake(str(error), ("steps", index, *option)) from error
    return tuple(steps)
