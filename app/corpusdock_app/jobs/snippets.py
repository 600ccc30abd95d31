"""Python that loads a job's output. Every name goes in as a literal, never as code."""

import glob
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from corpusdock_app.dialogs.request import literal

_BUILDERS = {
    "parquet": "parquet",
    "jsonl": "json",
    "csv": "csv",
    "arrow": "arrow",
    "text": "text",
    "webdataset": "webdataset",
}


@dataclass(frozen=True)
class Output:
    url: str
    connection: str | None
    format: str
    splits: Mapping[str, Sequence[str]]
    """The address of each file."""
    saved_to_disk: bool = False
    """Whether it is laid out as `datasets.save_to_disk` would."""


def _files(urls: Sequence[str]) -> str:
    """Return an expression for the list, which stays short where the names differ only by a counter."""
    prefix = os.path.commonprefix(list(urls)).rstrip("0123456789")  # noqa: RUF071
    if len(urls) > 2 and (found := re.fullmatch(r"(0+)(.*)", urls[0][len(prefix) :], re.S)):
        width, suffix = len(found[1]), found[2]
        if list(urls) == [f"{prefix}{number:0{width}}{suffix}" for number in range(len(urls))]:
            name = f'{literal(prefix)} + f"{{n:0{width}}}" + {literal(suffix)}'
            return f"[\n    {name}\n    for n in range({len(urls)})\n]"
    return "[\n" + "".join(f"    {literal(url)},\n" for url in urls) + "]"


def _mds(urls: Sequence[str], remote: bool) -> str:
    folder = literal(os.path.dirname(urls[0]))
    where, advice = f"local={folder}", ""
    # It unpacks compressed shards into `local`, and trusts whatever it finds there.
    if remote or not urls[0].endswith(".mds"):
        where = f'remote={folder}, local="mds-cache/{zlib.crc32(folder.encode()):08x}"'
        advice = "# Delete the local folder if the corpus is written again.\n"
    return f"from streaming import StreamingDataset\n\n{advice}dataset = StreamingDataset({where}, batch_size=8)\n"


def snippets(output: Output) -> dict[str, str]:
    """Return a snippet for each library that can load the output, the most fitting first."""
    split = "train" if "train" in output.splits else next(iter(output.splits))
    urls, remote, found = output.splits[split], "://" in output.url, {}
    if output.format == "tokens":
        prefixes = [url.removesuffix(".bin") for url in urls if url.endswith(".bin")]
        return {"Megatron": f"# Give these to --data-path, from a local disk.\ndata_path = {_files(prefixes)}\n"}
    if output.format == "mds":
        found["MDS"] = _mds(urls, remote)
    if output.format == "webdataset" and not output.url.startswith("hf:"):
        pipes = '\nshards = [f"pipe:aws s3 cp {shlex.quote(url)} -" for url in shards]' * remote
        found["WebDataset"] = (
            "import shlex\n\n" * remote + f"import webdataset\n\nshards = {_files(urls)}{pipes}\n"
            "dataset = webdataset.WebDataset(shards, shardshuffle=100).decode()\n"
        )
    if output.saved_to_disk:
        found["datasets"] = (
            f"import datasets\n\ndataset = datasets.load_from_disk({literal(output.url)})[{literal(split)}]\n"
        )
    elif builder := _BUILDERS.get(output.format):
        more = ', sep="\\t"' * urls[0].lower().endswith(".tsv") + ", streaming=True" * (
            remote or builder == "webdataset"
        )
        found["datasets"] = (
            f"import datasets\n\nfiles = {_files([glob.escape(url) for url in urls])}\n"
            f'dataset = datasets.load_dataset("{builder}", data_files=files, split="train"{more})\n'
        )
    if output.connection:
        advice = f"# This library needs the endpoint and credentials of the connection {literal(output.connection)}.\n"
        found = {name: advice + text for name, text in found.items()}
    via = f", connection={literal(output.connection)}" if output.connection else ""
    found["Corpusdock"] = (
        f"import corpusdock as cd\n\ncorpus = cd.open({literal(output.url)}, split={literal(split)}{via})\n"
        "dataset = corpus.stream(shuffle=True)\n"
    )
    return found
