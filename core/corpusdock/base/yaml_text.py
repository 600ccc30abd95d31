"""YAML that a user wrote, read as plain values with the line of each."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from corpusdock.base.errors import KeyPath, UsageError

_MOST_VALUES, _DEEPEST = 200_000, 32
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][\d_]{0,30})")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


class BadYaml(UsageError):
    def __init__(self, fact: str, line: int) -> None:
        super().__init__(fact)
        self.line = line


@dataclass(frozen=True)
class Document:
    value: Any
    lines: dict[KeyPath, int]

    def line_of(self, path: KeyPath) -> int:
        """Return the line of a value, or of the nearest that holds it."""
        return next(self.lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.lines)


def load_yaml(text: str | bytes) -> Document:
    """Scalars follow YAML 1.2, so the language `no` stays text. A key may not be given twice, and no tag is obeyed."""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        fact = f"This is not valid YAML ({error.problem}). {_advice(mark)}"
        raise BadYaml(fact, mark.line + 1 if mark else 1) from error
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise BadYaml("This is not YAML in UTF-8, or it is nested too deeply.", 1) from error
    lines: dict[KeyPath, int] = {(): 1}

    def plain(node: yaml.Node, path: KeyPath) -> Any:
        line = lines.setdefault(path, node.start_mark.line + 1)
        if len(lines) > _MOST_VALUES or len(path) > _DEEPEST:
            raise BadYaml(f"There are over {_MOST_VALUES:,} values or {_DEEPEST} levels, which is the limit.", line)
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, (*path, index)) for index, item in enumerate(node.value)]
        merged, found = dict[str, Any](), dict[str, Any]()
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise BadYaml("A key has to be a name.", line)
            if key.value in found:
                raise BadYaml(f"The key {key.value!r} is given twice.", line)
            lines[*path, key.value] = line
            value = plain(item, (*path, key.value))
            if key.value == "<<" and not key.style and isinstance(value, dict):
                merged |= value
            else:
                found[key.value] = value
        return merged | found

    return Document(None if root is None else plain(root, ()), lines)


def _advice(mark: yaml.Mark | None) -> str:
    """The parser may stumble only on the line after the fault."""
    near = "".join((mark.buffer or "").splitlines()[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
    if "\t" in near:
        return "Use spaces in place of tabs."
    if "\N{NO-BREAK SPACE}" in near:
        return "There is a no-break space near here. Use an ordinary one."
    return "Put quotes around text that starts with a symbol, or holds a colon."


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text) if _NUMBER.fullmatch(text) else text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None if _scalar(text) == text and text != "<<" else "'"
    if not text.isprintable():
        style = "|" if text.replace("\n", "").isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def dump_yaml(value: Any) -> str:
    """Return text that `load_yaml` reads as `value`."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
