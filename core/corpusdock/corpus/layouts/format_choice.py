"""Which of some files are read, given that a split has one format."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from corpusdock.base.errors import NotFound, Unsupported
from corpusdock.base.units import some_of
from corpusdock.corpus.finding import names as naming
from corpusdock.corpus.finding.globs import has_wildcard
from corpusdock.corpus.layouts import parallel_sets
from corpusdock.corpus.layouts.base import Tree, starting_with
from corpusdock.corpus.layouts.chosen_files import FormatChoice, mds_files
from corpusdock.formats.registry import FORMATS, MAY_BE_ARCHIVES, MEDIA_FORMATS, format_of, is_media_metadata

if TYPE_CHECKING:
    from corpusdock.corpus.layouts.media.folder import MediaFolder

_ENDS_IN_A_SUFFIX = re.compile(r"\.[A-Za-z0-9]+$")
_FOLDER_OF_FIGURES = re.compile(r"(?:(?:assets|docs?|figs?|figures|images|imgs?|static)/(?:.*/)?)?[^/]*", re.IGNORECASE)
_MOST_ILLUSTRATIONS = 20


def choose_format(
    tree: Tree, names: Sequence[str], patterns: Sequence[str] = (), preferred: Collection[str] = ()
) -> FormatChoice:
    """Choose the format that has most bytes among `names`, or among those that are `preferred`.

    `patterns` are what found the names. A file that one of them, or `include`, asks for by its name or its suffix is
    always read: this raises if it cannot be.
    """
    asked_for = _requests(tree, patterns)
    candidates = [n for n in names if asked_for(n) or not (naming.is_never_data(n) or naming.is_sidecar(n))]
    formats = {name: tree.format_of(name) for name in candidates}
    # A file that is named as a sidecar is the corpus only if nothing else could be.
    if not (tree.options.format and formats) and not any(map(_may_be_data, formats if patterns else tree.names)):
        formats |= {name: format_of(name) for name in names if naming.is_sidecar(name)}
    required = [name for name in formats if asked_for(name)]
    if tree.options.format:
        return _named_format(tree, names, patterns, formats, set(required))

    sets = parallel_sets.sure_sets(tree, (name for name, kind in formats.items() if kind in (None, "text")))
    formats |= {name: "parallel" for columns in sets for name in columns.values()}
    illustrations = _illustrations(tree, formats) - set(required)
    kind = _largest_format(tree, {name: kind for name, kind in formats.items() if kind in MEDIA_FORMATS})
    own = [name for name in formats if formats[name] == kind and kind in MEDIA_FORMATS]
    is_logo = len(own) == 1 and f"{own[0].rpartition('.')[0]}.txt" not in formats
    shown = illustrations and (is_logo or all(name in (tree.card.text or "") for name in own))
    media = _media_folder(tree, kind, own, names, patterns) if own and not shown else None
    aside = _download_logs(tree, formats)
    if media:
        formats |= dict.fromkeys(media.companions, kind)
        aside.update(media.ignored)
    if not (media and (media.companions or media.ignored)):
        aside |= illustrations
    aside.update(name for name in formats if own and formats[name] != kind and naming.is_auxiliary(name))
    contenders = required or [n for n in formats if n in preferred] or [n for n in formats if n not in aside]
    chosen = _largest_format(tree, {name: formats[name] for name in contenders})
    _refuse_unread(tree, chosen, [name for name in required if formats[name] != chosen])
    kept = [name for name, kind in formats.items() if kind == chosen]
    others = [n for n, kind in formats.items() if kind != chosen and n not in aside and not naming.is_auxiliary(n)]
    if chosen in MEDIA_FORMATS:
        return _of_media(media or _media_folder(tree, chosen, kept, names, patterns), others)
    if chosen == "parallel":
        return _of_sets(tree, sets, others)
    return _of_files(tree, chosen, kept, others, names)


def _named_format(
    tree: Tree, names: Sequence[str], patterns: Sequence[str], formats: Mapping[str, str | None], required: set[str]
) -> FormatChoice:
    """Where there are only archives, the format that a user names is that of their members."""
    chosen = "webdataset" if tree.options.format == "tar" else tree.options.format or ""
    data = {name: kind for name, kind in formats.items() if not naming.is_document(name) or chosen == "files"}
    if (
        data
        and not tree.archive
        and chosen not in MAY_BE_ARCHIVES
        and all(kind in MAY_BE_ARCHIVES for kind in data.values())
    ):
        chosen = _largest_format(tree, data)
    if chosen == "files":
        return FormatChoice(tree, chosen, [name for name in names if name in required or naming.may_be_text(name)])
    if chosen == "parallel":
        texts = [name for name, kind in formats.items() if kind in (None, "text") and not naming.is_document(name)]
        sets = parallel_sets.every_set(tree, texts)
        if tree.complete and not sets:
            raise NotFound(f"{tree.root.url} has no two text files of one split, to be read side by side.")
        return _of_sets(tree, sets, [])
    kept = _as_format(chosen, formats, required)
    if chosen in MEDIA_FORMATS:
        own = [name for name in kept if formats[name] == chosen] or kept
        return _of_media(_media_folder(tree, chosen, own, names, patterns), [])
    return _of_files(tree, chosen, kept, [], names)


def _of_files(tree: Tree, chosen: str, kept: list[str], others: list[str], names: Sequence[str]) -> FormatChoice:
    indexed = mds_files(tree) if chosen == "mds" or any(n.endswith("index.json") for n in names) else {}
    return FormatChoice(tree, chosen, kept, others, indexed if chosen == "mds" else {})


def _of_media(media: "MediaFolder", others: list[str]) -> FormatChoice:
    deciders = list(dict.fromkeys(row.decider for row in media.rows))
    return FormatChoice(media.tree, media.kind, deciders, others, media=media)


def _of_sets(tree: Tree, sets: parallel_sets.Sets, others: list[str]) -> FormatChoice:
    columns = {next(iter(found.values())): found for found in sets}
    return FormatChoice(tree, "parallel", sorted(columns), others, columns=columns)


def _media_folder(
    tree: Tree, kind: str, media: list[str], names: Sequence[str], patterns: Sequence[str]
) -> "MediaFolder":
    """Captions stay with their files, also where `include` names only the files."""
    from corpusdock.corpus.layouts.media.folder import MediaFolder

    if tree.options.include and not patterns:
        names = [name for name in tree.all_names if not tree.filter.excludes(name) and not naming.is_hidden(name)]
    own = {*media, *_download_logs(tree, names)}
    return MediaFolder(tree, kind, media, [n for n in names if n not in own and format_of(n) not in MEDIA_FORMATS])


def _download_logs(tree: Tree, names: Iterable[str]) -> set[str]:
    """Return the Parquet files that img2dataset and its like write beside each shard of samples."""
    stems = {name.removesuffix(".parquet"): name for name in names if name.endswith(".parquet")}
    return {
        name
        for stem, name in stems.items()
        if f"{stem}.tar" in tree.entries
        or (f"{stem}_stats.json" in tree.entries and any(starting_with(tree.all_names, f"{stem}/")))
    }


def _may_be_data(name: str) -> bool:
    return not (naming.is_never_data(name) or naming.is_sidecar(name) or naming.is_document(name))


def _requests(tree: Tree, patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether a file was asked for, by its whole name or by its suffix."""
    paths, included = set(patterns), tree.filter.included
    bases = {pattern for pattern in included if not has_wildcard(pattern)}
    last_parts = {pattern.rpartition("/")[2] for pattern in (*patterns, *included) if has_wildcard(pattern)}
    by_suffix = [part for part in last_parts if _ENDS_IN_A_SUFFIX.search(part)]

    def asked_for(name: str) -> bool:
        base = name.rpartition("/")[2]
        if name in paths or name in bases or base in bases:
            return True
        return any(fnmatchcase(base, part) for part in by_suffix) and not naming.needs_its_name(name)

    return asked_for if paths or included else lambda name: False


def _largest_format(tree: Tree, formats: Mapping[str, str | None]) -> str:
    has_media = not set(formats.values()).isdisjoint(MEDIA_FORMATS)
    sizes = defaultdict[str | None, list[int]](list)
    for name, kind in formats.items():
        if not (has_media and is_media_metadata(name)):
            sizes[kind].append(tree.entries[name].size_bytes)
    return max(FORMATS, key=lambda kind: (sum(sizes[kind]), len(sizes[kind])))


def _as_format(chosen: str, formats: Mapping[str, str | None], required: set[str]) -> list[str]:
    """Return the files that `--format` applies to. Those named as other formats come in only if nothing else does."""

    def could_be(name: str) -> bool:
        foreign = naming.is_packed_data(name) or (chosen != "text" and naming.is_document(name))
        return formats[name] is None and not foreign

    likely = [name for name, kind in formats.items() if kind == chosen or name in required or could_be(name)]
    tables = [name for name, kind in formats.items() if kind not in MEDIA_FORMATS and not naming.is_document(name)]
    return likely or tables or list(formats)


def _illustrations(tree: Tree, formats: Mapping[str, str | None]) -> set[str]:
    """Return the pictures that document a corpus of tables, such as a logo, however large they are."""
    pictures = [name for name, kind in formats.items() if kind == "image"]
    if not 0 < len(pictures) <= _MOST_ILLUSTRATIONS or any(map(is_media_metadata, formats)):
        return set()
    stems = {name.rpartition(".")[0] for name in pictures}
    if not any(
        kind and kind not in MEDIA_FORMATS and name.rpartition(".")[0] not in stems for name, kind in formats.items()
    ):
        return set()
    if tree.card.text is None:
        return set(pictures) if len(pictures) == 1 else set()
    return {name for name in pictures if name in tree.card.text or _FOLDER_OF_FIGURES.fullmatch(name)}


def _refuse_unread(tree: Tree, chosen: str, names: list[str]) -> None:
    if unknown := [name for name in names if not tree.format_of(name)]:
        raise Unsupported(
            f"{some_of(unknown)} in {tree.root.url} cannot be read: no format has that suffix.",
            remedy="Name the format with {format}, or leave such files out with {exclude}.",
        )
    if names:
        raise Unsupported(
            f"{some_of(names)} in {tree.root.url} cannot be read with its {chosen} files: a split has one format.",
            remedy="Leave one kind out with {exclude}.",
        )
