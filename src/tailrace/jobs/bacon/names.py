"""Finding an actor from a name as people type it."""

import difflib
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence

import tailrace as tr
from tailrace import col

CLEAR_LEAD = 5  # a namesake is the clear match with this many times the credits of the next
MOST_OFFERED = 8

MARK = re.compile(r"\((\w+)\)\s*$")  # what tells namesakes apart: (II), or (nm0000102)


def find_actors(credits: tr.Pipe, names: Sequence[str]) -> dict[str, str]:
    """Each name as the credits spell it. A name that is unknown or unclear is an error that lists candidates."""
    similar = credits.filter(col("actor").is_in(names) | col("actor").str.contains(_rough_pattern(names)))
    counts = {row["actor"]: row["credits"] for row in similar.group_by("actor").agg(credits=tr.count()).rows()}
    found = {name: name if name in counts else _clear_match(name, counts) for name in names}
    for name, actor in found.items():
        if actor != name:
            print(f'Taking "{name}" to mean "{actor}".', file=sys.stderr)
    return found


def _rough_pattern(names: Sequence[str]) -> str:
    """Matches a name with a word that starts as one of these does, give or take accents."""
    starts = {word if re.fullmatch(r"nm\d+", word) else word[:3] for name in names for word in _words(name)}
    loose = ("".join(f"[{letter}\u00c0-\u024f]" for letter in start) for start in sorted(starts))
    return f"(?i)(?:^|[ ,('-])(?:{'|'.join(loose) or '$'})"


def _clear_match(name: str, counts: Mapping[str, int]) -> str:
    wanted, mark = _words(name), _mark(name)
    words = {actor: _words(actor) for actor in sorted(counts, key=lambda actor: (-counts[actor], actor))}
    namesakes = (
        [actor for actor in words if words[actor] == wanted or [_mark(actor)] == wanted]
        or [actor for actor in words if sorted(words[actor]) == sorted(wanted)]
    )  # fmt: skip
    match [actor for actor in namesakes if mark in ("", _mark(actor))]:
        case [only]:
            return only
        case [first, second, *_] if counts[first] >= CLEAR_LEAD * counts[second]:
            return first
        case [_, *_] as several:
            raise tr.TailraceError(
                f'"{name}" could be any of {len(several)} actors. Name one:{_offer(several, counts)}'
            )
    spellings = {actor: " ".join(its_words) for actor, its_words in words.items()}
    closest = difflib.get_close_matches(" ".join(wanted), set(spellings.values()), MOST_OFFERED, cutoff=0.7)
    if near := [actor for spelling in closest for actor in spellings if spellings[actor] == spelling]:
        raise tr.TailraceError(f'no actor "{name}". Near names:{_offer(near, counts)}')
    raise tr.TailraceError(f'no actor "{name}", nor any near name. Check --actor, --to, --format and --encoding')


def _words(name: str) -> list[str]:
    """The words of a name in spoken order, without case, accents or mark: "Cruz, Penélope (I)" is penelope, cruz."""
    family, _, given = MARK.sub("", name).partition(",")
    letters = unicodedata.normalize("NFKD", f"{given} {family}").casefold()
    return re.findall(r"\w+", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def _mark(name: str) -> str:
    found = MARK.search(name)
    return found[1].casefold() if found else ""


def _offer(actors: Sequence[str], counts: Mapping[str, int]) -> str:
    return "".join(
        f"\n  {actor}  ({counts[actor]:,} credit{'s' * (counts[actor] != 1)})" for actor in actors[:MOST_OFFERED]
    )
