"""Cases restated from Cascading's own test suites, on its data files."""

from collections import Counter

import pytest

import tailrace as tr
from tailrace import col
from tests.pipes.helpers import bag, trapped, tuples

LOG = r'^(\S+) \S+ \S+ \[([^\]]*)\] "(\S+) (\S+) [^"]*" (\d+) (\S+)'


@pytest.fixture
def lines(data):
    return lambda name: tr.read(data / "cascading" / name, tr.TextLine())


@pytest.fixture
def table(data):
    def read(name, fields=("num", "char"), sep=" "):
        return tr.read(data / "cascading" / name, tr.Delimited(fields, sep=sep, header=False, quote=None))

    return read


@pytest.fixture
def log(lines):
    return lines("apache.10.txt")


@pytest.fixture
def ips(log):
    return log.parse("line", r"^[^ ]*", into="ip").select("ip")


@pytest.fixture
def requests(log):
    return log.parse("line", LOG, into=["ip", "time", "method", "event", "status", "size"])


@pytest.fixture
def lhs(table):
    return table("lhs.txt", {"num": int, "char": str})


@pytest.fixture
def sparse(table):
    return [table(name, {"num": int, "char": str}) for name in ("lhs-sparse.txt", "rhs-sparse.txt")]


def test_count_per_ip_and_add_the_counts(ips, engine):
    counts = ips.group_by("ip").agg(one=tr.count(), two=tr.count()).assign(total=tr.expr("one + two"))
    rows = tuples(counts, engine)
    assert len(rows) == 8
    assert {row for row in rows if row[1:] != (1, 1, 2)} == {("63.123.238.8", 2, 2, 4), ("68.102.166.126", 2, 2, 4)}


def test_split_and_keep_by_position(log, engine):
    rows = tuples(log.select("line").split("line", r"\s+", into=["first", "rest"]).select(1), engine)
    assert len(rows) == 10
    assert ("75.185.76.245",) in rows


def test_replace_in_place(log, engine):
    rows = tuples(log.assign(line=col("line").str.extract(r"^[^ ]*", 0)), engine)
    assert len(rows) == 10
    assert (0, "75.185.76.245") in rows


def test_swap_fields(ips, engine):
    swapped = ips.group_by("ip").agg(count=tr.count()).copy({"ip": "ipaddress"}).drop("ip")
    assert list(swapped.fields) == ["count", "ipaddress"]
    assert sorted(count for count, _ in tuples(swapped, engine)) == [1] * 6 + [2] * 2


def test_rows_of_varying_width(lines, engine):
    pieces = col("pieces").list
    split = lines("critics.txt").select(pieces=col("line").str.split(r"\t")).check(pieces.len() > 3)
    rows = tuples(split.select(a=pieces.get(0), b=pieces.get(1), c=pieces.get(-1)), engine)
    assert len(rows) == 7
    assert ("Toby", "Snakes on a Plane", "4.0") in rows


def test_format_and_set_value(table, engine):
    upper = table("upper.txt").select(
        text=tr.format("{} and {}", col("num"), col("char")), kept=col("char").str.contains("[A-C]")
    )
    assert sorted(tuples(upper, engine)) == [(f"{n} and {c}", c <= "C") for n, c in enumerate("ABCDE", 1)]


def test_unpivot(table, engine):
    both = table("lower+upper.txt", ["num", "lower", "upper"], "\t")
    rows = bag(both.unpivot(index="num", variable_name=None, value_name="char"), engine)
    assert rows == Counter((str(n), case(c)) for n, c in enumerate("abcde", 1) for case in (str.lower, str.upper))


def test_filters_and_branches(log, engine, tmp_path):
    line = col("line").str
    kept = log.filter(line.contains("^68.*$") | line.contains("^1000.*$"))
    sinks = [kept.filter(line.contains(text)).write(tmp_path / f"{text}.csv") for text in ("", "46", "102")]
    assert list(tr.Flow("split", *sinks).run(engine).written.values()) == [3, 1, 2]


def test_filter_that_keeps_nothing(requests, engine):
    nothing = requests.filter(col("method").str.contains("^fobar")).sort("method")
    assert nothing.group_by("method").agg(n=tr.count()).rows(engine) == []


def test_merge(table, engine):
    rows = bag(table("lower.txt").union(table("upper.txt"), table("lower-offset.txt")), engine)
    assert rows.total() == 14
    assert {row for row, times in rows.items() if times == 2} == {("1", "a"), ("5", "e")}


def test_merge_of_different_fields_is_refused(table):
    with pytest.raises(tr.PlanError, match='only one pipe has the field "num"'):
        table("lower.txt").union(table("upper.txt").rename({"num": "num2"}))


def test_group_ignoring_case(table, engine):
    counts = table("lower.txt").union(table("upper.txt")).group_by(char=col("char").str.lower()).agg(n=tr.count())
    assert sorted(tuples(counts, engine)) == [(char, 2) for char in "abcde"]


@pytest.mark.parametrize("keys_down", [False, True])
@pytest.mark.parametrize("values_down", [False, True])
def test_secondary_sort(table, engine, keys_down, values_down):
    cross = table("lhs+rhs-cross-nulls.txt", {"num": int, "lower": str, "upper": str})
    order = [key.desc() if down else key for key, down in [(col("num"), keys_down), (col("upper"), values_down)]]
    rows = tuples(cross.sort(*order).select("num", "upper"), engine)
    by_value = sorted(rows, key=lambda row: row[1], reverse=values_down)
    assert len(rows) == 37
    assert rows == sorted(by_value, key=lambda row: row[0] or 0, reverse=keys_down)


def test_aggregators_that_give_several_rows(ips, engine):
    lists = ips.group_by("ip").agg(two=tr.list_of(1, 2), three=tr.list_of(1, 2, 3))
    assert len(lists.explode("two").explode("three").rows(engine)) == 48


def test_buffer(lhs, engine):
    def bracket(rows):
        yield {"char": None, "next": "next"}
        yield from ({**row, "next": "next"} for row in rows)
        yield {"char": None, "next": "next"}

    buffered = lhs.group_by("num").apply(bracket, {"num": int, "char": str, "next": str}).assign(final="final")
    rows = bag(buffered, engine)
    assert rows.total() == 23
    assert [rows[1, char, "next", "final"] for char in (None, "a", "b", "c")] == [2, 1, 1, 1]


def test_unique(lhs, engine):
    assert sorted(tuples(lhs.distinct("num"), engine)) == [(1, "a"), (2, "b"), (3, "c"), (4, "b"), (5, "a")]


def test_aggregates_in_one_pass(lhs, engine):
    num = col("num")
    stats = lhs.group_by("char").agg(
        sum=num.sum(),
        count=tr.count(),
        mean=num.mean(),
        first=num.first(order_by=num.desc()),
        without_fives=num.null_if(5).sum(),
    )
    assert sorted(tuples(stats, engine)) == [
        ("a", 6, 2, 3.0, 5, 1),
        ("b", 12, 4, 3.0, 5, 7),
        ("c", 10, 4, 2.5, 4, 10),
        ("d", 6, 2, 3.0, 4, 6),
        ("e", 5, 1, 5.0, 5, None),
    ]


def test_count_nulls_with_no_key(lhs, engine):
    char = col("char").null_if("c")
    assert tuples(lhs.agg(present=char.count(), absent=tr.count() - char.count()), engine) == [(9, 4)]


def test_first_by_an_order(table, engine):
    cross = table("lhs+rhs-cross.txt", ["num", "lower", "upper"])
    firsts = cross.group_by("num").top(1, by=[col("lower").desc(), "upper"])
    assert sorted(map("".join, tuples(firsts, engine))) == ["1cA", "2dB", "3cC", "4dB", "5eA"]


def test_inner_join(table, engine):
    rows = bag(table("lhs.txt").join(table("rhs.txt"), on="num", keep_keys=True), engine)
    assert rows.total() == 37
    assert rows["1", "a", "1", "A"] == rows["1", "a", "1", "B"] == 1


@pytest.mark.parametrize(
    ("how", "nulls_equal", "total", "with_h1"),
    [
        ("inner", True, 16, [(None, "h1", None, "H1")]),
        ("outer", True, 27, [(None, "h1", None, "H1")]),
        ("inner", False, 15, []),
        ("outer", False, 28, [(None, "h1", None, None)]),
    ],
)
def test_null_keys(sparse, engine, how, nulls_equal, total, with_h1):
    rows = tuples(sparse[0].join(sparse[1], "num", how, nulls_equal, keep_keys=True), engine)
    assert len(rows) == total
    assert [row for row in rows if row[1] == "h1"] == with_h1
    assert ((None, None, 6, "F1") in rows) == (how == "outer")


def test_three_way_join_with_the_middle_required(table, engine):
    others = [table("upper.txt"), table("lower.txt")]
    joined = table("lower-offset.txt").join(others, on="num", required=[False, True, False], keep_keys=True)
    rows = ["".join(value or "-" for value in row) for row in tuples(joined, engine)]
    assert sorted(rows) == ["--2B2b", "--3C3c", "--4D4d", "1a1A1a", "5b5E5e", "5e5E5e"]


def test_cross_join(table, engine):
    rows = bag(table("lower.txt").join(table("upper.txt"), how="cross"), engine)
    assert rows.total() == 25
    assert rows["1", "a", "2", "B"] == 1


def test_self_join_with_a_small_side(lhs, engine):
    rows = bag(lhs.join(lhs, on="num", small="right", keep_keys=True), engine)
    assert rows.total() == 37
    assert rows[1, "a", 1, "a"] == rows[2, "b", 2, "b"] == 1


@pytest.mark.parametrize("down", [False, True])
def test_join_then_order_by_key(lines, engine, down):
    left, right = (lines(name).parse("line", r"^\d+", into={"octet": int}) for name in ("apache.200.txt", "ips.20.txt"))
    joined = left.join(right, on="octet").sort(col("octet").desc() if down else "octet")
    keys = [row["octet"] for row in joined.rows(engine)]
    assert (len(keys), len(set(keys))) == (199, 16)
    assert keys == sorted(keys, reverse=down)


def test_join_keys_widen_but_do_not_convert(table, lhs, engine):
    narrow = table("rhs.txt", {"num": "int32", "char": str})
    assert len(lhs.join(narrow, on="num").rows(engine)) == 37
    with pytest.raises(tr.PlanError, match="differ in type"):
        lhs.join(table("rhs.txt"), on="num")


def test_euclidean_distance(lines, engine):
    ratings = (
        lines("critics.txt")
        .split("line", r"\t", into=["name", "rest"])
        .match_rows("rest", r"[^\t]+\t[^\t]+", into="pair")
        .split("pair", r"\t", into={"movie": str, "rating": float})
        .select("name", "movie", "rating")
    )
    pairs = ratings.join(ratings, on="movie").filter("name < name_").group_by("name", "name_")
    distance = ((col("rating") - col("rating_")) ** 2).sum()
    scores = {row[:2]: row[2] for row in tuples(pairs.agg(score=1 / (1 + distance)), engine)}
    assert len(scores) == 21
    assert scores["GeneSeymour", "LisaRose"] == 0.14814814814814814


def test_join_names_its_fields_as_jruby_does(lines, engine):
    def split(name, into):
        return lines(f"jruby/{name}").split("line", r"[.,]*\s+", into=into).select(into)

    left, right = split("data1.txt", ["name", "score1", "score2", "id"]), split("data2.txt", ["name", "id", "town"])
    joined = left.join(right, on="name", keep_keys=True)
    assert list(joined.fields) == ["name", "score1", "score2", "id", "name_", "id_", "town"]
    assert list(joined.group_by("name", "name_").agg(count=tr.count()).fields) == ["name", "name_", "count"]
    towns = [row["town"] for row in joined.rows(engine)]
    assert len(towns) == 14
    assert "San Francisco" in towns


@pytest.mark.parametrize(
    ("expected", "level", "run_level", "passes"),
    [
        (7, "strict", "strict", True),
        (0, "strict", "strict", False),
        (0, "strict", "valid", True),
        (0, "valid", "valid", False),
        (0, "valid", "none", True),
    ],
)
def test_assertion_levels(requests, engine, tmp_path, expected, level, run_level, passes):
    counts = requests.filter("method = 'POST'").group_by("method").agg(n=tr.count())
    sink = counts.check(col("n") == expected, level=level).write(tmp_path / "out.csv")
    flow = tr.Flow("assert", sink, settings={"tailrace.checks": run_level})
    if passes:
        flow.run(engine)
        assert (tmp_path / "out.csv").read_text() == "method,n\nPOST,7\n"
    else:
        with pytest.raises(tr.TailraceError, match=r"check failed: .*n is 7"):
            flow.run(engine)


def test_unused_trap_leaves_no_file(log, engine, tmp_path):
    ips = log.trap(tmp_path / "trap.jsonl").parse("line", r"^[^ ]*", into="ip")
    assert len(ips.group_by("ip").agg(n=tr.count()).rows(engine)) == 8
    assert list(tmp_path.iterdir()) == []


def test_function_that_always_fails(ips, engine, tmp_path):
    failing = ips.trap(tmp_path / "trap.jsonl", allow_all=True).map(lambda row: 1 / 0, {"ip": str})
    assert failing.group_by("ip").agg(n=tr.count()).rows(engine) == []
    records = trapped(tmp_path / "trap.jsonl")
    assert len(records) == 10
    assert list(records[0]) == ["step", "reason", "row"]


@pytest.mark.parametrize("rows_taken", [0, 1, 100])
def test_a_failing_group_traps_all_its_rows(ips, engine, tmp_path, rows_taken):
    def fail(rows):
        for _ in zip(range(rows_taken), rows, strict=False):
            yield {"n": 1}
        raise ValueError("no")

    groups = ips.trap(tmp_path / "trap.jsonl", allow_all=True).group_by("ip")
    assert groups.apply(fail, {"ip": str, "n": int}).rows(engine) == []
    assert len(trapped(tmp_path / "trap.jsonl")) == 10
