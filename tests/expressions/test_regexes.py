"""Regexes mean on both engines what they mean in Python, or are refused."""

import os
import random
import re

import pytest

import tailrace as tr
from tailrace import col
from tailrace.plan.regex import only_within_pieces
from tailrace.plan.types import TEXT, Fields
from tests.expressions.running import Fails, evaluate

s = col("s").str
ATOMS = [
    *"abé_ ,.",
    r"\w",
    r"\W",
    r"\d",
    r"\s",
    r"\S",
    "[ab]",
    "[^a]",
    r"[^\W\d]",
    r"[\W_]",
    "(?i:É)",
    r"(?a:\w)",
    "(?s:.)",
]
SHORTHANDS = [r"\w", r"\W", r"\s", r"\S", r"\d", r"\D"]
ANCHORS = [r"\b", r"\b", r"(?a:\b)", "^", r"\Z", "(?m:^)", "(?m:$)"]
PATTERNS = int(os.environ.get("TAILRACE_RANDOM_REGEXES", 25))


def random_regex(generator, depth=0):
    pieces = []
    for _ in range(generator.randint(1, 3)):
        chance = generator.random()
        if chance < 0.15:
            pieces.append(generator.choice(ANCHORS))
            continue
        piece = generator.choice(ATOMS)
        if chance > 0.7 and depth < 2:
            piece = f"({'|'.join(random_regex(generator, depth + 1) for _ in range(generator.randint(1, 2)))})"
        pieces.append(piece + generator.choice(["", "", "", "+", "*", "?", "+?", "{1,2}"]))
    return "".join(pieces)


def random_words(generator):
    """A regex between boundaries, which often starts or ends with a character of a word."""
    atoms = [r"\w", r"\w", r"\w", r"(\w+)", r"(?:a|é,?)", r"[^\W\d]", r"(\d)", r"[ ,]", "(?i:É)"]
    counts = ["", "", "+", "+", "*", "?", "+?", "{2,}", "{1,2}"]
    inner = "".join(generator.choice(atoms) + generator.choice(counts) for _ in range(generator.randint(1, 2)))
    return generator.choice([r"\b{}\b", r"\b{}\b", r"\b{}", r"{}\b"]).format(inner)


def pythons_pieces(regex, text, limit=None):
    matches = list(re.finditer(regex, text))[: limit and limit - 1]
    starts, ends = [0, *(match.end() for match in matches)], [*(match.start() for match in matches), None]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def uses_of(regex):
    """Each function with this regex, and the same in Python."""

    def groups(text):
        return (match := re.search(regex, text)) and (list(match.groups()) or [match[0]])

    return [
        (s.contains(regex), lambda text: bool(re.search(regex, text))),
        (s.fullmatch(regex), lambda text: bool(re.fullmatch(regex, text))),
        (s.groups(regex, strict=False), groups),
        (s.extract(regex, strict=False), lambda text: (groups(text) or [None])[0]),
        (s.extract(regex, 0, strict=False), lambda text: (match := re.search(regex, text)) and match[0]),
        (s.extract_all(regex), lambda text: [match[0] for match in re.finditer(regex, text)]),
        (s.replace(regex, r"<\g<0>>"), lambda text: re.sub(regex, r"<\g<0>>", text)),
        (s.replace(regex, "$", all=False), lambda text: re.sub(regex, "$", text, count=1)),
        (s.split(regex), lambda text: pythons_pieces(regex, text)),
        (s.split(regex, limit=2), lambda text: pythons_pieces(regex, text, 2)),
    ]


def is_accepted(expr):
    try:
        expr.bind(Fields({"s": TEXT}))
    except tr.PlanError:
        return False
    return True


@pytest.mark.parametrize("seed", range(0, PATTERNS, 25))
@pytest.mark.parametrize("make", [random_regex, random_words])
def test_random_regexes_match_as_in_python(engine, seed, make):
    generator = random.Random(seed)
    texts = [
        "",
        *("".join(generator.choices("aabbéÉ_ ,1٣\n\x1f\u2003𠀀😀", k=generator.randint(1, 7))) for _ in range(60)),
    ]
    regexes = [make(generator) for _ in range(25)]
    cases = [(regex, *use) for regex in regexes for use in generator.sample(uses_of(regex), 4) if is_accepted(use[0])]
    assert len(cases) > 40
    results = evaluate(engine, [expr for _, expr, _ in cases], {"s": str}, [(text,) for text in texts])
    wrong = [
        (regex, text, value, python(text))
        for (regex, _, python), values in zip(cases, results, strict=True)
        for text, value in zip(texts, values, strict=True)
        if value != python(text)
    ]
    assert wrong == []


def test_a_letter_of_two_utf16_units_belongs_to_its_word(engine):
    regexes, texts = [r"\b77", r"𠀀\b", r".\b.", r"(?a)\b77"], ["𠀀77", "😀77", "𠀀 ", "𠀀𠀀"]
    results = evaluate(engine, [s.contains(regex) for regex in regexes], {"s": str}, list(zip(texts)))
    assert results == [[bool(re.search(regex, text)) for text in texts] for regex in regexes]


def test_random_classes_hold_what_pythons_do(engine):
    generator = random.Random(0)
    edges = [0, 9, 45, 47, 65, 94, 127, 128, 181, 254, 255, 256, 257, 0x430, 0x2003, 0xD7FF, 0xE000, 0x20000, 0x10FFFF]
    codes = {*range(1, 300), *(edge + step for edge in edges[1:-1] for step in (-1, 0, 1)), edges[-1]}
    text = "".join(chr(code) for code in sorted(codes - {0xD800, 0xDFFF}))

    def member():
        low, high = (f"\\U{code:08x}" for code in sorted(generator.choices(edges, k=2)))
        return generator.choice([low, low, f"{low}-{high}", f"{low}-{high}", generator.choice(SHORTHANDS)])

    classes = [f"[{generator.choice(['', '^'])}{''.join(member() for _ in range(1 + n % 4))}]" for n in range(60)]
    regexes = [*SHORTHANDS, *classes]
    results = evaluate(engine, [s.replace(regex, "") for regex in regexes], {"s": str}, [(text,)])
    assert [regex for regex, [left] in zip(regexes, results, strict=True) if left != re.sub(regex, "", text)] == []


def test_splitting_at_a_set_of_characters_with_a_limit(engine):
    generator = random.Random(0)
    texts = [
        "",
        *("".join(generator.choices("aaéÉ  ,,\n\u2003\x1f😀", k=generator.randint(1, 12))) for _ in range(200)),
    ]
    sets = [r"\s", r"\W", r"[^\W,]", "[ ,]", "(?i:é)", ".", "(?s:.)", "\n", "é", "😀"]
    cases = [(each + count, limit) for each in sets for count in ("", "+", "+?") for limit in (1, 2, 3, 5, None)]
    splits = [s.split(regex, limit=limit) for regex, limit in cases]
    results = evaluate(engine, splits, {"s": str}, [(None,), *((text,) for text in texts)])
    for (regex, limit), values in zip(cases, results, strict=True):
        assert list(values) == [None, *(pythons_pieces(regex, text, limit) for text in texts)], (regex, limit)


def test_a_repeated_group_holds_its_last_round_after_backtracking(engine):
    regexes = [r"(\d){1,2}\d", r"(\d)*\d", r"(?:(\d)(\d))+\d", r"((\d){2})*?3", r"(1){1}x|1", r"(?:(\d)()){0,3}2"]
    texts = ["1", "12", "123", "1234", "12345" * 2000]
    results = evaluate(engine, [s.groups(regex, strict=False) for regex in regexes], {"s": str}, list(zip(texts)))
    assert results == [[(m := re.search(regex, text)) and list(m.groups()) for text in texts] for regex in regexes]


def test_a_log_line_gives_more_than_nine_groups(engine):
    regex = r'(\d+)\.(\d+)\.(\d+)\.(\d+) \[(\d+)/(\w+)/(\d+)\] "(?P<method>\w+) (\S+)" (\d+)(?: (\d*))?'
    lines = ['1.2.3.4 [01/Sep/2007] "GET /é" 200 ', '1.2.3.4 [01/Sep/2007] "GET /" 200', "junk"]
    exprs = [s.groups(regex), s.extract(regex, "method"), s.extract(regex, 11, strict=False)]
    groups, method, last = evaluate(engine, exprs, {"s": str}, [(line,) for line in lines])
    failure = Fails(f'"junk" does not match the regex "{regex}"')
    assert groups == [*(list(re.match(regex, line).groups()) for line in lines[:2]), failure]
    assert method == ["GET", "GET", failure]
    assert last == ["", None, None]


def test_the_largest_regex_accepted_runs():
    assert s.fullmatch(r"\w{1,370}").evaluate(s="é" * 370) is True


def test_a_compiled_regex_keeps_its_flags():
    assert s.contains(re.compile("^ b # the second line", re.I | re.M | re.X)).evaluate(s="a\nB") is True


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (s.contains("a(?=b)"), "lookahead"),
        (s.contains("(?<!a)b"), "lookbehind"),
        (s.contains(r"(a)\1"), "backreferences"),
        (s.contains("a++"), "possessive"),
        (s.contains("(?>a)"), "atomic"),
        (s.contains("(?<n>a)"), "not valid"),
        (s.contains("(a"), "missing \\)"),
        (s.contains("[[:alpha:]]"), "POSIX"),
        (s.contains(r"\p{Cyrilic}"), 'Did you mean "Cyrillic"'),
        (s.contains(r"a\B"), r"\\B"),
        (s.contains(r"(?m)^a\b"), r"With \(\?a\)"),
        (s.contains(r"\w{600}"), "too large"),
        (s.split(r"\W+", limit=1000), "too large"),
        (s.contains("(a*)*"), "repeats a part that can match empty"),
        (s.contains("(a{100}){11}"), "1000 at most"),
        (s.contains("(" * 60 + "a" + ")" * 60), "50 levels"),
        (s.contains("(" * 5000 + "a" + ")" * 5000), "50 levels"),
        (s.replace("a*", "-"), "can match empty"),
        (s.split(r"\d*"), "can match empty"),
        (s.extract_all("a?"), "can match empty"),
        (s.replace("(a)", r"\2"), "has no group 2"),
        (s.replace("a", r"\q"), "bad escape"),
        (s.extract("(a)", "name"), "has no group 'name'"),
        (s.split(",", limit=0), "from 1 to 1000"),
    ],
)
def test_what_an_engine_cannot_do_alike_is_refused(expr, message):
    with pytest.raises(tr.PlanError, match=rf"test_regexes.py:\d+: select: .*{message}"):
        tr.table([{"s": "a"}]).select(x=expr)


@pytest.mark.parametrize(
    ("regex", "within"),
    [
        (r"[\p{L}\p{M}\p{N}]+", True),
        (r"\S+", True),
        (r"\w+'s", True),
        ("a.b", False),
        ("^a", False),
        (r"a\b", True),
        (r"a$", False),
        (r"\W", False),
        ("[^,]+", False),
    ],
)
def test_regexes_that_stay_within_pieces(regex, within):
    assert all(only_within_pieces(regex, separator) for separator in " \t\n") is within
