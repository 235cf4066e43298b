"""DuckDB's errors as ours."""

from collections.abc import Iterable

import duckdb

from tailrace.engines.session import GuardTripped
from tailrace.engines.sql.names import GUARD_MARK
from tailrace.errors import EngineError, SourceError


def engine_errors() -> tuple[type[Exception], ...]:
    """What a query may raise. Called only once there is an error, which spares a clean run the import."""
    import pyarrow as pa

    return duckdb.Error, OSError, pa.ArrowInvalid


def translate(error: Exception, stage: str, native_paths: Iterable[str]) -> Exception:
    message = str(error)
    summary = message.partition("\n")[0]
    if GUARD_MARK in summary:
        return GuardTripped(message)
    if "Out of Memory" in summary:
        return EngineError(
            f"{stage}: out of memory; raise the setting tailrace.memory, or lower tailrace.threads. {summary}"
        )
    if any(path in summary for path in native_paths):
        return SourceError(f"{stage}: a Parquet file is damaged. {summary}")
    return EngineError(f"{stage}: DuckDB failed. {summary}")
