"""Fixtures that every test can use: the engines, and the folder of real data."""

import os
import re
import shutil
import signal
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

# Test queries are tiny, and Java's optimising compiler would take a core from them.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1")
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
# Should a fault lose a test's own S3 endpoint, the request must still stay on this machine.
os.environ.update(
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_REGION="us-east-1",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_EC2_METADATA_DISABLED="true",
)


@cache
def spark_obstacle():
    """Why Spark's tests cannot run here, or None."""
    if not find_spec("pyspark"):
        return "PySpark is not installed"
    java = shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None)
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(\d+)', banner)
    return None if version and int(version[1]) >= 17 else "Java 17 or later was not found"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, Spark's tests share one process, and so one JVM."""
    for item in items:
        if item.get_closest_marker("spark"):
            item.add_marker(pytest.mark.xdist_group("spark"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("spark") and spark_obstacle():
        stop = pytest.fail if os.environ.get("TAILRACE_REQUIRE_SPARK") else pytest.skip
        stop(spark_obstacle())


def pytest_terminal_summary(terminalreporter):
    if spark_obstacle():
        terminalreporter.write_line(f"Spark's tests did not run: {spark_obstacle()}.", yellow=True, bold=True)


@pytest.fixture(params=["local", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    """The folder of real public files, which the repository does not hold."""
    if not os.environ.get("TAILRACE_TEST_DATA"):
        pytest.skip("TAILRACE_TEST_DATA does not name the folder of real data")
    return Path(os.environ["TAILRACE_TEST_DATA"]).resolve()


@pytest.fixture
def ctrl_c_works():
    """A background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
