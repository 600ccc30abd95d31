"""The dataset card of a sharded corpus."""

from collections.abc import Mapping, Sequence
from typing import Any

from corpusdock.corpus.card import join_card, split_card
from corpusdock.formats.base import Shard, Writer
from corpusdock.formats.features import card_features

_CONFIG = "default"


def write_card(existing: bytes | None, url: str, writer: Writer, splits: Mapping[str, Sequence[Shard]]) -> bytes:
    """Return a card that describes the shards, keeping whatever else an existing card says."""
    text = "\nSharded with Corpusdock.\n" if existing is None else existing.decode(errors="surrogateescape")
    metadata, body = split_card(text, url)
    configs, infos = _of_other_configs(metadata.get("configs")), _of_other_configs(metadata.get("dataset_info"))
    patterns = {split: writer.card_pattern(split) for split in splits}
    if all(patterns.values()):
        files = [{"split": split, "path": pattern} for split, pattern in patterns.items()]
        configs.insert(0, {"config_name": _CONFIG, "data_files": files})
        infos.insert(0, _info(writer, splits))
    for key, entries in (("configs", configs), ("dataset_info", infos)):
        if entries:
            metadata[key] = entries
        else:
            metadata.pop(key, None)
    if len(infos) == 1 and not _of_other_configs(infos):
        metadata["dataset_info"] = {key: value for key, value in infos[0].items() if key != "config_name"}
    return (join_card(metadata, body) if metadata else body).encode(errors="surrogateescape")


def _of_other_configs(entries: Any) -> list[dict[str, Any]]:
    found = entries if isinstance(entries, list) else [entries]
    return [entry for entry in found if isinstance(entry, dict) and entry.get("config_name", _CONFIG) != _CONFIG]


def _info(writer: Writer, splits: Mapping[str, Sequence[Shard]]) -> dict[str, Any]:
    # JSON has no types of its own, so neither its features nor its size as Arrow can be promised.
    # `datasets` disregards splits that lack a size, and itself writes 0 for one that it does not know.
    typed = not writer.takes_lines
    features = card_features(writer.card_schema()) if typed else None
    sizes = {split: sum(shard.arrow_bytes for shard in shards) for split, shards in splits.items()}
    counts = [
        {"name": split, "num_bytes": sizes[split] if typed else 0, "num_examples": sum(s.rows for s in shards)}
        for split, shards in splits.items()
    ]
    return {
        "config_name": _CONFIG,
        **({"features": features} if features else {}),
        "splits": counts,
        "download_size": sum(shard.size_bytes for shards in splits.values() for shard in shards),
        **({"dataset_size": sum(sizes.values())} if typed else {}),
    }
