import pyarrow as pa

from tests.support.corpora import documents
from tests.support.training import awkward_table, sharded

READ = """
    import tempfile, types
    # This package needs torchvision, and reading MDS does not need it.
    sys.modules["streaming.vision"] = types.ModuleType("streaming.vision")
    from streaming import StreamingDataset

    def plain(value):
        return value.tolist() if hasattr(value, "tolist") else value.hex() if isinstance(value, bytes) else value

    result = []
    for folder in sys.argv[2:]:
        cache = tempfile.mkdtemp(dir=sys.argv[1])
        rows = StreamingDataset(remote=folder, local=cache, batch_size=1, validate_hash="xxh64")
        result.append([{name: plain(value) for name, value in rows[n].items()} for n in range(rows.num_samples)])
"""


def test_streaming_dataset_reads_every_codec_and_column(judge, tmp_path):
    rows = [{**row, "ids": list(range(row["id"] % 300)), "score": row["id"] / 7} for row in documents(2000)]
    rows[1500] = dict.fromkeys(rows[0])
    cases = {codec: pa.Table.from_pylist(rows) for codec in ("zstd", "gzip", "bz2")} | {"none": awkward_table()}
    cases["NONE"] = cases["zstd"]
    folders = []
    for number, (codec, table) in enumerate(cases.items()):
        (folder := tmp_path / str(number)).mkdir()
        folders.append(sharded(table, folder, "mds", shard_size="150KB", compression=codec) / "train")
    *packed, awkward, raw = judge("mds")(READ, tmp_path, *folders)
    assert [raw, *packed] == [rows] * 4
    names = ["text", "Text", "a.b", "_x", "json", "ids", "holes", "pair", "chat", "kind"]
    assert [{name: row[name] for name in names} for row in awkward] == awkward_table().select(names).to_pylist()
    assert [(row["pkl"], row["pkl.info_"]) for row in awkward] == [("ff", 1), ("", 0), ("", None), ("00", 1)]
