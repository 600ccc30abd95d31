"""Adding `input_ids` and `labels` for training on chats."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta, structs

from corpusdock.base.errors import UsageError
from corpusdock.formats.schema.json_text import is_json, is_list
from corpusdock.formats.tokenizer_files import compiled_tokenizer, find_tokenizer
from corpusdock.steps.base import INTERNAL, Address, Result, RowStep
from corpusdock.steps.chat.labels import labelled
from corpusdock.steps.chat.messages import MESSAGES
from corpusdock.steps.chat.template import TEMPLATE_FILES, ChatRefused, ChatTemplate, Renderer, Turn, find_template
from corpusdock.steps.chat.values import json_values
from corpusdock.steps.curation.references import read_text
from corpusdock.steps.tokens.tokenize import TokenizerOption, UsesTokenizer
from corpusdock.steps.tokens.tokenizers import INPUT_IDS
from corpusdock.steps.tokens.whole_rows import IGNORED, LABELS, Ids

_TOOLS = "tools"
_MANY_TURNS = 20
_REASONING = ("reasoning_content", "thinking", "reasoning")


class _Unusable(Exception):
    """Holds the reason for dropping a chat."""


class Chat(UsesTokenizer, RowStep, frozen=True):
    """Put messages through the tokenizer's chat template, and add the columns input_ids and labels."""

    name: ClassVar[str] = "chat"
    makes_ids: ClassVar[bool] = True

    tokenizer: TokenizerOption
    max_tokens: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="The most tokens that a chat may have.")
    ] = None
    too_long: Annotated[
        Literal["drop", "cut"], Meta(description="Drop a longer chat, or cut it after the last answer that fits.")
    ] = "drop"
    train_on: Annotated[
        Literal["assistant", "last", "all"],
        Meta(description="What gets labels: the assistant's turns, only its last one, or every token."),
    ] = "assistant"
    column: Annotated[str, Meta(description="The column that holds the messages.", extra={"kind": "column"})] = MESSAGES
    template: Annotated[Address | None, Meta(description="A Jinja file to use in place of the tokenizer's own.")] = None
    variables: Annotated[
        dict[str, Any], Meta(description="Further values for the template, such as enable_thinking: false.")
    ] = {}  # noqa: RUF012
    found: Annotated[ChatTemplate | None, INTERNAL] = None
    today: Annotated[datetime | None, INTERNAL] = None
    """Fixed when a job starts, so that a template which prints the date gives the same ids after a resume."""

    @property
    def drops_rows(self) -> bool:
        return True

    @property
    def changes_columns(self) -> bool:
        return True

    @property
    def program(self) -> object:
        return self.found

    def pinned(self) -> Self:
        if self.file and self.found:
            return self
        file = find_tokenizer(self.tokenizer, beside=TEMPLATE_FILES)
        found = find_template(Path(file.path).parent, read_text(self.template) if self.template else None)
        if not found:
            raise UsageError(
                f"The tokenizer {self.tokenizer} has no chat template. Choose an instruction-tuned model's, or set the "
                "`template` of chat to a Jinja file."
            )
        # This finds a mistake in the template before any work.
        Renderer(found, self.variables, datetime.now(), None)
        return structs.replace(self, file=file, found=found)

    def prepare(self, folder: Path) -> Self:
        return structs.replace(super().prepare(folder), today=datetime.now())

    def columns(self, names: Sequence[str]) -> list[str]:
        return [self.column, *([_TOOLS] if _TOOLS in names and self.column != _TOOLS else [])]

    def check(self, schema: pa.Schema) -> None:
        kind = schema.field(self.column).type if self.column in schema.names else pa.null()
        item = kind.value_type if is_list(kind) else kind
        if not is_json(item) and not (is_list(kind) and pa.types.is_struct(item) and "role" in item.names):
            raise UsageError(
                f"The step chat needs a column {self.column!r} of turns with a role and a content. Put the step "
                "messages before it, or set its `column`."
            )
        for name in (name for name in (INPUT_IDS, LABELS) if name in schema.names):
            raise UsageError(f"There is already a column {name}, which chat would add. Leave it out with select.")

    def apply(self, table: pa.Table) -> Result:
        ids, labels = ([np.empty(0, np.int32)] * table.num_rows for _ in range(2))
        reasons: list[str | None] = [None] * table.num_rows
        counts = Counter[str]()
        if table.num_rows:
            step, today = self.pinned(), self.today or datetime.now()
            assert step.file and step.found
            compiled = compiled_tokenizer(step.file)
            tools = json_values(table[_TOOLS]) if table.num_columns > 1 else [None] * table.num_rows
            for row, turns in enumerate(json_values(table[self.column])):
                try:
                    renderer = Renderer(step.found, self.variables, today, _tools(tools[row]))
                    ids[row], labels[row] = self._fitted(_turns(turns), renderer, compiled, counts)
                except ChatRefused as error:
                    reasons[row] = f"refused by the template: {error}"
                except _Unusable as error:
                    reasons[row] = str(error)
        counts["trained_tokens"] = sum(int(np.count_nonzero(one != IGNORED)) for one in labels)
        return Result({INPUT_IDS: _lists(ids), LABELS: _lists(labels)}, pa.array(reasons, pa.string()), counts)

    def _fitted(self, turns: list[Turn], renderer: Renderer, compiled: Any, counts: Counter[str]) -> tuple[Ids, Ids]:
        # A weight of 0 is the usual way to keep a turn as context only.
        answers = [n for n, turn in enumerate(turns) if turn["role"] == "assistant" and turn.get("weight") != 0]
        if not answers and self.train_on != "all":
            raise _Unusable("no assistant turn")

        def encoded(last: int) -> tuple[Ids, Ids]:
            trained = [number for number in answers if number <= last]
            text, spans = renderer.render(turns[: last + 1], trained[-1:] if self.train_on == "last" else trained)
            return labelled(compiled, text, [(0, len(text))] if self.train_on == "all" else spans)

        def length(last: int) -> int:
            return len(compiled.encode(renderer.text(turns[: last + 1]), add_special_tokens=False).ids)

        # Labels take time that grows with the square of the turns, so a chat of many is measured first.
        whole = None if self.max_tokens and len(turns) > _MANY_TURNS else encoded(len(turns) - 1)
        tokens = len(whole[0]) if whole else length(len(turns) - 1)
        if cut := bool(self.max_tokens and tokens > self.max_tokens):
            ends = answers if self.too_long == "cut" else []
            if not (fitting := bisect_right(ends, self.max_tokens or 0, key=length)):
                raise _Unusable(f"too long: {tokens} tokens")
            ids, labels = encoded(ends[fitting - 1])
        else:
            ids, labels = whole or encoded(len(turns) - 1)
        if (labels == IGNORED).all():
            raise _Unusable("nothing to train on")
        counts["cut_chats"] += cut
        return ids, labels


def _lists(rows: Sequence[Ids]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, np.concatenate([np.empty(0, np.int32), *rows]))


def _turns(value: Any) -> list[Turn]:
    if not value or not isinstance(value, list):
        raise _Unusable("no turns")
    for turn in value:
        if not isinstance(turn, dict) or turn.get("role") is None:
            raise _Unusable("a turn has no role")
        if turn.get("content") is None and not turn.get("tool_calls"):
            raise _Unusable("a turn has no content")
        # Templates read a turn's reasoning under either of two names.
        if reasoning := [turn[name] for name in _REASONING if turn.get(name) is not None]:
            turn.update(reasoning_content=reasoning[0], thinking=turn.get("thinking") or reasoning[0])
    return value


def _tools(value: Any) -> Any:
    """Tools differ so much from each other that they are usually stored as JSON text."""
    try:
        return (msgspec.json.decode(value) if isinstance(value, str) and value else value) or None
    except (msgspec.DecodeError, RecursionError) as error:
        raise _Unusable("tools are not JSON") from error
