"""Pages of a long text, and searching it, all in the bytes of its UTF-8."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

PAGE_BYTES = 12_000
MOST_HITS = 10_000
_STRETCH_BYTES = 1_000_000

Span = tuple[int, int]


@dataclass(frozen=True)
class TextPage:
    text: str
    number: int
    pages: int
    size_bytes: int
    marks: Sequence[Span] = ()
    """The hits on this page, in UTF-16 units as Qt counts them."""
    current: Span | None = None
    is_json: bool = False


def _whole_character(data: memoryview, place: int) -> int:
    while place < len(data) and data[place] & 0xC0 == 0x80:
        place += 1
    return min(place, len(data))


def _drawn(data: memoryview) -> str:
    return str(data, "utf-8", "replace").replace("\r\n", "\n")


def page_of(data: memoryview, number: int, hits: Sequence[Span] = (), current: Span | None = None) -> TextPage:
    start, stop = (_whole_character(data, n * PAGE_BYTES) for n in (number, number + 1))
    hits = hits[bisect_left(hits, (start, 0)) : bisect_left(hits, (stop, 0))]
    stop = max([stop, *(end for _, end in hits)])

    def units(span: Span) -> Span:
        first, last = (len(_drawn(data[start:place]).encode("utf-16-le")) // 2 for place in span)
        return first, last

    near = bisect_left(hits, current) if current else 0
    marks = [units(hit) for hit in hits[max(near - 100, 0) : near + 200]]
    pages = max(-(-len(data) // PAGE_BYTES), 1)
    return TextPage(_drawn(data[start:stop]), number, pages, len(data), marks, current and units(current))


def find(data: memoryview, needle: str) -> Iterator[list[Span]]:
    """Yield the places of `needle`, in any letter case, a stretch at a time."""
    pattern, start, left = re.compile(re.escape(needle), re.IGNORECASE), 0, MOST_HITS
    while start < len(data) and left:
        stop = _whole_character(data, start + _STRETCH_BYTES)
        text = str(data[start : _whole_character(data, stop + 4 * len(needle))], "utf-8", "surrogateescape")
        hits: list[Span] = []
        place, passed = start, 0
        for found in pattern.finditer(text):
            place += len(text[passed : found.start()].encode(errors="surrogateescape"))
            passed = found.start()
            if place >= stop or len(hits) == left:
                break
            hits.append((place, place + len(found[0].encode())))
        start, left = max(stop, hits[-1][1] if hits else 0), left - len(hits)
        yield hits
