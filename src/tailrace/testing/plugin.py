"""What pytest loads when Tailrace is installed."""

import os
import shutil
from importlib.util import find_spec

import pytest


@pytest.fixture(params=["local", "spark"])
def tailrace_engine(request: pytest.FixtureRequest) -> str:
    """Runs a test once on each engine. Without Spark its turn is skipped, unless TAILRACE_REQUIRE_SPARK is set."""
    engine: str = request.param
    if engine == "spark" and not (find_spec("pyspark") and (os.environ.get("JAVA_HOME") or shutil.which("java"))):
        stop = pytest.fail if os.environ.get("TAILRACE_REQUIRE_SPARK") else pytest.skip
        stop("Spark needs Java and the extra tailrace[spark]")
    return engine
