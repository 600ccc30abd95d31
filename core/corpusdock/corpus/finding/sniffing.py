"""The formats of files whose names do not give them, or give them wrongly."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from corpusdock.base.errors import Damaged, Denied, NotFound, Unsupported
from corpusdock.base.threads import ordered_map
from corpusdock.corpus.finding.names import is_document, is_never_data
from corpusdock.formats.bytes.signatures import HEAD_BYTES, format_in
from corpusdock.formats.registry import FORMATS, format_of
from corpusdock.formats.slices import fetch_head
from corpusdock.stores import Entry, File, Store

_MOST_KINDS, _MOST_OF_A_KIND = 8, 16
_MISTAKEN = ("parquet", "arrow", "jsonl", "csv", "text", "zip")
_CONTAINERS = ("zip", "excel")
"""Many other kinds of file are zips, such as .docx and .npz."""


def hides_binary_files(store: Store, entries: Mapping[str, Entry]) -> bool:
    """Return whether a remote corpus that is named as text is something else.

    Only the file that is likely to be read first is looked at, and its reader gets the bytes, so no request is added.
    """
    sizes = Counter[str | None]()
    for name, entry in entries.items():
        sizes[format_of(name)] += entry.size_bytes
    if not sizes or (kind := sizes.most_common(1)[0][0]) not in ("jsonl", "csv", "text"):
        return False
    first = min((name for name in entries if format_of(name) == kind), key=lambda name: "train" not in name)
    try:
        return format_in(fetch_head(File(store, entries[first]))) is not None
    except (Denied, NotFound):
        return False


def sniffed_formats(
    names: Mapping[str, str | None], file_of: Callable[[str], File], *, remote: bool, doubt: bool
) -> dict[str, str]:
    """Return the format of each file whose first bytes overrule its name. Of many files, a spread is looked at.

    `names` has the format that each name suggests. Without `doubt`, a known suffix is taken at its word.
    """
    kinds = defaultdict[tuple[str | None, str], list[str]](list)
    for name, named in names.items():
        if named is None or (named in _MISTAKEN and doubt):
            suffix = name[name.rfind(".") :] if named else posixpath.splitext(name)[1]
            kinds[named, suffix if suffix[1:].isalpha() else ""].append(name)

    def sniff(name: str) -> str | None:
        try:
            found = format_in(file_of(name).read(0, HEAD_BYTES))
        except (Damaged, Denied, NotFound, Unsupported):
            return None  # Whoever reads its rows is told.
        return found if found in FORMATS else None

    found: dict[str, str] = {}
    for (named, suffix), alike in sorted(kinds.items(), key=lambda item: -len(item[1]))[:_MOST_KINDS]:
        alike = alike if named else [name for name in alike if not is_never_data(name) and not is_document(name)]
        spread = alike[:: len(alike) // _MOST_OF_A_KIND + 1]
        seen = dict(zip(spread, ordered_map(sniff, spread, 16) if remote else map(sniff, spread), strict=True))
        if len(set(seen.values())) == 1:
            seen = dict.fromkeys(alike, seen[spread[0]])
        doubtful = _CONTAINERS if suffix and not named and len(names) > 1 else ()
        found |= {name: kind for name, kind in seen.items() if kind and kind != named and kind not in doubtful}
    return found
