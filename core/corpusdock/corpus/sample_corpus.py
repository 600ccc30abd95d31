"""A small made-up corpus, so that there is something to try with no network or account."""

import json
import random
from pathlib import Path
from uuid import uuid4

from corpusdock.base import home

_SPLITS = {"train": 5000, "test": 200}
_LOGS = {
    "en": ("{ship} reached berth {berth} at dawn with {count} crates.", "Fog kept {ship} outside the harbour all day."),
    "de": ("{ship} legte mit {count} Kisten an Kai {berth} an.", "Bei Flut verließ {ship} den Hafen."),
    "tr": ("{ship}, {count} sandıkla {berth} numaralı rıhtıma yanaştı.", "Sis yüzünden {ship} açıkta bekledi."),
    "ja": ("{ship}は{count}箱を積んで第{berth}埠頭に着いた。", "霧のため{ship}は港の外で待った。"),
    "ko": ("{ship}호가 상자 {count}개를 싣고 {berth}번 부두에 닿았다.", "안개 때문에 {ship}호는 항구 밖에서 기다렸다."),
    "ar": (
        "وصلت السفينة {ship} إلى الرصيف {berth} محملة بـ {count} صندوقا.",
        "انتظرت {ship} خارج الميناء بسبب الضباب.",
    ),
}
_SHIPS = ("Albatross", "Kestrel", "Marigold", "Northwind", "Petrel", "Tamarind")
_CARGO = ("tea", "timber", "salt", "paper", "copper", "lemons 🍋")


def sample_corpus() -> str:
    """Write the sample corpus, unless it is there already, and return its path."""
    folder = home.state_dir() / "harbour-logs"
    folder.mkdir(exist_ok=True)
    for split, rows in _SPLITS.items():
        if not (path := folder / f"{split}.jsonl").exists():
            _write(path, rows, random.Random(split))
    return str(folder)


def _write(path: Path, rows: int, chance: random.Random) -> None:
    lines = []
    for number in range(rows):
        language, ship = chance.choice(["en", "en", *_LOGS]), chance.choice(_SHIPS)
        text = " ".join(
            chance.choice(_LOGS[language]).format(ship=ship, berth=chance.randint(1, 12), count=chance.randint(20, 900))
            for _ in range(chance.randint(1, 8))
        )
        details = {"ship": ship, "cargo": chance.sample(_CARGO, chance.randint(1, 3))}
        row = {"id": number, "language": language, "text": text, "score": round(chance.random(), 3), "meta": details}
        lines.append(json.dumps(row, ensure_ascii=False) + "\n")
    partial = path.with_name(f".{path.name}.{uuid4().hex}")
    partial.write_text("".join(lines), encoding="utf-8", newline="")
    partial.replace(path)
