"""Turning a recipe into a request for a job: its steps checked, and its sources opened."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec import structs

from corpusdock.base.errors import CorpusdockError, KeyPath, UsageError
from corpusdock.base.messages import Message
from corpusdock.corpus.corpus import Corpus, open
from corpusdock.corpus.manifest import About
from corpusdock.corpus.open_options import OpenOptions
from corpusdock.recipes.recipe import Output, Recipe, Source
from corpusdock.sharding.options import ShardOptions
from corpusdock.sharding.plan import in_memory
from corpusdock.sharding.plan.plan import config_name
from corpusdock.sharding.plan.planning import Request
from corpusdock.sharding.plan.sources import OpenSource, SourceOptions
from corpusdock.steps.base import Step
from corpusdock.steps.registry import describe_step
from corpusdock.steps.sources import SourceSelect, SourceWhere
from corpusdock.stores import Place, locate

_IN_A_RECIPE = {
    "text_column": "the option column",
    "holdout_key": "the option key",
    "columns": "select",
    "tokenizer": "a tokenize step",
    "no_splits": "splits: false",
    "reader_option": "the source's options ({setting})",
}
_KEYS = {*Source.__struct_fields__, *Output.__struct_fields__, "where", "dedup", "stratify", "eod_token"}


def _path_of(recipe: Recipe, culprit: object) -> KeyPath | None:
    if isinstance(culprit, SourceSelect | SourceWhere):
        return "sources", culprit.sources[0], "sql" if recipe.sources[culprit.sources[0]].sql else "select"
    if not isinstance(culprit, Step):
        return culprit if isinstance(culprit, tuple) else None
    if not culprit.name:
        return None
    # Pinning may have changed some of its options.
    own = describe_step(culprit).get(culprit.name, {})
    alike = {
        index: sum(own.get(key) != value for key, value in describe_step(step)[step.name].items())
        for index, step in enumerate(recipe.steps)
        if step.name == culprit.name
    }
    return ("steps", min(alike, key=alike.__getitem__)) if alike else None


@contextmanager
def located(recipe: Recipe) -> Iterator[None]:
    """Have errors say which part of the recipe is at fault, and call options what a recipe calls them."""
    try:
        yield
    except CorpusdockError as error:
        error.unplaced = error.message
        fact, remedy, option, values = error.message.fields
        for name in error.message.names:
            if word := _IN_A_RECIPE.get(name, name if name in _KEYS else None):
                remedy = remedy.replace(f"{{{name}}}", word)
                fact, option = (f"{word}: {fact}", None) if option == name else (fact, option)
        if path := _path_of(recipe, error.culprit):
            unloaded = f"Step {int(path[1]) + 1}" if path[0] == "steps" else f"In {'.'.join(map(str, path[:2]))}"
            place = next((recipe.places[path[:n]] for n in (3, 2, 1) if path[:n] in recipe.places), unloaded)
            fact, error.culprit = f"{place}: {fact}", path
        error.message = Message(fact, remedy, option, **values)
        error.args = (error.message,)
        raise


@contextmanager
def _at(*path: str) -> Iterator[None]:
    try:
        yield
    except CorpusdockError as error:
        error.culprit = error.culprit or path
        raise


def shard_options(recipe: Recipe) -> ShardOptions:
    output = recipe.output or Output("")
    with _at("output"):
        options = ShardOptions.parse(
            to=output.to,
            shard_size=output.shard_size,
            compression=output.compression,
            seed=recipe.seed,
            steps=recipe.steps,
            skip_bad_rows=recipe.skip_bad_rows,
            skip_bad_files=recipe.skip_bad_files,
        )
    languages = (output.languages,) if isinstance(output.languages, str) else output.languages
    about = About(output.license, languages, output.description)
    return structs.replace(options, about=None if about == About() else about)


def places_of(output: str, rejects: str | None, connection: str | None) -> tuple[Place, Place | None]:
    """The output's connection serves the rejects too, if they are on the same service."""
    same_service = rejects and rejects.partition("://")[0] == output.partition("://")[0]
    return locate(output, connection), locate(rejects, connection if same_service else None) if rejects else None


class Opener:
    """Opens sources. The answers to their queries wait in scratch space until it is closed, unless a job keeps them."""

    def __init__(self, purpose: object, scratch: str | None = None) -> None:
        self._purpose, self._scratch = purpose, scratch
        self._stack, self._held = ExitStack(), list[in_memory.Stored]()

    def close(self) -> None:
        self._stack.close()

    def keep(self) -> None:
        for held in self._held:
            held.keep = True

    def stored(self, rows: Any, name: str = "", codec: str | None = None) -> Any:
        """Return what `open` takes for an address, a corpus, or rows that the program holds."""
        purpose = (self._purpose, name) if name else self._purpose
        self._held.append(self._stack.enter_context(in_memory.stored(rows, purpose, self._scratch, codec)))
        return self._held[-1].source

    def source(self, name: str, source: Source) -> OpenSource:
        with _at("sources", name):
            reading = {key: getattr(source, key) for key in OpenOptions.__struct_fields__}
            corpus = open(source.url, config=source.config, split=source.split, connection=source.connection, **reading)
            corpus.files()
        if not source.sql:
            return OpenSource(corpus, SourceOptions(name, None, source.select, source.into))
        from corpusdock.recipes.source_sql import as_steps, check_steady

        with _at("sources", name, "sql"):
            check_steady(source.sql, corpus)
            if steps := as_steps(source.sql, corpus):
                return OpenSource(corpus, SourceOptions(name, *steps, source.into))
            return OpenSource(self._answer(name, source.sql, corpus), SourceOptions(name, into=source.into))

    def _answer(self, name: str, sql: str, corpus: Corpus) -> Corpus:
        from corpusdock.queries.query import Answer
        from corpusdock.recipes.source_sql import in_a_fixed_order

        if objection := corpus.objection():
            raise UsageError(objection)
        # An answer that differed from the last, even in the order of ties, would make a new job and not resume.
        answers = {
            split: Answer(in_a_fixed_order(sql), {"data": self._queried(name, corpus, split)}, one_thread=True)
            for split in corpus.files()
        }
        return open(self.stored(answers, name, "zstd"))

    def _queried(self, name: str, corpus: Corpus, split: str) -> Corpus:
        return corpus.select(config=corpus.chosen_config, split=split)

    def request(self, recipe: Recipe) -> Request:
        """`recipe` has no relative paths. Without an output, it is taken to be written in the working folder."""
        options, output = shard_options(recipe), recipe.output or Output(".")
        with _at("output"):
            destination, rejects = places_of(output.url, recipe.rejects, output.connection)
        sources = [self.source(name, source) for name, source in recipe.sources.items()]
        return Request(sources, destination, options, config_name(output.config), rejects, recipe.text())
