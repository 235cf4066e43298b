"""Small tools that the rows of the table share."""

from collections.abc import Callable, Collection

from tailrace.errors import PlanError, listing
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.literals import constant_of
from tailrace.plan.functions.table import Failure, Site

INFINITY = "CAST('inf' AS DOUBLE)"
LONGEST = 2**30 - 1  # stands for any greater position or length: two of them add up within 32 bits


def clamped(site: Site, position: int, low: int, high: int) -> str:
    """An integer argument brought within bounds, in the 32 bits that the engines want for positions."""
    if (value := constant_of(site.call.arguments[position])) is not None:
        return site.constant(max(low, min(value, high)), t.INT32)
    number = site[position]
    return site.share(
        f"CAST(CASE WHEN {number} < {low} THEN {low} WHEN {number} > {high} THEN {high} ELSE {number} END AS INTEGER)"
    )


def literal_within(position: int, low: float, high: float = float("inf")) -> Callable[[Call], bool]:
    """A test that an argument is absent, or is a literal between the bounds."""

    def test(call: Call) -> bool:
        if position >= len(call.arguments):
            return True
        value = constant_of(call.arguments[position])
        return value is not None and low <= value <= high

    return test


def negative_length(position: int) -> Failure:
    return Failure(
        "the length is negative", f"a length is negative: {{{position}}}", unless=literal_within(position, 0)
    )


def window(site: Site, size: str, start: str) -> tuple[str, str]:
    """Where a slice of `size` items begins, from 1, and its length, which is null if it was negative.

    `start` counts from 0, or from the end if it is negative. The length is the third argument, if there is one.
    """
    if (constant_of(site.call.arguments[1]) or 0) < 0 or constant_of(site.call.arguments[1]) is None:
        start = f"CASE WHEN {start} < 0 THEN greatest({size} + {start}, 0) ELSE {start} END"
    begin = site.share(f"CAST({start} + 1 AS INTEGER)")
    return begin, length_of(site, 2) if len(site.arguments) > 2 else str(LONGEST)


def length_of(site: Site, position: int) -> str:
    length = clamped(site, position, -1, LONGEST)
    return length if literal_within(position, 0)(site.call) else site.share(f"nullif({length}, -1)")


def without_negative_zero(site: Site, sql: str, kind: t.Type) -> str:
    """The engines choose differently between 0.0 and -0.0, which compare equal."""
    return f"{sql} + {site.constant(0.0, kind)}" if kind in t.FLOATS else sql


def mapped(site: Site, items: str, body: Callable[[str], str]) -> str:
    return f"{'transform' if site.spark else 'list_transform'}({items}, {site.function_of(body)})"


def filtered(site: Site, items: str, test: Callable[[str], str]) -> str:
    return f"filter({items}, {site.function_of(test)})"


def size_of(site: Site, items: str) -> str:
    return f"array_size({items})" if site.spark else f"len({items})"


def list_of(site: Site, items: Collection[str]) -> str:
    return f"{'array' if site.spark else 'list_value'}({', '.join(items)})"


def item_at(site: Site, items: str, place: int | str) -> str:
    """The item at a place, from 1 or from the end; null if there is none."""
    return f"{'try_element_at' if site.spark else 'list_extract'}({items}, {place})"


def one_of(what: str, choices: Collection[str]) -> Callable[[Call], None]:
    """A check of a call's first option."""

    def check(call: Call) -> None:
        if call.options[0] not in choices:
            raise PlanError(f"the {what} is one of {listing(choices)}, not {call.options[0]!r}")

    return check


def require_text(what: str, value: object) -> None:
    if not isinstance(value, str):
        raise PlanError(f"{what} must be text that is known when the pipe is built, not {type(value).__name__}")
