"""Corpora of many kinds for judging the estimate, each with the job that is run on it."""

import bz2
import io
import json
import lzma
import tarfile
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from isal import igzip

import corpusdock as cd
from benchmarks import corpora

_SCRIPTS = {"en": "e", "ru": "еж", "ja": "の日"}
_CODECS = {
    "gz": lambda data: igzip.compress(data, 2),
    "zst": lambda data: pa.Codec("zstd", 3).compress(data).to_pybytes(),
    "bz2": lambda data: bz2.compress(data),
    "xz": lambda data: lzma.compress(data, preset=0),
}


@dataclass(frozen=True)
class Case:
    kind: str
    suffix: str
    files: int = 4
    options: dict = field(default_factory=dict)
    megabytes: int = 48
    skewed: bool = False
    group_rows: int | None = None
    fools_a_prefix: bool = False
    loads: bool = False
    """Whether `load_dataset` is run on it too."""

    @property
    def name(self):
        options = " ".join(key if key == "tokenizer" else f"{key}={value}" for key, value in self.options.items())
        return f"{self.kind}, {self.files} {'skewed ' * self.skewed}{self.suffix}, {options or 'to=parquet'}"


def _rows(kind, megabytes, seed):
    source = corpora.tables(kind, seed)
    return pa.concat_tables([next(source) for _ in range(max(megabytes // 4, 1))]).combine_chunks()


def _languages(megabytes, seed):
    """Three scripts one after another, which differ in row length, bytes a letter and compression."""
    parts = []
    for number, (language, letters) in enumerate(_SCRIPTS.items()):
        text = _rows("documents", megabytes // 3, seed + number)["text"]
        text = pc.utf8_slice_codeunits(pc.replace_substring(text, "e", letters), 0, (9000, 2500, 900)[number])
        parts.append(pa.table({"text": text, "lang": pa.repeat(language, len(text))}))
    return pa.concat_tables(parts)


def _sorted(megabytes, seed):
    table = _rows("documents", megabytes, seed)
    return table.take(pc.sort_indices(pc.binary_length(table["text"])))


def _repetitive(megabytes, seed):
    """Few distinct values, which a dictionary hides."""
    chance, count = np.random.default_rng(seed), megabytes * 2000
    prompts = _rows("documents", 4, seed)["text"].slice(0, 40)
    prompts = pc.utf8_slice_codeunits(prompts, 0, 450).take(chance.integers(0, 40, count))
    return _rows("short", megabytes // 5 + 8, seed).slice(0, count).append_column("system", prompts)


def _turning(megabytes, seed):
    """Prose, and then short rows of one phrase."""
    prose = _rows("documents", megabytes // 2, seed).select(["text"])
    return pa.concat_tables([prose, pa.table({"text": pa.repeat("the same words again " * 9, megabytes * 2500)})])


_BUILT = {"languages": _languages, "sorted": _sorted, "repetitive": _repetitive, "turning": _turning}


def _tar(table):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for row in table.to_pylist():
            for suffix, data in (("bin", row["image"]), ("txt", row["caption"].encode())):
                member = tarfile.TarInfo(f"{row['id']:08d}.{suffix}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def _content(table, suffix, case):
    out = io.BytesIO()
    if suffix == "jsonl":
        return bytes(cd.json_lines(table))
    if suffix == "json":
        return json.dumps(table.to_pylist()).encode()
    if suffix == "txt":
        return "\n".join(text.replace("\n", " ") for text in table["text"].to_pylist()).encode()
    if suffix == "tar":
        return _tar(table)
    if suffix == "csv":
        pyarrow.csv.write_csv(table, out)
    elif suffix == "arrow":
        with pa.ipc.new_stream(out, table.schema) as writer:
            writer.write_table(table, max_chunksize=1000)
    else:
        pq.write_table(table, out, row_group_size=case.group_rows)
    return out.getvalue()


def write(case, folder, seed):
    table = _BUILT[case.kind](case.megabytes, seed) if case.kind in _BUILT else _rows(case.kind, case.megabytes, seed)
    shares = np.random.default_rng(seed).lognormal(0, 1.8 * case.skewed, case.files)
    ends = np.round(shares.cumsum() / shares.sum() * table.num_rows).astype(int)
    suffix, _, codec = case.suffix.partition(".")
    target = folder.with_name("unsharded") if suffix == "mds" else folder
    target.mkdir(parents=True)
    for number, (start, stop) in enumerate(zip([0, *ends], ends, strict=False)):
        rows, path = table.slice(start, stop - start), target / f"part-{number:05d}.{case.suffix}"
        if suffix == "jpg":
            path.write_bytes(table["image"][number].as_py())
        elif suffix == "mds":
            pq.write_table(rows, target / f"{number}.parquet")
        elif rows.num_rows:
            path.write_bytes(_CODECS.get(codec, bytes)(_content(rows, suffix, case)))
    if suffix == "mds":
        cd.shard(target, folder, to="mds", shard_size="8MB", compression=codec or "none", start=False).run()


_TOKENS = {"to": "tokens", "tokenizer": True}
CASES = [
    Case("documents", "jsonl", loads=True),
    Case("documents", "jsonl", 1, {"to": "jsonl", "compression": "zstd", "shuffle": True}),
    Case("documents", "jsonl", 300, {"to": "mds", "shard_size": "4MB"}, skewed=True),
    Case("documents", "jsonl.gz", 40, _TOKENS, 96, skewed=True),
    Case("documents", "jsonl.gz", 1, {"to": "arrow"}, loads=True),
    Case("documents", "jsonl.zst", 6, {"to": "webdataset"}),
    Case("documents", "jsonl.bz2", 2, megabytes=32),
    Case("documents", "jsonl.xz", 2, {"to": "jsonl", "compression": "gzip"}, 32),
    Case("documents", "json", 3, megabytes=32),
    Case("documents", "parquet", 3, {"to": "jsonl"}, 96, loads=True),
    Case("documents", "parquet", 30, {"columns": ["text"], "holdout": "test=2%"}, 96, skewed=True, group_rows=1000),
    Case("documents", "csv", 2, {"where": "score < 0.3"}, loads=True),
    Case("documents", "arrow", 3, {"to": "mds", "compression": "zstd"}, loads=True),
    Case("documents", "mds.zstd"),
    Case("short", "jsonl", 8, {"to": "webdataset"}, 32),
    Case("short", "csv.gz", 3, {"dedup": "id"}, loads=True),
    Case("short", "txt", 5, _TOKENS | {"pack": 2048}, skewed=True),
    Case("short", "txt.zst", 2, {"to": "arrow"}, loads=True),
    Case("short", "mds", options={"to": "jsonl"}),
    Case("chat", "jsonl", 12, {"compression": "snappy"}, skewed=True, loads=True),
    Case("chat", "parquet", 4, {"to": "mds"}, group_rows=2000),
    Case("tokens", "parquet", 4, {"shuffle": True}, 96, group_rows=1000, loads=True),
    Case("tokens", "jsonl.zst", 20, {"to": "arrow"}),
    Case("images", "parquet", 4, {"to": "webdataset"}, 96, group_rows=20),
    Case("images", "tar", 5, megabytes=96, skewed=True, loads=True),
    Case("images", "tar.gz", 3, {"to": "mds"}),
    Case("images", "jpg", 400),
    Case("real", "jsonl", 5, _TOKENS, skewed=True, loads=True),
    Case("real", "parquet", 2, {"tokenizer": True}, group_rows=1000),
    Case("real", "jsonl.gz", 10),
    Case("languages", "jsonl", 30, _TOKENS, 72, skewed=True),
    Case("languages", "jsonl.gz", 24, megabytes=72),
    Case("languages", "parquet", 9, {"to": "jsonl", "compression": "zstd"}, 72, loads=True),
    Case("languages", "jsonl", 6, {"where": "lang = 'ja'"}, 72),
    Case("sorted", "jsonl", 1),
    Case("sorted", "parquet", 1, {"to": "arrow"}, group_rows=500),
    Case("repetitive", "parquet", 4, {"to": "arrow"}, 96, group_rows=10_000, loads=True),
    Case("repetitive", "jsonl", 4),
    Case("sorted", "jsonl.gz", 1, fools_a_prefix=True),
    Case("turning", "jsonl.zst", 1, {"to": "arrow"}, fools_a_prefix=True),
    Case("turning", "jsonl.gz", 1, {"to": "jsonl"}, fools_a_prefix=True),
]
