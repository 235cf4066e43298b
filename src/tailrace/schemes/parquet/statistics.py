"""The ranges of integer fields, from the statistics in local Parquet files' footers."""

from collections.abc import Sequence

import duckdb
from duckdb import DuckDBPyConnection

from tailrace.plan.functions.ranges import Range
from tailrace.schemes.parquet.footers import patterns_of
from tailrace.storage.files import File

# A field counts only if every row group of every file speaks for it.
_RANGES = r"""WITH chunks AS (FROM parquet_metadata($files))
    SELECT path_in_schema, min(TRY_CAST(stats_min_value AS BIGINT)), max(TRY_CAST(stats_max_value AS BIGINT))
    FROM chunks
    WHERE list_contains($names, path_in_schema) AND type IN ('INT32', 'INT64') AND (stats_null_count = num_values
        OR regexp_full_match(stats_min_value || ' ' || stats_max_value, '-?\d{1,18} -?\d{1,18}'))
    GROUP BY 1 HAVING count(*) = (SELECT count(*) FROM chunks WHERE column_id = 0)"""


def integer_ranges(files: Sequence[File], names: Sequence[str], database: DuckDBPyConnection) -> dict[str, Range]:
    """Those that are known."""
    if not names or not (patterns := patterns_of(files)):
        return {}
    try:
        found = database.execute(_RANGES, {"files": patterns, "names": list(names)}).fetchall()
    except duckdb.Error:
        return {}  # the scheme's reader names the damaged file
    return {name: Range(least, most) for name, least, most in found if least is not None and least <= most}
