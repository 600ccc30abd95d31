"""What the dialogs and forms of jobs ask of the core. All of this runs in a helper process."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import corpusdock as cd
from corpusdock_app.dialogs.request import Request
from corpusdock_app.look.words import counted

_MOST_FOLDERS = 2000
_MOST_LISTED = 50_000


@dataclass(frozen=True)
class Parts:
    configs: list[str]
    splits: list[str]
    columns: list[str]


@dataclass(frozen=True)
class Fit:
    sentence: str
    tone: str
    share: float
    """Of the free space, on the volume where the job is tightest."""


@dataclass(frozen=True)
class Forecast:
    figures: list[tuple[str, str]]
    fit: Fit | None = None
    """None where the job needs no local disk to speak of."""
    note: str = ""
    recommended: tuple[str, str] | None = None
    """A format, and the reason for it."""
    final: bool = True
    refusal: str = ""
    """Why the job would be refused, if it would."""


@dataclass(frozen=True)
class Audience:
    sentence: str
    glyph: str
    is_public: bool = False
    is_hub: bool = False
    takes_card: bool = False


@dataclass(frozen=True)
class Folders:
    url: str
    above: str | None
    inside: list[tuple[str, str]]
    """The name and the address of each."""
    holds_files: bool
    """False for a list of buckets, owners or repos."""
    whole: bool


def folders(url: str, connection: str | None) -> Folders:
    place = cd.locate(url, connection)
    entries = list(islice(chain.from_iterable(place.pages()), _MOST_LISTED))
    found = [entry for entry in entries if entry.kind == "folder" and not entry.name.startswith(".")]
    inside = sorted((entry.name, place.enter(entry).url) for entry in found[:_MOST_FOLDERS])
    whole = len(entries) < _MOST_LISTED and len(found) <= _MOST_FOLDERS
    return Folders(place.url, place.parent.url if place.parent else None, inside, place.store.holds_files, whole)


def parts(url: str, opening: dict[str, Any], with_columns: bool) -> Iterator[Parts]:
    """`opening` holds keywords of `cd.open`."""
    corpus = cd.open(url, **{name: value for name, value in opening.items() if name != "split"})
    splits = list(corpus.files())
    yield Parts(corpus.configs, splits, [])
    if with_columns:
        yield Parts(corpus.configs, splits, corpus.select(split=opening.get("split")).schema.names)


def fit_of(verdict: str, volume: "cd.Volume | None", summary: str) -> Fit | None:
    if volume is None:
        return None
    share = volume.needed_bytes.high / max(volume.room_bytes, 1)
    if verdict == "fits":
        return Fit(f"It fits: {cd.format_size(volume.room_bytes)} is free.", "good", share)
    if verdict == "tight":
        return Fit(f"It is tight. {summary}", "warning", share)
    return Fit(f"It does not fit. {summary}", "danger", share)


def forecast_copy(request: Request) -> Forecast:
    choice = request.only("config", "split", "include", "exclude", "src_connection")
    files, size_bytes, left_out = cd.copy_size(request.source, **choice)
    figures = [("Files", f"{files:,}"), ("Size", cd.format_size(size_bytes))]
    listed = ", ".join(left_out[:3]) + (", …" if len(left_out) > 3 else "")
    note = f"Leaves out {counted(len(left_out), 'hidden or linked file')}: {listed}" if left_out else ""
    target = cd.locate(request.destination, request.options.get("dest_connection")) if request.destination else None
    if target is None or target.store.remote:
        return Forecast(figures, note=note)
    [volume] = cd.volumes({target.path: cd.Figure.exactly(size_bytes)})
    return Forecast(figures, fit_of(volume.verdict, volume, volume.summary), note)


def audience(destination: str, connection: str | None, public: bool) -> Audience:
    """Say who will be able to see what is written there. Raises if nothing could be."""
    place = cd.locate(destination, connection)
    store, spec = place.store, place.store.spec
    is_hub, was_public = spec.scheme.startswith("hf"), False
    try:
        store.uploader().check(place.path, public=False)
    except cd.Refused:
        store.uploader().check(place.path, public=True)
        was_public = True
    if not store.remote:
        return Audience(f"Visible only to people who can read {place.url}.", "hard-drive")
    if not is_hub:
        return Audience(
            f"Visible to whoever the policy of the bucket {spec.root} lets in. Its permissions stay as they are.",
            "cloud",
        )
    kind, owner, _ = spec.root.split("/")
    noun = "repo" if kind == "datasets" else "bucket"
    try:
        next(store.pages(""), None)
        is_public, which = was_public, f"this {noun} is"
    except cd.NotFound:
        is_public, which = public, f"a new {noun} will be made, which is"
    sentence = (
        f"Anyone on the internet can see it: {which} public."
        if is_public
        else f"Visible to {owner}, and whoever they let in: {which} private."
    )
    return Audience(sentence, "globe" if is_public else "lock", is_public, is_hub=True, takes_card=noun == "repo")


def start(request: Request) -> tuple[str, bool]:
    """Return the job's id, and whether it had nothing left to do."""
    begin = cd.copy if request.kind == "copy" else cd.shard
    return launched(begin(request.source, request.destination, start=False, **request.keywords()))


def launched(job: "cd.Job") -> tuple[str, bool]:
    already_done = job.state == "done"
    return job.resume().id, already_done
