"""Which files make up which split."""

import base64
from collections import Counter
from collections.abc import Container, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from corpusdock.base.cached import cached_property
from corpusdock.base.errors import Damaged, Incomplete, NotFound, Unsupported
from corpusdock.corpus import splits as rules
from corpusdock.corpus.card import Card
from corpusdock.corpus.card_configs import DEFAULT_CONFIG, CardConfig, card_configs
from corpusdock.corpus.globs import has_wildcard
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST, STAGING, Manifest
from corpusdock.corpus.names import is_data, is_packed_data, is_sidecar, is_spark_part, partitions
from corpusdock.formats.registry import FORMATS, format_of
from corpusdock.formats.slices import DataFile
from corpusdock.stores import Entry, File, Place
from corpusdock.stores.base import join

T = TypeVar("T")
Splits = dict[str, list[DataFile]]
READABLE = ", ".join(name for name, found in FORMATS.items() if found.reader)
MEDIA = ("image", "audio")
CONVERSION = "refs/convert/parquet"


class _SavedFile(Struct):
    filename: str


class _SavedSplit(Struct):
    files: list[_SavedFile] = msgspec.field(name="_data_files")


class _SavedSplits(Struct):
    splits: list[str]


class Layout:
    """The configs and splits of the files listed so far. Each config is worked out when it is first asked for.

    In a listing that is not `complete`, a split may lack its later files, or have none yet.
    """

    def __init__(
        self,
        root: Place,
        entries: Mapping[str, Entry],
        *,
        complete: bool = True,
        chosen: bool = False,
        card: Card | None = None,
        manifest: Manifest | None = None,
        encoding: str | None = None,
    ) -> None:
        """`chosen` says that the address picked these files out, so they are one split, in the order given.

        `encoding` is that of text files, whatever the card says.
        """
        self._encoding = encoding
        self.root = root
        self.entries = entries
        self.complete = complete
        self.card = card or Card()
        self._chosen = chosen
        self._manifest = manifest
        self._names = list(entries) if chosen else sorted(entries)
        self._splits: dict[str, Splits] = {}
        self._described: set[str] = set()
        """The paths of files that are read for what they say about others."""
        self._refuse_unfinished()
        self.card_configs = {} if manifest else card_configs(self.card.metadata, self.card.url)

    def _refuse_unfinished(self) -> None:
        url = self.root.url
        marked = [f"/{name}" for name in self._names if ".corpusdock" in name or "_temporary/" in name]
        staged = any(name.startswith(f"/{STAGING}") for name in marked)
        if any(name.endswith(f"/{INCOMPLETE}") for name in marked) or (staged and MANIFEST not in self.entries):
            raise Incomplete(f"{url} is incomplete: the job that writes it has not finished. Resume that job.")
        if "_SUCCESS" not in self.entries and any(name.startswith("/_temporary/") for name in marked):
            raise Incomplete(f"{url} is incomplete: it has Spark's _temporary folder and no _SUCCESS file.")
        if any(name.startswith("_delta_log/") for name in self._names):
            raise Unsupported(
                f"{url} is a Delta table, whose files may hold deleted rows. Export it as Parquet, "
                "or name its files with a glob to read them as they are."
            )

    @cached_property
    def data_names(self) -> list[str]:
        if self._chosen and len(self._names) == 1:
            return [name for name in self._names if format_of(name)]
        return [name for name in self._names if is_data(name)]

    @cached_property
    def _conversion(self) -> tuple[dict[str, dict[str, list[str]]], set[tuple[str, str]]]:
        spec = self.root.store.spec
        # A job pins the branch to its commit.
        possible = spec.scheme == "hf" and (spec.revision == CONVERSION or len(spec.revision or "") == 40)
        plain = not (self.root.path or self._chosen or self.card_configs)
        return rules.by_conversion(self.data_names) if possible and plain else ({}, set())

    def declares_splits(self, config: str) -> bool:
        """Whether the names of the splits are known without listing their files."""
        listed = self.card_configs.get(config)
        return bool(self._manifest or self._chosen or (listed and listed.patterns))

    @property
    def written_format(self) -> str:
        """The format of a corpus that has no files, as `save_to_disk` and our own jobs may write."""
        return self._manifest.format if self._manifest else "arrow"

    def is_partial(self, config: str, split: str) -> bool:
        """Whether the Hub converted only the start of a split."""
        return (config, split) in self._conversion[1]

    @property
    def configs(self) -> list[str]:
        """The default is first."""
        return list(self.card_configs or self._conversion[0]) or [DEFAULT_CONFIG]

    def splits(self, config: str) -> Splits:
        """Return the files of each split, in row order."""
        if config not in self._splits:
            splits = self._work_out(config)
            if self.complete and not splits:
                raise NotFound(f"{self.root.url} holds no data files in a format that Corpusdock reads ({READABLE}).")
            self._splits[config] = splits
        return self._splits[config]

    @cached_property
    def unassigned(self) -> list[str]:
        used: set[str] = set()
        for config in self.configs:
            try:
                used.update(file.entry.path for files in self.splits(config).values() for file in files)
            except (NotFound, Damaged, Unsupported):
                continue  # That config's own error is for whoever opens it.
        used |= self._described
        unused = (name for name in self._names if self.entries[name].path not in used)
        return [name for name in unused if is_data(name) or is_packed_data(name)]

    def _work_out(self, config: str) -> Splits:
        if self._manifest:
            return self._from_manifest(self._manifest)
        if self._chosen:
            return self._as_files({"train": self._without_sidecars(self.data_names)}, {})
        if config in self.card_configs:
            return self._from_card(config, self.card_configs[config])
        if config in self._conversion[0]:
            return self._as_files(self._conversion[0][config], {})
        if "dataset_dict.json" in self.entries:
            return {name: self._saved(name) for name in self._read("dataset_dict.json", _SavedSplits).splits}
        if "state.json" in self.entries and "dataset_info.json" in self.entries:
            return {"train": self._saved("")}
        if "metadata/_SUCCESS" in self.entries and "data/_SUCCESS" in self.entries:
            self._described.update(self.entries[name].path for name in rules.starting_with(self._names, "metadata/"))
            return self._as_files({"train": list(rules.starting_with(self.data_names, "data/"))}, {})
        if "_SUCCESS" in self.entries and not any(name.endswith("/_SUCCESS") for name in self._names):
            return self._as_files({"train": self._without_sidecars(self.data_names)}, {})
        return self._by_name("", {})

    def _file(self, name: str) -> File:
        return File(self.root.store, self.entries[name])

    def _read(self, name: str, kind: type[T]) -> T:
        file = self._file(name)
        self._described.add(file.entry.path)
        try:
            return msgspec.json.decode(file.read(), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Damaged(f"{file.url} is not as `save_to_disk` writes it ({error}).") from error

    def _require(self, name: str, lister: str) -> Entry:
        if name not in self.entries:
            raise NotFound(f"{self.root.url} lacks {name}, which {lister} lists. Restore that file.")
        return self.entries[name]

    def _saved(self, folder: str) -> list[DataFile]:
        state = join(folder, "state.json")
        self._require(state, "dataset_dict.json")
        names = (join(folder, file.filename) for file in self._read(state, _SavedSplit).files)
        return [DataFile(self._require(name, state), "arrow") for name in names]

    def _from_manifest(self, manifest: Manifest) -> Splits:
        if manifest.format not in FORMATS or not FORMATS[manifest.format].reader:
            raise Unsupported(
                f"{self.root.url} holds {manifest.format} for a trainer, which cannot be read back as rows. "
                "Open the corpus that it was made from, or check it with `corpusdock verify`."
            )
        typed = manifest.format != "jsonl" or not manifest.schema
        options = {} if typed else {"schema": base64.b64encode(manifest.schema).decode()}
        self._described.update(self.entries[name].path for name in manifest.index_files if name in self.entries)
        splits: Splits = {}
        for split, shards in manifest.splits.items():
            files = splits[split] = []
            for shard in shards:
                if not self.complete and shard.path not in self.entries:
                    break
                entry = self._require(shard.path, "its manifest")
                known = self._mds.get(shard.path) if manifest.format == "mds" else None
                # A shard that has been replaced or cut no longer has the count that was recorded.
                rows = shard.rows if entry.size_bytes == shard.size_bytes else None
                if rows is None and entry.size_bytes < shard.size_bytes and manifest.format != "parquet":
                    raise Damaged(
                        f"{self.root.store.url(entry.path)} is truncated: it has {entry.size_bytes:,} of the "
                        f"{shard.size_bytes:,} bytes that its manifest lists. Restore that file."
                    )
                files.append(DataFile(entry, manifest.format, {**(known.options if known else {}), **options}, rows))
        return splits

    def _from_card(self, name: str, config: CardConfig) -> Splits:
        if config.patterns is None:
            return self._by_name(config.folder, config.options)
        splits: Splits = {}
        for split, patterns in config.patterns.items():
            named = {pattern for pattern in patterns if not has_wildcard(pattern)}
            if self.complete:
                for pattern in sorted(named):
                    self._require(pattern, "its card")
            # Until the listing ends, going on to a second pattern could leave a gap.
            found = [
                n for n in rules.by_globs(self._names, patterns if self.complete else patterns[:1]) if format_of(n)
            ]
            found = [n for n in found if n in named or is_data(n.rpartition("/")[2])]
            splits[split] = self._as_files({split: self._without_sidecars(found, named)}, config.options).get(split, [])
            if self.complete and not splits[split]:
                raise NotFound(
                    f"No data file in {self.root.url} matches {', '.join(patterns)}, which its card lists for the "
                    f"split {split!r} of {name!r}. Mend the card, or open the data folder itself."
                )
        return splits

    def _by_name(self, folder: str, options: dict[str, Any]) -> Splits:
        prefix = f"{folder}/" if folder else ""
        names = self._without_sidecars(list(rules.starting_with(self.data_names, prefix)))
        if self._mds:
            names = [name for name in self._mds if name.startswith(prefix)] or names
        splits = rules.by_name(sorted(name[len(prefix) :] for name in names))
        return self._as_files({split: [prefix + n for n in found] for split, found in splits.items()}, options)

    @staticmethod
    def _without_sidecars(names: list[str], named: Container[str] = ()) -> list[str]:
        return [name for name in names if name in named or not is_sidecar(name)] or names

    @cached_property
    def _mds(self) -> dict[str, DataFile]:
        indexes = [name for name in self._names if name.rpartition("/")[2] == "index.json"]
        if not indexes and not any(format_of(name) == "mds" for name in self._names if ".mds" in name):
            return {}
        from corpusdock.formats import mds_index

        found = mds_index.data_files({name: self._file(name) for name in self._names})
        if found:
            self._described.update(self.entries[name].path for name in indexes)
        return found

    def _as_files(self, splits: Mapping[str, list[str]], options: dict[str, Any]) -> Splits:
        """Keep the files of the commonest format, and leave out any split that then has none."""
        formats = {name: format_of(name) for names in splits.values() for name in names}
        counts = Counter(formats.values())
        labels: list[str] = []
        if any(counts[kind] for kind in MEDIA):
            from corpusdock.formats import media

            labels = media.labels_of(formats)
            counts = Counter(kind for name, kind in formats.items() if not media.is_metadata(name))
        chosen = max(FORMATS, key=lambda kind: counts[kind])
        found: Splits = {}
        for split, names in splits.items():
            kept = [name for name in names if formats[name] == chosen]
            if chosen == "mds" and self._mds:
                wanted = set(kept)
                files = [file for name, file in self._mds.items() if name in wanted]
            elif chosen in MEDIA and kept:
                files = self._media(kept, names, labels)
            else:
                files = [self._data_file(name, chosen, options) for name in kept]
            if files:
                found[split] = files
        return found

    def _media(self, kept: list[str], names: list[str], labels: list[str]) -> list[DataFile]:
        from corpusdock.formats import media

        metadata = [name for name in names if media.is_metadata(name)]
        self._described.update(self.entries[name].path for name in metadata)
        return media.data_files({name: self._file(name) for name in (*kept, *metadata)}, labels)

    def _data_file(self, name: str, kind: str, options: dict[str, Any]) -> DataFile:
        folder, _, base = name.rpartition("/")
        if self._encoding:
            options = {**options, "encoding": self._encoding}
        if "=" in folder and (values := partitions(folder)):
            options = {**options, "partitions": values}
        if kind == "csv" and is_spark_part(base):
            options = {**options, "spark": True}
        return DataFile(self.entries[name], kind, options)
