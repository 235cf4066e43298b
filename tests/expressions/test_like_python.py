"""Where we promise Python's meaning, Python is the judge."""

import datetime as dt
import math
import operator
import random
import re
import sys
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import product
from zoneinfo import ZoneInfo

import pytest

from tailrace import col, date, when
from tailrace.plan.regex.characters import WHITESPACE
from tailrace.plan.time_formats import reading_of
from tailrace.plan.types import FLOAT64, INT32, INT64, TEXT, Fields
from tests.expressions.awkward import MOMENTS, VALUES
from tests.expressions.running import Fails, evaluate, same

a, b = col("a"), col("b")
OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]


def or_none(function, *arguments):
    try:
        return function(*arguments)
    except ArithmeticError, ValueError:
        return None


def values_of(results):
    return [[None if isinstance(value, Fails) else value for value in values] for values in results]


def test_integer_operators(engine):
    pairs = list(product(VALUES[INT64], repeat=2))
    exact = [[or_none(apply, *pair) for pair in pairs] for apply in OPERATORS]
    expected = [[n if n is not None and -(2**63) <= n < 2**63 else None for n in numbers] for numbers in exact]
    assert values_of(evaluate(engine, [apply(a, b) for apply in OPERATORS], {"a": int, "b": int}, pairs)) == expected


def test_float_operators(engine):
    pairs = list(product([x for x in VALUES[FLOAT64] if x == 0 or 1e-9 < abs(x) < 1e9], repeat=2))
    expected = [[or_none(apply, *pair) for pair in pairs] for apply in OPERATORS]
    assert (
        values_of(evaluate(engine, [apply(a, b) for apply in OPERATORS], {"a": float, "b": float}, pairs)) == expected
    )


def test_powers_of_awkward_floats(engine):
    pairs = list(product(VALUES[FLOAT64], repeat=2))
    (results,) = evaluate(engine, [a**b], {"a": float, "b": float}, pairs)
    for pair, value in zip(pairs, results, strict=True):
        try:
            assert same(value, math.pow(*pair), 1e-14), pair
        except OverflowError:
            assert math.isinf(value), pair
        except ValueError:
            assert isinstance(value, Fails), pair


def test_transcendental_functions_are_within_the_tolerance(engine):
    generator = random.Random(1)
    numbers = [generator.uniform(0.01, 20) for _ in range(500)]
    functions = [math.exp, math.log, math.sin, lambda x: x**1.7]
    results = evaluate(engine, [a.exp(), a.log(), a.sin(), a**1.7], {"a": float}, [(x,) for x in numbers])
    for function, values in zip(functions, results, strict=True):
        assert all(math.isclose(value, function(x), rel_tol=1e-14) for x, value in zip(numbers, values, strict=True))


def test_floats_as_text_and_back(engine):
    generator = random.Random(2)
    numbers = [generator.uniform(-10, 10) * 10.0 ** generator.randint(-12, 17) for _ in range(3000)]
    numbers += [round(x, 3) for x in numbers[:500]]
    texts, back = evaluate(engine, [a.cast(str), a.cast(str).cast(float)], {"a": float}, [(x,) for x in numbers])
    assert texts == list(map(repr, numbers))
    assert back == numbers


def test_text_as_decimals(engine):
    generator = random.Random(4)
    digits = ["", "0", "5", "00", "499", "995", "1" * 20, "9" * 38, "4" + "9" * 45, "0" * 45 + "7"]
    parts = [
        ["", "-", "+"],
        digits[1:],
        ["", *(f".{each}" for each in digits)],
        ["", "", "e2", "E-1", "e-14", "e+37", "e-400"],
    ]
    texts = ["".join(map(generator.choice, parts)) for _ in range(2000)]
    assert wrong_decimals(engine, str, texts) == []


def test_floats_as_decimals(engine):
    generator = random.Random(6)
    numbers = [generator.uniform(-10, 10) * 10.0 ** generator.randint(-24, 17) for _ in range(1500)]
    halves = [float(f"{generator.randrange(10 ** generator.randint(1, 15))}5e-{n}") for n in (1, 3, 4, 11, 26) * 100]
    numbers += [math.nextafter(half, toward) for half in halves for toward in (0, half, math.inf)]
    assert wrong_decimals(engine, float, [*numbers, 0.9994, 0.9996, -0.0, 99999999.994, 99999999.996]) == []


def wrong_decimals(engine, source, numbers):
    kinds = [(3, 3), (10, 2), (18, 0), (38, 0), (38, 10), (30, 25)]

    def rounded(number, precision, scale):
        return Context(precision, ROUND_HALF_UP).quantize(Decimal(str(number)), Decimal(1).scaleb(-scale))

    results = evaluate(engine, [a.cast(f"decimal({p},{s})") for p, s in kinds], {"a": source}, zip(numbers))
    return [
        (kind, number, value)
        for kind, values in zip(kinds, values_of(results), strict=True)
        for number, value in zip(numbers, values, strict=True)
        if value != or_none(rounded, number, *kind)
    ]


@pytest.mark.parametrize(("precision", "scale"), [(4, 2), (18, 2), (30, 25), (38, 10)])
def test_decimal_quotients(engine, precision, scale):
    generator, pairs = random.Random(7), []
    for _ in range(500):
        divisor = generator.choice([-1, 1]) * generator.randrange(1, 10 ** generator.randint(1, precision - 1))
        most = min(10**17, 10**precision // abs(divisor) - 1, 10 ** generator.randint(0, 17))
        pairs.append((divisor * generator.randint(-most, most) + generator.choice([-1, 0, 1]), divisor))
    rows = [[Decimal(f"{unscaled}e-{scale}") for unscaled in pair] for pair in pairs]
    fields = dict.fromkeys("ab", f"decimal({precision},{scale})")
    assert evaluate(engine, [a // b], fields, rows) == [[dividend // divisor for dividend, divisor in pairs]]


def test_sums_of_lists(engine):
    generator = random.Random(8)
    lists = [generator.choices([None, *VALUES[INT64]], k=generator.randrange(5)) for _ in range(300)]
    sums = [sum(filter(None, items)) for items in lists]
    exprs = [a.list.sum(), *(a.cast(f"list<decimal({digits},1)>").list.sum() for digits in (28, 29))]
    assert values_of(evaluate(engine, exprs, {"a": list[int]}, zip([*lists, None]))) == [
        [*(total if -(2**63) <= total < 2**63 else None for total in sums), None],
        [*sums, None],
        [*sums, None],
    ]


def test_bytes_as_text(engine):
    generator, edges = random.Random(10), b"\0A\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf5\xff"
    values = [bytes(generator.choices(edges, k=generator.randrange(5))) for _ in range(3000)]
    expected = [or_none(bytes.decode, value) for value in values]
    assert values_of(evaluate(engine, [a.cast(str)], {"a": bytes}, zip(values))) == [expected]


def test_dates_of_parts(engine):
    parts = list(product([-1, 0, 1, 1582, 1900, 2024, 9999, 10000], range(-1, 14), [-1, 0, 1, 10, *range(28, 33)]))
    results = evaluate(engine, [date(a, b, col("c"))], dict.fromkeys("abc", int), parts)
    assert values_of(results) == [[or_none(dt.date, *each) for each in parts]]


@pytest.mark.parametrize("kind", [TEXT, INT32, INT64])
@pytest.mark.parametrize("seed", range(3))
def test_long_mappings_and_lists_of_values(engine, kind, seed):
    generator = random.Random(seed)
    values = list(dict.fromkeys([*VALUES[kind], *(str(n) if kind == TEXT else n for n in range(-20, 20))]))
    usable = [value for value in values if seed == 0 or str(value).isprintable()]
    mapping = {key: generator.choice([None, *usable]) for key in generator.sample(usable, len(usable) - 9)}
    exprs = [a.replace(mapping), when(b, a.is_in(mapping))]
    assert evaluate(engine, exprs, {"a": kind, "b": bool}, [(value, True) for value in [*values, None]]) == [
        [*(mapping.get(value, value) for value in values), None],
        [*(value in mapping for value in values), None],
    ]
    fields = Fields({"a": kind})
    assert exprs[0].bind(fields).type == a.replace(dict([*mapping.items()][:5])).bind(fields).type
    assert (exprs[0].bind(fields).function == "replace") == (seed > 0 or kind != TEXT)


@pytest.mark.parametrize("kind", VALUES, ids=str)
def test_a_long_list_of_values_acts_as_a_short_one(engine, kind):
    generator = random.Random(str(kind))
    values = [value for value in VALUES[kind] if value is not None]
    halves = [generator.sample(values, (len(values) + 1) // 2)[:20] for _ in range(3)]
    lists = [*halves, [*halves[0], None]]
    rows = list(zip([*values, None]))
    long = [a.is_in(each * 24) for each in lists]
    assert all(each.bind(Fields({"a": kind})).options for each in long)
    assert evaluate(engine, long, {"a": kind}, rows) == evaluate(engine, list(map(a.is_in, lists)), {"a": kind}, rows)


def test_like_patterns(engine):
    generator = random.Random(0)
    texts = ["".join(generator.choices("aab😀%_\n", k=generator.randrange(7))) for _ in range(150)]
    meanings = {"%": ".*", "_": ".", "!%": "%", "!_": "_", "a": "a", "b": "b", "😀": "😀"}
    patterns = [generator.choices([*meanings, *"%%%a"], k=generator.randrange(8)) for _ in range(80)]
    results = evaluate(engine, [a.str.like("".join(each), "!") for each in patterns], {"a": str}, list(zip(texts)))
    regexes = ("(?s)" + "".join(map(meanings.get, each)) for each in patterns)
    assert results == [[bool(re.fullmatch(regex, text)) for text in texts] for regex in regexes]


def test_reversed_text(engine):
    generator = random.Random(9)
    texts = ["".join(generator.choices("ab \r\n\0é\u0301😀", k=generator.randrange(6))) for _ in range(300)]
    assert evaluate(engine, [a.str.reverse()], {"a": str}, zip(texts)) == [[text[::-1] for text in texts]]


def test_slices(engine):
    rows = list(product(["", "a😀cd"], range(-6, 7), range(6)))
    texts, lists = evaluate(
        engine,
        [a.str.slice(b, col("c")), a.str.extract_all(".").list.slice(b, col("c"))],
        {"a": str, "b": int, "c": int},
        rows,
    )
    assert texts == [text[start:][:length] for text, start, length in rows]
    assert lists == list(map(list, texts))


def test_letter_case(engine):
    letters = [chr(code) for code in [*range(0x530), *range(0x1E00, 0x2000), *range(0xFB00, 0xFB07)]]
    letters = [letter for letter in letters if letter not in "İƛɤ"]  # Unicode 16 gave the last two capitals
    lower, upper = evaluate(engine, [a.str.lower(), a.str.upper()], {"a": str}, [(letter,) for letter in letters])
    assert lower == [letter.lower() for letter in letters]
    assert upper == [letter.upper() for letter in letters]


def test_whitespace():
    assert sorted(WHITESPACE) == [each for each in map(chr, range(sys.maxunicode + 1)) if each.isspace()]


def moments():
    generator = random.Random(3)
    drawn = [dt.datetime(1975, 1, 1) + dt.timedelta(seconds=generator.uniform(0, 1.5e9)) for _ in range(300)]
    return drawn + MOMENTS[2:-1]


def test_time_formats(engine):
    readable = ["%Y-%m-%d %H:%M:%S.%f", "%a, %d %b %y %I:%M %p", "%A %B %d, %Y", "%Y%j", "%Y%m%dT%H%M%S 'at' %%"]
    formats = [*readable, "%G-W%V-%u"]
    exprs = [
        *(a.dt.strftime(each) for each in formats),
        *(a.dt.strftime(each).str.to_datetime(each) for each in readable),
    ]
    assert evaluate(engine, exprs, {"a": dt.datetime}, [(moment,) for moment in moments()]) == [
        *([moment.strftime(each) for moment in moments()] for each in formats),
        *([dt.datetime.strptime(moment.strftime(each), each) for moment in moments()] for each in readable),
    ]


def test_damaged_times_are_read_as_in_python_or_fail(engine):
    generator = random.Random(5)
    formats = ["%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S.%f%z", "%m/%d/%y %I:%M%p", "%a %B %d", "%Y %j", "%H%M Z%z"]

    def damaged(text):
        place = generator.randrange(len(text))
        changed = text[:place] + generator.choice(["", "", "0", "3", "9", " "]) + text[place + 1 :]
        return generator.choice([changed, changed.lower(), text.replace("+0000", "Z"), text.replace("+0000", "-05:30")])

    texts = [damaged(moment.replace(tzinfo=dt.UTC).strftime(each)) for moment in moments() for each in formats]
    results = evaluate(engine, [a.str.to_datetime(each) for each in formats], {"a": str}, [(text,) for text in texts])
    for each, values in zip(formats, values_of(results), strict=True):
        reading = reading_of(each).regex
        year, with_year = ("", each) if "%y" in each.lower() else ("1900|", f"%Y|{each}")
        expected = [
            re.match(reading, text) and or_none(dt.datetime.strptime, year + text.strip(), with_year) for text in texts
        ]
        wrong = [row for row in zip(texts, values, expected, strict=True) if row[1] != row[2]]
        assert (each, wrong) == (each, [])
        assert sum(map(bool, values)) > 100


def test_time_zones(engine):
    changes = [dt.datetime(2024, 3, 31), dt.datetime(2024, 10, 27), dt.datetime(2024, 4, 7), dt.datetime(2024, 10, 6)]
    clocks = moments() + [day + dt.timedelta(minutes=15 * step) for day in changes for step in range(16)]
    names = ["Europe/Paris", "Australia/Lord_Howe"]
    exprs = [expr for name in names for expr in (a.dt.from_zone(name), a.cast("instant").dt.to_zone(name))]
    assert evaluate(engine, exprs, {"a": dt.datetime}, [(clock,) for clock in clocks]) == [
        column
        for zone in map(ZoneInfo, names)
        for column in (
            [clock.replace(tzinfo=zone).astimezone(dt.UTC) for clock in clocks],
            [clock.replace(tzinfo=dt.UTC).astimezone(zone).replace(tzinfo=None) for clock in clocks],
        )
    ]


def test_any_pieces_of_a_format_can_stand_side_by_side(engine):
    generator = random.Random(0)
    pieces = [*(f"%{code}" for code in "YymbBdjaAHIpMSfGVu%"), "%-m", "%-d", *" ,./:-T'é["]
    formats = ["%m%m%b%B", "%f%f.%f", "%Y%y%a%A", *("%d" + "".join(generator.choices(pieces, k=6)) for _ in range(40))]
    times = [dt.datetime(2024, 3, 5, 0, 7, 9, 1200), dt.datetime(1999, 12, 31, 23, 59, 59)]
    results = evaluate(engine, [a.dt.strftime(each) for each in formats], {"a": dt.datetime}, list(zip(times)))
    assert results == [[time.strftime(each) for time in times] for each in formats]
