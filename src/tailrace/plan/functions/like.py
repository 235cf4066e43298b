"""SQL's LIKE."""

import re
from collections.abc import Sequence

from tailrace.errors import PlanError
from tailrace.plan.functions.spelling import require_text
from tailrace.plan.functions.table import Site


def pieces_of(pattern: str, escape: str | None) -> list[str]:
    """The pattern's characters; one that was escaped comes with its escape."""
    require_text("a LIKE pattern", pattern)
    pieces = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern)
    if escape in pieces:
        raise PlanError(f"the LIKE pattern {pattern!r} ends with its escape character")
    return pieces


def like(site: Site) -> str:
    pieces = pieces_of(*site.options)
    if site.spark and (regex := _without_backtracking(pieces)):
        return f"regexp_like({site[0]}, {site.constant(regex)})"
    if not site.spark and all(len(piece) == 1 for piece in pieces):
        return f"{site[0]} LIKE {site.constant(''.join(pieces))}"  # DuckDB speeds up only a LIKE with no ESCAPE
    escaped = ("!" + piece[-1] if piece[-1] == "!" or piece[1:] in ("%", "_") else piece[-1] for piece in pieces)
    return f"{site[0]} LIKE {site.constant(''.join(escaped))} ESCAPE '!'"


def _without_backtracking(pieces: Sequence[str]) -> str | None:
    """After two `%`, Spark would try each place of one run with each of the next. The first is as good as any."""
    regexes = (piece if piece == "%" else "." if piece == "_" else f"\\x{{{ord(piece[-1]):x}}}" for piece in pieces)
    first, *later = "".join(regexes).split("%")
    if sum(map(bool, later)) < 2:
        return None
    return rf"(?s)\A{first}{''.join(f'(?>.*?{run})' for run in later[:-1])}.*{later[-1]}\z"
