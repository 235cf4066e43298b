"""Arithmetic that a file's statistics show to be safe goes unchecked, and all other arithmetic fails as before."""

import math
import operator
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.local import native_reading
from tailrace.engines.stages import Stages
from tests.pipes.helpers import bag, trapped

ENDS = [0, 1, -1, 2, -7, 1000, 2**31 - 1, -(2**31), 3037000500, 2**59, 10**18 - 1, 1 - 10**18, 2**63 - 1, -(2**63)]
FLOAT_ENDS = [0.0, -0.0, 1.0, -1.0, 0.1, 2.5, 5e-324, 1e-200, 2.0**53, 1e308, -1e308, math.inf, -math.inf, math.nan]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(native_reading, "BYTES_WORTH_A_FOOTER", 0)


@pytest.fixture
def guards(monkeypatch):
    """The steps that runs have checked."""
    steps, numbered = [], Stages.guard_number
    monkeypatch.setattr(Stages, "guard_number", lambda stages, step: steps.append(step) or numbered(stages, step))
    return steps


def saved(path, columns, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=2, **options)
    return tr.read(path)


def expression(rng, depth):
    if not depth:
        return rng.choice([col("a"), col("a"), col("b"), col("b"), tr.lit(rng.choice(ENDS))])
    a, b = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    if rng.random() < 0.75:
        return rng.choice(OPERATORS)(a, b)
    return rng.choice([tr.when(col("a") > 0, a).otherwise(b), tr.coalesce(a.or_null(), b), tr.least(a, b)])


def step(rng, pipe):
    a, b = expression(rng, rng.randint(1, 2)), expression(rng, 1)
    choices = [
        lambda: pipe.assign(a=a),
        lambda: pipe.select(b=col("a"), a=b),
        lambda: pipe.assign(unused=col("a") / b).drop("unused"),
        lambda: pipe.filter(a >= b),
        lambda: pipe.union(pipe.assign(b=b)),
        lambda: pipe.group_by("a").agg(b=col("b").sum()),
        lambda: pipe.select("a").join(pipe.assign(b=b), "a", how="outer"),
    ]
    return rng.choice(choices)()


@pytest.mark.parametrize("seed", range(40))
def test_statistics_change_no_row_and_no_trap(seed, tmp_path):
    def outcome(name, **options):
        rng, trap = random.Random(seed), tmp_path / f"{name}.jsonl"
        columns = {field: rng.choices([None, *rng.sample(ENDS, 2)], k=6) for field in "ab"}
        pipe = saved(
            tmp_path / f"{name}.parquet", pa.table(columns, pa.schema({"a": "int64", "b": "int64"})), **options
        )
        pipe = pipe.trap(trap, allow_all=True)
        for _ in range(3):
            pipe = step(rng, pipe)
        return bag(pipe, "local"), sorted(
            repr((bad["reason"], bad["row"])) for bad in (trapped(trap) if trap.exists() else ())
        )

    assert outcome("with") == outcome("without", write_statistics=False)


def float_expression(rng, depth):
    if not depth:
        return rng.choice([col("x"), col("x"), col("y"), col("n"), tr.lit(rng.choice(FLOAT_ENDS))])
    a, b = float_expression(rng, depth - 1), float_expression(rng, rng.randrange(depth))
    choices = [a + b, a - b, a * b, a / b, a % b, a // b, a.sqrt(), a.log(), tr.least(a, b), tr.coalesce(a, b)]
    return rng.choice(choices)


@pytest.mark.parametrize("seed", range(40))
def test_statistics_of_floats_change_no_row_and_no_trap(seed, tmp_path):
    def outcome(name, **options):
        rng, trap = random.Random(seed), tmp_path / f"{name}.jsonl"
        columns = {field: rng.choices([None, *rng.sample(FLOAT_ENDS, 2)], k=6) for field in "xy"}
        columns["n"] = rng.choices(rng.sample([0, 1, -3, 2**53 + 1], 2), k=6)
        schema = pa.schema({"x": "float64", "y": "float64", "n": "int64"})
        pipe = saved(tmp_path / f"{name}.parquet", pa.table(columns, schema), **options).trap(trap, allow_all=True)
        for field in "xy":
            pipe = pipe.assign(**{field: float_expression(rng, 1).cast(float)})
        pipe = pipe.assign(ratio=1 / float_expression(rng, 1), root=col("x").sqrt())
        rows = sorted(map(repr, pipe.rows()))
        return rows, sorted(bad["reason"] for bad in (trapped(trap) if trap.exists() else ()))

    assert outcome("with") == outcome("without", write_statistics=False)


def test_safe_floats_are_not_checked(tmp_path, guards):
    rows = saved(tmp_path / "rows.parquet", {"x": [0.0, math.nan, None, 9.0]})
    computed = rows.select(a=1 / (col("x") + 1), b=col("x").sqrt(), c=(col("x") + 1).log10())
    assert repr([tuple(row.values()) for row in computed.rows()]) == repr(
        [(1.0, 0.0, 0.0), (math.nan,) * 3, (None,) * 3, (0.1, 3.0, 1.0)]
    )
    assert not guards


@pytest.mark.parametrize(
    ("values", "divisor"),
    [
        ([2**53 + 1], col("x").cast(float) - 2.0**53),
        ([1e-200], col("x") * col("x")),
        ([1e-20], col("x") + 1 - 1),
        ([1.0, math.inf], 1 / col("x")),
        ([0.75, 1.0], col("x") % 0.75),
        ([0.25, 1.0], col("x").cast("float32").round().cast(int)),
    ],
)
def test_a_zero_that_only_rounding_gives_is_still_found(tmp_path, values, divisor):
    with pytest.raises(tr.RowError, match="division by zero"):
        saved(tmp_path / "rows.parquet", {"x": values}).select(y=1 / divisor).rows()


def test_safe_arithmetic_is_not_checked(tmp_path, guards):
    rows = saved(tmp_path / "rows.parquet", {"a": [4, -6, None, None], "b": pa.array([1, 2, 3, None], pa.int32())})
    computed = rows.assign(c=col("a") * col("b") + 1).filter(col("c") // col("b") < 9).select(d=col("c") / col("b"))
    assert bag(computed, "local") == {(5.0,): 1, (-5.5,): 1}
    assert not guards


@pytest.mark.parametrize(
    ("last", "options"), [(2**62, {}), (2**62, {"write_statistics": False}), (10**18 - 1, {}), (1 - 10**18, {})]
)
def test_every_file_counts(tmp_path, last, options):
    saved(tmp_path / "rows" / "1.parquet", {"a": [1, 2, 3]})
    saved(tmp_path / "rows" / "2.parquet", {"a": [1, 2, last]}, **options)
    with pytest.raises(tr.RowError, match=f"integer overflow: {last} \\* 10"):
        tr.read(tmp_path / "rows").assign(a=col("a") * 10).limit(1).rows()


def test_a_folders_value_is_not_judged_by_the_stored_one(tmp_path):
    saved(tmp_path / "a=0" / "1.parquet", {"a": [1], "b": [1]})
    with pytest.raises(tr.RowError, match="division by zero"):
        tr.read(tmp_path, partitions={"a": int}).select(c=col("b") / col("a")).rows()


def test_statistics_are_not_read_for_arithmetic_on_aggregates(tmp_path, monkeypatch):
    rows = saved(tmp_path / "a.parquet", {"a": [1, 1], "b": [2, 4]})
    monkeypatch.setattr(native_reading, "stored_ranges", lambda *_: pytest.fail("they can settle nothing"))
    assert rows.group_by("a").agg(ratio=col("b").max() / col("b").min()).rows() == [{"a": 1, "ratio": 2.0}]


def test_each_run_goes_by_the_file_as_it_then_is(tmp_path):
    halved = saved(tmp_path / "rows.parquet", {"a": [2]}).select(b=1 / col("a"))
    assert halved.rows() == [{"b": 0.5}]
    saved(tmp_path / "rows.parquet", {"a": [0]})
    with pytest.raises(tr.RowError, match="division by zero"):
        halved.rows()
