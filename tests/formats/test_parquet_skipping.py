"""Row groups that a filter rules out are not read by the scheme, and that changes no row and no count."""

import operator
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.plan.comparisons import comparison_in
from tailrace.schemes.scheme import Skipped
from tailrace.schemes.source import Source
from tests.formats.helpers import copy, tuples

GROUP = 4
TEXTS = ["", " ", "A", "a", "a\0", "a'", "a\\x41", "a\\", "b\n", "z" * 5000, "é", "я" * 3000, "\uffff", "😀", "10", "9"]
SECONDS = [datetime(1, 1, 1), datetime(1969, 12, 31, 23, 59, 59), datetime(1970, 1, 1), datetime(9999, 12, 31, 1)]
MOMENTS = [datetime(1969, 12, 31, 23, 59, 59, 999_990) + timedelta(microseconds=7 * step) for step in range(9)]
DECIMALS = [Decimal(text) for text in ("-999.99", "-0.50", "-0.01", "0.00", "0.01", "9.00", "10.00", "999.99")]
COLUMNS = {
    "int8": (pa.int8(), [-128, -1, 0, 9, 10, 127]),
    "int64": (pa.int64(), [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1]),
    "uint32": (pa.uint32(), [0, 1, 2**31 - 1, 2**31, 2**32 - 1]),
    "uint64": (pa.uint64(), [0, 1, 2**63 - 1, 2**63, 2**64 - 1]),
    "decimal": (pa.decimal128(5, 2), DECIMALS),
    "wide decimal": (pa.decimal128(38, 2), [*DECIMALS, Decimal("9" * 36 + ".98"), Decimal("9" * 36 + ".99")]),
    "text": (pa.string(), TEXTS),
    "date": (pa.date32(), [date(1, 1, 1), date(999, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(9999, 12, 31)]),
    "milliseconds": (pa.timestamp("ms"), SECONDS),
    "nanoseconds": (pa.timestamp("ns"), MOMENTS),
    "instant": (pa.timestamp("us", "Asia/Kolkata"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
}
TESTS = [operator.eq, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kept_by_the_scheme(path, condition):
    """The places of the rows that are read, and how many are skipped."""
    comparison = comparison_in(tr.read(path).filter(condition).node.condition)
    source = Source.declare(path).narrowed((comparison,))
    items = [item for share in source.splits(source.files(), 500) for item in source.read(share, ["place", "x"])]
    places = [place for item in items if not isinstance(item, Skipped) for place in item["place"].to_pylist()]
    return places, sum(item.num_rows for item in items if isinstance(item, Skipped))


@pytest.mark.parametrize("name", COLUMNS)
def test_no_matching_row_is_skipped(name):
    (kind, choices), dice = COLUMNS[name], random.Random(name)
    groups = [dice.choices(dice.sample([*choices, None], dice.randint(1, 2)), k=GROUP) for _ in range(30)]
    values = [value for group in groups for value in group]
    table = pa.table({"place": range(len(values)), "x": pa.array(values, kind)})
    pq.write_table(table, "a.parquet", row_group_size=GROUP, store_decimal_as_integer=True)
    skipped_in_all = 0
    for _ in range(25):
        value, other, test = dice.choice(choices), dice.choice(choices), dice.choice(TESTS)
        condition, holds = dice.choice(
            [
                (test(col("x"), value), lambda x: test(x, value)),  # noqa: B023
                (test(tr.lit(value), col("x")), lambda x: test(value, x)),  # noqa: B023
                (col("x").is_in([value, other]), lambda x: x in (value, other)),  # noqa: B023
            ]
        )
        places, skipped = kept_by_the_scheme("a.parquet", condition)
        assert {place for place, x in enumerate(values) if x is not None and holds(x)} <= set(places)
        assert len(places) + skipped == len(values)
        skipped_in_all += skipped
    assert skipped_in_all > 5 * len(values)


def test_what_only_looks_like_the_field_or_like_text_rules_nothing_out():
    table = pa.table({"place": [0, 1], "x": [time(9), time(10)], "record": [{"x": "a"}, {"x": "b"}]})
    pq.write_table(table, "a.parquet", row_group_size=1)
    assert kept_by_the_scheme("a.parquet", col("x") > "09:00:00") == ([0, 1], 0)


@pytest.fixture
def rows():
    """A time of day keeps either engine from reading the file itself. The first row group is damaged."""
    table = pa.table({"n": range(100), "at": [time(1)] * 100, "text": pa.array([b"\xff", *[b"a"] * 99]).view("string")})
    pq.write_table(table, "a.parquet", row_group_size=10)
    return tr.read("a.parquet")


def test_a_flow_counts_the_rows_that_it_skips(rows, engine):
    late = rows.assign(m=col("n")).filter(col("n").is_between(42, 43) & (col("text") != "b"))
    settings = {"tailrace.spark.small": 0}
    done = tr.Flow("late", late.write("out"), settings=settings).run(engine=engine)
    assert (done.read, sorted(row[0] for row in tuples(tr.read("out"), engine))) == ({"a.parquet": 100}, [42, 43])


@pytest.mark.parametrize("emptied", [lambda rows: rows.limit(0), lambda rows: rows.filter(col("n") < 20)])
def test_skipped_rows_count_also_if_no_query_asks_for_any(rows, emptied):
    assert copy(emptied(rows.filter(col("n") > 50)), "out", "local").read == {"a.parquet": 100}


@pytest.mark.parametrize(
    "flow",
    [
        lambda rows: rows.filter((col("n") > 50) | (col("text") == "a")),
        lambda rows: rows.assign(n=99 - col("n")).filter(col("n") > 50),
        lambda rows: rows.assign(m=1 // (col("n") + 1)).filter(col("n") > 50),
        lambda rows: rows.filter(col("n") > 50).union(rows),
        lambda rows: rows.limit(60).filter(col("n") > 50),
        lambda rows: rows.assign(m=col("n").min().over()).filter(col("n") > 50),
    ],
)
def test_rows_that_something_needs_are_still_read(rows, flow):
    with pytest.raises(tr.SourceError, match='"text"'):
        copy(flow(rows), "out", "local")


def test_a_subclass_that_changes_values_skips_nothing():
    class Mirrored(tr.Parquet):
        def read(self, split, columns):
            return (
                pa.record_batch({"n": [-n for n in batch["n"].to_pylist()]}) for batch in super().read(split, columns)
            )

    pq.write_table(pa.table({"n": range(4)}), "a.parquet", row_group_size=1)
    assert tuples(tr.read("a.parquet", Mirrored()).filter(col("n") < -2), "local") == [(-3,)]


def test_a_file_that_is_written_again_is_looked_at_again():
    for start in (0, 100):
        pq.write_table(pa.table({"place": range(40), "x": range(start, start + 40)}), "a.parquet", row_group_size=10)
        assert kept_by_the_scheme("a.parquet", col("x") < 10)[1] == (40 if start else 30)
