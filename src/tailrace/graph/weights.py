"""Weights as whole numbers, whose sums do not depend on the order of the rows."""

import math

from tailrace.plan import types as t
from tailrace.plan.types import Type

LARGEST_TOTAL = 2**61  # every edge counts at both its ends, and rounding may add to it
_EXACT_IN_A_FLOAT = 2**50


def whole_scale(kind: Type | None, largest: float, count: int) -> float | None:
    """The factor by which to multiply weights before rounding them, or None if they can be summed as they are."""
    bound = float(largest) * count
    if kind is None or not bound or (kind in t.INTEGERS and bound < LARGEST_TOTAL):
        return None
    if isinstance(kind, t.Decimal):
        unit = 10.0**kind.scale
        if largest * unit < _EXACT_IN_A_FLOAT and bound * unit < LARGEST_TOTAL:
            return unit
    # A power of two changes no digit, so only what lies below the last of the 61 bits is lost.
    return 2.0 ** min(LARGEST_TOTAL.bit_length() - 1 - math.frexp(largest)[1] - count.bit_length(), 1000)
