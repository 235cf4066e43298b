"""A rerun resumes from the checkpoints that are up to date."""

import json
import os
from pathlib import Path

import pytest

import tailrace as tr
from tailrace import col
from tailrace.errors import RowError
from tests.cascades.helpers import NUMBERS, failing_while, logging_to, plant, ran
from tests.outputs.helpers import held, numbers


def calls(log="calls"):
    return len(Path(log).read_text())


def fail_once(flow, engine="local"):
    Path("broken").touch()
    with pytest.raises(RowError):
        flow.run(engine=engine)
    os.remove("broken")


def test_a_rerun_resumes_after_a_failure(data, engine):
    def flow():
        lines = tr.read(data / "cascading/apache.10.txt", tr.TextLine())
        ips = lines.select(ip=col("line").str.split(" ").list.get(0)).map(logging_to("calls"), {"ip": str})
        counts = ips.checkpoint("ips").group_by("ip").agg(n=tr.count())
        return tr.Flow("count", counts.map(failing_while("broken"), counts.fields).write("out.csv"))

    fail_once(flow(), engine)
    assert sorted(os.listdir()) == ["calls", "ips"]
    statistics = flow().run(engine=engine)
    assert (statistics.written, calls(), statistics["count"].reason) == ({"out.csv": 8}, 10, "resumed from ips")


def test_a_checkpoint_is_not_used_after_a_change_or_a_finished_run():
    rows = tr.read("in.csv", NUMBERS).map(logging_to("calls"), {"n": int}).checkpoint("mid.parquet")
    flow = tr.Flow("f", rows.map(failing_while("broken"), {"n": int}).write("out.csv"))
    plant("in.csv", 1)
    fail_once(flow)
    plant("in.csv", 2)
    flow.run()
    assert (held("out.csv"), calls()) == ([2], 2)
    flow.run()
    assert calls() == 3
    assert ran(tr.Cascade("c", flow).run()) == {}
    tr.Cascade("c", flow).run(force=True)
    assert calls() == 4


def test_only_the_legs_after_a_change_run():
    def cascade(amount):
        first = numbers(1).map(logging_to("first"), {"n": int}).checkpoint("one")
        second = first.select(n=col("n") + amount).map(logging_to("second"), {"n": int}).checkpoint("two")
        return tr.Cascade("c", tr.Flow("f", second.write("out.csv")))

    cascade(1).run()
    assert ran(cascade(2).run()) == {"f": "its plan changed; resumed from one"}
    assert (held("out.csv"), calls("first"), calls("second")) == ([3], 1, 2)


def test_a_function_runs_once_a_row_though_a_branch_goes_around_the_checkpoint():
    rows = numbers(1, 2).map(logging_to("calls"), {"n": int})
    saved = rows.filter(col("n") > 1).checkpoint("mid").map(failing_while("broken"), {"n": int})
    flow = tr.Flow("f", rows.write("all.csv"), saved.union(rows).write("both.csv"))
    fail_once(flow)
    assert not os.path.exists("all.csv")
    flow.run()
    assert (held("all.csv"), held("both.csv"), calls()) == ([1, 2], [1, 2, 2], 2)


def test_a_sort_holds_through_a_checkpoint_without_its_keys(engine):
    rows = tr.table([(n, n * 37 % 101) for n in range(101)], {"n": int, "key": int})
    saved = rows.sort(col("key").desc()).select("n").checkpoint("mid")
    tr.Flow("f", saved.limit(5).write("out.parquet")).run(engine=engine)
    assert [row["n"] * 37 % 101 for row in tr.read("out.parquet").rows()] == [100, 99, 98, 97, 96]


@pytest.mark.parametrize(
    "step",
    [
        lambda rows: rows.join(numbers(1, 2, 3), on="n", how="semi"),
        lambda rows: rows.assign(total=col("n").sum().over()),
        lambda rows: rows.map(dict, rows.fields).checkpoint("earlier"),
        lambda rows: rows.assign(twice=tr.list_of(col("n"), col("n"))).explode("twice"),
    ],
)
def test_a_checkpoint_changes_no_order(step):
    rows = step(numbers(2, 3, 1).sort(col("n").desc()))
    tr.Flow("f", rows.checkpoint("mid").limit(2).write("out.parquet")).run()
    assert tr.read("out.parquet").rows() == rows.limit(2).rows()


def test_a_trap_on_both_sides_keeps_the_rows_of_both():
    plant("in.csv", 1, "x", 0)
    saved = tr.read("in.csv", NUMBERS, trap="bad.jsonl").checkpoint("mid").map(failing_while("broken"), {"n": int})
    flow = tr.Flow("f", saved.trap("bad.jsonl").select(n=1 // col("n")).write("out.csv"))
    fail_once(flow)
    flow.run()
    first, second = map(json.loads, Path("bad.jsonl").read_text().splitlines())
    assert (first["raw"], second["row"], held("out.csv")) == ("x", {"n": 0}, [1])
