"""The one way to declare a kernel.

A kernel compiles once for each combination of argument types, so callers keep those fixed. Allocate arrays with NumPy
and pass them in: that compiles faster, and NumPy asks for huge pages.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function on its first call and cache it: beside its source, or else in the user's cache folder."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither place can be written
        dispatcher._cache = _QuickCache(function)
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """Declare a function that only kernels call. It is inlined, and it neither allocates nor returns an array."""
    # Without Numba's runtime, a call does not count references to its arrays, which would cost more than the call.
    return cast(F, numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that loading a kernel does not first load the compiler, which takes most of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the run pauses. Loading from the cache raises no event."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("tailrace."):
            self.announced = True
            print("tailrace: compiling kernels, which takes a few seconds the first time", file=sys.stderr)

    def on_end(self, ended: Any) -> None: ...


event.register("numba:compile", _Announcer())
