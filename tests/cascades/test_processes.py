"""Real processes that are killed, interrupted, or short of disk or memory."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.cli.main import command_status
from tailrace.errors import OutputError
from tests.cascades.helpers import plant
from tests.outputs.helpers import held, leftovers, numbers, tree, write

ROOT = Path(__file__).parents[2]

JOB = """
import os, time
import tailrace as tr

@tr.job
def nightly(input: str, flows: int = 1, divisor: int = 1):
    def dawdle(row):
        while os.path.exists("hold"):
            open("waiting", "w").close()
            time.sleep(0.01)
        return row

    rows = tr.read(input, tr.Delimited({"n": int}))
    copies = [rows.map(dawdle, rows.fields).write(f"copy{number}") for number in range(flows)]
    total = copies[0].read().agg(n=tr.count()).select(n=tr.col("n") // divisor).write("total.csv")
    return tr.Cascade("c", tr.Flow("second", total), *(tr.Flow(sink.target.path, sink) for sink in copies))
"""


@pytest.fixture
def job():
    Path("nightly.py").write_text(JOB)
    plant("in.csv", *range(1000))


@contextmanager
def held_up(*arguments):
    """The job's process, once it is in the middle of writing."""
    Path("hold").touch()
    command = [sys.executable, "-B", "-m", "tailrace", "run", "-D", "tailrace.scratch=.", "nightly.py", "in.csv"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (a background shell ignores it)
    with subprocess.Popen([*command, *arguments], preexec_fn=restore) as process:
        try:
            while not os.path.exists("waiting"):
                assert process.poll() is None
                time.sleep(0.01)
            yield process
        finally:
            process.kill()
    os.remove("hold")
    os.remove("waiting")


def test_kills_at_seeded_moments(tmp_path):
    moments = os.environ.get("TAILRACE_KILLS", "10")
    subprocess.run([sys.executable, "-m", "tests.cascades.killing", tmp_path, moments], cwd=ROOT, check=True)


def test_a_second_run_is_refused_and_a_killed_one_needs_no_clearing_up(job, engine):
    with held_up(), pytest.raises(OutputError, match="another run is writing copy0"):
        write(numbers(1), "copy0")
    assert not os.path.exists("copy0")
    assert command_status(["run", "nightly.py", "in.csv", "--engine", engine]) == 0
    assert (held("total.csv"), leftovers(".")) == ([1000], [])


@pytest.mark.parametrize(("flows", "number"), [(1, signal.SIGINT), (3, signal.SIGINT), (3, signal.SIGTERM)])
def test_ctrl_c_stops_every_flow_and_leaves_the_old_outputs(job, flows, number):
    write(numbers(7), "copy0")
    before = tree(".")
    with held_up("--flows", str(flows)) as process:
        process.send_signal(number)
        assert process.wait(timeout=60) != 0
    assert tree(".") == before


ENDLESS = """
import tailrace as tr
from tailrace import col

@tr.job
def endless(input: str, output: str, at_once: int):
    rows = tr.read(input)
    pairs = rows.join(rows.select(m=col("n")), how="cross").agg(top=(col("n") % (col("m") + 1)).max())
    flows = [tr.Flow(name, pairs.write(f"{name}.{output}")) for name in ("first", "second")]
    open("built", "w").close()
    return tr.Cascade("c", *flows, at_once=at_once)
"""


@pytest.mark.parametrize(
    ("path", "output", "at_once"), [("in.parquet", "avro", "1"), ("in.csv", "parquet", "1"), ("in.csv", "csv", "2")]
)
def test_a_signal_in_the_middle_of_a_query_stops_the_whole_cascade(path, output, at_once):
    write(tr.table(pa.table({"n": pa.arange(0, 1_000_000)})), path)
    Path("endless.py").write_text(ENDLESS)
    command = [sys.executable, "-B", "-m", "tailrace", "run", "endless.py", path, output, at_once]
    with subprocess.Popen(command) as process:
        try:
            while not os.path.exists("built"):
                assert process.poll() is None
                time.sleep(0.01)
            time.sleep(0.7)
            process.terminate()
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()
    assert leftovers(".") == []


STUCK = """
import time
import tailrace as tr

@tr.job
def stuck():
    while True:
        try:
            open("waiting", "w").close()
            time.sleep(100)
        except KeyboardInterrupt:
            pass
"""


def test_a_second_signal_ends_a_run_that_is_deaf_to_them():
    Path("stuck.py").write_text(STUCK)
    with subprocess.Popen([sys.executable, "-B", "-m", "tailrace", "run", "stuck.py"]) as process:
        try:
            while not os.path.exists("waiting"):
                assert process.poll() is None
                time.sleep(0.01)
            process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(timeout=3)
            process.terminate()
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()


def test_the_exit_status_tells_the_truth(job, engine, capsys):
    def status(*arguments):
        return command_status(["run", "nightly.py", *arguments, "--engine", engine])

    assert status("in.csv", "--divisor", "0") == 1
    assert 'flow "second"' in capsys.readouterr().err
    assert [status("missing.csv"), status("in.csv", "--unknown", "1")] == [1, 2]
    assert [status("in.csv"), status("in.csv")] == [0, 0]


@pytest.mark.parametrize("path", ["out.csv", "out.parquet", "out.jsonl.gz", "out"])
def test_a_write_that_the_system_cuts_short_leaves_the_old_output(path):
    write(numbers(1), path)
    before, many = tree("."), tr.table(pa.table({"n": pc.random(50_000)}))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OutputError, match=f"cannot write {path}: File too large"):
            write(many, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tree(".") == before


def test_wide_groups_spill_or_name_the_setting(engine):
    keys = int(os.environ.get("TAILRACE_WIDE_KEYS", "20000"))  # 200,000 make a gigabyte
    schema = pa.schema({"key": pa.int64(), "text": pa.string()})
    with pq.ParquetWriter("in.parquet", schema) as writer:
        for start in range(0, keys, 2000):
            ids = pa.arange(start, start + 2000)
            writer.write_table(pa.table([ids, pc.utf8_rpad(ids.cast("string"), 5000, "x")], schema))
    kept = tr.read("in.parquet").group_by("key").agg(text=col("text").min())
    settings = {"tailrace.memory": f"{max(64, keys * 256 // 200_000)}MB"} if engine == "local" else {}
    try:
        assert tr.Flow("wide", kept.write("out"), settings=settings).run(engine=engine).written == {"out": keys}
    except tr.TailraceError as error:
        if "tailrace.memory" not in str(error):
            raise
