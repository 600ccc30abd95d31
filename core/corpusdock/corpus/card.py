"""The dataset card: a README.md that opens with YAML."""

import re
from typing import Any

from corpusdock.base.errors import Damaged

CARD = "README.md"
_FRONT_MATTER = re.compile(r"\A\ufeff?\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.S | re.M)


def split_card(text: str, url: str) -> tuple[dict[str, Any], str]:
    """Return a card's metadata and the text after it."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text
    import yaml

    try:
        metadata = yaml.safe_load(found[1])
    except (yaml.YAMLError, RecursionError) as error:
        raise Damaged(f"{url} opens with YAML that cannot be read. Mend it, or open the data folder itself.") from error
    return metadata if isinstance(metadata, dict) else {}, text[found.end() :]


def join_card(metadata: dict[str, Any], body: str) -> str:
    import yaml

    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n{body}"
