"""The ranges of integers and doubles, from the statistics in local Parquet files' footers."""

from collections.abc import Sequence

import duckdb
from duckdb import DuckDBPyConnection

from tailrace.plan import types as t
from tailrace.plan.functions.ranges import Range
from tailrace.schemes.parquet.footers import patterns_of
from tailrace.storage.files import File

# A field counts only if every row group of every file speaks for it.
_RANGES = r"""WITH chunks AS (FROM parquet_metadata($files))
    SELECT path_in_schema, min(TRY_CAST(stats_min_value AS BIGINT)), max(TRY_CAST(stats_max_value AS BIGINT)),
        min(TRY_CAST(stats_min_value AS DOUBLE)), max(TRY_CAST(stats_max_value AS DOUBLE))
    FROM chunks
    WHERE CASE WHEN type = 'DOUBLE' THEN list_contains($doubles, path_in_schema)
            ELSE type IN ('INT32', 'INT64') AND list_contains($integers, path_in_schema) END
        AND (stats_null_count = num_values OR regexp_full_match(stats_min_value || ' ' || stats_max_value,
            CASE WHEN type = 'DOUBLE' THEN '[-+.e\d]+ [-+.e\d]+' ELSE '-?\d{1,18} -?\d{1,18}' END))
    GROUP BY 1 HAVING count(*) = (SELECT count(*) FROM chunks WHERE column_id = 0)"""


def stored_ranges(files: Sequence[File], fields: t.Fields, database: DuckDBPyConnection) -> dict[str, Range]:
    """Those that are known."""
    integers = [name for name, kind in fields.items() if kind in t.INTEGERS]
    doubles = [name for name, kind in fields.items() if kind == t.FLOAT64]
    if not (integers or doubles) or not (patterns := patterns_of(files)):
        return {}
    try:
        found = database.execute(_RANGES, {"files": patterns, "integers": integers, "doubles": doubles}).fetchall()
    except duckdb.Error:
        return {}  # the scheme's reader names the damaged file
    ends = {name: numbers[2:] if name in doubles else numbers[:2] for name, *numbers in found}
    return {name: Range(least, most) for name, (least, most) in ends.items() if least is not None and least <= most}
