"""A trial of each format, and of the codecs and the seek index."""

import base64
import bz2
import gzip
import io
import lzma
import tarfile
import wave
import zipfile
from collections.abc import Mapping

from smoke_program import Installed, jsonl
from smoke_steps import TOKENIZER, write_tokenizer

_WORD = "Monday"
_ROW = jsonl([{"text": _WORD}])
_WET = b"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: x:y\r\nContent-Length: 6\r\n\r\nMonday\r\n\r\n"
_ODS_ROW = (
    '<table:table-row><table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    "</table:table-row>"
)
_ODS = {
    "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
    "META-INF/manifest.xml": "<manifest:manifest/>",
    "content.xml": '<office:spreadsheet><table:table table:name="a">'
    f"{_ODS_ROW.format('text')}{_ODS_ROW.format(_WORD)}</table:table></office:spreadsheet>",
}
_GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def _zip(members: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def _tar(name: str, content: bytes) -> bytes:
    member, sink = tarfile.TarInfo(name), io.BytesIO()
    member.size = len(content)
    with tarfile.open(fileobj=sink, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return sink.getvalue()


def _wav() -> bytes:
    with wave.open(sink := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return sink.getvalue()


WRITTEN = ("parquet", "jsonl", "arrow", "webdataset", "mds", "tokens")
"""The program writes these, and reads them back."""
READ: dict[str, dict[str, str | bytes]] = {
    "csv": {"a.csv.bz2": bz2.compress(b"id,text\n1,Monday\n")},
    "warc": {"a.warc.wet.gz": gzip.compress(_WET)},
    "excel": {"a.ods": _zip(_ODS)},
    "image": {"a.gif": _GIF, "metadata.csv": "file_name,text\na.gif,Monday\n"},
    "audio": {"a.wav": _wav(), "metadata.csv": "file_name,text\na.wav,Monday\n"},
    "text": {"a.txt.xz": lzma.compress(b"Monday\n")},
    "files": {"a.py": _WORD},
    "parallel": {"train.en": "Monday\n", "train.de": "Montag\n"},
    "zip": {"a.zip": _zip({"a.jsonl": _ROW})},
    "tar": {"a.tgz": gzip.compress(_tar("a.jsonl", _ROW))},
}
"""The files of a corpus in each other format. Its one row holds the word."""


def _try_reading(installed: Installed) -> None:
    for name, files in READ.items():
        for file, content in files.items():
            installed.write(f"formats/{name}/{file}", content)
        (row,) = installed.ask("rows", f"formats/{name}", *(("--format", name) if name == "files" else ()))
        assert _WORD in row.values(), f"The format {name} gave {row}."


def _try_writing(installed: Installed) -> None:
    write_tokenizer(installed)
    source = installed.write("word.jsonl", _ROW)
    tokenizer = ("--tokenizer", TOKENIZER, "--eod-token", "</s>")
    options = {"tokens": tokenizer, "jsonl": ("--compression", "zstd"), "mds": ("--compression", "zstd")}
    for name in WRITTEN:
        installed.ask("shard", source, f"formats/{name}", "--to", name, *options.get(name, ()))
        (row,) = installed.ask("rows", f"formats/{name}")
        assert (_WORD if name != "tokens" else [1, 2]) in row.values(), f"The format {name} gave {row}."
    installed.ask("export", source, "word.csv")
    assert (installed.work / "word.csv").read_text().replace('"', "").split() == ["text", _WORD]


def _try_the_seek_index(installed: Installed) -> None:
    """Only a file of 32 MiB or more gets one."""
    rows = [{"id": n, "text": _WORD * 1_000} for n in range(7_000)]
    source = installed.write("large.jsonl.gz", gzip.compress(jsonl(rows), 0))
    installed.ask("index", source)
    assert list((installed.home / "cache/seek-indexes").iterdir())
    assert installed.ask("rows", source, "--start", "6999") == rows[-1:]


def try_formats(installed: Installed) -> None:
    _try_reading(installed)
    _try_writing(installed)
    _try_the_seek_index(installed)
