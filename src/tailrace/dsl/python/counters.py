"""Counters that user code raises."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tailrace.errors import UsageError

_amounts: ContextVar[Counter[str] | None] = ContextVar("counter amounts", default=None)


def count_up(name: str, amount: int = 1) -> None:
    """Add to a counter of the running flow, from inside a function given to `map`, `apply` or the like.

    Called outside a flow, as in a unit test of that function, it does nothing.
    """
    if not isinstance(name, str) or not isinstance(amount, int):
        raise UsageError(f"count_up takes a name and a whole number, not {name!r} and {amount!r}")
    if (amounts := _amounts.get()) is not None:
        amounts[name] += amount


@contextmanager
def counting(amounts: Counter[str]) -> Iterator[None]:
    token = _amounts.set(amounts)
    try:
        yield
    finally:
        _amounts.reset(token)


@contextmanager
def counting_if_successful() -> Iterator[None]:
    """Forget what the block counted if it raises, for work that will then be done again."""
    tentative = Counter[str]()
    with counting(tentative):
        yield
    for name, amount in tentative.items():
        count_up(name, amount)
