"""What a run does to the Spark around it, and what the user's settings and code do to the run."""

import importlib
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.choice import using
from tailrace.engines.session import Context, HeldRowsLost, Observer, Query
from tailrace.errors import EngineError, RowError, UsageError
from tailrace.plan.types import INT64, Fields

pytestmark = pytest.mark.spark

HOSTILE = {
    "spark.sql.session.timeZone": "America/New_York",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.parser.escapedStringLiterals": "true",
    "spark.sql.shuffle.partitions": "3",
}
ONE_NUMBER = Fields({"n": INT64})


@pytest.fixture(params=["classic", "connect"])
def handed(request, spark):
    from pyspark.sql.connect.session import SparkSession

    is_classic = request.param == "classic"
    session = spark.newSession() if is_classic else SparkSession(request.getfixturevalue("connect_address"))
    for key, value in HOSTILE.items():
        session.conf.set(key, value)
    yield session
    if not is_classic:
        session.client.close()


def held_rdds(spark):
    return set(spark.sparkContext._jsc.getPersistentRDDs())


def test_a_handed_session_keeps_its_settings_and_changes_no_row(handed, on_executors):
    before = handed.conf.getAll
    rows = tr.table([{"text": "2024-03-10 02:30:00"}])
    pipe = rows.select(at=col("text").cast("timestamp").cast(str), odd=tr.lit("a\\'${env:HOME}"))
    assert pipe.rows(engine=tr.SparkEngine(handed)) == pipe.rows(engine="local")
    assert handed.conf.getAll == before
    assert handed.sql("SHOW VIEWS").collect() == []


def test_nothing_stays_held_after_a_run_or_a_failed_one(spark, on_executors):
    before = held_rdds(spark)
    mapped = tr.table([{"n": 0}, {"n": 1}]).map(lambda row: row, {"n": int})
    assert len(mapped.union(mapped).rows()) == 4
    with pytest.raises(RowError):
        mapped.map(lambda row: {"n": 1 // row["n"]}, {"n": int}).rows()
    assert held_rdds(spark) <= before


def test_lost_rows_ask_for_a_restart(spark, on_executors):
    before = held_rdds(spark)
    with closing(tr.SparkEngine().open(Context("lost", on_executors))) as session:
        table = session.load(tr.table([{"n": 1}]).to_arrow(engine="local"))
        view = session.store(Query(f"SELECT * FROM {table.name}", ONE_NUMBER, (table,)))
        for number in held_rdds(spark) - before:
            spark.sparkContext._jsc.getPersistentRDDs()[number].unpersist(True)
        with pytest.raises(HeldRowsLost):
            session.collect(Query(f"SELECT * FROM {view.name}", ONE_NUMBER, (view,)))


def test_spark_shows_the_flows_name_and_the_steps(on_executors, spark, tmp_path):
    def description(row):
        from pyspark import TaskContext

        return {"shown": TaskContext.get().getLocalProperty("spark.job.description")}

    shown = tr.table([{"n": 1}]).map(description, {"shown": str})
    tr.Flow("Words: in -> out", shown.write(tmp_path / "out.jsonl")).run()
    [row] = tr.read(tmp_path / "out.jsonl").rows(engine="local")
    assert row["shown"].startswith("Words: in -> out: test_sessions.py:")
    assert row["shown"].endswith(": map")
    assert spark.sparkContext.getLocalProperty("spark.job.description") is None


def test_a_running_query_reports_progress_and_can_be_interrupted(each_spark):
    advanced = threading.Event()

    class Watcher(Observer):
        def stage_advanced(self, flow, fraction):
            advanced.set()

    endless = Query("SELECT max(hash(id) + 0L) FROM range(0, 1000000000000000, 1, 2)", ONE_NUMBER, ())
    with (
        closing(tr.SparkEngine().open(Context("endless", each_spark, Watcher()))) as session,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(session.collect, endless)
        heard = advanced.wait(30)
        started = time.monotonic()
        session.interrupt()
        assert isinstance(running.exception(60), EngineError)
    assert heard
    assert time.monotonic() - started < 60


def test_ctrl_c_stops_a_run_at_once_and_leaves_no_output(tmp_path, ctrl_c_works):
    driver = os.getpid()

    def stall(row):
        os.kill(driver, signal.SIGINT)
        time.sleep(120)

    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        tr.Flow("stalled", tr.table([{"n": 1}]).map(stall, {"n": int}).write(tmp_path / "out.tsv")).run("spark")
    assert time.monotonic() - started < 100
    assert os.listdir(tmp_path) == []


def test_a_setting_takes_effect_or_is_refused(on_executors, spark, tmp_path):
    sizes = tr.table([{"n": n} for n in range(8)]).distinct().map_batches(lambda rows: rows.slice(0, 1), {"n": int})

    def run(settings):
        return tr.Flow("set", sizes.write(tmp_path / "out.tsv"), settings=settings).run()

    assert list(run({"spark.sql.execution.arrow.maxRecordsPerBatch": 1}).written.values()) == [8]
    for key, value in {"spark.executor.memory": "3g", "spark.master": "local[7]", "spark.jars": "/x.jar"}.items():
        with pytest.raises(UsageError, match=f'"{key}" cannot change once Spark is running'):
            run({key: value})
    with pytest.raises(UsageError, match=r"refuses the value of \"spark\.sql\.shuffle\.partitions"):
        run({"spark.sql.shuffle.partitions": "many"})


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    def load(folder, **sources):
        (tmp_path / folder).mkdir()
        for name, source in sources.items():
            (tmp_path / folder / f"{name}.py").write_text(source)
            sys.modules.pop(name, None)
        monkeypatch.syspath_prepend(tmp_path / folder)
        return importlib.import_module("own_rules")

    yield load
    sys.modules.pop("own_rules", None)


def test_the_users_modules_reach_executors_as_they_are_now(each_spark, own_module):
    rules = "FACTOR = 1\ndef apply(row):\n    import own_late\n    return {'n': FACTOR * own_late.N}"
    module = own_module("first", own_rules=rules, own_late="N = 2")
    module.FACTOR = 10
    assert tr.table([{"n": 0}]).map(module.apply, {"n": int}).rows() == [{"n": 20}]

    locked = (
        "import threading, own_late\nLOCK = threading.Lock()\ndef apply(row):\n    with LOCK: return {'n': own_late.N}"
    )
    module = own_module("second", own_rules=locked, own_late="N = 3")
    assert tr.table([{"n": 0}]).map(module.apply, {"n": int}).rows() == [{"n": 3}]


def test_side_files_and_settings_reach_executors(each_spark, tmp_path):
    def read(row):
        texts = [tr.side_file("words").read_text(), (tr.side_file("more") / "a.txt").read_text()]
        return {"text": " ".join([*texts, tr.current_settings()["my.key"]])}

    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "a.txt").write_text("inside")
    given = {"tailrace.files": f"{tmp_path}/w.txt#words,{tmp_path}/more", "my.key": "set"}
    for words in ("old", "newer"):
        (tmp_path / "w.txt").write_text(words)
        with using(settings=each_spark | given):
            assert tr.table([{"n": 0}]).map(read, {"text": str}).rows() == [{"text": f"{words} inside set"}]
