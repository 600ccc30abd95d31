"""Shuffling each split as a whole. Every row gets a seeded key, and rows are written in the order of their keys."""

from typing import ClassVar

import numpy as np

from corpusdock.steps.base import Keys, OrderStep, Seed
from corpusdock.steps.content_hash import mixed, seeded


class Shuffle(OrderStep, frozen=True):
    """Shuffle each split as a whole."""

    name: ClassVar[str] = "shuffle"
    holds_lock: ClassVar[bool] = False

    seed: Seed = 0

    def keys(self, ids: Keys) -> Keys:
        """Rows that share an id, as repeats do, are next to each other. Each gets a key of its own."""
        places = np.arange(len(ids), dtype=np.uint64)
        firsts = np.maximum.accumulate(places * (np.diff(ids, prepend=ids[:1]) != 0))
        return seeded(ids ^ mixed(places - firsts), self.seed, "shuffle")
