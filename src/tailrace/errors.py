"""Every error that Tailrace raises, and the wording that they share."""

from collections.abc import Iterable

_NAMES_SHOWN = 30


class TailraceError(Exception):
    """The base of every error that Tailrace raises."""


class PlanError(TailraceError):
    """A pipe, flow or scheme cannot be built as written."""

    located = False  # whether the message already starts with the user's file and line


class UsageError(TailraceError):
    """A command line or a setting is wrong."""


class RowError(TailraceError):
    """A row could not be read or computed, and no trap took it."""


class SourceError(TailraceError):
    """An input is missing, unfinished or damaged."""


class OutputError(TailraceError):
    """An output cannot be written or replaced."""


class EngineError(TailraceError):
    """An engine cannot start, or failed for a reason other than a row."""


def suggestion(name: str, known: Iterable[str], closeness: float = 0.6) -> str:
    """Return ` Did you mean "x"?` for the nearest known name, or nothing if none is near."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=closeness)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def listing(names: Iterable[str]) -> str:
    """Join names for a message, cutting a long list short."""
    every = list(names)
    shown = ", ".join(every[:_NAMES_SHOWN]) or "none"
    hidden = len(every) - _NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown
