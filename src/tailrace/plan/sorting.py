"""A sort key that code below the pipes can make, such as a scheme whose schema declares an order."""

from collections.abc import Callable

from tailrace.frozen import frozen
from tailrace.plan.expressions import Expression
from tailrace.plan.types import Fields


@frozen
class ComputedKey:
    """Accepted wherever a pipe takes an order. `bind` builds the value from the pipe's fields."""

    bind: Callable[[Fields], Expression]
    descending: bool = False
