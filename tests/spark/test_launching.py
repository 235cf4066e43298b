"""Starting Spark, or failing to, and the archive that spark-submit takes."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tailrace.cli.main import command_status
from tailrace.engines.spark.java import java_command, page_bytes
from tests.spark import sample_job

WORDCOUNT = ["run", "wordcount", "--engine", "spark", "in.txt", "out.tsv"]


def run_tailrace(folder, words, prelude="", **variables):
    (folder / "in.txt").write_text("a b a\n")
    script = f"import sys; {prelude}\nfrom tailrace.cli.main import main; main()"
    command = [sys.executable, "-c", script, *words]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300)


def test_without_pyspark_the_extra_is_named(tmp_path):
    done = run_tailrace(tmp_path, WORDCOUNT, "sys.modules['pyspark'] = None")
    assert done.returncode == 1
    assert "pip install 'tailrace[spark]'" in done.stderr
    assert os.listdir(tmp_path) == ["in.txt"]


@pytest.mark.spark
@pytest.mark.parametrize(("version", "found"), [(None, "holds none"), ("1.8.0_402", "is Java 8")])
def test_a_missing_or_old_java_is_named(tmp_path, version, found):
    if version:
        java = tmp_path / "jdk" / "bin" / "java"
        java.parent.mkdir(parents=True)
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\nexit 1\n")
        java.chmod(0o755)
    done = run_tailrace(tmp_path, WORDCOUNT, JAVA_HOME=str(tmp_path / "jdk"))
    assert done.returncode == 1
    assert "needs Java 17 or later" in done.stderr
    assert found in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.spark
def test_a_run_prints_nothing_of_sparks_and_leaves_nothing_behind(tmp_path):
    settings = ["-Dtailrace.spark.small=0", "-Dspark.driver.extraJavaOptions=-Dcolour=blue"]
    done = run_tailrace(tmp_path, [*WORDCOUNT, "--quiet", *settings])
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "out.tsv").read_text() == "word\tcount\na\t2\nb\t1\n"
    assert sorted(os.listdir(tmp_path)) == [".tailrace", "in.txt", "out.tsv"]


@pytest.mark.spark
def test_a_jvm_that_dies_in_a_run_is_named(tmp_path):
    prelude = """
from pyspark import SparkContext
from tailrace.engines.spark.session import SparkRun
write = SparkRun.write
SparkRun.write = lambda *given: SparkContext._gateway.proc.kill() or write(*given)"""
    done = run_tailrace(tmp_path, WORDCOUNT, prelude)
    assert done.returncode == 1
    assert "Spark's JVM has stopped" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out.tsv").exists()


@pytest.mark.spark
@pytest.mark.parametrize("megabytes", [512, 3000, 8192, 8200, 14_000, 20_000, 200_000])
def test_sparks_pages_fill_whole_regions_of_the_heap(megabytes):
    command = [java_command(), f"-Xmx{megabytes}m", "-XX:+UseG1GC", "-XX:+PrintFlagsFinal", "-version"]
    flags = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    region, with_header = int(re.search(r"G1HeapRegionSize += (\d+)", flags)[1]), page_bytes(megabytes << 20) + 24
    assert -with_header % region < 64


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield sample_job.lay_out(tmp_path / "source")
    for name in ("pricing", "pricing.rules"):
        sys.modules.pop(name, None)


def test_a_package_holds_what_the_job_imports_and_runs_without_its_sources(job, tmp_path, capsys):
    assert command_status(["package", str(job)]) == 0
    assert f"spark-submit --py-files totals.zip {job}" in capsys.readouterr().out
    with zipfile.ZipFile("totals.zip") as archive:
        own = {name for name in archive.namelist() if not name.startswith("tailrace/")}
    assert own == {"__main__.py", "totals.py", "late_import.py", "pricing/", "pricing/__init__.py", "pricing/rules.py"}

    shutil.rmtree(job.parent)
    subprocess.run([sys.executable, "totals.zip", *sample_job.arguments(tmp_path)], check=True)
    sample_job.check_results(tmp_path, "local")


def test_a_package_replaces_only_a_package(job, capsys):
    assert [command_status(["package", str(job)]) for _ in range(2)] == [0, 0]
    assert command_status(["package", str(job), "-o", str(job)]) == 1
    assert "did not write it" in capsys.readouterr().err
    assert job.read_text() == sample_job.JOB


@pytest.mark.spark
def test_a_submitted_package_runs_on_separate_executors_and_a_retried_task_counts_once(job, tmp_path):
    assert command_status(["package", str(job), "-o", "packed.py"]) == 0
    shutil.rmtree(job.parent)
    (tmp_path / "gate.open").touch()
    home = Path(find_spec("pyspark").origin).parent
    (tmp_path / "home").mkdir()  # a local cluster keeps its workers' folders in Spark's home
    for name in ("bin", "jars", "python"):
        (tmp_path / "home" / name).symlink_to(home / name)
    quick = "-XX:TieredStopAtLevel=1"
    options = ["--master", "local-cluster[2,1,1024]", "--conf", f"spark.executor.extraJavaOptions={quick}"]
    options += ["--conf", "spark.ui.enabled=false", "--driver-java-options", quick]
    variables = {"SPARK_HOME": str(tmp_path / "home"), "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    arguments = sample_job.arguments(tmp_path, "--gate", str(tmp_path / "gate"))
    command = [home / "bin" / "spark-submit", *options, "packed.py", *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "gate").exists()
    sample_job.check_results(tmp_path)


@pytest.mark.spark
def test_the_same_job_runs_through_connect(job, tmp_path, connect_address):
    arguments = sample_job.arguments(tmp_path)
    assert command_status(["run", "-D", f"spark.remote={connect_address}", str(job), *arguments]) == 0
    sample_job.check_results(tmp_path)


@pytest.mark.spark
def test_a_connect_address_where_nothing_listens_is_named(job, tmp_path, capsys):
    address = f"sc://127.0.0.1:{sample_job.free_port()}"
    assert command_status(["run", "-D", f"spark.remote={address}", str(job), *sample_job.arguments(tmp_path)]) == 1
    assert f"no Spark Connect server answers at {address}" in capsys.readouterr().err
