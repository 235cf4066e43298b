"""`@frozen`: a frozen dataclass at half the cost to define. A run defines a hundred before it reads a row.

Only `__init__` is generated. It is the type checker that refuses assignments, so public classes use `@dataclass`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, dataclass_transform, overload


@overload
def frozen[T](cls: type[T]) -> type[T]: ...
@overload
def frozen[T](*, eq: bool) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, *, eq: bool = True) -> Any:
    if cls is None:
        return partial(frozen, eq=eq)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work out a signature for it
    dataclass(cls, repr=False, eq=False)
    if cls.__repr__ is object.__repr__:
        cls.__repr__ = _repr
    if eq:
        key = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))
        cls.__eq__ = lambda self, other: type(other) is type(self) and key(self) == key(other)
        cls.__hash__ = lambda self: hash(key(self))
    return cls


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__name__}({', '.join(shown)})"
