"""The one way to declare a kernel.

A kernel takes NumPy arrays and numbers, and returns nothing, an integer or a tuple of integers. It allocates nothing
and runs without the GIL. It compiles once for each combination of argument types, so callers keep those fixed.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

HELPERS: set[Callable[..., Any]] = set()


def kernel[F: Callable[..., Any]](function: F) -> F:
    return cast(F, Kernel(function))


def helper[F: Callable[..., Any]](function: F) -> F:
    """Let kernels call a function, which is inlined in them."""
    HELPERS.add(function)
    return function


class Kernel:
    """A function that runs as machine code. Nothing is imported for that before its first call."""

    def __init__(self, plain: Callable[..., Any]) -> None:
        self.plain = plain

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(arguments)

    @cached_property
    def _compiled(self) -> Callable[[tuple[Any, ...]], Any]:
        from tailrace.kernels.calling import Compiled

        return Compiled(self.plain)
