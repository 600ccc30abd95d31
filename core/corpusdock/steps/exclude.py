"""Dropping listed rows, such as takedowns."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, ClassVar, Self

import numpy as np
import pyarrow as pa
from msgspec import Meta, structs

from corpusdock.base.errors import Unsupported, UsageError
from corpusdock.steps.base import INTERNAL, Address, Keys, Result, RowStep
from corpusdock.steps.content_hash import column_hashes
from corpusdock.steps.row_key import KeyOption, RowKey
from corpusdock.stores import File, locate

_HASH = re.compile(r"xxh3:([0-9a-f]{16})")


def row_hashes(table: pa.Table, key: str | None = None) -> list[str]:
    """Return what the step `exclude` knows each row by. The key `*` is the whole row, and the default its text."""
    return [f"xxh3:{value:016x}" for value in RowKey(key).hashes(table).tolist()]


def _file(address: str) -> File:
    place = locate(address)
    return File(place.store, place.store.stat(place.path))


def _listed(lines: Iterable[str]) -> Keys:
    hashes, values = list[int](), list[str]()
    for line in lines:
        if found := _HASH.fullmatch(line.strip()):
            hashes.append(int(found[1], 16))
        elif line.strip():
            values += {line, line.strip()}
    return np.union1d(np.array(hashes, np.uint64), column_hashes(pa.chunked_array([values], pa.large_string())))


@lru_cache(maxsize=8)
def _load(file: str | None, version: str, hashes: tuple[str, ...], saved: str | None) -> Keys:
    if saved:
        return np.fromfile(saved, np.uint64)
    try:
        text = _file(file).read().decode("utf-8-sig") if file else ""
    except UnicodeDecodeError as error:
        raise Unsupported(f"{file} is not UTF-8 text. Save it as UTF-8, with one value on each line.") from error
    return _listed([*re.split(r"\r\n?|\n", text), *hashes])


class Exclude(RowStep, frozen=True):
    """Drop the rows that a list names, and their copies."""

    name: ClassVar[str] = "exclude"

    file: Annotated[
        Address | None, Meta(description="A text file. Each line is a row's hash, or its value of the key.")
    ] = None
    key: KeyOption = None
    hashes: Annotated[tuple[str, ...], Meta(description="Further lines, given here instead of in a file.")] = ()
    version: Annotated[str, INTERNAL] = ""
    saved: Annotated[str | None, INTERNAL] = None

    @property
    def drops_rows(self) -> bool:
        return True

    def pinned(self) -> Self:
        if not self.file and not self.hashes:
            raise UsageError("The step exclude needs a file, or hashes.")
        return structs.replace(self, version=_file(self.file).entry.version) if self.file else self

    def prepare(self, folder: Path) -> Self:
        self._hashes().tofile(folder / "hashes")
        return structs.replace(self, saved=str(folder / "hashes"), hashes=())

    def _hashes(self) -> Keys:
        return _load(self.file, self.version, self.hashes, self.saved)

    def columns(self, names: Sequence[str]) -> list[str] | None:
        return RowKey(self.key).columns(names)

    def check(self, schema: pa.Schema) -> None:
        RowKey(self.key).check(schema)

    def apply(self, table: pa.Table) -> Result:
        listed, own = self._hashes(), RowKey(self.key).hashes(table)
        return Result.dropping(np.searchsorted(listed, own) < np.searchsorted(listed, own, side="right"), "listed")
