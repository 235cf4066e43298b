"""Whole columns to text and back, held to `cast` and to the rules for one value."""

import math
import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema, arrow_type
from tailrace.plan.declared import as_fields, as_type
from tailrace.schemes.text import parsing, volume
from tailrace.schemes.text.formatting import to_text
from tailrace.schemes.text.parsing import parse
from tailrace.schemes.text.rules import respeller
from tests.formats.test_properties import FLAT, ROUNDS, moment

SPELLINGS = [
    *["", " ", "0", "-0", "+5", " 5\t", "007", "0x1F", "1_000", "1,5", "٣", "2147483648", "9223372036854775808", "-"],
    *["1.", ".5", "1.005", "-1.995", "1e3", "1E-3", "1e", "1e39", "1e400", "nan", "-nan", "-Infinity", "nan(1)", "1d"],
    *["true", "FALSE", "t", "Yes", "n", "on", "99999999.995"],
    *["2024-02-29", "2023-02-29", "2024-1-5", "0000-01-01", "20240105", "2024-01-05 10:30", "2024-01-05T10:30:00.5"],
    *["2024-01-05 24:00:00", "2024-01-05 10:30:60", "2024-01-05 10:30:00.1234567", "2024-01-05 10:30:00.123456000"],
    *["2024-01-05T10:30:00Z", "2024-1-5 10:30:00-05", "2024-01-05 10:30:00+0530", "0001-01-01 00:00:00+01:00"],
]


def test_text_is_read_as_cast_reads_it():
    kinds = [kind for kind in [*FLAT, "decimal(10,2)"] if kind != "text"]
    casts = {kind: tr.col("text").cast(kind, strict=False) for kind in kinds}
    expected = tr.table({"text": SPELLINGS}).select(**casts).to_arrow()
    for kind in kinds:
        cast = dict(zip(SPELLINGS, map(repr, expected[kind].to_pylist()), strict=True))
        assert {text: repr(parse(pa.array([text]), as_type(kind))[0][0].as_py()) for text in SPELLINGS} == cast, kind
        assert parse(pa.array(SPELLINGS), as_type(kind))[1] == [
            at for at, text in enumerate(cast) if cast[text] == "None"
        ]


def mangled(chance, text):
    pieces = [*"0123456789", *"-+.:, TZzex\t", "", "", "00", "99", "60", "24", "é"]
    for _ in range(chance.randrange(3)):
        place = chance.randint(0, len(text))
        text = text[:place] + chance.choice(pieces) + text[place + chance.choice([0, 1, 1, 3, 99]) :]
    return text


def by_the_rules(texts, kind, date_format=None):
    respell = respeller(kind, date_format)
    plain = pa.array([None if text is None else respell(text) for text in texts], pa.string())
    failed = [at for at, text in enumerate(texts) if text is not None and not plain[at].is_valid]
    return repr((plain.cast(pa.float64()) if kind == t.FLOAT32 else plain).cast(arrow_type(kind)).to_pylist()), failed


def parsed(texts, kind, date_format=None):
    values, failed = parse(pa.array(["", *texts])[1:], kind, date_format)
    values.validate(full=True)
    return repr(values.to_pylist()), failed


USUAL = {
    "date": ["2024-02-29", "0001-1-1", " 9999-12-31\t", "1900-02-28"],
    "timestamp": ["2024-02-29 23:59:59", "1000-01-01T00:00:00.123456000", "9999-12-31 10:30", "2024-01-05"],
    "instant": [
        *("2024-02-29 23:59:59Z", "1000-01-01T00:00:00.123Z", "2024-01-05T10:30:00+17:00", "2024-01-05 10:30"),
        *("0001-01-01 01:00:00+0100", "9999-12-31 22:59:59.999999-01"),
    ],
    "int32": ["2147483647", "-2147483648", " +7 ", "0" * 30 + "12"],
    "int64": ["9223372036854775807", "-9223372036854775808", "9" * 18, "\t-0"],
    "decimal(5,2)": ["999.99", "-0.5", "+12", "0" * 30 + "1.10", "999.994", "-99.995", "1.", ".005"],
    "decimal(2,2)": ["0.99", ".994", "-0"],
    "decimal(3,0)": ["998.5", "-.5"],
    "decimal(38,20)": [
        "9" * 18,
        "-." + "1" * 16,
        "7." + "0" * 36,
        "-0.184467440737095516155",
        "9" * 18 + "." + "9" * 20,
    ],
    "float64": ["1.5", " -2.5E-07 ", "+1.", "1e308", "0." + "3" * 50],
    "float32": ["3.4028235e+38", " 0.1", "1e-45"],
    "bool": ["true", "FALSE", "1", "0"],
}


@pytest.mark.parametrize("kind", USUAL)
def test_arrow_converts_only_what_the_rules_would(kind, monkeypatch):
    monkeypatch.setattr(volume, "KERNEL_BYTES", math.inf)
    usual, kind = USUAL[kind], as_type(kind)
    for seed in range(ROUNDS * 10):
        chance = random.Random(seed)
        texts = [None, usual[0], mangled(chance, chance.choice(usual)), usual[0], None]
        assert parsed(texts, kind) == by_the_rules(texts, kind), texts


@pytest.mark.parametrize("kind", [kind for kind in USUAL if kind != "bool"])
def test_whole_columns_are_read_by_the_rules(kind, monkeypatch):
    monkeypatch.setattr(volume, "KERNEL_BYTES", 0)
    usual, kind, chance = USUAL[kind], as_type(kind), random.Random(0)
    texts = [None, *SPELLINGS, *(mangled(chance, chance.choice(usual)) for _ in range(ROUNDS * 40))]
    assert parsed(texts, kind) == by_the_rules(texts, kind)
    monkeypatch.setattr(parsing, "_by_the_rules", None)
    assert parsed(usual, kind) == by_the_rules(usual, kind)


FORMATS = [
    *("%d/%m/%Y %H:%M:%S", "%-m/%-d/%y %-I:%-M %p", "%d/%b/%Y:%H:%M:%S %z", "%A, %B %d, %Y", "%Y%m%d%H%M%S%f"),
    *("%a %d.%m.  %Y \t%H00", "%Y-%j %-H%%", "%d %b", "%FT%T.%f%z", "%Y年%m月%d日", "%Y %z%H", "%D %R:%-S"),
]


def as_python_writes(time, date_format):
    return time.strftime(date_format.replace("%F", "%Y-%m-%d").replace("%Y", f"{time.year:04}"))


@pytest.mark.parametrize("date_format", FORMATS)
def test_times_in_a_format_are_read_by_the_rules(date_format, monkeypatch):
    monkeypatch.setattr(volume, "KERNEL_BYTES", 0)
    chance = random.Random(0)
    zones = [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-23))]
    times = [moment(chance) for _ in range(ROUNDS * 10)] + [datetime.min, datetime.max, datetime(2000, 2, 29)] * 30
    usual = [as_python_writes(time.replace(tzinfo=chance.choice(zones)), date_format) for time in times]
    texts = [None, *(mangled(chance, chance.choice([text, text.upper(), text.replace(" 0", " ")])) for text in usual)]
    for kind in (t.DATE, t.TIMESTAMP, t.INSTANT):
        assert parsed(texts, kind, date_format) == by_the_rules(texts, kind, date_format)
    monkeypatch.setattr(parsing, "_by_the_rules", None)
    assert parsed(usual[:99], t.DATE, date_format) == by_the_rules(usual[:99], t.DATE, date_format)


def test_a_year_has_a_day_366_only_if_it_leaps():
    assert parsed(["2024-366", "2023-366"], t.DATE, "%Y-%j") == (repr([date(2024, 12, 31), None]), [1])


@pytest.mark.parametrize("date_format", FORMATS)
@pytest.mark.parametrize("kind", ["date", "timestamp", "instant"])
def test_times_are_written_as_python_writes_them(kind, date_format):
    chance = random.Random(0)
    times = [FLAT[kind](chance) for _ in range(ROUNDS)]
    texts = to_text(pa.array([None, None, *times], arrow_type(as_type(kind)))[1:], as_type(kind), date_format)
    assert texts.to_pylist() == [None, *(as_python_writes(time, date_format) for time in times)]


def test_small_numbers_are_written_alike_in_bulk(monkeypatch):
    chance = random.Random(0)
    floats = pa.array([None, math.nan, -math.inf, -0.0, *(10 ** chance.uniform(-45, 38) for _ in range(2000))], "f4")
    monkeypatch.setattr(volume, "KERNEL_BYTES", math.inf)
    expected = to_text(floats, t.FLOAT32)
    monkeypatch.setattr(volume, "KERNEL_BYTES", 0)
    assert to_text(floats, t.FLOAT32) == expected
    for precision, scale in ((38, 38), (38, 20), (9, 7)):
        counts = [chance.randrange(1 - 10**digits, 10**digits) for digits in range(precision + 1)]
        decimals = [Decimal(f"{count}e-{scale}") for count in counts]
        values = pa.array([None, None, *decimals], pa.decimal128(precision, scale))[1:]
        assert to_text(values, t.Decimal(precision, scale)).to_pylist() == [None, *(f"{each:f}" for each in decimals)]


def test_values_are_written_as_cast_writes_them():
    chance, fields = random.Random(0), as_fields({kind: kind for kind in FLAT if kind != "float32"})
    table = pa.table([[FLAT[kind](chance) for _ in range(200)] for kind in fields], schema=arrow_schema(fields))
    expected = tr.table(table).cast(**dict.fromkeys(fields, str)).to_arrow()
    for name, kind in fields.items():
        assert to_text(table[name].chunk(0), kind).to_pylist() == expected[name].to_pylist()
