import os
from pathlib import Path

import corpusdock as cd
from corpusdock.disk.indexes import index_folder
from corpusdock.disk.volumes import folder_bytes
from tests.support.corpora import jsonl


def test_the_index_is_estimated_reported_and_freed(source, local):
    url = source.put({"a.jsonl": jsonl([{"text": f"row {n}"} for n in range(20_000)])})
    parts = cd.estimate(url, dest=local.url, dedup="text").ways[-1].parts
    (expected,) = (part.size_bytes.value for part in parts if part.folder not in (local.url, parts[-1].folder))
    notes = cd.shard(url, local.url, dedup="text", start=False).run().notes
    kept = folder_bytes(folder := index_folder(cd.locate(local.url).key))
    assert 0.7 * expected < kept <= expected
    assert "of keys for appending" in " ".join(notes)
    assert cd.clean().cache_bytes >= kept
    assert not folder.exists()


def test_no_keys_are_kept_for_a_recipe_that_cannot_be_appended_to(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"text": "row {n % 90}", "label": {n % 2}}}\n' for n in range(100)))
    options = {"dedup": "text", "holdout": {"test": 10}, "stratify": "label"}
    before = set(Path(os.environ["CORPUSDOCK_HOME"]).rglob("*.arrow"))
    status = cd.shard(tmp_path / "a.jsonl", tmp_path / "out", start=False, **options).run()
    assert cd.verify(tmp_path / "out").rows == 90
    assert "keys" not in " ".join(status.notes)
    assert set(Path(os.environ["CORPUSDOCK_HOME"]).rglob("*.arrow")) == before
