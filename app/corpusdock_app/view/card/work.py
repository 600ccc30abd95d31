"""A card's Markdown as HTML that names no resource."""

import re
from dataclasses import dataclass
from html import escape
from html.parser import HTMLParser

from corpusdock_app.view.work import Handle, corpus_of

MOST_CHARACTERS = 300_000
WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)

_KEPT = {
    *("p", "br", "hr", "pre", "code", "blockquote", "b", "strong", "i", "em", "s", "sub", "sup", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td", "dl", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6", "a"),
}
_RENAMED = {"div": "p", "summary": "h4", "del": "s"}
_BOX = r'<table width="100%"><tr><td class="code">\g<0></td></tr></table>'
_DEEPEST = 16
_PART_CHARACTERS = 4000


@dataclass(frozen=True)
class Card:
    parts: list[str]
    """Each can be laid out alone, so that a long card never holds up the window."""
    shortened: bool


class _Cleaner(HTMLParser):
    """Keeps text and a few tags. The one attribute that survives is the web address of a link."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = [""]
        self._open: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag, given = _RENAMED.get(tag, tag), dict(attrs)
        if len(self.parts[-1]) > _PART_CHARACTERS and not self._open and re.fullmatch(r"p|h\d|table|pre", tag):
            self.parts.append("")
        if tag == "img":
            self.parts[-1] += f"<i>[{escape(given.get('alt') or 'image')}]</i>"
        elif tag in ("br", "hr"):
            self.parts[-1] += f"<{tag}>"
        elif tag in _KEPT and len(self._open) < _DEEPEST:
            address = given.get("href") or ""
            self.parts[-1] += (
                f'<a href="{escape(address)}">' if tag == "a" and WEB_ADDRESS.match(address) else f"<{tag}>"
            )
            self._open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        tag = _RENAMED.get(tag, tag)
        while tag in self._open:
            self.parts[-1] += f"</{(closed := self._open.pop())}>"
            if closed == tag:
                return

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.parts[-1] += escape(data)


def render(markdown: str) -> Card:
    from markdown_it import MarkdownIt

    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown[:MOST_CHARACTERS])
    cleaner = _Cleaner()
    cleaner.feed(html.replace("\n</code></pre>", "</code></pre>"))
    cleaner.close()
    # Qt pads nothing but the cells of a table.
    boxed = [re.sub("<pre>.*?</pre>", _BOX, part, flags=re.S) for part in cleaner.parts]
    return Card(boxed, len(markdown) > MOST_CHARACTERS)


def card(handle: Handle) -> Card | None:
    text = corpus_of(handle).card
    return render(text) if text and text.strip() else None
