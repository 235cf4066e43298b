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
from tailrace.engines.spark.frames import Rows, from_spark
from tailrace.engines.spark.link import Link
from tailrace.engines.spark.worker import partition_number

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tailrace.schemes.output import Output, Part


def write_on_driver(table: pa.Table, output: Output) -> list[Part]:
    count = output.target.parts or 1
    bounds = [-(-table.num_rows * index // count) for index in range(count + 1)]
    shares = (table.slice(start, end - start).to_batches() for start, end in pairwise(bounds))
    return [part for index, share in enumerate(shares) for part in output.write_part(index, iter(share))]


def write_evenly(link: Link, executors: Executors, frame: DataFrame, query: Query, output: Output) -> list[Part]:
    """As many parts as the target asks for."""
    count = output.target.parts or 1
    with ExitStack() as cleanup:
        if query.ordered:
            held = link.hold(frame.selectExpr("*", "monotonically_increasing_id() AS position"))
            cleanup.callback(held.free)
            frame = held.frame.repartitionByRange(count, "position").sortWithinPartitions("position")
        else:
            frame = frame.repartition(count)
        return executors.gather(frame, partial(write_partition, output, partial(from_spark, fields=query.fields)))


def write_partition(output: Output, prepare: Rows, batches: Iterator[pa.RecordBatch]) -> list[Part]:
    rows = prepare(batches)
    first = next(rows, None)
    return [] if first is None else output.write_part(partition_number(), chain([first], rows))
