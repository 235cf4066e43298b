"""Spark's exceptions as ours, and ours carried back from an executor inside Spark's."""

import base64
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark import cloudpickle
from pyspark.errors import AnalysisException, PySparkException

from tailrace.engines.session import GuardTripped, HeldRowsLost
from tailrace.engines.sql.names import GUARD_MARK, REFUSAL_MARK
from tailrace.errors import EngineError, SourceError, TailraceError

_LONGEST_REASON = 600
_JVM_GONE = "Spark's JVM has stopped. If nobody ended it, it most likely ran out of memory: check tailrace.memory"
_UNANSWERED = re.compile(r"An error occurred while calling \S+")
_OF_A_FILE = re.compile(f"FAILED_READ_FILE|INVALID_UTF8_STRING|{REFUSAL_MARK}")
_CAUSE = re.compile(r"^(?:Caused by)?: (?:[\w$]+\.)+\w+(?:Exception|Error): (.+)$", re.MULTILINE)
_PYTHON_CAUSE = re.compile(r"^[\w.]+(?:Error|Exception)\b.*$", re.MULTILINE)


class Carried(Exception):
    """One of our errors, on its way from an executor. Only text survives that trip.

    The pickle follows a random token, so that no row quoted in a message can pass for one.
    """

    def __init__(self, error: TailraceError, token: str) -> None:
        cause = b""
        with suppress(Exception):  # a user's exception need not survive pickling
            cause = cloudpickle.dumps(error.__cause__)
        pickled = cloudpickle.dumps((error, cause))
        super().__init__(f"{error}\n{token}:{base64.b64encode(pickled).decode()}")


class FileRefused(SourceError):
    """Spark's own reader failed on a file. Ours may say more."""


@contextmanager
def translated(token: str | None = None) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        text = str(error)
        if isinstance(error, ConnectionRefusedError | Py4JNetworkError) or _UNANSWERED.fullmatch(text):
            raise EngineError(_JVM_GONE) from error
        if token and (carried := re.search(rf"{token}:([\w+/=]+)", text)):
            ours, pickled_cause = pickle.loads(base64.b64decode(carried[1]))
            cause = None
            with suppress(Exception):
                cause = pickle.loads(pickled_cause)
            raise ours from cause or error
        if GUARD_MARK in text and "USER_RAISED_EXCEPTION" in text and not isinstance(error, AnalysisException):
            raise GuardTripped(text) from error
        if "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND" in text:
            raise HeldRowsLost from error
        if _OF_A_FILE.search(text) and "OutOfMemoryError" not in text:
            named = re.search(r"while reading file (\S+?)\.\s", text)
            file = unquote(named[1]).removeprefix("file://") if named else "a Parquet file"
            raise FileRefused(f"cannot read {file}, which may be damaged. {_explained(text)}") from error
        raise EngineError(_explained(text)) from error


def _explained(text: str) -> str:
    if "OutOfMemoryError" in text:
        return "Spark ran out of memory. Raise tailrace.memory, or on a cluster spark.executor.memory"
    if "StackOverflowError" in text:
        return (
            "Spark ran out of stack, on a very deep plan or on a regex that repeats a group over long text. "
            "Raise -Xss in spark.driver.extraJavaOptions and spark.executor.extraJavaOptions"
        )
    causes = _PYTHON_CAUSE.findall(text) if "Traceback (most recent" in text else _CAUSE.findall(text)
    reason = causes[-1] if causes else text.strip().partition("\n")[0]
    if reason.startswith("ModuleNotFoundError"):
        reason += ". Install that package in the executors' Python"
    return f"Spark failed: {reason[:_LONGEST_REASON]}"
