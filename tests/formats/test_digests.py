import hashlib
import random

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from corpusdock.formats.bytes.digests import sha256_of_each


def check(values, start=0):
    found = sha256_of_each(pa.array(values, pa.large_binary())[start:])
    assert list(map(bytes, found)) == [hashlib.sha256(value).digest() for value in values[start:]]


@given(st.lists(st.binary(max_size=200), max_size=40), st.integers(0, 5))
def test_any_slice_agrees_with_hashlib(values, start):
    check(values, min(start, len(values)))


def test_many_values_of_very_unlike_lengths():
    chance = random.Random(0)
    check([chance.randbytes(int(chance.paretovariate(0.8)) % 300_000 * 7 + n % 130) for n in range(9000)], 3)
    check([b""] * 5000)
