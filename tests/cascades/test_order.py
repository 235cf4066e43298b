"""Order, concurrency, failure, listeners and accounts."""

import json
import os
import threading
from pathlib import Path

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.choice import using
from tailrace.errors import OutputError, PlanError, RowError, SourceError, UsageError
from tailrace.run.statistics import statistics_of
from tests.cascades.helpers import NUMBERS, copy, plant, ran, statuses
from tests.outputs.helpers import held, numbers, tree


def test_flows_run_in_the_order_of_their_data(data, engine):
    copied = tr.read(data / "cascading/ips.20.txt", tr.TextLine()).select(ip=col("line")).write("1.tsv")
    split = copied.read().split("ip", r"\.", into=list("abcd")).select(*"abcd").write("2")
    joined = split.read().select(ip=tr.concat(col("a"), "-", col("b"), "-", col("c"), "-", col("d"))).write("3.tsv")
    sinks = {"4": joined.read().write("4.tsv"), "2": split, "3": joined, "1": copied}
    cascade = tr.Cascade("ips", *(tr.Flow(name, sink) for name, sink in sinks.items()))
    assert cascade.needs == {"1": (), "2": ("1",), "3": ("2",), "4": ("3",)}
    assert [flow.name for flow in cascade.flows] == list("1234")
    assert cascade.run(engine=engine).written["4.tsv"] == 20
    assert {"ip": "75-185-76-245"} in tr.read("4.tsv").rows()


@pytest.mark.parametrize(
    ("output", "source", "needed"),
    [
        ("out/a.csv", "./out/../out/a.csv", True),
        ("out/a.csv", "out", True),
        ("out/a.csv", "out/*.csv", True),
        ("out/a.csv", "{x,out}/a.csv", True),
        ("out/a.csv", "**/a.csv", True),
        ("out/a.csv", "link/a.csv", True),
        ("out/a.csv", "other.csv, out/a.csv", True),
        ("out", "out/day=1", True),
        ("out/a.csv", "out/*.tsv", False),
        ("out/a.csv", "out/a.csv.old", False),
        ("out/_a.csv", "out", False),
    ],
)
def test_what_counts_as_reading_an_output(output, source, needed):
    os.symlink("out", "link")
    cascade = tr.Cascade("c", copy("reader", source, "end.csv"), copy("writer", "in.csv", output))
    assert cascade.needs["reader"] == (("writer",) if needed else ())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tr.Cascade("c", copy("a", "x.csv", "y.csv"), copy("b", "y.csv", "x.csv")), 'cycle.*"a" -> "b"'),
        (lambda: tr.Cascade("c", copy("a", "x", "y.csv"), copy("b", "x", "./y.csv")), '"a".*"b" both write'),
        (lambda: tr.Cascade("c", copy("a", "x", "y"), copy("b", "x", "y-1"), copy("c", "x", "y/z.csv")), "inside"),
        (lambda: tr.Cascade("c", copy("a", "x", "y"), copy("a", "x", "z")), '2 flows are called "a"'),
        (lambda: tr.Cascade("c", [copy("a", "x", "y")]), r"Unpack it with \*"),
        (lambda: tr.Cascade(copy("a", "x", "y")), "first argument is a name"),
        (lambda: tr.Flow("f"), "has no sink"),
        (lambda: tr.Flow("f", numbers(1)), r"not a Pipe.*write"),
        (lambda: tr.Flow("f", numbers(1).write("y"), numbers(2).write("y/")), "both write"),
        (lambda: tr.Flow("f", tr.read("x", NUMBERS, trap="y/bad.jsonl").write("y")), "trap y/bad.jsonl lies inside"),
        (lambda: tr.Flow("f", numbers(1).write("y"), listeners=[print]), "Listener"),
        (lambda: tr.Flow("f", numbers(1).checkpoint("mid.csv").write("y")), "checkpoint is Parquet"),
    ],
)
def test_mistakes_show_when_built(build, message):
    with pytest.raises(PlanError, match=rf"test_order.py:\d+: .*{message}"):
        build()


def test_independent_flows_run_together_and_share_the_memory():
    meeting, memories = threading.Barrier(2), []

    def meet(row):
        meeting.wait(timeout=30)
        return row

    class Watched(tr.LocalEngine):
        def open(self, context):
            memories.append(context.settings.memory >> 20)
            return super().open(context)

    sinks = [numbers(n).map(meet, {"n": int}).write(f"{n}.csv") for n in (1, 2)]
    both = tr.Flow("both", sinks[0].read().union(sinks[1].read()).write("both.csv"))
    flows = [tr.Flow(sink.target.path, sink) for sink in sinks]
    tr.Cascade("c", both, *flows, settings={"tailrace.memory": "2GB"}).run(engine=Watched())
    assert (held("both.csv"), memories) == ([1, 2], [1024, 1024, 2048])


def test_after_a_failure_dependants_do_not_start_and_the_rest_finish(engine):
    plant("in.csv", 0)
    broken = tr.read("first.csv", NUMBERS).select(n=1 // col("n")).write("broken.csv")
    flows = [copy("first", "in.csv", "first.csv"), tr.Flow("broken", broken), copy("apart", "in.csv", "apart.csv")]
    flows += [copy("after", "broken.csv", "after.csv"), copy("last", "after.csv", "last.csv")]
    with pytest.raises(RowError, match=r'^flow "broken": ') as raised:
        tr.Cascade("c", *flows).run(engine=engine)
    statistics = statistics_of(raised.value)
    expected = {"first": "ran", "apart": "ran", "broken": "failed", "after": "not started", "last": "not started"}
    assert (statuses(statistics), statistics.succeeded) == (expected, False)
    assert "zero" in statistics["broken"].error
    assert sorted(os.listdir()) == [".tailrace", "apart.csv", "first.csv", "in.csv"]


def test_a_failed_flow_reports_the_stages_and_trapped_rows_so_far():
    plant("in.csv", 0, "x")
    rows = tr.read("in.csv", NUMBERS, trap="bad.jsonl").map(dict, {"n": int})
    with pytest.raises(RowError) as raised:
        tr.Flow("f", rows.select(n=1 // col("n")).write("out.csv")).run()
    failed = statistics_of(raised.value)["f"]
    assert any(stage.name.endswith("map") for stage in failed.stages)
    assert ([row["raw"] for row in failed.samples["bad.jsonl"]], failed.written, failed.trapped) == (["x"], {}, {})


def test_every_failure_is_reported():
    with pytest.raises(SourceError, match=r'flow "a": .*x\.csv') as raised:
        tr.Cascade("c", copy("a", "x.csv", "a.csv"), copy("b", "y.csv", "b.csv")).run()
    assert 'flow "b"' in raised.value.__notes__[0]


def test_force_only_and_dry_run():
    plant("in.csv", 1)
    cascade = tr.Cascade("c", copy("a", "in.csv", "a.csv"), copy("b", "a.csv", "b.csv"), copy("c", "in.csv", "c.csv"))
    before = tree(".")
    assert ran(cascade.run(dry_run=True))["b"] == 'it reads what "a" would write'
    assert tree(".") == before
    assert ran(cascade.run(only="a")) == {"a": "output a.csv is missing"}
    assert set(ran(cascade.run())) == {"b", "c"}
    assert ran(cascade.run(dry_run=True)) == {}
    assert ran(cascade.run(force="a")) == {"a": "forced", "b": "input a.csv changed"}
    assert ran(cascade.run(force=True, only=["c"])) == {"c": "forced"}
    with pytest.raises(UsageError, match=r'no flow "A"\. Did you mean "a"'):
        cascade.run(only="A")


def test_the_most_specific_engine_and_settings_apply():
    opened = {}

    class Named(tr.LocalEngine):
        def __init__(self, label):
            self.label = label

        def open(self, context):
            opened[context.name] = (self.label, context.settings["x"], context.settings["y"])
            return super().open(context)

    own = tr.Flow("own", numbers(1).write("a.csv"), engine=Named("flow"), settings={"x": "flow"})
    cascade = tr.Cascade("c", own, tr.Flow("plain", numbers(1).write("b.csv")), settings={"x": "cascade"})
    with using(Named("job"), tr.Settings({"x": "job", "y": "job"})):
        cascade.run()
    assert opened == {"own": ("flow", "flow", "job"), "plain": ("job", "cascade", "job")}
    with using(settings=tr.Settings({"y": "job"})):
        own.run(engine=Named("argument"))
    assert opened["own"][0] == "argument"


class Diary(tr.Listener):
    def __init__(self):
        self.events = []

    def started(self, flow):
        self.events.append(("started", flow.name))

    def finished(self, flow, statistics):
        self.events.append((statistics.status, flow.name))

    def failed(self, flow, error):
        self.events.append((type(error).__name__, flow.name))


def test_listeners_hear_starts_ends_and_failures():
    plant("in.csv", 1)
    Path("b.csv").write_text("mine")
    own, shared = Diary(), Diary()
    first = copy("a", "in.csv", "a.csv", listeners=[own])
    first.run()
    with pytest.raises(OutputError):
        tr.Cascade("c", first, copy("b", "a.csv", "b.csv"), listeners=[shared]).run()
    assert own.events == [("started", "a"), ("ran", "a"), ("skipped", "a")]
    assert shared.events == [("skipped", "a"), ("started", "b"), ("OutputError", "b")]


def test_a_listener_that_raises_fails_the_run():
    class Broken(tr.Listener):
        def finished(self, flow, statistics):
            raise KeyError("mail")

    with pytest.raises(KeyError, match='In flow "f"'):
        tr.Flow("f", numbers(1).write("a.csv"), listeners=[Broken()]).run()
    assert held("a.csv") == [1]


def test_accounts(engine):
    def count_odd(row):
        tr.count_up("odd", row["n"] % 2)
        return row

    plant("in.csv", 1, 2, "x", 3)
    rows = tr.read("in.csv", NUMBERS, trap="bad.jsonl").map(count_odd, {"n": int})
    statistics = tr.Flow("f", rows.write("all.csv"), rows.filter(col("n") > 2).write("big")).run(engine=engine)
    expected = {
        "read": {"in.csv": 4},
        "written": {"all.csv": 3, "big": 1},
        "trapped": {"bad.jsonl": 1},
        "counters": {"odd": 2},
    }
    record = json.loads(statistics.to_json())
    for name, tally in expected.items():
        assert getattr(statistics, name) == record[name] == record["flows"][0][name] == tally
    title, *lines = statistics.summary().splitlines()
    assert title.startswith("f: ran in ")
    assert lines == [
        "  read    4  in.csv",
        "  wrote   3  all.csv",
        "  wrote   1  big",
        "  trapped 1  bad.jsonl",
        "  counted 2  odd",
    ]


def trapped_raw(path):
    return sorted(json.loads(line)["raw"] for line in Path(path).read_text().splitlines())


def test_a_clean_rerun_leaves_no_trap(engine):
    flow = tr.Flow("f", tr.read("in.csv", NUMBERS, trap="traps/bad.jsonl").write("out.csv"))
    plant("in.csv", 1, "x")
    flow.run(engine=engine)
    assert trapped_raw("traps/bad.jsonl") == ["x"]
    plant("in.csv", 1)
    flow.run(engine=engine)
    assert os.listdir("traps") == []


def test_flows_share_a_trap_and_a_skipped_one_keeps_its_rows():
    flows = [copy(name, f"{name}.csv", f"out/{name}.csv") for name in "ab"]
    cascade = tr.Cascade("c", *flows, settings={"tailrace.trap": "bad.jsonl"})
    plant("a.csv", 1, "x")
    plant("b.csv", 2, "y")
    assert cascade.run().trapped == {"bad.jsonl": 2}
    plant("b.csv", 2, "z")
    assert list(ran(cascade.run())) == ["b"]
    assert trapped_raw("bad.jsonl") == ["x", "z"]
    written = os.stat("bad.jsonl").st_mtime_ns
    assert (ran(cascade.run()), os.stat("bad.jsonl").st_mtime_ns) == ({}, written)
    plant("a.csv", 1)
    plant("b.csv", 2)
    cascade.run()
    assert sorted(os.listdir()) == ["a.csv", "b.csv", "out"]
