"""The code that the window and the manual give for loading MDS, run by mosaicml-streaming."""

import corpusdock as cd
from corpusdock_app.jobs.work import loading_snippets
from tests.support.corpora import documents, jsonl
from tests.test_docs import ROOT, examples

RUN = """
    import gc, types
    # This package needs torchvision, and reading MDS does not need it.
    sys.modules["streaming.vision"] = types.ModuleType("streaming.vision")

    result = []
    for snippet in sys.argv[1:]:
        exec(snippet, names := {})
        result.append(sorted(row["id"] for row in names["dataset" if "dataset" in names else "train"]))
        names.clear()
        gc.collect()
"""


def test_each_mds_snippet_loads_its_own_output_and_leaves_it_whole(judge, local, s3, hub, tmp_path, monkeypatch):
    run = judge("mds")
    monkeypatch.chdir(tmp_path)
    outputs = [("out", "zstd"), ("it's plain", "none"), ("packed", "zstd"), (s3.url, "zstd"), (hub.url, "none")]
    expected = []
    for number, (url, codec) in enumerate(outputs):
        source = local.put({"train.jsonl": jsonl(rows := documents(200 + number))})
        cd.shard(source, url, to="mds", compression=codec, shard_size="20kB", start=False).run()
        expected.append([row["id"] for row in rows])
    [manual] = (code for code in examples(ROOT / "docs/training-formats.md", "python") if "StreamingDataset" in code)
    assert run(RUN, manual, *(loading_snippets(url, None)["MDS"] for url, _ in outputs[1:])) == expected
    assert [cd.verify(url).problems for url, _ in outputs] == [[]] * len(outputs)
