"""Regex functions. The regex is the first option, in Python's syntax."""

import re
from dataclasses import replace
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.captures import all_groups, lacks_match, one_group
from tailrace.plan.functions.matching import SKIP, for_first_match, regex_of, run
from tailrace.plan.functions.signatures import takes
from tailrace.plan.functions.splitting import split
from tailrace.plan.functions.table import Failure, Function, Site
from tailrace.plan.regex.syntax import Anchor, Group, Regex, Series, can_be_empty, parse, require_compilable, walk
from tailrace.plan.regex.writing import MarkedRe2

_TEST = takes(t.TEXT, gives=t.BOOL)
_TEXT = takes(t.TEXT, gives=t.TEXT)
_TEXTS = takes(t.TEXT, gives=t.List(t.TEXT))


def _check(call: Call) -> Regex:
    regex = parse(call.options[0])
    require_compilable(regex)
    anchors = ",".join(node.kind for node in walk(regex.root) if isinstance(node, Anchor))
    if "boundary" in anchors.split(","):
        MarkedRe2().write(regex.root)
        if re.search("line|ascii|boundary.*start|end.*boundary", anchors):  # these would trip over the marks
            raise PlanError(
                rf'in the regex "{regex.source}", \b must come after any ^ and before any $, and cannot go with (?m). '
                "With (?a), which keeps to ASCII letters, it can go anywhere"
            )
    return regex


def _check_solid(call: Call) -> None:
    if can_be_empty(_check(call).root):
        raise PlanError(
            f'the regex "{call.options[0]}" can match empty text, where the engines differ. Write + for *, '
            "or otherwise make it match at least one character"
        )


def _search(site: Site, regex: Regex) -> str:
    if regex.literal:
        return f"contains({site[0]}, {site.constant(regex.literal)})"
    name = "regexp_like" if site.spark else "regexp_matches"
    return run(site, for_first_match(site, regex), lambda text, pattern: f"{name}({text}, {site.constant(pattern)})")


def _full_match(site: Site) -> str:
    regex = regex_of(site)
    return _search(site, replace(regex, root=Series((Anchor("start"), regex.root, Anchor("end")))))


def _extract_all(site: Site) -> str:
    return run(site, regex_of(site), lambda text, pattern: f"regexp_extract_all({text}, {site.constant(pattern)}, 0)")


def _template(regex: Regex, replacement: Any) -> list[str | int]:
    """A replacement's text and the numbers of the groups in it, as Python reads them."""
    if not isinstance(replacement, str):
        raise PlanError(
            f"a replacement must be text that is known when the pipe is built, not {type(replacement).__name__}"
        )
    pieces: list[str | int] = []
    for token in re.finditer(r"(?s)\\g<([^>]*)>|\\(?:0[0-7]{0,2}|[0-7]{3})|\\([0-9]{1,2})|\\.?|[^\\]+", replacement):
        if (key := token[1] or token[2]) is not None:
            pieces.append(regex.group(int(key) if key.isdecimal() else key))
            continue
        try:
            pieces.append(re.sub("", token[0], ""))
        except re.error as error:
            raise PlanError(f'the replacement "{replacement}" is not valid: {error.msg}') from None
    if len({piece for piece in pieces if isinstance(piece, int)}) > 9:
        raise PlanError("a replacement may use 9 groups at most")
    return pieces


def _check_replace(call: Call) -> None:
    regex, (_, replacement, everywhere) = _check(call), call.options
    anchored = isinstance(regex.root, Series) and regex.root.items[:1] == (Anchor("start"),)
    if _template(regex, replacement) and everywhere and not anchored:
        _check_solid(call)


def _replace(site: Site) -> str:
    regex, everywhere = regex_of(site), site.options[2]
    pieces = _template(regex, site.options[1])
    if regex.literal and everywhere and all(isinstance(piece, str) for piece in pieces):
        return f"replace({site[0]}, {site.constant(regex.literal)}, {site.constant(''.join(map(str, pieces)))})"
    used = sorted({piece for piece in pieces if isinstance(piece, int)})
    skipping = site.spark and not everywhere  # Spark replaces every match, but only one can start at the start
    special, sigil = (r"[\\$0-9]", "$") if site.spark else (r"\\", "\\")
    written = "$1" * skipping + "".join(
        re.sub(special, r"\\\g<0>", piece) if isinstance(piece, str) else f"{sigil}{used.index(piece) + 1 + skipping}"
        for piece in pieces
    )

    def substitute(text: str, pattern: str) -> str:
        pattern = rf"\A({SKIP}){pattern}" if skipping else pattern
        flags = ", 'g'" if everywhere and not site.spark else ""
        return f"regexp_replace({text}, {site.constant(pattern)}, {site.constant(written)}{flags})"

    return run(site, replace(regex, root=Group(regex.root, 0)), substitute, used)


def _check_split(call: Call) -> None:
    _check_solid(call)
    limit = call.options[1]
    if limit is not None and (not isinstance(limit, int) or not 1 <= limit <= 1000):
        raise PlanError(f"the limit is a number of pieces from 1 to 1000, not {limit!r}")
    require_compilable(parse(call.options[0]), copies=limit or 1)


def _no_match(call: Call) -> list[str | int]:
    return [0, f' does not match the regex "{call.options[0]}"']


ROWS = [
    Function(
        "contains_regex",
        _TEST,
        "s.str.contains(regex)",
        "Whether it matches anywhere.",
        lambda site: _search(site, regex_of(site)),
        check=_check,
    ),
    Function(
        "full_match", _TEST, "s.str.fullmatch(regex)", "Whether it matches the whole text.", _full_match, check=_check
    ),
    Function(
        "extract",
        _TEXT,
        "s.str.extract(regex, group)",
        "One group of the first match, by number or name: by default the first, or the whole match if there is none.",
        one_group,
        fails=Failure("nothing matches", _no_match, lacks_match),
        check=lambda call: _check(call).group(call.options[1]),
    ),
    Function(
        "groups",
        _TEXTS,
        "s.str.groups(regex)",
        "The groups of the first match, or the whole match if there are none. An unused group is null.",
        all_groups,
        fails=Failure("nothing matches", _no_match),
        check=_check,
    ),
    Function(
        "extract_all",
        _TEXTS,
        "s.str.extract_all(regex)",
        "Every whole match. `count_matches` gives their number.",
        _extract_all,
        check=_check_solid,
    ),
    Function(
        "replace_regex",
        _TEXT,
        "s.str.replace(regex, replacement, all)",
        r"Every match, or the first. `\1` and `\g<name>` stand for groups.",
        _replace,
        check=_check_replace,
    ),
    Function(
        "split",
        _TEXTS,
        "s.str.split(regex, limit)",
        "Empty pieces are kept. With a limit on their number, the last keeps the remainder.",
        split,
        check=_check_split,
    ),
]
