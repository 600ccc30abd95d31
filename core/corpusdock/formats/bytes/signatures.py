"""The formats and codecs that files declare in their first bytes."""

import re

HEAD_BYTES = 512
_FORMATS = {
    "parquet": rb"PAR1[\x15\x19]",
    "arrow": rb"ARROW1\0\0|\xff\xff\xff\xff..[\0-\x0f]\0",
    "excel": rb"PK\x03\x04.{26}(?:\[Content_Types\]\.xml|_rels/|docProps/|xl/)",
    "zip": rb"PK\x03\x04",
    "webdataset": rb".{257}ustar(?:\x0000|  \0)",
    "warc": rb"WARC/1\.\d\r\n",
    "image": rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP",
    "audio": rb"RIFF....WAVE|fLaC[\0\x80]|OggS\0|ID3[\2-\4]\0",
}
_CODECS = {"gzip": rb"\x1f\x8b\x08", "zstd": rb"\x28\xb5\x2f\xfd", "xz": rb"\xfd7zXZ\0", "bz2": rb"BZh\d1AY&SY"}


def _any_of(starts: dict[str, bytes]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in starts.items()), re.S)


_ANY_FORMAT, _ANY_CODEC = _any_of(_FORMATS), _any_of(_CODECS)


def format_in(head: bytes) -> str | None:
    return found.lastgroup if (found := _ANY_FORMAT.match(head)) else None


def codec_in(head: bytes) -> str | None:
    return found.lastgroup if (found := _ANY_CODEC.match(head)) else None
