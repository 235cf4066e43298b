"""A changed bit in a compressed file that Tailrace wrote never changes a row unnoticed."""

import random
from contextlib import suppress

import pytest

import tailrace as tr
from tests.formats.helpers import copy, scan

FIELDS = {"n": int, "s": str}


@pytest.mark.parametrize(
    ("name", "scheme"),
    [
        *((f"a.csv.{codec}", tr.Delimited(FIELDS)) for codec in ("gz", "bz2", "zst")),
        ("a.avro", tr.Avro(codec="zstandard")),
    ],
)
def test_a_flipped_bit_fails_the_read_or_changes_nothing(tmp_path, name, scheme):
    dice, path = random.Random(0), tmp_path / name
    rows = [(n, dice.randbytes(8).hex()) for n in range(2000)]
    copy(tr.table(rows, FIELDS), path, "local", scheme)
    whole = path.read_bytes()
    for _ in range(20):
        damaged = bytearray(whole)
        damaged[dice.randrange(1000, len(whole) - 100)] ^= 1 << dice.randrange(8)
        path.write_bytes(damaged)
        with suppress(tr.SourceError):
            assert scan(path, scheme) == (rows, [])
