"""Awkward values of every type, and random expressions over them, made from the function table."""

import datetime as dt
import random
from collections import defaultdict
from decimal import Decimal

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.declared import as_type
from tailrace.plan.expressions import Call, column, columns_in, parts
from tailrace.plan.functions import call, lenient, literal, render
from tailrace.plan.functions.build import function_of
from tailrace.plan.functions.catalog import SUBJECTS
from tailrace.plan.functions.signatures import ANY, DECIMAL, Variable
from tailrace.plan.functions.times import MICROSECONDS, MONTHS
from tests.expressions.running import outcomes, same

NAN, INF = float("nan"), float("inf")
TEXTS = [
    *["", " ", "a", "ab", "Ab,cD,,", "a b\tc\n", "it's", '"q"', "\\", "a\\nb", "${x}", "$1", "%_!", "\0", "a\x1fb"],
    *["é", "e\u0301", "éa b", "İΣς", "ßﬁ", "日本語", "😀a", "\xa0x\xa0", "\r\n", "\u2028", "٣", "baac", "a1b22"],
    *["0", "-0", "+7", " 12 ", "1.5", "1e3", "-.5", "1_000", "0x10", "1d", "nan", "-Infinity", "1e400", "9.995"],
    *["2147483648", "9223372036854775807", "-9223372036854775809", "1e-50", "true", " T ", "no", "YQ==", "6869"],
    *["2024-02-29", "2023-02-29", "2024-1-5", "2024", "0000-01-01", "2024-01-05 24:00:00", "2024-01-05T10:30"],
    *["2024-01-05 10:00:00.25+02:00", "9999-12-31T23:59:59-01", "1582-10-10 01:02:03", "05/Jan/2024", "11:05 pm"],
]
MOMENTS = [
    *[dt.datetime.min, dt.datetime.max, dt.datetime(1970, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59, 500000)],
    *[dt.datetime(2024, 1, 31, 12), dt.datetime(2024, 2, 29, 0, 0, 0, 1), dt.datetime(2021, 1, 3, 13, 5, 9, 120)],
    *[dt.datetime(2024, 11, 3, 1, 30), dt.datetime(2024, 3, 10, 2, 30), dt.datetime(1582, 10, 10, 6)],
]
SCALARS = {
    "bool": [True, False],
    "int32": [0, 1, -1, 2, 3, -7, 12, 2024, 2**31 - 1, -(2**31)],
    "int64": [0, 1, -1, 2, -2, 3, 5, -15, 31, 2024, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), -(2**63) + 1],
    "float32": [0.0, -0.0, 1.5, -2.25, 16777216.0, 2.0**127, NAN, INF],
    "float64": [
        *[0.0, -0.0, 1.0, -1.0, 0.1, 0.5, 1.005, -2.5, 2.7, 0.49999999999999994, 1e-4, 1e-5, 1e7, 123456789.125, 1e16],
        *[1e23, 2.0**63, -(2.0**63), 2.0**-44, 1e30, 1.7976931348623157e308, 5e-324, NAN, INF, -INF],
    ],
    "decimal(3,3)": ["0", "0.5", "-0.999", "0.001"],
    "decimal(10,2)": ["0", "1", "-1", "2.5", "-0.05", "1.05", "99999999.99", "-99999999.99"],
    "decimal(18,0)": ["0", "7", "-3", "9" * 18],
    "decimal(38,0)": ["0", "-1", "15", "9" * 38, "-" + "9" * 38, str(2**63)],
    "decimal(38,10)": ["0", "0.0000000001", "-2.5", "1234567.1234567891", "9" * 28 + "." + "9" * 10],
    "text": TEXTS,
    "bytes": [b"", b"a", b"\0", b"\xff\xfe", "é".encode(), b"\xed\xa0\x80", bytes(range(70))],
    "date": [moment.date() for moment in MOMENTS],
    "timestamp": MOMENTS,
    "instant": [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS],
}
VALUES = {as_type(name): list(map(Decimal, some)) if "decimal" in name else some for name, some in SCALARS.items()}
NESTED = [
    *["list<int64>", "list<text>", "list<float64>", "list<decimal(38,10)>", "list<list<int32>>", "list<date>"],
    *["map<text, int64>", "map<int32, text>", "record<a: text, b c: float64>", "record<a: int32, b c: text>"],
]
TYPES = [*VALUES, *map(as_type, NESTED)]
FIELDS = t.Fields((f"{kind} {copy}", kind) for kind in TYPES for copy in (1, 2))

REGEXES = [
    *["a", ",", r"\d+", r"\w+", r"\s+", r"\W", ".", r"(?i)[a-éß]", r"(\w)(\d)?", r"^(.)(.*)$", r"(a)|(b*)c", "a*"],
    *[r"\b\w", r"\ba\b", r"[^\W\d]+", r"(?m)^.", r"\p{Lu}|\P{L}", r"(?P<n>[^,]*),(x*)?", r"\$\{", r".$", r"[\s\S]{2}"],
]
FORMATS = ["%Y-%m-%d", "%d/%b/%Y", "%I:%M %p", "%y%j", "%a %A %B '%%' %f", "%G-W%V-%u", "%F %T.%f%z", "%-d.%-m. é"]
UNITS = [*MONTHS, *MICROSECONDS]
ZONES = ["America/New_York", "Asia/Kolkata", "UTC"]
OPTIONS = {
    "cast": [TYPES],
    "fail": [TYPES],
    "round": [[0, 1, 2, 5, -1, -3]],
    "like": [["a%", "%b", "_", "%!%%", "%\\_%", "\\", "%a_%"], [None, "!", "\\"]],
    "field": [["a", "b c"]],
    "list_sort": [[True, False]],
    "extract": [REGEXES, [0, 1, 2]],
    "replace_regex": [REGEXES, ["", "-", r"<\g<0>>", r"\g<1>0", "$1\\\\", r"\2\1"], [True, False]],
    "split": [REGEXES, [None, None, 1, 2, 3]],
    "format_time": [FORMATS],
    "parse_time": [FORMATS, [t.DATE, t.TIMESTAMP]],
    **{name: [[None, "a", " 0\\", "é😀", ""]] for name in ("strip", "lstrip", "rstrip")},
    **{name: [[",", ".", "aa", "é"]] for name in ("split_text", "list_join")},
    **{name: [[" ", "😀"]] for name in ("pad_start", "pad_end")},
    **{name: [REGEXES] for name in ("contains_regex", "full_match", "groups", "extract_all")},
    **{name: [UNITS] for name in ("time_since", "truncate", "to_epoch", "from_epoch")},
    **{name: [ZONES] for name in ("to_zone", "from_zone")},
}
# These agree to a tolerance, so nothing is built on top of them.
INEXACT = {"power", "exp", "ln", "log10", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"}
TOLERANCE = 1e-14
ROWS = [row for rows in SUBJECTS.values() for row in rows]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rows = [{name: self.value(kind) for name, kind in FIELDS.items()} for _ in range(60)]
        self._built = defaultdict(list)

    def value(self, kind):
        if self.random.random() < 0.1:
            return None
        size = self.random.randrange(4)
        match kind:
            case t.List(item):
                return [self.value(item) for _ in range(size)]
            case t.Map(key, value):
                return {each: self.value(value) for each in self.random.sample(VALUES[key][:6], size)}
            case t.Record(fields):
                return {name: self.value(each) for name, each in fields.items()}
        return self.random.choice(VALUES[kind])

    def call_of(self, row, nesting=0.0, constants=0.2):
        """A call that uses this row of the table."""
        for _ in range(50_000):
            signature, chosen = row.signature, {}
            count = len(signature.first + signature.last) + len(signature.repeated) * self.random.randrange(3)
            kinds = [self._instance(parameter, chosen) for parameter in signature.parameters(count)]
            arguments = [self._argument(kind, nesting, constants) for kind in kinds]
            options = tuple(map(self.random.choice, OPTIONS.get(row.name, [])))
            try:
                built = call(row.name, *arguments, options=("a", "b c")[:count] if row.name == "record" else options)
            except PlanError:
                continue
            is_idle = row.name == "cast" and arguments[0].type == built.type
            is_misused = row.name == "lenient" and not isinstance(arguments[0], Call)
            if isinstance(built, Call) and function_of(built) is row and not is_idle and not is_misused:
                return built
        raise AssertionError(f"found no arguments for {row.usage}")

    def expression(self):
        """A random expression, often over earlier ones."""
        row = self.random.choice([row for row in ROWS if row.name != "lenient"])
        built = self.call_of(row, nesting=0.6)
        built = lenient(built) if self.random.random() < 0.2 else built
        if row.name not in INEXACT and len(list(parts(built))) < 12:
            self._built[built.type].append(built)
        return built

    def _instance(self, parameter, chosen):
        match parameter:
            case Variable():
                if parameter not in chosen or parameter in (ANY, DECIMAL) or self.random.random() < 0.2:
                    chosen[parameter] = self.random.choice(
                        [kind for kind in [*TYPES, t.NULL] if parameter.admits(kind)]
                    )
                return chosen[parameter]
            case t.List(item):
                return t.List(self._instance(item, chosen))
            case t.Map(key, value):
                return t.Map(self._instance(key, chosen), self._instance(value, chosen))
        narrower = {t.INT64: [t.INT32], t.FLOAT64: [t.FLOAT32, t.INT64, t.Decimal(38, 10)]}.get(parameter)
        return self.random.choice(narrower) if narrower and self.random.random() < 0.2 else parameter

    def _argument(self, kind, nesting, constants):
        if self._built[kind] and self.random.random() < nesting:
            return self.random.choice(self._built[kind][-30:])
        if kind not in TYPES:
            return literal(None, kind)
        if self.random.random() < constants:
            return literal(self.value(kind), kind)
        return column(f"{kind} {self.random.choice((1, 2))}", kind)


def disagreements(expressions, rows, **options):
    """A description of each expression on which the engines differ, or which makes one of them raise."""
    try:
        fields = FIELDS.pick(sorted(columns_in(*expressions)) or list(FIELDS)[:1])
        local, spark = (outcomes(engine, expressions, fields, rows, **options) for engine in ("local", "spark"))
    except Exception as error:
        if len(expressions) == 1:
            return [f"{render(expressions[0])}: {type(error).__name__}: {str(error)[:300]}"]
        half = len(expressions) // 2
        halves = [
            found for some in (expressions[:half], expressions[half:]) for found in disagreements(some, rows, **options)
        ]
        return halves or [f"{len(expressions)} expressions raise only together: {str(error)[:300]}"]
    found = []
    for expression, ours, theirs in zip(expressions, local, spark, strict=True):
        inexact = any(isinstance(part, Call) and part.function in INEXACT for part in parts(expression))
        for row, a, b in zip(rows, ours, theirs, strict=True):
            if not same(a, b, TOLERANCE * inexact):
                given = {name: row[name] for name in columns_in(expression)}
                found.append(f"{render(expression)} of {given}: DuckDB gives {a!r:.200}, Spark {b!r:.200}")
                break
    return found
