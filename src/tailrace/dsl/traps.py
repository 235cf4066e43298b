"""Traps as users name them."""

import os
from dataclasses import replace

from tailrace.dsl.arguments import require_count
from tailrace.errors import PlanError
from tailrace.plan.steps import Trap, building

type TrapLike = str | os.PathLike[str] | Trap


def as_trap(trap: TrapLike | None) -> Trap | None:
    if trap is None:
        return None
    from tailrace.storage.files import absolute

    with building("trap"):
        named = trap if isinstance(trap, Trap) else Trap(trap)  # type: ignore[arg-type]
        if not isinstance(named.path, str | os.PathLike):
            raise PlanError(f"a trap is the path of a JSON lines file, not {named.path!r}")
        if named.limit is not None:
            require_count("limit", named.limit)
        return replace(named, path=absolute(named.path), label=named.label or os.fspath(named.path))
