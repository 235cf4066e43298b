"""Spark as these tests need it: with executors doing all the work, however small the input."""

import sys

import pytest

import tailrace as tr
from tailrace.engines.choice import using
from tailrace.engines.session import Context
from tailrace.settings import Settings
from tests.spark.sample_job import free_port


@pytest.fixture
def on_executors():
    settings = Settings({"tailrace.spark.small": 0})
    with using(engine="spark", settings=settings):
        yield settings


@pytest.fixture(scope="session")
def spark():
    """The process's own session."""
    from pyspark.sql import SparkSession

    tr.SparkEngine().open(Context("tests")).close()
    return SparkSession.builder.getOrCreate()


@pytest.fixture(scope="session")
def connect_address(spark):
    """A real Connect server on loopback, inside the suite's JVM."""
    context = spark.sparkContext
    conf = context._jsc.sc().conf()
    conf.set("spark.sql.artifact.isolation.enabled", "true")  # as a server started on its own has it
    conf.set("spark.sql.execution.pyspark.python", sys.executable)
    conf.set("spark.connect.grpc.binding.address", "127.0.0.1")
    conf.set("spark.connect.progress.reportInterval", "200ms")
    conf.set("spark.connect.grpc.binding.port", str(port := free_port()))
    context._jvm.org.apache.spark.sql.connect.service.SparkConnectService.start(context._jsc.sc())
    return f"sc://127.0.0.1:{port}"


@pytest.fixture(params=["classic", "connect"])
def each_spark(request):
    """Each kind of Spark in turn, with executors doing all the work."""
    values = {"tailrace.spark.small": 0}
    if request.param == "connect":
        values["spark.remote"] = request.getfixturevalue("connect_address")
    with using(engine="spark", settings=Settings(values)):
        yield Settings(values)
