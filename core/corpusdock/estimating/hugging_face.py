"""Where the Hugging Face libraries keep their files, and what `load_dataset` would add to them."""

import os
from collections.abc import Sequence
from pathlib import Path

from corpusdock.base.units import Figure
from corpusdock.corpus.corpus import Corpus
from corpusdock.formats.slices import DataFile


def _folder(usual: Path, *variables: str) -> Path:
    # The libraries' own constants are slow to import, and fixed once they have been.
    given = next(filter(None, map(os.environ.get, variables)), None)
    return Path(os.path.expandvars(given or usual)).expanduser().absolute()


def home() -> Path:
    return _folder(_folder(Path("~/.cache"), "XDG_CACHE_HOME") / "huggingface", "HF_HOME")


def hub_cache() -> Path:
    return _folder(home() / "hub", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


def datasets_cache() -> Path:
    return _folder(home() / "datasets", "HF_DATASETS_CACHE")


def xet_cache() -> Path:
    return _folder(home() / "xet", "HF_XET_CACHE")


def still_to_download(corpus: Corpus, files: Sequence[DataFile]) -> tuple[Path, Figure]:
    """Return the cache that `load_dataset` would download a remote corpus to, and how much it does not hold yet."""
    spec, entries = corpus.place.store.spec, {file.entry for file in files}
    if spec.scheme != "hf":
        return datasets_cache(), Figure.exactly(sum(entry.size_bytes for entry in entries))
    repo = hub_cache() / spec.root.replace("/", "--")
    if repo.is_dir():
        snapshot, blobs = repo / "snapshots" / str(corpus.revision), repo / "blobs"
        entries = {
            entry
            for entry in entries
            if not os.path.exists(snapshot / entry.path)
            and not os.path.isfile(blobs / (entry.checksum or "").rpartition(":")[2])
        }
    return hub_cache(), Figure.exactly(sum(entry.size_bytes for entry in entries))
