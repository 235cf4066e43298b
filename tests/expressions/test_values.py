"""The value that each expression should have. Most are cases on which the engines, left alone, differ."""

import datetime as dt
import hashlib
from decimal import Decimal as D

import pytest

import tailrace as tr
from tailrace import col, lit
from tailrace.dsl.expr import apply
from tailrace.plan.expressions import Column, column, substitute
from tests.expressions.running import Fails, evaluate, same

a, b = col("a"), col("b")
NAN, INF, BIGGEST, SMALLEST = float("nan"), float("inf"), 2**63 - 1, -(2**63)
DATE, TIME, UTC = dt.date, dt.datetime, dt.UTC
FAILS = object()
NEW_YORK = "America/New_York"

# Each case is the types of `a` and `b`, an expression, and rows of (a, b, result).
NUMBERS = [
    ((int, int), a + b, [(1, 2, 3), (BIGGEST, 1, Fails(f"integer overflow: {BIGGEST} + 1")), (None, 1, None)]),
    (("int32", "int32"), a * b, [(2**31 - 1, 2, 2**32 - 2)]),
    ((int, int), a / b, [(7, 2, 3.5), (1, 0, Fails("division by zero: 1.0 / 0")), (None, 0, None)]),
    ((float, float), a / b, [(1.0, 0.0, FAILS), (0.0, -0.0, FAILS), (1e308, 1e-10, INF)]),
    (("float32", "float32"), a / b, [(1.0, 3.0, 1 / 3)]),
    ((int, int), (a / b).or_null(), [(1, 0, None), (1, 2, 0.5)]),
    ((int, int), a // b, [(-7, 2, -4), (7, -2, -4), (7, 2, 3), (1, 0, FAILS), (SMALLEST, -1, FAILS)]),
    ((int, int), a % b, [(-7, 3, 2), (7, -3, -2), (1, 0, FAILS), (SMALLEST, -1, 0)]),
    ((int, int), apply("quotient", a, b), [(-7, 2, -3)]),
    ((int, int), apply("remainder", a, b), [(-7, 3, -1), (7, -3, 1)]),
    ((float, float), a % b, [(-5.5, 2.0, 0.5), (1.0, 0.0, FAILS)]),
    ((float, float), a // b, [(-5.5, 2.0, -3.0), (1.0, 0.1, 9.0)]),
    ((int,), a % -3, [(7, -2)]),
    ((int,), a - -3, [(7, 10)]),
    ((int,), -a, [(7, -7), (SMALLEST, FAILS)]),
    ((int, int), a ^ b, [(5, 3, 6)]),
    ((float, float), a**b, [(2.0, 10.0, 1024.0), (0.0, -1.0, FAILS), (-8.0, 0.5, FAILS), (1.0, NAN, 1.0)]),
    ((float,), a.log(), [(1.0, 0.0), (0.0, FAILS), (-1.0, Fails("undefined: ln(-1.0)")), (NAN, NAN)]),
    ((float,), a.log10(), [(100.0, 2.0)]),
    ((float,), a.sqrt(), [(2.0, 2**0.5), (-1.0, FAILS)]),
    ((float,), a.round(), [(2.5, 3.0), (-2.5, -3.0), (-0.4, 0.0), (1e300, 1e300)]),
    ((float,), a.round(2), [(1.005, 1.0), (0.125, 0.13)]),
    ((int,), a.round(-1), [(15, 20), (-14, -10), (BIGGEST, FAILS)]),
    ((float,), a.floor(), [(-1.5, -2), (1e30, Fails("1e+30 is not within the range of int64")), (NAN, FAILS)]),
    ((float,), a.ceil(), [(1.5, 2)]),
    ((float, float), a == b, [(NAN, NAN, True), (0.0, -0.0, True), (1.0, None, None)]),
    ((float, float), a > b, [(NAN, INF, True)]),
    ((float, float), tr.least(a, b), [(0.0, -0.0, 0.0), (None, 1.0, 1.0), (NAN, 1.0, 1.0)]),
    ((float,), a.is_in([0.0, *range(1, 20)]), [(-0.0, True), (NAN, False)]),
    ((float,), a.fill_nan(0), [(NAN, 0.0), (None, None), (1.0, 1.0)]),
    ((int,), a.clip(0, 5), [(-1, 0), (9, 5), (3, 3), (None, None)]),
    (("decimal(10,0)",), a * a, [(D(10**10 - 1), D((10**10 - 1) ** 2))]),
    (("decimal(38,10)",), a * a, [(D("1.0000000001"), D("1.00000000020000000001")), (D(10**10), FAILS)]),
    (("decimal(38,10)",), a + a, [(D("0.0000000001"), D("0.0000000002")), (D(9 * 10**27), FAILS)]),
    (("decimal(38,0)",), -a, [(D("9" * 38), D("-" + "9" * 38))]),
    (("decimal(10,2)", int), a / b, [(D(5), 3, 5 / 3)]),
    (("decimal(10,2)", "decimal(3,1)"), a % b, [(D("-1.25"), D("0.5"), D("0.25"))]),
    (("decimal(10,2)", "decimal(3,1)"), a // b, [(D("-1.25"), D("0.5"), -3), (D(1), D(0), FAILS)]),
    (("decimal(10,2)",), a.round(1), [(D("-1.25"), D("-1.3"))]),
    (("decimal(10,2)",), a >= 0.05, [(D("0.05"), True), (D("0.04"), False)]),
]

CASTS = [
    ((float,), a.cast(int), [(0.5, 0), (1.5, 1), (2.7, 2), (-2.7, -2), (1e30, Fails("cannot cast 1e+30 to int64"))]),
    ((float,), a.cast("int32"), [(NAN, FAILS), (1e10, FAILS), (-1.7, -1)]),
    ((float,), a.cast("float32"), [(1e39, FAILS), (INF, INF), (0.5, 0.5)]),
    ((float,), a.cast("decimal(10,2)"), [(1.005, D("1.01")), (1e-30, D(0)), (INF, FAILS)]),
    ((float,), a.cast(str), [(x, repr(x)) for x in (1e7, 1e23, INF, -INF, NAN, -0.0, 1e-4, 1e-5, 2.0**60, 5e-324)]),
    (("decimal(10,2)",), a.cast(int), [(D("2.70"), 2), (D("-2.70"), -2)]),
    (("decimal(9,9)",), a.cast(str), [(D("0.000000001"), "0.000000001"), (D("-0.5"), "-0.500000000")]),
    ((str,), a.cast(int), [(" 12 ", 12), ("+7", 7), ("x", Fails('cannot cast "x" to int64')), (None, None)]),
    ((str,), a.cast(int), [(text, FAILS) for text in ("1.5", "1.0", "1e3", "0x10", "1_000", "", "٣", str(2**63))]),
    ((str,), a.cast(int, strict=False), [("x", None), ("1", 1)]),
    ((str,), a.cast(float), [(" 12 ", 12.0), ("1e3", 1e3), ("inf", INF), ("NaN", NAN), (".5", 0.5)]),
    ((str,), a.cast(float), [(text, FAILS) for text in ("1_000", "1d", "0x1p3", "", "1e400")]),
    ((str,), a.cast(bool), [(" true ", True), ("T", True), ("yes", True), ("0", False), ("on", FAILS)]),
    ((str,), a.cast(DATE), [("2024-01-05", DATE(2024, 1, 5)), (" 2024-1-5", DATE(2024, 1, 5))]),
    ((str,), a.cast(DATE), [(text, FAILS) for text in ("2024/01/05", "2024", "2024-01-05 junk", "infinity")]),
    ((str,), a.cast(TIME), [("2024-01-05 24:00:00", FAILS), ("2024-01-05 10:00:00+02:00", FAILS)]),
    ((str,), a.cast("instant"), [("2024-01-05T10:00:00+02:00", TIME(2024, 1, 5, 8, tzinfo=UTC))]),
    ((bytes,), a.cast(str), [("é".encode(), "é"), (b"\xff", Fails("cannot cast 0xff to text"))]),
    ((list[str],), a.cast(list[int]), [(["1", None], [1, None]), (["1", "x"], FAILS), (None, None)]),
    (({"x": str, "y": int},), a.cast({"y": str, "x": int}), [({"x": "1", "y": 2}, {"y": "2", "x": 1}), (None, None)]),
]

AWKWARD_TEXT = ["a\nb", "\\d", "it's", "${env:LANG}", "${nope}", "\0", "\xa0 \u3000", "{0}", "(", "\\u0041", "--"]
TEXT = [
    ((str, str), tr.concat(a, b), [("ab", "cd", "abcd"), ("ab", None, None), (None, None, None)]),
    ((str, str), a + b, [("ab", "cd", "abcd"), ("ab", None, None)]),
    ((str, int), tr.concat_ws("-", a, b), [("a", 1, "a-1"), (None, 1, "1"), (None, None, "")]),
    ((str,), tr.concat(*[a] * 20), [("x", "x" * 20), (None, None)]),
    ((int, str), tr.format("{} and {}", a, b), [(1, "A", "1 and A"), (None, "A", None)]),
    ((float, int), tr.format("{a:.2f}|{b:05d}|{n:*<3}{{}}", n=b), [(2.5, -7, "2.50|-0007|-7*{}")]),
    ((float,), tr.format("{a:>5.1f}"), [(NAN, "  nan"), (0.25, "  0.3")]),
    ((str,), a.str.lower(), [("İ", "i"), ("ΟΔΟΣ", "οδοσ")]),
    ((str,), a.str.upper(), [("aß", "ASS"), ("ﬁ", "FI"), ("é", "É")]),
    ((str, str), a < b, [("\uffff", "😀", True), ("Z", "a", True)]),
    ((str,), a.str.len(), [("e\u0301😀", 3)]),
    (
        (str, int),
        a.str.slice(b, 2),
        [("hello", 0, "he"), ("hello", -3, "ll"), ("hello", -9, "he"), ("hi", BIGGEST, "")],
    ),
    ((str, int), a.str.slice(3, b), [("hello", -1, FAILS), ("hello", None, None)]),
    ((str, int), apply("substring", a, b, 2), [("hello", 1, "he"), ("hello", -2, "lo"), ("hello", 0, FAILS)]),
    ((str, int), a.str.head(b), [("hello", 2, "he"), ("hello", -1, FAILS)]),
    ((str, int), a.str.tail(b), [("hello", 2, "lo"), ("hello", 0, "")]),
    ((str, str), a.str.find(b), [("😀ab", "b", 2), ("a", "x", -1)]),
    ((str,), a.str.strip(), [("\xa0\t x \n", "x")]),
    ((str,), a.str.strip(" "), [(" \xa0x ", "\xa0x")]),
    ((str,), a.str.strip_prefix("ab").str.strip_suffix("yz"), [("abxyz", "x"), ("x", "x")]),
    ((str,), a.str.reverse(), [("e\u0301a", "a\u0301e"), ("", "")]),
    ((str,), a.str.pad_start(3, "0"), [("7", "007"), ("1234", "1234")]),
    ((str, int), a.str.repeat(b), [("ab", 2, "abab"), ("ab", -1, ""), ("ab", 10**12, FAILS), ("ab", 600_000, FAILS)]),
    ((str,), a.str.like(r"a\_b"), [("a_b", False), (r"a\xb", True)]),
    ((str,), a.str.like(r"a\_b!", escape="\\"), [("a_b!", True), ("axb!", False)]),
    ((str,), a.str.split(".", literal=True), [("a.b..", ["a", "b", "", ""]), ("", [""])]),
    ((str,), a.str.split(", ", limit=2), [("a, b, c", ["a", "b, c"]), ("a", ["a"])]),
    ((str,), a.str.replace(".", r"\1", all=False, literal=True), [("a.b.", r"a\1b.")]),
    ((str,), tr.list_of(*AWKWARD_TEXT), [("", AWKWARD_TEXT)]),
    ((int,), tr.record(**{'a.b"`${x}': a}).field('a.b"`${x}'), [(1, 1)]),
    *(
        ((str,), a.digest(name), [("é", hashlib.new(name, "é".encode()).hexdigest())])
        for name in ("md5", "sha1", "sha256")
    ),
    ((int,), a.hash(), [(n, int(hashlib.md5(b"%d" % n).hexdigest()[:15], 16)) for n in range(40)]),
    ((float, float), a.hash() == b.hash(), [(0.0, -0.0, True), (None, None, True), (None, 0.0, False)]),
    ((bytes,), a.bytes.encode("base64").str.decode("base64"), [(bytes(range(99)), bytes(range(99)))]),
    ((str,), a.str.decode("hex"), [("6a6B", b"jk"), ("abc", FAILS), ("zz", FAILS)]),
]

REGEXES = [
    ((str,), a.str.contains(r"\s"), [("\v", True), ("\u2003", True)]),
    ((str,), a.str.contains("a$"), [("a\n", False), ("a", True)]),
    ((str,), a.str.fullmatch("."), [("\r", True), ("\x85", True), ("\u2028", True), ("😀", True), ("\n", False)]),
    ((str,), a.str.contains("(?i)é"), [("É", True)]),
    ((str,), a.str.extract_all(r"\b\w"), [("éa b", ["é", "b"]), ("ea b", ["e", "b"])]),
    ((str,), a.str.extract_all(r"(?a)\b\w"), [("éa b", ["a", "b"])]),
    ((str,), a.str.replace(r"\bcafé\b", "tea"), [("café cafés café", "tea cafés tea")]),
    ((str,), a.str.extract_all(r"\w+|\d"), [("naïve ٣", ["naïve", "٣"])]),
    ((str,), a.str.extract(r"(?P<n>\p{Cyrillic}+)\x{1F600}", "n"), [("aда😀", "да"), ("a", FAILS)]),
    ((str,), a.str.extract_all("[a&&b]"), [("a&b", ["a", "&", "b"])]),
    ((str,), a.str.replace("(a)", r"\g<1>0$1"), [("aba", "a0$1ba0$1")]),
    ((str,), a.str.replace(r"\s*$", ""), [("a  ", "a")]),
    ((str,), a.str.replace("^", ">"), [("a\nb", ">a\nb")]),
    ((str,), a.str.extract(r"\d+", strict=False), [("a12", "12"), ("a", None)]),
    ((str,), a.str.groups("(a)|(b)"), [("b", [None, "b"])]),
    ((str,), a.str.contains("^(a|b)*$"), [("ab" * 20_000, True)]),
]

TIMES = [
    ((TIME,), a.dt.strftime("%H:%M"), [(TIME(2024, 3, 10, 2, 30), "02:30")]),
    ((str,), a.str.to_date("%Y-%m-%d"), [("2024-1-5", DATE(2024, 1, 5)), (" 2024-01-05", DATE(2024, 1, 5))]),
    ((str,), a.str.to_date("%Y%m%d"), [("20230229", Fails('cannot read "20230229" with the format "%Y%m%d"'))]),
    (
        (str,),
        a.str.to_date("%a %y", strict=False),
        [("Thu 70", DATE(1970, 1, 1)), ("mon 68", DATE(2068, 1, 1)), ("", None)],
    ),
    (
        (str,),
        a.str.to_datetime("%d/%b/%Y:%T %z"),
        [("01/Sep/2007:00:01:03 +0200", TIME(2007, 8, 31, 22, 1, 3, 0, UTC))],
    ),
    ((TIME,), a.dt.from_zone(NEW_YORK), [(TIME(2024, 11, 3, 1, 30), TIME(2024, 11, 3, 5, 30, tzinfo=UTC))]),
    ((TIME,), a.dt.from_zone(NEW_YORK), [(TIME(2024, 3, 10, 2, 30), TIME(2024, 3, 10, 7, 30, tzinfo=UTC))]),
    (("instant",), a.dt.to_zone(NEW_YORK), [(TIME(2024, 7, 1, tzinfo=UTC), TIME(2024, 6, 30, 20))]),
    ((DATE,), a.dt.weekday(), [(DATE(2024, 1, 7), 7), (DATE(2024, 1, 8), 1)]),
    ((DATE, DATE), a - b, [(DATE(2024, 3, 1), DATE(2024, 2, 1), 29)]),
    ((DATE,), a.dt.add(months=1), [(DATE(2024, 1, 31), DATE(2024, 2, 29)), (DATE.max, FAILS)]),
    ((DATE, int), a.dt.add(years=b, weeks=1, hours=b), [(DATE(2024, 2, 29), 1, TIME(2025, 3, 7, 1))]),
    ((DATE,), a - dt.timedelta(days=1), [(DATE(2024, 3, 1), DATE(2024, 2, 29)), (DATE.min, FAILS)]),
    ((TIME,), a + dt.timedelta(minutes=90), [(TIME(2024, 1, 1, 23), TIME(2024, 1, 2, 0, 30))]),
    (
        (DATE, DATE),
        a.dt.since(b, "month"),
        [(DATE(2024, 2, 1), DATE(2024, 1, 31), 0), (DATE(2024, 1, 5), DATE(2024, 3, 5), -2)],
    ),
    (
        (DATE, DATE),
        a.dt.since(b, "year"),
        [(DATE(2024, 5, 4), DATE(2000, 5, 5), 23), (DATE(2024, 5, 5), DATE(2000, 5, 5), 24)],
    ),
    ((TIME,), a.dt.second(), [(TIME(2024, 1, 1, 0, 0, 5, 999999), 5)]),
    ((TIME,), a.dt.epoch("millisecond"), [(TIME(1969, 12, 31, 23, 59, 59, 999999), -1)]),
    ((float,), tr.from_epoch(a), [(1.5, TIME(1970, 1, 1, 0, 0, 1, 500000, UTC)), (1e18, FAILS)]),
    ((DATE,), a.dt.truncate("week"), [(DATE(2024, 1, 7), DATE(2024, 1, 1))]),
    ((int,), tr.date(2023, 2, a), [(28, DATE(2023, 2, 28)), (29, Fails("there is no date 2023-2-29"))]),
    ((DATE,), a.is_between("2024-01-01", DATE(2024, 1, 31)), [(DATE(2024, 1, 31), True), (DATE(2023, 1, 1), False)]),
]

INTS, COUNTS = list[int], dict[str, int]
COLLECTIONS = [
    ((INTS, int), a.list.get(b), [([10, 20], 1, 20), ([10, 20], -2, 10), ([10], 1, Fails("the list has no item 1"))]),
    ((INTS,), a.list.first(), [([None], None), ([], FAILS), (None, None)]),
    ((INTS,), a.list.last(strict=False), [([], None), ([1, 2], 2)]),
    ((INTS,), a.list.sort(), [([2, None, 1], [None, 1, 2])]),
    ((INTS,), a.list.sort(descending=True), [([2, None, 1], [2, 1, None])]),
    ((INTS,), a.list.unique(), [([2, None, 1, 2, None], [None, 1, 2])]),
    ((INTS,), a.list.contains(2), [([1, None], False), ([2], True), (None, None)]),
    ((INTS,), a.list.find(2), [([1], -1), ([None, 2], 1)]),
    ((list[float],), a.list.contains(0.0), [([-0.0], True)]),
    ((INTS, INTS), a + b, [([1], [2], [1, 2]), ([1], None, None)]),
    ((INTS, INTS), a == b, [([1, None], [1, None], True), ([1], None, None)]),
    ((INTS,), a.list.slice(-2, 1), [([1, 2, 3], [2]), ([1], [1]), ([], [])]),
    ((INTS,), a.list.sum(), [([BIGGEST, 1, -1], BIGGEST), ([BIGGEST, 1], FAILS), ([None], 0)]),
    ((list[str],), a.list.join(","), [(["a", None, "b"], "a,b"), ([], "")]),
    ((int,), tr.when(a > 1, tr.record(x="x", y=lit("1").cast(int))), [(1, None), (2, {"x": "x", "y": 1})]),
    ((int,), tr.record(x=12, y="x").cast({"x": str, "y": float}, strict=False), [(1, None)]),
    ((COUNTS, str), a.map.get(b), [({"x": 1}, "x", 1), ({"x": 1}, "y", None)]),
    ((COUNTS,), a.map.items(), [({"x": 1}, [{"key": "x", "value": 1}])]),
    (
        (str, str),
        tr.map_of([(a, 1), (b, 2)]),
        [("x", "y", [("x", 1), ("y", 2)]), ("x", "x", FAILS), (None, "x", FAILS)],
    ),
]

number = a.cast(int)
LAZINESS = [
    ((int, int), tr.when(b != 0, a // b).otherwise(0), [(4, 0, 0), (4, 2, 2), (4, None, 0)]),
    ((str, int), tr.when(b == 1, 1).when(number > 0, 2), [("x", 1, 1), ("x", 2, FAILS), ("0", 2, None)]),
    ((int, int), (b != 0) & (a / b > 1), [(4, 0, False), (4, 2, True)]),
    ((int, int), (b == 0) | (a / b > 1), [(4, 0, True)]),
    ((int, int), (a / b > 1) & (b != 0), [(4, 0, FAILS)]),
    ((str, int), tr.coalesce(b, number), [("x", 1, 1), ("x", None, FAILS)]),
    ((str, int), number.fill_null(b), [("x", 1, FAILS), (None, 1, 1)]),
    ((str, int), number + b, [("x", None, FAILS)]),
    ((str, int), tr.when(b == 1, number).when(b == 2, -number), [("x", 1, FAILS), ("x", 2, FAILS), ("x", 3, None)]),
    ((str,), number.is_null().or_null(), [("x", None), (None, True)]),
    ((str,), number.cast("int32", strict=False), [("x", FAILS), (str(2**40), None)]),
    ((str, int), number // b, [("x", 0, Fails('cannot cast "x" to int64'))]),
    ((int,), tr.when(a > 0, a).otherwise(tr.fail(tr.format("{a} is too low"))), [(1, 1), (0, Fails("0 is too low"))]),
    ((int,), tr.when(a > 0, lit(1) // 0), [(0, None), (1, FAILS)]),
    ((str,), a.replace({"x": "y", None: "none"}), [("x", "y"), (None, "none"), ("z", "z")]),
    ((int,), a.is_in([1, None]), [(1, True), (2, None)]),
    ((int,), a.is_in([]), [(1, False)]),
    ((int, int), a.eq_missing(b), [(None, None, True), (1, None, False)]),
]
SUBJECTS = {
    "numbers": NUMBERS,
    "casts": CASTS,
    "text": TEXT,
    "regexes": REGEXES,
    "times": TIMES,
    "collections": COLLECTIONS,
    "laziness": LAZINESS,
}


def renamed(expr, names):
    """The expression over other fields, so that many cases can share a query."""

    def bind(fields):
        bound = expr.bind(tr.Fields({old: fields[new] for old, new in names.items()}))
        return substitute(bound, lambda part: column(names[part.name], part.type) if isinstance(part, Column) else part)

    return tr.Expr(bind)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_values(engine, subject):
    cases, fields, columns, exprs = SUBJECTS[subject], {}, [], []
    height = max(len(rows) for _, _, rows in cases)
    for case, (kinds, expr, rows) in enumerate(cases):
        names = {name: f"{name}{case}" for name in "ab"[: len(kinds)]}
        fields |= dict(zip(names.values(), kinds, strict=True))
        columns += [[row[place] for row in rows] + [None] * (height - len(rows)) for place in range(len(kinds))]
        exprs.append(renamed(expr, names))
    results = evaluate(engine, exprs, fields, zip(*columns, strict=True))
    wrong = [
        (case, row, value)
        for case, ((_, _, rows), values) in enumerate(zip(cases, results, strict=True))
        for row, value in zip(rows, values, strict=False)
        if not (isinstance(value, Fails) if row[-1] is FAILS else same(value, row[-1]))
    ]
    assert wrong == []
