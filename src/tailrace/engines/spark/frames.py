"""Arrow batches into Spark's frames, and out of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema

from tailrace.engines.sql.names import column_names
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema, conform
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

Rows = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]  # makes a query's rows of a task's input

_STAND_IN = Fields({"row": t.BOOL})  # SQL has no rows without columns


def view_schema(fields: Fields) -> pa.Schema:
    """The columns of a view of these fields."""
    columns = fields or _STAND_IN
    return arrow_schema(Fields(zip(column_names(columns), columns.values(), strict=True)))


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def to_view(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = batch.columns or [pa.nulls(batch.num_rows, pa.bool_())]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def from_spark(batches: Iterable[pa.RecordBatch], fields: Fields) -> Iterator[pa.RecordBatch]:
    """Batches with the fields' names and types, from the leading columns of Spark's."""
    schema = arrow_schema(fields)
    return (conform(batch.select(range(len(fields))), schema) for batch in batches if batch.num_rows)


def table_of(batches: Iterable[pa.RecordBatch], fields: Fields) -> pa.Table:
    return pa.Table.from_batches(from_spark(batches, fields), arrow_schema(fields))


def frame_of(spark: SparkSession, table: pa.Table, fields: Fields) -> DataFrame:
    schema = view_schema(fields)
    renamed = pa.Table.from_batches([to_view(batch, schema) for batch in table.to_batches()], schema)
    if not renamed.num_rows:  # PySpark needs a chunk in a column of records
        renamed = schema.empty_table()
    return spark.createDataFrame(renamed, spark_schema(schema))
