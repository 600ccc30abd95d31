"""The formats, by name and by suffix. A format's module is imported when it is first used."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from corpusdock.base.errors import UsageError
from corpusdock.base.process import resolve
from corpusdock.formats.bytes.suffixes import split_codec

if TYPE_CHECKING:
    from corpusdock.formats.base import Reader, Writer


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    reader: str | None
    writer: str | None = None
    compressible: bool = False
    """Whether a suffix such as .gz may follow."""
    title: str = ""
    suits: str = ""
    options: tuple[str, ...] = ()
    """The reader options that users may give. `options.py` checks their values."""


_IMAGES = ".jpg .jpeg .jfif .png .apng .gif .bmp .webp .tif .tiff .avif .ico .jp2 .pbm .pgm .ppm .pnm .tga"
_AUDIO = ".wav .mp3 .flac .ogg .oga .opus .m4a .aiff .aif .au .caf .w64"
_PARQUET = ".parquet .parq .pq .parquet.encrypted"
_CSV_OPTIONS = (
    "sep",
    "header",
    "names",
    "skiprows",
    "quotechar",
    "quoting",
    "escapechar",
    "skipinitialspace",
    "comment",
)
_MEDIA_OPTIONS = ("drop_labels", "drop_metadata", "sep", "header", "names", "field")
_MDS = ".mds .mds.zstd .mds.gz .mds.bz2 .mds.br .mds.snappy"

# Where a folder holds as much of one format as of another, the earlier one here wins.
FORMATS = {
    found.name: found
    for found in (
        Format(
            "parquet",
            tuple(_PARQUET.split()),
            "parquet.reader:ParquetReader",
            "parquet.writer:ParquetWriter",
            title="Parquet",
            suits="Columnar and compressed. datasets loads it whole, with random access.",
        ),
        Format(
            "jsonl",
            (".jsonl", ".ndjson", ".json"),
            "json.reader:JsonlReader",
            "json.writer:JsonlWriter",
            compressible=True,
            title="JSON Lines",
            suits="Plain text, a row on each line. Almost any tool reads it.",
            options=("field", "orient", "surrogates"),
        ),
        Format(
            "arrow",
            (".arrow", ".feather", ".ipc"),
            "arrow.reader:ArrowReader",
            "arrow.writer:ArrowWriter",
            title="Arrow",
            suits="What datasets.load_from_disk maps into memory, with no further copy.",
        ),
        Format("csv", (".csv", ".tsv"), "csv.reader:CsvReader", compressible=True, options=_CSV_OPTIONS),
        Format(
            "webdataset",
            (".tar",),
            "webdataset.reader:WebDatasetReader",
            "webdataset.writer:WebDatasetWriter",
            compressible=True,
            title="WebDataset",
            suits="Tar files that stream in sequence, with no cached copy.",
        ),
        Format(
            "mds",
            tuple(_MDS.split()),
            "mds.reader:MdsReader",
            "mds.writer:MdsWriter",
            title="MDS",
            suits="For StreamingDataset: a shuffle shared by many nodes, and exact resumes.",
        ),
        Format(
            "tokens",
            (),
            "tokens:TokensReader",
            "tokens:TokensWriter",
            title="Tokens",
            suits="Token ids alone, as Megatron's .bin and .idx. It needs a tokenizer.",
            options=("tokenizer",),
        ),
        Format("warc", (".warc", ".wet"), "warc.reader:WarcReader", compressible=True, options=("records",)),
        Format(
            "excel",
            (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
            "excel:ExcelReader",
            options=("sheet", "header", "names", "skiprows", "skipfooter"),
        ),
        Format("image", tuple(_IMAGES.split()), "media:ImageReader", options=_MEDIA_OPTIONS),
        Format("audio", tuple(_AUDIO.split()), "media:AudioReader", options=_MEDIA_OPTIONS),
        Format("text", (".txt",), "text:TextReader", compressible=True, options=("sample_by", "keep_linebreaks")),
        Format("files", (), "files:FilesReader"),
        Format("parallel", (), "parallel:ParallelReader"),
        Format("zip", (".zip",), "archives.reader:ZipReader"),
        Format("tar", (), "archives.reader:TarReader"),
    )
}
MEDIA_FORMATS = ("image", "audio")
MEDIA_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
ARCHIVES = ("zip", "tar")
MAY_BE_ARCHIVES = ("zip", "webdataset")
"""The formats that an archive's name gives it. A tar is a WebDataset shard until its members show otherwise."""
_BY_SUFFIX = {suffix: found for found in FORMATS.values() for suffix in found.suffixes}


def format_of(name: str) -> str | None:
    """Return the format that a file's name suggests, in any letter case."""
    name = name.lower()
    dot = name.rfind(".")
    found = _BY_SUFFIX.get(name[dot:]) or _BY_SUFFIX.get(name[name.rfind(".", 0, dot) :])
    if found:
        return found.name
    stem, codec = split_codec(name)
    found = _BY_SUFFIX.get(stem[stem.rfind(".") :]) if codec else None
    return found.name if found and found.compressible else None


def is_media_metadata(name: str) -> bool:
    return name.rpartition("/")[2].lower() in MEDIA_METADATA


@cache
def reader_for(name: str) -> "type[Reader]":
    reader: type[Reader] = resolve(f"corpusdock.formats.{FORMATS[name].reader}")
    return reader


def input_formats() -> list[str]:
    return [found.name for found in FORMATS.values() if found.reader]


def output_formats() -> list[str]:
    return [found.name for found in FORMATS.values() if found.writer]


def writer_for(name: str) -> "type[Writer]":
    if name not in output_formats():
        raise UsageError(f"{name!r} is not an output format. Choose from {', '.join(output_formats())}.")
    writer: type[Writer] = resolve(f"corpusdock.formats.{FORMATS[name].writer}")
    return writer


def compressions(name: str) -> list[str]:
    """Return the codecs that an output format allows, the default first."""
    return list(writer_for(name).compressions)


def describe_format(name: str) -> tuple[str, str]:
    """Return an output format's title, and a sentence on what it suits."""
    return FORMATS[name].title, FORMATS[name].suits
