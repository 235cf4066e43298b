import random

import numpy as np
import pyarrow as pa
import pytest

from tailrace.kernels import interning
from tailrace.kernels.interning import ABSENT, Interner


def random_text(rng):
    return "".join(rng.choices("a\0é", k=rng.choice([0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 40])))


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (pa.string(), random_text),
        (pa.int64(), lambda rng: rng.randrange(-3000, 3000) << 40),
        (pa.int32(), lambda rng: rng.randrange(5000)),
    ],
)
def test_codes_follow_first_appearance(kind, make):
    rng, interner, expected = random.Random(0), Interner(kind), {}
    for size in (0, 1, 127, 128, 129, 5000, 20_000):
        keys = [
            key for _ in range(size) for key in [None if rng.random() < 0.02 else make(rng)] * rng.choice([1, 1, 3])
        ]
        batch = pa.array([make(rng), *keys], kind).slice(1)
        assert interner.find(batch).tolist() == [expected.get(key, ABSENT) for key in keys]
        codes = [ABSENT if key is None else expected.setdefault(key, len(expected)) for key in keys]
        assert interner.add(batch).tolist() == codes
    assert interner.keys().to_pylist() == list(expected)


def test_keys_with_equal_hashes_stay_apart():
    count = 400_000  # enough for some of 32-bit hashes to collide
    interner = Interner(pa.string())
    keys = pa.array(np.random.default_rng(0).permutation(count) * 7919 + 10**11).cast(pa.string())
    assert np.array_equal(interner.add(keys), np.arange(count))
    tags = interner._slots[interner._slots != 0] >> np.uint64(32)
    assert len(np.unique(tags)) < count


def test_too_many_keys_are_refused(monkeypatch):
    monkeypatch.setattr(interning, "MAX_KEYS", 2)
    with pytest.raises(OverflowError):
        Interner(pa.int64()).add(pa.array([1, 2, 3]))
