"""Telling whether a corpus was made by the same recipe, without the manifest giving the recipe away."""

import hashlib
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from corpusdock.base.units import KIB, MIB
from corpusdock.corpus.finding.matching import matched_files
from corpusdock.jobs.submit import digest
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.plan.sources import OpenSource
from corpusdock.steps.base import Step
from corpusdock.steps.declarations import options_of, values_of
from corpusdock.steps.exclude import Exclude
from corpusdock.steps.tokens.tokenize import UsesTokenizer
from corpusdock.stores import File, locate

Digests = list[tuple[str, str]]
"""As `Build.recipe` in the manifest."""

_SALT_BYTES = 32 * KIB
_HASHED_BYTES = 64 * MIB
_OUTPUT, _SOURCES = "output", "sources"


def recipe_digests(sources: Sequence[OpenSource], options: ShardOptions, first_file: File | None) -> Digests:
    """Return a digest of the output's options, of the sources', and of each step.

    They are salted with the start of the first input file, so whoever has only the output cannot try guesses at a
    condition. `exclude` steps are left out, since lists of takedowns are meant to grow.
    """
    salt = first_file.read(0, min(_SALT_BYTES, first_file.size_bytes)) if first_file and first_file.size_bytes else b""
    parts: list[tuple[str, Any]] = [
        (_OUTPUT, [options.to, options.shard_bytes, options.compression]),
        (_SOURCES, [_of_source(source, named=len(sources) > 1) for source in sources]),
        *((step.name, _of_step(step)) for step in options.listed_steps() if not isinstance(step, Exclude)),
    ]
    return [(name, digest([bytes(salt), value])[:16]) for name, value in parts]


def _of_source(source: OpenSource, *, named: bool) -> Any:
    own, opening = source.options, source.corpus.options.keywords()
    reading = {name: value for name, value in opening.items() if name not in ("include", "exclude")}
    return [named and own.name, own.where, own.select, own.into, reading]


def _of_step(step: Step) -> Any:
    """What a step reads counts by what it is, so that a recipe's folder can be moved."""
    places = {"address", "tokenizer", "function"}
    given = {one.name: getattr(step, one.name) for one in options_of(type(step)) if not places & set(one.kinds)}
    read = [_of_files(url) for url in values_of(step, "address")]
    tokenizer = step.file.sha256 if isinstance(step, UsesTokenizer) and step.file else None
    return [msgspec.to_builtins(given), read, tokenizer, step.program]


def _of_files(url: str) -> Any:
    """One small file, such as a list of words, counts by its content. Anything more counts by its sizes."""
    place = locate(url)
    entries = matched_files(place)
    if len(entries) == 1 and entries[0].size_bytes <= _HASHED_BYTES:
        return hashlib.sha256(File(place.store, entries[0]).read()).hexdigest()
    return sorted(entry.size_bytes for entry in entries)


def difference(before: Digests, now: Digests) -> str | None:
    """Say how a recipe has changed, if it has."""
    then, steps = ([name for name, _ in digests[2:]] for digests in (before, now))
    if then != steps:
        return f"its steps were {', '.join(then) or 'none'}, and now they are {', '.join(steps) or 'none'}"
    for (name, old), (_, new) in zip_longest(before, now):
        if old != new:
            return {
                _OUTPUT: "the format, the shard size or the compression differs",
                _SOURCES: "the sources, or the options that they are read with, differ",
            }.get(name, f"the step {name} has other options, or reads something else")
    return None
