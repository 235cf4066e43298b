"""Which rows fail, and where they go, never depends on how an engine plans the query."""

import datetime
import decimal
import math
import random
import re
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines import ledger
from tailrace.engines.choice import using
from tests.expressions.awkward import TYPES, Generator
from tests.pipes.helpers import bag, trapped, tuples


@pytest.fixture
def trap(tmp_path):
    return tmp_path / "trap.jsonl"


@pytest.fixture
def values():
    return tr.table({"id": [1, 2, 3, 4], "text": ["2", "x", "0", "5"]})


def reciprocal(row):
    return {"value": 10 / row["n"]}


@pytest.mark.parametrize("checkpointed", [False, True])
def test_a_trap_covers_only_its_own_steps(values, engine, trap, tmp_path, checkpointed):
    parsed = values.trap(trap).select(n=col("text").cast(int))
    parsed = parsed.checkpoint(tmp_path / "parsed") if checkpointed else parsed
    out = tmp_path / "out.csv"
    with pytest.raises(tr.TailraceError, match=r"map: ZeroDivisionError.*'n': 0"):
        tr.Flow("outside", parsed.trap(None).map(reciprocal, {"value": float}).write(out)).run(engine)

    tr.Flow("inside", parsed.map(reciprocal, {"value": float}).write(out)).run(engine)
    assert sorted(out.read_text().split()) == ["2.0", "5.0", "value"]
    records = {record["step"].split()[-1]: record for record in trapped(trap)}
    assert {step: record["row"] for step, record in records.items()} == {
        "select": {"id": 2, "text": "x"},
        "map": {"n": 0},
    }
    assert "x" in records["select"]["reason"]


LATER_STEPS = {
    "field dropped": lambda pipe: pipe.select("id"),
    "row filtered": lambda pipe: pipe.filter(col("id") != 2),
    "impossible filter": lambda pipe: pipe.filter(tr.lit(False)),
    "joined away": lambda pipe: pipe.join(tr.table({"id": [1]}), on="id"),
    "joined to nothing": lambda pipe: pipe.join(tr.table([], {"id": int}), on="id"),
    "no rows wanted": lambda pipe: pipe.limit(0),
    "one row wanted": lambda pipe: pipe.limit(1),
    "one row counted": lambda pipe: pipe.limit(1).agg(rows=tr.count()),
    "one row joined to nothing": lambda pipe: pipe.limit(1).join(tr.table([], {"id": int}), on="id"),
    "only counted": lambda pipe: pipe.agg(rows=tr.count()),
    "group filtered": lambda pipe: pipe.group_by("id").agg(rows=tr.count()).filter(col("id") == 1),
}


@pytest.mark.parametrize("later", LATER_STEPS.values(), ids=LATER_STEPS)
def test_later_steps_hide_no_failure(values, engine, trap, later):
    with pytest.raises(tr.RowError, match=r"test_traps.py:\d+: assign: .*x"):
        later(values.assign(n=col("text").cast(int))).rows(engine)
    later(values.trap(trap).assign(n=col("text").cast(int))).rows(engine)
    assert [record["row"] for record in trapped(trap)] == [{"id": 2, "text": "x"}]


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_join_checks_quick_steps_on_every_row_without_storing_them(tmp_path, engine, side):
    pq.write_table(pa.table({"n": pa.arange(0, 50_000)}), path := tmp_path / "in.parquet", row_group_size=5_000)

    def joined(bad):
        shares = tr.read(path).check(col("n") >= 0).assign(share=8 / (col("n") - bad))
        wanted = tr.table({"n": [1]})
        return shares.join(wanted, "n") if side == "left" else wanted.join(shares, "n")

    with pytest.raises(tr.RowError, match="assign: division by zero"):
        joined(49_000).rows(engine)
    statistics = tr.Flow("shares", joined(0.5).write(out := tmp_path / "out.csv")).run(engine)
    assert tuples(tr.read(out), "local") == [(1, 16.0)]
    assert max(stage.rows or 0 for stage in statistics.flows[0].stages) == 1


@pytest.mark.parametrize("earlier", [lambda pipe: pipe, lambda pipe: pipe.filter(tr.rank().over(order_by="n") > 0)])
def test_a_limit_hides_no_failure_in_rows_that_their_order_rules_out(tmp_path, engine, earlier):
    pq.write_table(pa.table({"n": pa.arange(0, 500_000)}), path := tmp_path / "in.parquet", row_group_size=50_000)
    first = earlier(tr.read(path)).check(col("n") != 499_000).sort("n").limit(2)
    for later in (first, first.agg(rows=tr.count())):
        with pytest.raises(tr.RowError, match="check"):
            later.rows(engine)


EARLIER_STEPS = {
    "filter": lambda pipe: pipe.filter(col("id").hash() != tr.lit(2).hash()),
    "join": lambda pipe: pipe.join(tr.table({"id": [1, 3, 4]}), on="id"),
    "explode": lambda pipe: pipe.assign(items=tr.when(col("id") != 2, tr.list_of(1))).explode("items"),
}


@pytest.mark.parametrize("earlier", EARLIER_STEPS.values(), ids=EARLIER_STEPS)
def test_a_step_never_fails_on_a_row_that_does_not_reach_it(values, engine, earlier):
    numbers = earlier(values).select(n=col("text").cast(int)).filter(col("n") >= 0)
    assert sorted(tuples(numbers, engine)) == [(0,), (2,), (5,)]


def test_a_shared_step_traps_a_row_once(values, engine, trap, tmp_path):
    parsed = values.trap(trap).cast(text=int)
    result = tr.Flow("two", parsed.write(tmp_path / "a.csv"), parsed.select("id").write(tmp_path / "b.csv")).run(engine)
    assert list(result.written.values()) == [3, 3]
    assert list(result.trapped.values()) == [len(trapped(trap))] == [1]


def test_quick_steps_on_parquet_are_trapped_and_shared_without_being_stored(tmp_path, engine, trap):
    pq.write_table(pa.table({"n": pa.arange(0, 5_000)}), path := tmp_path / "in.parquet", row_group_size=500)
    n, outputs = col("n"), [tmp_path / "least.csv", tmp_path / "count.csv"]
    rows = tr.read(path).trap(trap).assign(share=1 / (n - 7)).filter(n != 9).check(n >= 0).check(~n.is_in([7, 8, 9]))
    sinks = rows.agg(least=col("share").min()).write(outputs[0]), rows.agg(rows=tr.count()).write(outputs[1])
    statistics = tr.Flow("shares", *sinks).run(engine)
    assert [tuples(tr.read(each), "local") for each in outputs] == [[(-1.0,)], [(4_997,)]]
    assert [record["row"] for record in trapped(trap)] == [{"n": 7}, {"n": 8, "share": 1.0}]
    assert max(stage.rows or 0 for stage in statistics.flows[0].stages) == 1


def test_a_shared_step_fails_on_a_row_that_none_of_its_readers_wants(engine):
    shares = tr.table({"n": [0, 1, 2]}).assign(share=1 / col("n"))
    with pytest.raises(tr.RowError, match="division by zero"):
        shares.filter(col("n") == 1).join(shares.filter(col("n") == 2), "n").rows(engine)


def test_limit(values, engine, trap):
    def failing(limit):
        return values.trap(trap, limit=limit).check(col("id") > 2)

    assert len(failing(2).rows(engine)) == 2
    with pytest.raises(tr.RowError, match="over its limit of 1 rows"):
        failing(1).rows(engine)


def test_losing_every_row_fails_the_run(values, engine, trap):
    for losing in (values.trap(trap).check("id > 9"), values.trap(trap).map(lambda row: row["nope"], {"a": int})):
        with pytest.raises(tr.RowError, match="every row failed, 4 in all"):
            losing.rows(engine)
    assert not trap.exists()


def test_a_null_condition_fails_a_check(engine):
    with pytest.raises(tr.RowError, match="check failed: must be positive, where n is null"):
        tr.table({"n": [1, None]}).check(col("n") > 0, "must be positive").rows(engine)


@pytest.mark.parametrize(
    ("kind", "value", "shown"), [(float, -0.1, "-0.1"), ("float32", -(2.0**40), "-1.099511628e+12")]
)
def test_a_check_shows_a_float_in_about_ten_digits(engine, kind, value, shown):
    with pytest.raises(tr.RowError, match=f"where x is {re.escape(shown)}$"):
        tr.table([(value,)], {"x": kind}).check(col("x") > 0).rows(engine)


def test_a_group_check_fails_the_whole_group(engine, trap):
    rows = tr.table({"key": ["a", "a", "b"], "n": [1, 2, 3]}).trap(trap)
    assert tuples(rows.group_by("key").check(tr.count() == 1), engine) == [("b", 3)]
    assert sorted(record["row"]["n"] for record in trapped(trap)) == [1, 2]


def test_a_sum_that_overflows_traps_its_group(engine, trap):
    rows = tr.table({"key": ["a", "a", "b"], "n": [2**63 - 1, 1, 3]}).trap(trap)
    assert bag(rows.group_by("key").agg(total=col("n").sum()), engine) == {("b", 3): 1}
    [record] = trapped(trap)
    assert (record["row"], record["reason"]) == ({"key": "a"}, "9223372036854775808 does not fit in int64")


def test_a_trap_is_valid_json_for_every_type(engine, trap):
    odd = {"f": float("nan"), "b": b"\xff", "d": datetime.date(2024, 1, 2), "m": decimal.Decimal("1.50"), "l": ["é\n"]}
    tr.table([odd]).trap(trap, allow_all=True).check(tr.lit(False)).rows(engine)
    assert trapped(trap)[0]["row"] == {"f": "nan", "b": "/w==", "d": "2024-01-02", "m": "1.50", "l": ["é\n"]}


@pytest.mark.parametrize("tame", [False, True])
def test_many_rows_are_trapped_just_as_a_few_are(trap, tame, monkeypatch):
    def is_tame(value):
        return math.isfinite(value) if isinstance(value, float) else not getattr(value, "microsecond", 0)

    generator, fields = Generator(1), {f'"{kind}" é': kind for kind in TYPES}
    columns = {name: [generator.value(kind) for _ in range(200)] for name, kind in fields.items()}
    columns = {
        name: [each if is_tame(each) or not tame else None for each in values] for name, values in columns.items()
    }
    failing = tr.table(columns, fields).trap(trap, allow_all=True).check(tr.lit(False))
    failing.rows()
    in_bulk = trapped(trap)
    monkeypatch.setattr(ledger, "_SAMPLE_SIZE", 200)
    failing.rows()
    assert len(in_bulk) == 200
    assert repr(in_bulk) == repr(trapped(trap))


def test_a_limit_counts_every_one_of_many_rows(engine, trap):
    numbers = tr.table({"n": range(300)})
    assert len(numbers.trap(trap, limit=100).check(col("n") >= 100).rows(engine)) == 200
    assert sorted(record["row"]["n"] for record in trapped(trap)) == list(range(100))
    with pytest.raises(tr.RowError, match="over its limit of 99 rows"):
        numbers.trap(trap, limit=99).check(col("n") >= 100).rows(engine)
    with pytest.raises(tr.RowError, match="every row failed, 300 in all"):
        numbers.trap(trap).check(col("n") < 0).rows(engine)


def test_the_runs_trap_covers_steps_without_one(values, engine, trap, tmp_path):
    sink = values.select(n=col("text").cast(int)).map(reciprocal, {"value": float}).write(tmp_path / "out.csv")
    tr.Flow("default", sink, settings={"tailrace.trap": str(trap)}).run(engine)
    assert len(trapped(trap)) == 2


def test_a_bad_line_is_trapped_once_although_the_run_starts_again(engine, trap, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n1,2\nbad,3\n2,x\n")
    rows = tr.read(tmp_path / "in.csv", tr.Delimited({"id": int, "text": str}), trap=trap).trap(trap).cast(text=int)
    result = tr.Flow("both", rows.write(tmp_path / "out.csv")).run(engine)
    assert [list(counts.values()) for counts in (result.read, result.written, result.trapped)] == [[3], [1], [2]]


def test_a_bad_line_without_a_trap_says_how_to_set_one(engine, tmp_path):
    (tmp_path / "in.csv").write_text("n\nx\n")
    with pytest.raises(tr.RowError, match=r"line 2: .*read\(trap=\)"):
        tr.read(tmp_path / "in.csv", tr.Delimited({"n": int})).rows(engine)


def test_reading_a_cache_leaves_its_trap_alone(values, engine, trap):
    cached = values.trap(trap).cast(text=int).trap(None).cache()
    assert len(cached.rows(engine)) == len(cached.rows(engine)) == 3
    assert len(trapped(trap)) == 1


@pytest.mark.parametrize("by_setting", [False, True])
def test_a_trap_that_later_steps_share_keeps_the_rows_from_behind_a_cache(values, engine, trap, tmp_path, by_setting):
    def checked(pipe, bad):  # one line of code, so its steps have one name
        return pipe.check(col("id") != bad)

    cached = checked((values if by_setting else values.trap(trap)).cast(text=int), 1).cache()
    settings = {"tailrace.trap": str(trap)} if by_setting else {}
    for later, expected in 2 * [(cached.select("id"), [1, 2])] + 2 * [(checked(cached, 4), [1, 2, 4])]:
        tr.Flow("later", later.write(tmp_path / "out.csv"), settings=settings).run(engine)
        assert sorted(record["row"]["id"] for record in trapped(trap)) == expected


@pytest.mark.parametrize("first", ["shown", "failed"])
def test_a_cache_is_filled_again_if_its_bad_rows_reached_no_trap(values, engine, trap, first):
    cached = values.trap(trap).cast(text=int).trap(None).cache()
    if first == "shown":
        cached.show(engine=engine)
    else:
        with pytest.raises(tr.RowError):
            cached.check(col("id") > 9).rows(engine)
    assert len(cached.rows(engine)) == 3
    assert [record["row"]["id"] for record in trapped(trap)] == [2]


def test_looking_at_rows_after_a_run_leaves_the_runs_trap_alone(values, trap, tmp_path):
    with using(settings=tr.Settings({"tailrace.trap": trap})):
        sink = values.cast(text=int).write(tmp_path / "out.csv")
        tr.Flow("run", sink).run()
        assert len(sink.read().rows()) == 3
    assert len(trapped(trap)) == 1


def test_only_the_groups_and_rows_at_fault_are_trapped(engine, trap):
    chance = random.Random(2)
    sizes = chance.choices([1, 2, 63, 64, 65, 200], [300, 100, 1, 1, 1, 1], k=900) + [63, 64, 65, 200] * 6
    plans = [(size, chance.choice([0, 1, 1, 1, 63, 64, 70]), chance.choice("....................xe")) for size in sizes]
    rows = tr.table([(k, n) for k, size in enumerate(sizes) for n in range(size)], {"k": int, "n": int}).trap(trap)

    def results(group):
        _, count, fate = plans[next(group).pop("k")]
        yield from ({"made": n} for n in range(count))
        if fate != ".":
            yield {"made": "text" if fate == "x" else 1 // 0}

    def result(row):
        return {"made": {".": row["k"], "x": "text"}[plans[row["k"]][2]]}

    failing = [(k, n) for k, (size, _, fate) in enumerate(plans) if fate != "." for n in range(size)]
    for pipe, expected in [
        (rows.group_by("k").apply(results, {"k": int, "made": int}), lambda k: [(k, n) for n in range(plans[k][1])]),
        (rows.map(result, {"made": int}), lambda k: [(k,)] * sizes[k]),
    ]:
        assert bag(pipe, engine) == Counter(
            row for k, plan in enumerate(plans) if plan[2] == "." for row in expected(k)
        )
        assert sorted((record["row"]["k"], record["row"]["n"]) for record in trapped(trap)) == failing


def test_trapped_floats_read_back(trap):
    floats = [math.nan, math.inf, -math.inf, 1.5]
    tr.table({"f": floats}).trap(trap, allow_all=True).check(tr.lit(False)).rows()
    replayed = tr.read(trap, tr.JsonLines({"row": {"f": float}})).rows()
    assert sorted(repr(record["row"]["f"]) for record in replayed) == sorted(map(repr, floats))


WEST, EAST = (datetime.timezone(datetime.timedelta(hours=hours)) for hours in (-5, 1))


@pytest.mark.parametrize(
    ("kind", "fitting", "beyond"),
    [
        ("float32", math.inf, 1e300),
        ("list<float32>", [2.0**127], [-(10**39)]),
        ("instant", datetime.datetime.max.replace(tzinfo=EAST), datetime.datetime.max.replace(tzinfo=WEST)),
        ("list<instant>", [datetime.datetime.min.replace(tzinfo=WEST)], [datetime.datetime.min.replace(tzinfo=EAST)]),
    ],
)
def test_a_result_beyond_its_type_fails_its_row(engine, trap, kind, fitting, beyond):
    made = tr.table({"n": [0, 1]}).trap(trap).map(lambda row: {"v": [fitting, beyond][row["n"]]}, {"v": kind})
    assert made.rows(engine) == [{"v": fitting}]
    [record] = trapped(trap)
    assert record["row"] == {"n": 1}
    assert f'the field "v" is {kind} and cannot hold' in record["reason"]


@pytest.mark.parametrize(
    ("value", "source", "target", "culprit"),
    [
        (["1", None, "x", "y"], "list<text>", "list<int64>", '"x"'),
        ({"a": "ok", "n": 2**40}, {"a": str, "n": int}, {"n": "int32", "a": bytes}, str(2**40)),
        ({"k": [1.5], "l": [None, 1e30]}, "map<text, list<float64>>", "map<text, list<int64>>", "1e+30"),
        ([None, {"day": "soon"}], "list<record<day: text>>", "list<record<day: date>>", '"soon"'),
    ],
)
def test_a_failed_cast_shows_the_value_inside_a_nested_one(engine, value, source, target, culprit):
    with pytest.raises(tr.RowError) as failure:
        tr.table([(value,)], {"x": source}).cast(x=target).rows(engine)
    assert f"cannot cast {culprit} in a " in str(failure.value)
