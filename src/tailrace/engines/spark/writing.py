"""Staging a folder's parts: from the driver's own rows, or a part to a task."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import pyarrow as pa

from tailrace.engines.session import Query
from tailrace.engines.spark.executors import Executors
from tailrace.engines.spark.frames import from_spark
from tailrace.engines.spark.link import Link
from tailrace.engines.spark.worker import partition_number
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tailrace.schemes.output import Output, Part


def write_on_driver(table: pa.Table, output: Output) -> list[Part]:
    count = output.target.parts or 1
    bounds = [-(-table.num_rows * index // count) for index in range(count + 1)]
    shares = (table.slice(start, end - start).to_batches() for start, end in pairwise(bounds))
    return [part for index, share in enumerate(shares) for part in output.write_part(index, iter(share))]


def write_on_executors(link: Link, executors: Executors, frame: DataFrame, query: Query, output: Output) -> list[Part]:
    count = None if output.target.single_file else output.target.parts
    with ExitStack() as cleanup:
        if count and query.ordered:
            held = link.hold(frame.selectExpr("*", "monotonically_increasing_id() AS position"))
            cleanup.callback(held.free)
            frame = held.frame.repartitionByRange(count, "position").sortWithinPartitions("position")
        elif count:
            frame = frame.repartition(count)
        return executors.gather(frame, partial(_write, output, query.fields))


def _write(output: Output, fields: Fields, batches: Iterator[pa.RecordBatch]) -> list[Part]:
    rows = from_spark(batches, fields)
    first = next(rows, None)
    return [] if first is None else output.write_part(partition_number(), chain([first], rows))
