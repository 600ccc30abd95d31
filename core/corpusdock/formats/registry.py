"""The formats, by name and by suffix. A format's module is imported when it is first used."""

from dataclasses import dataclass

from corpusdock.base.errors import UsageError
from corpusdock.base.process import resolve
from corpusdock.formats.base import Reader, Writer
from corpusdock.formats.codecs import split_codec


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    reader: str | None
    writer: str | None = None
    compressible: bool = False
    """Whether a suffix such as .gz may follow."""


# Where a folder holds as many files of one format as of another, the earlier one here wins.
FORMATS = {
    found.name: found
    for found in (
        Format("parquet", (".parquet", ".parq", ".pq"), "parquet:ParquetReader", "parquet:ParquetWriter"),
        Format("jsonl", (".jsonl", ".ndjson", ".json"), "jsonl:JsonlReader", "jsonl:JsonlWriter", compressible=True),
    )
}


def format_of(name: str) -> str | None:
    """Return the format that a file's name suggests, in any letter case."""
    stem, codec = split_codec(name)
    for found in FORMATS.values():
        if stem.endswith(found.suffixes) and (found.compressible or not codec):
            return found.name
    return None


def reader_for(name: str) -> type[Reader]:
    reader: type[Reader] = resolve(f"corpusdock.formats.{FORMATS[name].reader}")
    return reader


def output_formats() -> list[str]:
    return [found.name for found in FORMATS.values() if found.writer]


def writer_for(name: str) -> type[Writer]:
    if name not in output_formats():
        raise UsageError(f"{name!r} is not an output format. Choose from {', '.join(output_formats())}.")
    writer: type[Writer] = resolve(f"corpusdock.formats.{FORMATS[name].writer}")
    return writer
