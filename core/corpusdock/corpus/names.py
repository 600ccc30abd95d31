"""What a file's path says about it."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

from corpusdock.formats.registry import format_of
from corpusdock.formats.suffixes import CODECS

_NOT_DATA = {
    "config.json",
    "dataset_info.json",
    "dataset_infos.json",
    "dataset_dict.json",
    "dummy_data.zip",
}
_PACKINGS = {*CODECS, "7z", "br", "deflate", "lz4", "lzma", "lzo", "rar", "snappy", "sz", "z"}
_HIDDEN = re.compile(r"(?:^|/)(?:\.|(?:__[^/]*|_temporary|_spark_metadata|_delta_log)/)")
_SIDECAR = re.compile(
    r"(?:_.*|manifest|index|state|metadata|stats|.*_stats|croissant|datapackage|dataset-metadata)\.json"
    r"|(?:readme|licen[cs]e|notice|citation|changelog|requirements|(?:md5|sha\d+|check)sums?)\.txt",
    re.IGNORECASE,
)
_SPARK_PART = re.compile(r"part-\d{5,}-(?:tid-\d+-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBERED = re.compile(r"(.*)-\d{5,}-of-(\d{5,})")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_data(relative: str) -> bool:
    name = relative.rpartition("/")[2]
    return name not in _NOT_DATA and format_of(name) is not None and not _HIDDEN.search(relative)


def is_packed_data(relative: str) -> bool:
    """Whether a file is named as data that has been compressed, whether or not in a way that can be read."""
    stem, _, suffix = relative.rpartition(".")
    return suffix.lower() in _PACKINGS and is_data(stem)


def is_sidecar(relative: str) -> bool:
    """Whether a file in a data format is named as those that describe other files are."""
    return bool(_SIDECAR.fullmatch(relative.rpartition("/")[2]))


def is_spark_part(name: str) -> bool:
    return bool(_SPARK_PART.match(name))


def absent_shards(paths: Iterable[str]) -> int:
    """Return how many files are missing from sets named like train-00000-of-00003."""
    present = Counter(found.groups() for path in paths if "-of-" in path and (found := _NUMBERED.match(path)))
    return sum(max(int(total) - count, 0) for (_, total), count in present.items())


def partitions(folder: str) -> dict[str, str | None]:
    """Return the values that `key=value` folders give to the rows in them."""
    pairs = (part.partition("=") for part in folder.split("/"))
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, sign, value in pairs if key and sign
    }
