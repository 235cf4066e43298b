import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.commands import succeeds, tailrace

DOUBLE = '''
import tailrace as tr
from tailrace import col

@tr.job
def double(input: str, output: str, times: int = 2) -> tr.Flow:
    """Multiply numbers."""
    numbers = tr.read(input, tr.Delimited({"n": int}, header=False))
    return tr.Flow("double", numbers.select(n=col("n") * times).sort("n").write(output))

@double.after
def show(result, output):
    print(sum(result.written.values()), "rows:", *(row["n"] for row in tr.read(output).sort("n").rows()))

if __name__ == "__main__":
    double.main()
'''

TWO_FLOWS = """
import tailrace as tr
from tailrace import col

@tr.job
def two(divisor: int = 1):
    first = tr.read("in.csv", tr.Delimited({"n": int}, header=False)).write("first.csv")
    second = first.read().select(n=col("n") // divisor).write("second.csv")
    return tr.Cascade("two", tr.Flow("second", second), tr.Flow("first", first))
"""


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("double.py").write_text(DOUBLE)
    Path("two.py").write_text(TWO_FLOWS)
    Path("in.csv").write_text("3\n1\n")


def statuses(line):
    return {flow["name"]: flow["status"] for flow in json.loads(tailrace(f"{line} --stats -").out)["flows"]}


def test_results_go_to_standard_output_and_the_rest_to_standard_error(engine):
    done = succeeds(f"run double.py in.csv out.csv --times 3 --engine {engine}")
    assert done.out == "2 rows: 3 9\n"
    assert "[double] " in done.err
    assert f"on {engine}" in done.err
    assert "\x1b" not in done.err


@pytest.mark.parametrize("launcher", [["double.py"], ["-m", "tailrace", "run", "double.py"]])
def test_launchers_take_the_same_arguments(launcher):
    words = [sys.executable, *launcher, "-D", "a=1", "in.csv", "out.csv", "--quiet"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "2 rows: 2 6\n", "")


def test_a_file_that_the_job_leaves_open_is_flushed_at_exit():
    Path("double.py").write_text(DOUBLE + "log = open('log.txt', 'w'); log.write('kept')")
    subprocess.run([sys.executable, "-m", "tailrace", "describe", "double.py", "a.csv", "b.csv"], check=True)
    assert Path("log.txt").read_text() == "kept"


def test_options_may_come_before_the_job_and_a_path_may_start_with_a_dash():
    shutil.copy("in.csv", "-in.csv")
    assert succeeds("run -D a=1 --quiet double.py -- -in.csv out.csv") == (0, "2 rows: 2 6\n", "")


def test_help_loads_no_engine_or_library():
    code = "import sys; from tailrace.cli.main import command_status as s; s(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"duckdb", "pyarrow", "pyspark", "llvmlite", "numpy", "rich", "sqlglot"} & set(loaded)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "no command was given"),
        ("rnu", 2, 'Did you mean "run"?'),
        ("wordcount a b", 2, 'Did you mean "tailrace run wordcount"?'),
        ("run", 2, "required: JOB"),
        ("run wordcont a b", 2, 'Did you mean "wordcount"?'),
        ("run absent.py", 2, "absent.py does not exist"),
        ("run double.py:triple", 2, 'no job "triple" in double.py'),
        ("run double.py in.csv", 2, "missing OUTPUT"),
        ("run double.py in.csv out.csv --time 3", 2, 'Did you mean "--times"?'),
        ("run two.py --only frist", 2, 'Did you mean "first"?'),
        ("run double.py in.csv out.csv -fs namenode", 2, "write it as in hdfs://"),
        ("run double.py absent.csv out.csv", 1, "absent.csv"),
        ("run double.py two.py out.csv", 1, "two.py"),
        ("run double.py in.csv two.py/out.csv", 1, "two.py"),
        ("run double.py in.csv out.csv --report .", 1, "it is a folder"),
        ("run double.py in.csv out.csv --report in.csv", 1, "in.csv exists and holds something else"),
        ("run double.py in.csv out.csv --stats in.csv", 1, "in.csv exists and holds something else"),
    ],
)
def test_a_mistake_gives_one_message_and_touches_nothing(line, status, message):
    done = tailrace(line)
    assert (done.status, done.out, done.err.count("error: ")) == (status, "", 1)
    assert message in done.err
    assert "Traceback" not in done.err
    assert sorted(os.listdir()) == ["double.py", "in.csv", "two.py"]


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("x = 1", 2, "holds no job. Put @tr.job"),
        ("@tr.job\ndef a(): ...\n@tr.job\ndef b(): ...", 2, "Pick one, as in job.py:a"),
        ("@tr.job\ndef a(): ...", 1, "returned NoneType, not a flow"),
        ("@tr.job\ndef a():\n    return {}['k']", 1, "job.py:4: KeyError: 'k'\nAdd --traceback"),
        ("def (", 1, "SyntaxError: invalid syntax (job.py, line 2)"),
        ("@tr.job\ndef a():\n    tr.table([{'n': 1}]).select('m')", 1, 'job.py:4: select: no field "m"'),
    ],
)
def test_a_mistake_in_the_job(source, status, message):
    Path("job.py").write_text(f"import tailrace as tr\n{source}")
    done = tailrace("run job.py")
    assert done.status == status
    assert message in done.err
    assert "Traceback (most recent call last)" in tailrace("run job.py --traceback").err


def test_a_job_that_is_imported_does_not_count_as_the_files_own():
    Path("own.py").write_text(
        "import tailrace as tr\nfrom tailrace.jobs.bacon import bacon\n@tr.job\ndef own():\n    'Mine.'"
    )
    assert "Mine." in succeeds("run own.py --help").out


def test_a_package_registers_a_job(monkeypatch, tmp_path):
    shutil.copy("double.py", "acme_jobs.py")
    Path("acme-1.dist-info").mkdir()
    Path("acme-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    Path("acme-1.dist-info/entry_points.txt").write_text("[tailrace.jobs]\ntwice = acme_jobs:double\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "twice Multiply numbers." in " ".join(succeeds("jobs").out.split())
    for name in ("twice", "acme_jobs", "acme_jobs:double"):
        assert succeeds(f"run {name} in.csv out.csv").out == "2 rows: 2 6\n"


def test_the_trap_option_and_the_statistics():
    Path("in.csv").write_text("3\nx\n1\n")
    done = succeeds("run double.py in.csv out.csv --trap bad.jsonl --stats logs/run.json")
    statistics = json.loads(Path("logs/run.json").read_text())
    assert [sum(statistics[tally].values()) for tally in ("read", "written", "trapped")] == [3, 2, 1]
    assert "trapped 1 " in " ".join(done.err.split())
    assert json.loads(Path("bad.jsonl").read_text())["raw"] == "x"  # though the job ran a pipe afterwards


def test_a_failed_run_replaces_the_last_runs_statistics():
    succeeds("run double.py in.csv out.csv --stats run.json")
    assert tailrace("run double.py absent.csv out.csv --stats run.json").status == 1
    assert json.loads(Path("run.json").read_text())["succeeded"] is False


def test_dry_run_only_and_force():
    assert "first: would run" in succeeds("run two.py --dry-run").out
    assert not Path("first.csv").exists()
    assert statuses("run two.py --only first") == {"first": "ran", "second": "skipped"}
    assert statuses("run two.py") == {"first": "skipped", "second": "ran"}
    assert statuses("run two.py --force") == {"first": "ran", "second": "ran"}
    assert "double: would run" in succeeds("run double.py in.csv out.csv --dry-run").out
    assert not Path("out.csv").exists()


def test_a_failed_flow_is_named_and_those_before_it_stay():
    done = tailrace("run two.py --divisor 0")
    assert done.status == 1
    assert 'error: flow "second"' in done.err
    assert "first: ran" in done.err
    assert Path("first.csv").exists()


def test_side_files_and_settings_reach_python_functions(engine):
    Path("job.py").write_text("""
import tailrace as tr

def look_up(row):
    texts = (tr.side_file("words").read_text(), (tr.side_file("model.zip") / "inner.txt").read_text())
    return {"text": "+".join([*texts, tr.current_settings()["my.key"]])}

@tr.job
def side():
    built = tr.table([{"at_build": tr.side_file("words").read_text()}])
    return tr.Flow("side", built.map(look_up, adds={"text": str}).write("out.jsonl"))
""")
    Path("model").mkdir()
    Path("model/inner.txt").write_text("packed")
    shutil.make_archive("model", "zip", "model")
    Path("stop.txt").write_text("plain")
    succeeds(f"run job.py -files stop.txt#words -archives model.zip -D my.key=set --engine {engine}")
    assert json.loads(Path("out.jsonl").read_text()) == {"at_build": "plain", "text": "plain+packed+set"}
    assert 'no side file "words"' in tailrace("run job.py").err


@pytest.mark.parametrize("fails", [False, True])
def test_secrets_reach_no_message_manifest_or_report(fails):
    Path("job.py").write_text("""
import tailrace as tr
from tailrace import col

@tr.job
def leaky(password: str, fails: str):
    token = tr.current_settings()["api.token"]
    def call(row):
        if row["n"] == 2 or fails == "True":
            raise ValueError(f"refused {token} {password}")
        return row
    rows = tr.table([{"n": 1, "s": ""}, {"n": 2, "s": ""}]).filter(col("s") != token).filter(col("s") != password)
    return tr.Cascade("c", tr.Flow(f"as {token}", rows.map(call, rows.fields).write("out/rows.csv")))
""")
    words = f"job.py -D api.token=t0ps3cret pa55w0rd {fails}"
    lines = [f"run {words} --trap bad.jsonl --report out/r.html --stats out/s.json --traceback"]
    lines += [f"describe {words}", f"explain {words}", f"draw {words} -o out/d.svg", f"draw {words} -o out/d.mmd"]
    done = [tailrace(line) for line in lines]
    assert [one.status for one in done] == [int(fails), 0, 0, 0, 0]
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "bad.jsonl"]
    everything = "".join(one.out + one.err for one in done) + "".join(path.read_text() for path in files)
    assert "refused ******** ********" in everything
    assert "t0ps3cret" not in everything
    assert "pa55w0rd" not in everything


def test_a_schedulers_stop_cleans_up():
    Path("slow.py").write_text("""
import pathlib, time
import tailrace as tr

def wait(row):
    pathlib.Path("started").touch()
    time.sleep(0.01)
    return row

@tr.job
def slow():
    return tr.Flow("slow", tr.table([{"n": n} for n in range(300)]).map(wait, {"n": int}).write("out/rows.csv"))
""")
    with subprocess.Popen([sys.executable, "-m", "tailrace", "run", "slow.py"], stderr=subprocess.PIPE) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert process.stderr.read().decode().endswith("error: interrupted\n")
    assert process.returncode == 130
    assert not list(Path().glob("out/*"))


EXITING = """
import sys
import tailrace as tr

@tr.job
def exiting(early: bool = False):
    if early:
        sys.exit(3)
    return tr.Flow("exiting", tr.table({"n": [1]}).map(lambda row: sys.exit(0), {"n": int}).write("out.csv"))
"""


@pytest.mark.parametrize(
    ("option", "status", "error"), [("", 1, "cut short by exiting.py:9"), ("--early", 3, "Exit: 3")]
)
def test_a_job_that_exits_has_not_succeeded(option, status, error):
    Path("exiting.py").write_text(EXITING)
    assert tailrace(f"run exiting.py {option} --stats stats.json").status == status
    statistics = json.loads(Path("stats.json").read_text())
    assert not statistics["succeeded"]
    assert error in statistics["error"]


@pytest.mark.parametrize(("option", "text"), [("", "2 rows: 2 6"), ("--dry-run", "double: would run")])
def test_statistics_have_standard_output_to_themselves(option, text):
    done = succeeds(f"run double.py in.csv out.csv --stats - {option}")
    assert json.loads(done.out)["succeeded"]
    assert text in done.err


def test_a_flow_that_fails_before_it_has_an_engine_names_none():
    os.remove("in.csv")
    assert "first: failed\n" in tailrace("run two.py --report run.html").err
    assert "None" not in Path("run.html").read_text()
