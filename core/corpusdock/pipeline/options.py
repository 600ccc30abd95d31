"""The options that decide what a shard job writes."""

from collections.abc import Sequence
from typing import Any, Self

import pyarrow as pa
from msgspec import Struct

from corpusdock.base.errors import UsageError
from corpusdock.base.units import parse_size
from corpusdock.formats.base import Writer
from corpusdock.formats.registry import writer_for

DEFAULT_SHARD_SIZE = "256MB"


class ShardOptions(Struct, frozen=True, kw_only=True):
    """Equal options on equal input give equal bytes. They are published in the manifest."""

    to: str
    shard_bytes: int
    compression: str
    columns: tuple[str, ...] | None = None
    skip_bad_rows: bool = False

    @classmethod
    def parse(
        cls,
        *,
        to: str = "parquet",
        shard_size: str | int = DEFAULT_SHARD_SIZE,
        compression: str | None = None,
        columns: Sequence[str] | None = None,
        skip_bad_rows: bool = False,
        **unknown: Any,
    ) -> Self:
        """Check the options as users give them, and spell them one way."""
        for name in unknown:
            raise UsageError(f"{name!r} is not an option of shard.")
        if isinstance(columns, str):
            columns = columns.split(",")
        if columns is not None and not columns:
            raise UsageError("Choose at least one column.")
        codec, level = writer_for(to.lower()).parse_compression(compression)
        return cls(
            to=to.lower(),
            shard_bytes=parse_size(shard_size),
            compression=codec if level is None else f"{codec}:{level}",
            columns=None if columns is None else tuple(dict.fromkeys(columns)),
            skip_bad_rows=skip_bad_rows,
        )

    def writer(self, schema: pa.Schema) -> Writer:
        return writer_for(self.to)(schema, self.compression)
