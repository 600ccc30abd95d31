"""Megatron's pairs of `.bin` and `.idx`. Other programs use both suffixes, so only a pair counts as tokens."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import NotFound
from corpusdock.corpus.finding.names import is_data, is_sidecar
from corpusdock.corpus.layouts.base import Assignment, Layout
from corpusdock.corpus.layouts.plain import plain_layout
from corpusdock.formats.slices import DataFile
from corpusdock.stores import Entry

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "vocab.json", "merges.txt")


def _is_tokens(name: str) -> bool:
    return name.lower().endswith(".bin")


def _index_name(name: str) -> str:
    return name[:-4] + (".IDX" if name[-3:].isupper() else ".idx")


class TokensLayout(Layout):
    def recognises(self) -> bool:
        tree = self.tree
        if tree.options.format:
            return tree.options.format == "tokens"
        if tree.manifest:
            return any(config.format == "tokens" for config in tree.manifest.configs().values())
        # Token files often lie beside the text that they were made from, which is then what is read.
        if any(is_data(name) and not is_sidecar(name) and not name.endswith(_TOKENIZER_FILES) for name in tree.names):
            return False
        return any(map(self._index_of, [name for name in tree.visible_names if _is_tokens(name)][:3]))

    def _index_of(self, name: str) -> Entry | None:
        tree = self.tree
        if (listed := tree.entries.get(_index_name(name))) or (tree.complete and tree.patterns is None):
            return listed
        with suppress(NotFound):
            return tree.root.store.stat(_index_name(tree.entries[name].path))
        return None

    @cached_property
    def _plain(self) -> Layout:
        tree = self.tree
        if tree.manifest:
            return plain_layout(tree)
        entries = {name: entry for name, entry in tree.entries.items() if _is_tokens(name)}
        options = msgspec.structs.replace(tree.options, format="tokens")
        return plain_layout(replace(tree, entries=entries, options=options))

    def configs(self) -> list[str]:
        return self._plain.configs()

    def declares_splits(self, config: str) -> bool:
        return self._plain.declares_splits(config)

    def assign(self, config: str) -> Assignment:
        tree, found = self.tree, self._plain.assign(config)
        decoding: dict[str, Any] = {}
        # A card's options are not taken: a corpus must not choose a file or a repo to be opened.
        if tokenizer := tree.options.options.get("tokenizer"):
            from corpusdock.formats.token_decoding import pinned_tokenizer

            decoding["tokenizer"] = pinned_tokenizer(tokenizer)
        for split, files in found.splits.items():
            if files and files[0].format == "tokens":
                found.splits[split] = [self._paired(file, decoding) for file in files if _is_tokens(file.entry.path)]
                indexes = (_index_name(tree.root.relative(file.entry)) for file in found.splits[split])
                found.companions += [name for name in indexes if name in tree.entries]
        return found

    def _paired(self, file: DataFile, options: dict[str, Any]) -> DataFile:
        root = self.tree.root
        name = root.relative(file.entry)
        if not (index := self._index_of(name)):
            raise NotFound(
                f"{root.url} lacks {_index_name(name)}, which says where the documents of {name} start.",
                remedy="Restore it, or leave that file out with {exclude}.",
            )
        return msgspec.structs.replace(file, options={"links": {"index": msgspec.to_builtins(index)}, **options})
