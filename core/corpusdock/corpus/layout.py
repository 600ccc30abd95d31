"""Finding what is at an address in few round trips, and keeping its layout up with the listing."""

import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import chain

from corpusdock.base.errors import Denied, NotFound, Unsupported
from corpusdock.base.threads import ordered_map, spawn
from corpusdock.corpus.assignment import CONVERSION, MEDIA, READABLE, Layout
from corpusdock.corpus.card import CARD, CARD_OVERRIDES, read_card
from corpusdock.corpus.early_card import EarlyCard
from corpusdock.corpus.globs import Glob
from corpusdock.corpus.listing import FIRST_ENTRIES, Listing
from corpusdock.corpus.manifest import INCOMPLETE, MANIFEST, read_manifest
from corpusdock.corpus.matching import pattern_pages, root_of
from corpusdock.corpus.names import is_data as is_data
from corpusdock.formats.registry import format_of
from corpusdock.stores import Entry, File, Place, connect
from corpusdock.stores.base import StoreSpec, join

_INDEXES = ("index.json", "dataset_dict.json", "state.json")
_MARKERS = (CARD, CARD_OVERRIDES, MANIFEST, INCOMPLETE, "_SUCCESS", *_INDEXES)
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class Survey:
    """One listing of an address, shared by every config and split opened from it."""

    def __init__(
        self, place: Place, root: Place, listing: Listing, encoding: str | None, early_card: EarlyCard | None = None
    ) -> None:
        """Without `early_card`, the files were chosen by name, and no card applies."""
        self.place = place
        self.root = root
        self.listing = listing
        self.notes: list[str] = []
        self._early_card = early_card
        self._encoding = encoding
        self._found: dict[str, Entry] = {}
        """Files looked up ahead of the listing."""
        self._peeked: set[str] = set()
        self._layout: Layout | None = None
        self._listed = 0
        self._lock = threading.Lock()
        self._card = cache(read_card)
        self._manifest = cache(read_manifest)
        weakref.finalize(self, listing.close)
        listing.wait(FIRST_ENTRIES)
        if not listing.complete and early_card:
            with listing.held_back():
                self._look_ahead()

    def _look_ahead(self) -> None:
        """Ask for the files that decide a layout, since the listing may come to them last."""
        names = list(_MARKERS)
        first = [self.root.relative(entry) for entry in self.listing.entries[:FIRST_ENTRIES]]
        if media := next((name for name in first if format_of(name) in MEDIA), None):
            folders = media.split("/")[:-1]
            names += [join("/".join(folders[:depth]), n) for depth in range(len(folders) + 1) for n in _METADATA]
        self._add(chain.from_iterable(ordered_map(self._look_up, names, len(names))))
        # These list their files themselves, and one that is not listed yet could not be told from one that is lost.
        if any(name.endswith(_INDEXES + _METADATA) for name in self._found) or "mds" in map(format_of, first):
            self.listing.wait()

    def _look_up(self, name: str) -> list[Entry]:
        with suppress(NotFound):
            return [entry for entry in [self.root.store.stat(join(self.root.path, name))] if entry.kind == "file"]
        return []

    def _first_files(self, folder: str) -> list[Entry]:
        with suppress(NotFound):
            return next(filter(None, self.root.store.pages(join(self.root.path, folder), recursive=True)), [])
        return []

    def _add(self, entries: Iterable[Entry]) -> None:
        found = {self.root.relative(entry): entry for entry in entries}
        with self._lock:
            self._found |= found
            if found and self._layout and not self._layout.complete:
                self._layout = None

    def layout(self, *, whole: bool = False) -> Layout:
        """Return the layout as far as it is known, or with `whole` once the listing has ended."""
        self.listing.wait(float("inf") if whole else 0)
        with self._lock:
            complete, count = self.listing.complete, len(self.listing.entries)
            # Working it out again only as the listing doubles keeps the total work linear.
            if not self._layout or (not self._layout.complete and (complete or count >= 2 * self._listed)):
                self._layout, self._listed = self._lay_out(self.listing.entries[:count], complete), count
            return self._layout

    def _lay_out(self, listed: list[Entry], complete: bool) -> Layout:
        entries = ({} if complete else self._found) | {self.root.relative(entry): entry for entry in listed}
        if not self._early_card:
            return Layout(self.root, entries, complete=complete, chosen=True, encoding=self._encoding)
        card, overrides, manifest = (
            File(self.root.store, entries[name]) if name in entries else None
            for name in (CARD, CARD_OVERRIDES, MANIFEST)
        )
        # While the marker is there, the manifest may be an earlier job's or half written.
        ours = spawn(partial(self._manifest, manifest)) if manifest and INCOMPLETE not in entries else None
        text = self._card(self._early_card.fill(card), overrides)
        written = ours.result() if ours else None
        return Layout(self.root, entries, complete=complete, card=text, manifest=written, encoding=self._encoding)

    def until(self, ready: Callable[[Layout], bool], config: str | None, split: str) -> Layout:
        """Return the first layout that is `ready` or complete, going straight to where a split's files should be."""
        layout = self.layout()
        if not layout.complete and not ready(layout) and self._early_card:
            listed = layout.card_configs.get(config or layout.configs[0])
            patterns = (listed.patterns or {}).get(split) if listed else None
            folder = Glob(patterns[0]).folder if patterns else join(listed.folder if listed else "", split)
            if folder and folder not in self._peeked:
                with self.listing.held_back():
                    self._add(self._first_files(folder))
                self._peeked.add(folder)
            layout = self.layout()
        while not layout.complete and not ready(layout):
            layout = self.after(layout)
        return layout

    def after(self, layout: Layout) -> Layout:
        """Wait for a layout of more files than one that is not complete."""
        if layout is self._layout:
            self.listing.wait(2 * self._listed)
        return self.layout()


def discover(place: Place, encoding: str | None = None) -> Survey:
    """Start listing an address, and return once there is enough to go on."""
    root = root_of(place)
    if root.path != place.path:
        return Survey(place, root, Listing(partial(pattern_pages, place, root)), encoding)
    # The name is nearly always right about which it is, and asking first would cost a round trip or two.
    if format_of(place.path) and (entry := place.store.stat(place.path)).kind == "file":
        return _one_file(place, entry, encoding)
    card = EarlyCard(place)
    try:
        survey = Survey(place, place, Listing(card.pages), encoding, card)
    except NotFound:
        if place.store.stat(place.path).kind == "file":
            raise Unsupported(f"{place.url} is not in a format that Corpusdock reads ({READABLE}).") from None
        raise
    return _instead_of_script(survey) or survey


def _one_file(place: Place, entry: Entry, encoding: str | None) -> Survey:
    folder = Place(place.store, entry.path.rpartition("/")[0] or "/" * entry.path.startswith("/"))
    listing = Listing(lambda: iter([[entry]]))
    listing.wait()
    return Survey(place, folder, listing, encoding)


def _instead_of_script(survey: Survey) -> Survey | None:
    """Open the Hub's own Parquet copy of a repo whose rows come from a loader script."""
    place, layout = survey.place, survey.layout()
    spec = place.store.spec
    own = f"{(place.path or spec.root).rpartition('/')[2]}.py"
    scripts = [name for name in layout.entries if name.endswith(".py") and "/" not in name]
    if not scripts or layout.card_configs or (layout.data_names and own not in scripts) or spec.revision == CONVERSION:
        return None
    script = own if own in scripts else scripts[0]
    cause = "Open the files that it downloads instead."
    if spec.scheme == "hf" and not place.path:
        if spec.revision in (None, "main"):
            try:
                converted = discover(Place(connect(StoreSpec("hf", spec.root, CONVERSION, spec.connection)), ""))
                if converted.layout().data_names:
                    converted.notes.append(
                        f"{place.url} has a loader script, {script}, which is never run. "
                        f"These rows are the Hub's Parquet copy, from the branch {CONVERSION}."
                    )
                    return converted
            except (NotFound, Denied):
                pass
        cause = f"The Hub has made no Parquet copy of this revision ({CONVERSION}). {cause}"
    if layout.data_names:
        survey.notes.append(f"{place.url} has a loader script, {script}, which is never run. These are its raw files.")
        return None
    raise Unsupported(f"{place.url} has no data files, only the script {script}, which Corpusdock never runs. {cause}")
