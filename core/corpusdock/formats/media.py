"""Folders of images or audio: a row a file, with its label, its captions or its row of a table."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import msgspec
import pyarrow as pa

from corpusdock.base.errors import Damaged
from corpusdock.base.units import MIB
from corpusdock.formats.base import Block, Damage, Reader, Reading, Rows, TableBlock
from corpusdock.formats.bytes.lines import check_row_size
from corpusdock.formats.bytes.pointers import refuse_pointer
from corpusdock.formats.files import whole_text
from corpusdock.formats.json.values import dumps, loads
from corpusdock.formats.schema.json_restore import restore_rows
from corpusdock.formats.schema.json_text import is_list
from corpusdock.formats.schema.shapes import bare_rows, unpack_schema
from corpusdock.stores import Entry

MEDIA = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
LINK = re.compile(r"(?:(.+)_)?file_name(s?)")
"""The name of a column that names media files."""
_JOINED_BYTES = MIB


class MediaReader(Reader):
    column: ClassVar[str]
    feature: ClassVar[str]

    @property
    def splittable(self) -> bool:
        return False

    def row_count(self) -> int:
        return 1

    def _described_schema(self) -> pa.Schema:
        return unpack_schema(base64.b64decode(self.options["schema"]))

    @property
    def _captions(self) -> list[str]:
        """The further columns, each of which has a file. A table's own column of that name wins."""
        captions = self.options.get("captions", {})
        taken = self._described_schema().names if captions and "row" in self.options else []
        return [name for name in captions if name not in taken]

    def _caption(self, name: str, kind: pa.DataType) -> str:
        file = replace(self.file, entry=msgspec.convert(self.options["captions"][name], Entry), content=None)
        text = whole_text(file, self.options.get("encoding")).rstrip("\r\n")
        if kind != pa.json_():
            return text
        try:
            return dumps(loads(text.encode()))
        except ValueError as error:
            raise Damaged(f"{file.url} is not valid JSON.") from error

    def _linked_column(self, field: pa.Field) -> str | None:
        """Return the media column that a metadata column of file names becomes."""
        link = LINK.fullmatch(field.name)
        return link and (link[1] or self.column + link[2])

    def declared_schema(self) -> pa.Schema:
        feature: dict[str, Any] = {"_type": self.feature}
        fields, features = [], {}
        for field in self._described_schema() if "row" in self.options else [pa.field("file_name", pa.string())]:
            if name := self._linked_column(field):
                many = is_list(field.type)
                features[name] = {"feature": feature, "_type": "List"} if many else feature
            fields.append(pa.field(name, pa.list_(MEDIA) if many else MEDIA) if name else field)
        fields += [pa.field(name, pa.json_() if name == "json" else pa.string()) for name in self._captions]
        if "classes" in self.options:
            features["label"] = {"names": self.options["classes"], "_type": "ClassLabel"}
        if "label" in self.options:
            fields.append(pa.field("label", pa.int64() if "classes" in self.options else pa.string()))
        return pa.schema(fields, {"huggingface": json.dumps({"info": {"features": features}})})

    def blocks(self, reading: Reading) -> Iterator[Block]:
        if not reading.start and not reading.skip_rows:
            yield MediaBlock([self], reading.columns)

    @property
    def layout(self) -> object:
        """Equal for readers whose rows have the same columns."""
        options = self.options
        captions = list(options.get("captions", ()))
        return type(self), options.get("schema"), options.get("classes"), "label" in options, captions

    def rows_of(self, readers: Sequence["MediaReader"], wanted: Sequence[str] | None) -> Rows:
        """Return the row of each reader, all of which have this one's `layout`. Any damage leaves no rows."""
        schema, options = self.declared_schema(), self.options
        if "row" in options:
            described = restore_rows([loads(one.options["row"].encode()) for one in readers], self._described_schema())
        else:
            described = pa.table({"file_name": [one.options.get("path", one.file.entry.name) for one in readers]})
        columns = {}
        try:
            for field, column in zip(described.schema, described.columns, strict=True):
                if not (name := self._linked_column(field)):
                    columns[field.name] = column
                elif wanted is None or name in wanted:
                    contents = [one._content(link) for one, link in zip(readers, column.to_pylist(), strict=True)]
                    columns[name] = pa.array(contents, schema.field(name).type)
            for name in self._captions:
                if wanted is None or name in wanted:
                    kind = schema.field(name).type
                    columns[name] = pa.array([one._caption(name, kind) for one in readers], kind)
        except Damaged as error:
            return Rows(pa.table({}), [Damage.of(self.file.url, error, None)])
        if "label" in options:
            labels = [one.options["label"] for one in readers]
            columns["label"] = pa.array(list(map(options["classes"].index, labels)) if "classes" in options else labels)
        if not columns:
            return Rows(bare_rows(len(readers)))
        return Rows(pa.table(columns, metadata=schema.metadata))

    def _content(self, link: Any) -> Any:
        if isinstance(link, list):
            return [self._content(item) for item in link]
        if not link:
            return None
        file = self.file
        if "links" in self.options:
            if link not in self.options["links"]:
                raise Damaged(f"{file.url} has a metadata row that names {link!r}, which is missing.")
            if (entry := msgspec.convert(self.options["links"][link], Entry)) != file.entry:
                file = replace(file, entry=entry, content=None)
        check_row_size(file.url, file.size_bytes)
        refuse_pointer(file.url, content := file.read())
        return {"bytes": content, "path": link}


class MediaBlock(TableBlock):
    def __init__(self, readers: Sequence[MediaReader], wanted: Sequence[str] | None) -> None:
        size_bytes = sum(reader.file.size_bytes for reader in readers)
        super().__init__(size_bytes, size_bytes + 1, partial(readers[0].rows_of, readers, wanted))
        self._first, self._wanted = readers[0], wanted

    @property
    def join_key(self) -> object:
        return self._first.layout if self.stored_bytes < _JOINED_BYTES else None

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> tuple[Block, list[int]]:
        return cls([block._first for block in blocks], blocks[0]._wanted), [1] * len(blocks)


class ImageReader(MediaReader):
    column, feature = "image", "Image"


class AudioReader(MediaReader):
    column, feature = "audio", "Audio"
