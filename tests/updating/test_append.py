import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corpusdock as cd
from tests.sharding.helpers import build, in_files, shard
from tests.support.chats import chat_tokenizer
from tests.support.corpora import documents, jsonl
from tests.support.peers import load_dataset, peer
from tests.support.prose import random_words
from tests.support.sites import LocalSite
from tests.updating.updates import FORMATS, NEW, OLD, check_report, drop, ids_in, rows_in, shards_of


def forget(home):
    (folder,) = home.rglob("corpusdock-indexes")
    shutil.rmtree(folder)


@pytest.mark.parametrize("to", FORMATS)
def test_an_append_keeps_the_old_shards_and_adds_the_new_rows(source, local, to):
    options = {"to": to, "dedup": "text", "holdout": {"test": 100}, "shard_size": "100kB"}
    shard(source.put(in_files(OLD, 3)), local.url, **options)
    files, before = local.files(), ids_in(local.url)
    # Its name sorts before the old ones.
    status = shard(source.put({"a.jsonl": jsonl(NEW)}), local.url, append=True, **options)
    after = ids_in(local.url)
    assert shards_of(files).items() < shards_of(local.files()).items()
    assert all(after[split][: len(ids)] == ids for split, ids in before.items())
    assert sorted(after["train"] + after["test"]) == [*range(1200), *range(2000, 2300)]
    thresholds = build(local.files())["thresholds"]
    assert thresholds == build(files)["thresholds"]
    keys = cd.steps.Holdout({"test": 100}).keys(pa.Table.from_pylist(NEW[:300]))
    assert after["test"][100:] == (2000 + np.flatnonzero(keys < int(thresholds["test"]["all"], 16))).tolist() != []
    assert "Removed 40 duplicate rows." in status.notes
    assert check_report(local.url).rows_read == 1540
    if to in ("parquet", "jsonl"):
        assert load_dataset(local.url) == rows_in(local.url)
    elif to == "webdataset":
        loaded = load_dataset(local.url)["train"]
        assert [row["json"]["id"] for row in loaded] == after["train"]
        assert len({row["__key__"] for row in loaded}) == len(loaded)
    elif to == "arrow":
        code = "result = {k: list(v['id']) for k, v in datasets.load_from_disk(sys.argv[1]).items()}"
        assert peer(code, local.url) == after
    files = local.files()
    assert "no new files" in shard(source.url, local.url, append=True, **options).notes[0]
    assert local.files() == files


@pytest.mark.parametrize("shuffle", [False, True])
def test_near_copies_go_with_the_index_or_without_it(source, tmp_path, home, shuffle):
    texts = [random_words(120, seed) for seed in range(260)]
    old = [{"id": n, "text": " ".join(words)} for n, words in enumerate(texts[:200])]
    new = [{"id": 200 + n, "text": " ".join(words)} for n, words in enumerate(texts[200:])]
    new += [{"id": 500 + n, "text": " ".join([*words[:-1], "changed"])} for n, words in enumerate(texts[190:210])]
    new += [{**row, "id": 900 + row["id"]} for row in old[:5]]
    options = {"steps": ["dedup: text", "where: id <> 3", "near_dedup"], "shuffle": shuffle}
    first, second, whole = (LocalSite(tmp_path) for _ in range(3))
    for site in (first, second):
        shard(source.put({"a.jsonl": jsonl(old)}), site.url, **options)
    source.put({"b.jsonl": jsonl(new)})
    assert "read again" not in " ".join(shard(source.url, first.url, append=True, **options).notes)
    forget(home)
    assert "read again" in " ".join(shard(source.url, second.url, append=True, **options).notes)
    assert first.files() == second.files()
    shard(source.url, whole.url, **options)
    assert sorted(ids_in(first.url)["train"]) == sorted(ids_in(whole.url)["train"]) == [0, 1, 2, *range(4, 260)]
    assert check_report(first.url).steps == cd.report(whole.url).steps
    # The index that was built again has the keys of both jobs.
    status = shard(source.put({"c.jsonl": jsonl([old[9], new[0]])}), second.url, append=True, **options)
    assert "read again" not in " ".join(status.notes)
    assert check_report(second.url).rows_written == 259


@pytest.mark.parametrize("lost", [False, True])
def test_new_files_in_some_splits_and_sources(tmp_path, local, home, lost):
    web, books = LocalSite(tmp_path), LocalSite(tmp_path)
    web.put({"train.jsonl": jsonl(OLD[:500]), "test.jsonl": jsonl(OLD[490:600])})
    books.put({"train.jsonl": jsonl([{**row, "year": 1900} for row in OLD[600:700]])})
    steps = ["dedup: text", "holdout: {sizes: {dev: 20}}"]
    recipe = cd.Recipe({"web": web.url, "books": books.url}, steps, local.url, rejects=tmp_path / "rejects")
    cd.run(recipe, append=True, start=False).run()
    for name, rows in (("test-2", [*OLD[:7], *OLD[590:600]]), ("train-2", OLD[595:610]), ("validation", NEW[:9])):
        web.put({f"{name}.jsonl": jsonl(rows)})
        if lost:
            forget(home)
        cd.run(recipe, append=True, start=False).run()
    report = check_report(local.url)
    assert (report.splits["test"], report.splits["validation"], report.splits["train"] + report.splits["dev"]) == (
        117,
        9,
        605,
    )
    assert build(local.files())["shared_values"] == [["train", "test", 22]]
    assert {split: len(ids) for split, ids in ids_in(tmp_path / "rejects").items()} == {"train": 10, "test": 10}


def test_a_fraction_that_took_one_pass_is_drawn_as_in_a_full_run(source, local, tmp_path, one_pass):
    shard(source.put({"a.jsonl": jsonl(OLD)}), local.url, holdout={"dev": 0.1})
    shard(source.put({"b.jsonl": jsonl(NEW)}), local.url, holdout={"dev": 0.1}, append=True)
    shard(source.url, tmp_path / "whole", holdout={"dev": 0.1})
    assert ids_in(local.url) == ids_in(tmp_path / "whole")


def test_tokens_are_appended(source, local, gpt2):
    options = {"to": "tokens", "tokenizer": gpt2, "shard_size": "40kB"}
    shard(source.put({"a.jsonl": jsonl(OLD[:200])}), local.url, **options)
    shard(source.put({"b.jsonl": jsonl(OLD[200:300])}), local.url, append=True, **options)
    drop(local.url, "len(input_ids) % 7 = 0")
    report, rows = check_report(local.url), rows_in(local.url)["train"]
    assert 200 < len(rows) < 290
    assert report.tokens == sum(len(row["input_ids"]) for row in rows)


def test_what_cannot_be_appended_is_refused_with_the_reason(source, local, home):
    options = {"where": "id > 0", "dedup": "text"}
    shard(source.put(in_files(OLD, 2)), local.url, **options)
    source.put({"z.jsonl": jsonl(NEW)})
    files, path = local.files(), source.folder / "part-00001.jsonl"

    def refused(reason, **changes):
        with pytest.raises(cd.CorpusdockError, match=reason):
            shard(source.url, local.url, append=True, **options | changes)
        assert local.files() == files

    refused("the step where has other options", where="id > 1")
    refused("its steps were where, dedup, and now they are where", dedup=None)
    refused("the format", to="jsonl")
    refused("sample cannot be appended", steps=["sample: 50"])
    refused("holdout cannot be appended", holdout={"dev": 9}, stratify="lang")
    refused("Leave out --overwrite", overwrite=True)
    source.put({"zz.jsonl": jsonl([{"id": 9000, "text": "x", "more": 1}])})
    refused("further column 'more'")
    source.put({"zz.jsonl": jsonl([{"id": 0.5, "text": "x"}])})
    refused("the column 'id' is double, and was int64")
    (source.folder / "zz.jsonl").unlink()
    content = path.read_bytes()
    middle = content.index(b'"en"', len(content) // 2)
    path.write_bytes(content[:middle] + b'"fr"' + content[middle + 4 :])
    refused("part-00001.jsonl has changed")
    (memory,) = home.rglob("corpusdock-indexes/*/*.json")
    # As it is for a source that was too large to hash whole.
    memory.write_text(re.sub("xxh3:[0-9a-f]+", "", memory.read_text()))
    refused("part-00001.jsonl has been written to")
    path.write_bytes(content + jsonl(NEW[:1]))
    refused("part-00001.jsonl has changed")
    path.unlink()
    refused("1 is missing.*part-00001.jsonl")
    forget(home)
    refused("1 is missing")
    path.write_bytes(content)
    shard(source.url, local.url, append=True, **options)
    assert check_report(local.url).rows_written == 1500


def test_an_edited_chat_template_or_blocklist_is_another_recipe(source, local, tmp_path):
    def chat(answer):
        turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": answer}]
        return jsonl([{"text": answer, "messages": turns}])

    template = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}"
    tokenizer, words = chat_tokenizer(tmp_path / "tokenizer", template), tmp_path / "words.txt"
    words.write_text("cat\n")
    steps = [{"blocklist": str(words)}, {"chat": tokenizer}]
    shard(source.put({"a.jsonl": chat("One")}), local.url, steps=steps)
    source.put({"b.jsonl": chat("Two")})
    words.write_text("dog\n")
    with pytest.raises(cd.CorpusdockError, match="the step blocklist has other options"):
        shard(source.url, local.url, steps=steps, append=True)
    words.write_text("cat\n")
    chat_tokenizer(tmp_path / "tokenizer", template.replace(": ", " says "))
    with pytest.raises(cd.CorpusdockError, match="the step chat has other options"):
        shard(source.url, local.url, steps=steps, append=True)
    chat_tokenizer(tmp_path / "tokenizer", template)
    shard(source.url, local.url, steps=steps, append=True)
    assert [row["text"] for row in rows_in(local.url)["train"]] == ["One", "Two"]


def test_many_small_files_and_a_moved_source(source, local, tmp_path):
    shard(source.put(in_files(OLD, 300)), local.url, dedup="text")
    moved = shutil.copytree(source.folder, tmp_path / "moved")
    (moved / "new.jsonl").write_bytes(jsonl(NEW))
    shard(moved, local.url, dedup="text", append=True)
    (moved / "newer.jsonl").write_bytes(jsonl([{"id": 7000, "text": "lacks a column"}]))
    shard(moved, local.url, dedup="text", append=True)
    assert rows_in(local.url)["train"] == [*OLD, *NEW[:300], {"id": 7000, "text": "lacks a column", "lang": None}]


def test_class_names_have_to_be_among_the_old(source, local):
    def labelled(names, labels):
        features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": names}}}}
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table({"label": labels}, metadata={"huggingface": json.dumps(features)}), sink)
        return sink.getvalue().to_pybytes()

    shard(source.put({"b.parquet": labelled(["cat", "dog"], [0, 1])}), local.url)
    shard(source.put({"a.parquet": labelled(["dog", "cat"], [0, 0, 1])}), local.url, append=True)
    assert [row["label"] for row in rows_in(local.url)["train"]] == [0, 1, 1, 1, 0]
    with pytest.raises(cd.Refused, match="other class names"):
        shard(source.put({"c.parquet": labelled(["cat", "dog", "eel"], [2])}), local.url, append=True)


@pytest.mark.parametrize("to", FORMATS)
def test_what_the_first_release_wrote_takes_a_drop_but_no_append(source, tmp_path, to):
    folder = shutil.copytree(Path(__file__).parents[1] / "released" / "939b58f" / to, tmp_path / to)
    with pytest.raises(cd.Refused, match=r"0\.1\.0"):
        shard(source.put({"a.jsonl": jsonl(OLD[:5])}), folder, append=True)
    before = rows_in(folder)
    name, value = next(iter(before["train"][0].items()))
    drop(folder, f"{name} = {value!r}")
    assert rows_in(folder) == {split: [row for row in rows if row[name] != value] for split, rows in before.items()}
    assert cd.verify(folder).ok


def test_clean_frees_the_index_and_nothing_private_is_published(source, local):
    shard(source.put({"secret-name.jsonl": jsonl(documents(5000))}), local.url, dedup="text", where="lang <> 'secret'")
    assert b"secret" not in b"".join(data for name, data in local.files().items() if not name.endswith(".parquet"))
    assert cd.storage().cache_bytes > 5000 * 18 < cd.clean().cache_bytes
