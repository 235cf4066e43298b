"""A sort key that code below the pipes can make, such as a scheme whose schema declares an order."""

from collections.abc import Callable
from dataclasses import dataclass

from tailrace.plan.expressions import Expression
from tailrace.plan.types import Fields


@dataclass(frozen=True)
class ComputedKey:
    """Accepted wherever a pipe takes an order. `bind` builds the value from the pipe's fields."""

    bind: Callable[[Fields], Expression]
    descending: bool = False
