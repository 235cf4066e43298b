"""A cascade runs what is out of date, and only that."""

import importlib
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import tailrace as tr
from tailrace import col
from tailrace.errors import OutputError
from tailrace.run.digest import Digest
from tailrace.run.references import Doubt
from tailrace.run.releases import release_of
from tests.cascades.helpers import NUMBERS, copy, plant, ran
from tests.outputs.helpers import held, numbers


def summing(keep):
    kept = keep(tr.read("in.csv", NUMBERS)).write("a")
    total = kept.read().agg(n=col("n").sum()).write("b.csv")
    return tr.Cascade("sums", tr.Flow("B", total), tr.Flow("A", kept), tr.Flow("C", numbers(0).write("c.csv")))


def above(least):
    return lambda rows: rows.filter(col("n") > least)


def test_only_what_is_stale_is_rebuilt(engine):
    plant("in.csv", 1, 5, 9)
    assert (len(ran(summing(above(2)).run(engine=engine))), held("b.csv")) == (3, [14])
    assert ran(summing(above(2)).run(engine=engine)) == {}
    assert ran(summing(above(6)).run(engine=engine)) == {"A": "its plan changed", "B": "input a changed"}
    assert held("b.csv") == [9]


def test_each_reason():
    def plus(amount):
        return lambda rows: rows.map(lambda row: {"n": row["n"] + amount}, {"n": int})

    def minus(amount):
        return lambda rows: rows.map(lambda row: {"n": row["n"] - amount}, {"n": int})

    plant("in.csv", 1, 5)
    summing(plus(1)).run()
    assert ran(summing(plus(1)).run()) == {}
    assert ran(summing(plus(2)).run())["A"] == "its parameters changed"
    assert ran(summing(minus(2)).run())["A"] == "its code changed"
    status = os.stat("in.csv")
    plant("in.csv", 2, 6)
    os.utime("in.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert ran(summing(minus(2)).run())["A"] == "input in.csv changed"
    assert held("b.csv") == [4]
    os.remove("b.csv")
    assert ran(summing(minus(2)).run()) == {"B": "output b.csv is missing"}
    next(Path("a").glob("part-*")).unlink()
    assert ran(summing(minus(2)).run())["A"] == "output a changed"
    Path("b.csv").write_text("mine")
    with pytest.raises(OutputError, match=r'flow "B".*has changed'):
        summing(minus(2)).run()


@pytest.mark.parametrize("mode", [None, "keep", "replace"])
def test_a_cascade_trusts_a_lone_run_and_rebuilds_its_own_stale_output(mode, engine):
    def flow(**options):
        return tr.Flow("copy", tr.read("in.csv", NUMBERS).write("out.csv", **options))

    plant("in.csv", 1, 2, 3)
    cascade = tr.Cascade("c", flow(mode=mode))
    assert list(ran(cascade.run(dry_run=True))) == ["copy"]
    flow().run()
    assert ran(cascade.run(engine=engine)) == {}
    plant("in.csv", 1, 2, 3)
    assert ran(cascade.run(engine=engine)) == {"copy": "input in.csv changed"}
    assert list(ran(flow().run())) == ["copy"]


def test_keep_spares_what_others_wrote_in_a_cascade_too():
    Path("out.csv").write_text("mine")
    with pytest.raises(OutputError, match="keep"):
        tr.Cascade("c", tr.Flow("f", numbers(1).write("out.csv", mode="keep"))).run()


def test_the_same_rows_are_not_appended_twice():
    rows = tr.read("in.csv", NUMBERS)
    cascade = tr.Cascade("c", tr.Flow("f", rows.write("log", mode="append"), rows.write("latest.csv")))
    for value in [1, 2]:
        plant("in.csv", value)
        cascade.run()
    os.remove("latest.csv")
    assert list(ran(cascade.run())) == ["f"]
    assert held("log") == [1, 2]


def test_new_files_checks_and_lost_traps_count():
    os.mkdir("in")
    plant("in/1.csv", 1, "x")
    flow = tr.Flow("f", tr.read("in", NUMBERS, trap="bad.jsonl").write("out.csv"))
    tr.Cascade("c", flow).run()
    plant("in/2.csv", 2)
    assert ran(tr.Cascade("c", flow).run()) == {"f": "input in changed"}
    os.remove("bad.jsonl")
    assert ran(tr.Cascade("c", flow).run()) == {"f": "the trap of out.csv changed"}
    assert ran(tr.Cascade("c", flow, settings={"tailrace.threads": 1}).run()) == {}
    assert list(ran(tr.Cascade("c", flow, settings={"tailrace.checks": "none"}).run())) == ["f"]


def test_settings_count_for_the_flows_that_read_them():
    plant("in.csv", 1)
    scaled = numbers(2).map(lambda row: {"n": row["n"] * int(tr.current_settings()["by"])}, {"n": int})
    flows = tr.Flow("reads", scaled.write("a.csv")), copy("plain", "in.csv", "b.csv")
    tr.Cascade("c", *flows, settings={"by": 2}).run()
    assert ran(tr.Cascade("c", *flows, settings={"by": 3}).run()) == {"reads": "its parameters changed"}
    assert held("a.csv") == [6]


def test_in_doubt_it_runs():
    lock = threading.Lock()
    cascade = tr.Cascade("c", tr.Flow("f", numbers(1).map(lambda row: lock and row, {"n": int}).write("a.csv")))
    cascade.run()
    assert ran(cascade.run()) == {"f": "it uses a lock, which cannot be compared between runs"}


def test_rows_from_an_outdated_cache_are_not_recorded_as_fresh():
    def cascade():
        return tr.Cascade("c", tr.Flow("f", tr.read("in.csv", NUMBERS).cache().write("out.csv")))

    plant("in.csv", 1)
    cached = cascade()
    cached.run()
    assert ran(cached.run()) == {}
    plant("in.csv", 2)
    cached.run()
    cascade().run()
    assert held("out.csv") == [2]


def test_loops_and_graphs_are_skipped_and_their_inputs_watched():
    def cascade():
        step = tr.read("step.csv", NUMBERS).select(by=col("n"))
        looped = tr.iterate(
            numbers(0), lambda rows: rows.join(step, how="cross").select(n=col("n") + col("by")), rounds=2
        )
        graph = tr.Graph(tr.table([{"src": "a", "dst": "b"}])).components()
        flows = tr.Flow("loop", looped.write("loop.csv")), tr.Flow("graph", graph.write("graph.csv"))
        return tr.Cascade("c", *flows, copy("step", "in.csv", "step.csv"))

    plant("in.csv", 1)
    first = cascade()
    first.run()
    assert (ran(first.run()), ran(cascade().run())) == ({}, {})
    plant("in.csv", 2)
    assert (set(ran(cascade().run())), held("loop.csv")) == ({"step", "loop"}, [4])


PROGRAM = """
import dataclasses, enum, functools, os, re, typing
import helper

LIMIT = {1, "two", "three"}
WORD = re.compile("a+")
UNUSED = 1

class Colour(enum.Enum):
    RED = 1

@dataclasses.dataclass
class Rule:
    factor: int = 2

    @property
    def double(self):
        return self.factor * 20

type Tree = list[Tree | bytes]

class Pair(typing.NamedTuple):
    first: complex
    rest: Unimported

@functools.cache
def inner[N: float](n: N, extra=3) -> Tree:
    return inner(n - 1) + 100 if n else extra

def function(row, rule=Rule(4)):
    from late import offset
    found = [helper.clean(word) for word in WORD.findall(row) if word in LIMIT or word in {"p", "q", "r"}]
    return inner(rule.double), found, Pair, Colour.RED, offset(), os.environ.get("TAILRACE_TEST_MODE")
"""
FILES = {
    "program.py": PROGRAM,
    "helper.py": "def clean(word):\n    return word.lower()\ndef other():\n    return 'unrelated'\n",
    "late.py": "def offset():\n    return 'late'\n",
}


@pytest.fixture
def hashes_of(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def hashes_of(old="", new=""):
        for name, text in FILES.items():
            Path(name).write_text(text.replace(old, new))
        importlib.invalidate_caches()
        try:
            return Digest(__import__("program").function).hashes()
        finally:
            for name in FILES:
                sys.modules.pop(name.removesuffix(".py"), None)

    return hashes_of


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"two"', '"2"'),
        ("a+", "a*"),
        ("RED = 1", "RED = 2"),
        ("* 20", "* 30"),
        ("Rule(4)", "Rule(5)"),
        ("+ 100", "- 100"),
        ("extra=3", "extra=4"),
        ("lower", "upper"),
        ("'late'", "'later'"),
        ('"q"', '"z"'),
        ("factor: int", "factor: float"),
        ("complex", "int"),
        ("| bytes", "| str"),
        ("N: float", "N: int"),
    ],
)
def test_a_change_anywhere_that_a_function_reaches_is_seen(hashes_of, old, new):
    assert hashes_of() != hashes_of(old, new)


@pytest.mark.parametrize(("old", "new"), [("UNUSED = 1", "UNUSED = 2"), ("\ndef ", "\n# A note.\ndef "), ("unrel", "")])
def test_a_change_that_it_does_not_reach_is_not(hashes_of, old, new):
    assert hashes_of() == hashes_of(old, new)


def test_an_environment_variable_that_it_names_is_seen(hashes_of, monkeypatch):
    before = hashes_of()
    monkeypatch.setenv("TAILRACE_TEST_MODE", "other")
    assert hashes_of() != before


def test_hashes_are_the_same_in_another_process(hashes_of):
    expected = hashes_of()
    code = "import program; from tailrace.run.digest import Digest; print(Digest(program.function).hashes())"
    output = subprocess.check_output([sys.executable, "-B", "-c", code], text=True)
    assert output.strip() == str(expected)


def test_what_a_function_takes_from_the_process_is_seen(monkeypatch):
    variable = "TAILRACE_TEST_MODE"
    functions = [lambda: sys.argv[-1], lambda: os.getenv(variable), lambda: print(file=sys.stderr)]
    before = [Digest(function).hashes() for function in functions]
    monkeypatch.setenv(variable, "other")
    monkeypatch.setattr(sys, "argv", ["other"])
    assert [Digest(one).hashes() == old for one, old in zip(functions, before, strict=True)] == [False, False, True]


def variable(name):
    return os.environ[name]


@pytest.mark.parametrize(
    "function",
    [
        lambda row: variable("TAILRACE_TEST_MODE"),
        lambda row: os.getenv(f"TAILRACE_TEST_{row['kind']}"),
        lambda row: os.environ.get(row["kind"] + "_TEST_MODE"),
        lambda row: os.path.expandvars("$TAILRACE_TEST_MODE/x"),
    ],
)
def test_a_variable_that_is_looked_up_indirectly_is_seen(function, monkeypatch):
    before = Digest(function).hashes()
    monkeypatch.setenv("UNRELATED", "other")
    assert Digest(function).hashes() == before
    monkeypatch.setenv("TAILRACE_TEST_MODE", "other")
    assert Digest(function).hashes() != before


def test_a_secret_setting_that_a_function_reads_is_seen():
    def salted(salt):
        rows = numbers(1).map(lambda row: {"n": int(tr.current_settings()["salt.secret"])}, {"n": int})
        return tr.Cascade("c", tr.Flow("A", rows.write("a.csv")), settings={"salt.secret": salt})

    salted(12345678).run()
    assert ran(salted(12345678).run()) == {}
    assert ran(salted(87654321).run()) == {"A": "its parameters changed"}
    assert held("a.csv") == [87654321]


def test_installed_code_counts_by_its_contents_and_an_installed_job_is_followed(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "some_library.py").write_text("LIMIT = 1")
    (folder / "some_job.py").write_text("import tailrace")
    monkeypatch.syspath_prepend(folder)
    before = release_of.__wrapped__("some_library")
    (folder / "some_library.py").write_text("LIMIT = 2")
    assert release_of.__wrapped__("some_library") not in (None, before)
    assert release_of(__import__("some_job").__name__) is None


def test_code_that_cannot_be_followed_is_a_doubt():
    with pytest.raises(Doubt, match="calls eval"):
        Digest(lambda row: eval(row["formula"]))
    with pytest.raises(Doubt, match="calls import_module"):
        Digest(lambda row: importlib.import_module(row["rules"]).apply(row))


def test_deep_plans_are_hashed():
    def chain(last):
        rows = numbers(1)
        for _ in range(1500):
            rows = rows.filter(col("n") > 0)
        return Digest(rows.filter(col("n") > last).node).hashes()

    assert chain(0) != chain(1)
