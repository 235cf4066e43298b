"""The groups of a regex's first match. Neither engine tells an unused group, or no match, from empty text."""

from collections.abc import Collection

from tailrace.plan.functions.matching import SEPARATOR, SKIP, for_first_match, regex_of, run
from tailrace.plan.functions.spelling import item_at, list_of, mapped
from tailrace.plan.functions.table import Site
from tailrace.plan.regex.boundaries import BOUNDARY
from tailrace.plan.regex.syntax import Regex, certain_groups, solid_groups, walk
from tailrace.plan.regex.writing import Java


def all_groups(site: Site) -> str:
    regex = for_first_match(site, regex_of(site))
    return _captures(site, regex, list(range(1, regex.groups + 1)) or [0])


def one_group(site: Site) -> str:
    regex, number = _with_wanted_group(site)
    if not _is_filled(regex, number):
        return item_at(site, _captures(site, regex, [number]), 1)
    found = run(site, regex, lambda text, pattern: f"regexp_extract({text}, {site.constant(pattern)}, 1)", [number])
    return "CASE WHEN {0} <> '' THEN {0} END".format(site.share(found))


def lacks_match(site: Site) -> str:
    regex, number = _with_wanted_group(site)
    found = site.fill("{value}") if _is_filled(regex, number) else _captures(site, regex, [number])
    return f"{found} IS NULL AND {site[0]} IS NOT NULL"


def _with_wanted_group(site: Site) -> tuple[Regex, int]:
    regex = regex_of(site)
    return for_first_match(site, regex), regex.group(site.options[1])


def _is_filled(regex: Regex, number: int) -> bool:
    """Whether empty text for a group can only mean no match, so that the engines' own, quicker extraction will do."""
    return number in solid_groups(regex.root) & certain_groups(regex.root) and BOUNDARY not in walk(regex.root)


def _captures(site: Site, regex: Regex, numbers: list[int]) -> str:
    """A list of these groups of a regex `for_first_match`; null if there is no match."""
    if site.spark:
        return site.share(_captures_on_spark(site, regex, numbers))
    names = list_of(site, [f"'g{number}'" for number in numbers])
    certain, solid = certain_groups(regex.root), solid_groups(regex.root)
    filled = next((number for number in numbers if number in certain & solid), None)

    def listed(match: str, unused: Collection[int] = ()) -> str:
        texts = {number: f"{match}['g{number}']" for number in numbers}
        return list_of(site, [f"nullif({text}, '')" if number in unused else text for number, text in texts.items()])

    def of_all_matches(text: str, pattern: str) -> str:
        """Only this way tells an unused group from empty text."""
        return item_at(site, mapped(site, f"regexp_extract_all({text}, {site.constant(pattern)}, {names})", listed), 1)

    def of_first_match(text: str, pattern: str) -> str:
        def if_found(match: str) -> str:
            found = f"regexp_matches({text}, {regex_sql})" if filled is None else f"{match}['g{filled}'] <> ''"
            return f"CASE WHEN {found} THEN {listed(match, solid - certain)} END"

        regex_sql = site.constant(pattern)
        match = list_of(site, [f"regexp_extract({text}, {regex_sql}, {names})"])
        return item_at(site, mapped(site, match, if_found), 1)

    first = of_first_match if set(numbers) <= certain | solid else of_all_matches
    return site.share(run(site, regex, first, numbers))


def _captures_on_spark(site: Site, regex: Regex, numbers: list[int]) -> str:
    # Spark extracts one group a run. One replacement lays them all out, unless the text holds the separator.
    pattern, places = Java(numbers).write(regex.root), range(1, len(numbers) + 1)
    layout = site.constant(SEPARATOR.join(["", *(f"${place}" for place in places), ""]))
    separator, plain = site.constant(SEPARATOR), site.constant(pattern)
    at_once = f"split(regexp_replace({site[0]}, {site.constant(pattern + '(?s:.*)')}, {layout}), {separator}, -1)"
    singly = list_of(site, ["''", *(f"regexp_extract({site[0]}, {plain}, {place})" for place in places)])
    pieces = site.share(
        f"CASE WHEN NOT contains({site[0]}, {separator}) THEN {at_once}"
        f" WHEN regexp_like({site[0]}, {plain}) THEN {singly} END"
    )
    groups = [
        _if_used(site, regex, number, item_at(site, pieces, place + 1))
        for place, number in zip(places, numbers, strict=True)
    ]
    return f"CASE WHEN array_size({pieces}) > 1 THEN {list_of(site, groups)} END"


def _if_used(site: Site, regex: Regex, number: int, text: str) -> str:
    """Spark gives empty text for a group that took no part in the match."""
    if number in certain_groups(regex.root):
        return text
    if number in solid_groups(regex.root):
        return f"nullif({text}, '')"
    used = site.constant(rf"\A(?>{SKIP}{Java(witnessed=number).write(regex.root)})\1")
    return f"CASE WHEN {text} <> '' OR regexp_like({site[0]}, {used}) THEN {text} END"
