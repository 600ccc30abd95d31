"""Putting what a benchmark printed into its place in `docs/benchmarks.md`."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_FOR_DEVELOPERS = ("Target", "Ratio to it")
_TABLE = re.compile(r"(?:^\|.*\n)+", re.M)


def _for_users(table):
    rows = [[cell.strip() for cell in line.strip()[1:-1].split("|")] for line in table[0].splitlines()]
    kept = [place for place, title in enumerate(rows[0]) if title not in _FOR_DEVELOPERS]
    kept = [place for place in kept if any(row[place] for row in rows[2:])]
    return "".join(f"| {' | '.join(row[place] for place in kept)} |\n" for row in rows)


def with_section(page, name, printed):
    """Return the page with `printed` between the section's two markers. Empty columns and targets are left out."""
    start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    before, rest = page.split(start)
    return f"{before}{start}\n{_TABLE.sub(_for_users, printed).strip()}\n\n{end}{rest.split(end)[1]}"
