"""Parquet that Spark reads itself, where that gives the scheme's rows. A filter can then skip row groups."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, cast

from tailrace.engines.spark.frames import spark_schema
from tailrace.engines.spark.hadoop import WITHOUT_CHECKSUM_FILES
from tailrace.engines.spark.link import Link
from tailrace.engines.spark.native_footers import Footer, has_reader, plain_footer
from tailrace.engines.sql.dialect import SPARK
from tailrace.engines.sql.names import REFUSAL_MARK, column_names
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.source import Share, Source
from tailrace.storage.files import File, is_local, local_path
from tailrace.storage.partitions import folder_name

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FEW_FILES = 32
_LEAST_MEAN_BYTES = 1 << 20  # of more files than that; the scheme's reader is quicker with small ones
# Spark takes other paths for patterns, cannot open them, or passes over them in silence.
_PLAIN_PATH = re.compile(r"(\w+://[\w.:@-]*)?(/[\w .=+-]+)*/[^\W_][\w .=+-]*(?<!_COPYING_)")
_FOLDER_TYPES = (t.INT32, t.INT64, t.DATE, t.TEXT)
_OPTIONS = WITHOUT_CHECKSUM_FILES | {
    "ignoreCorruptFiles": "false",
    "ignoreMissingFiles": "false",
    "int96RebaseMode": "CORRECTED",
    "parquet.page.verify-checksum.enabled": "true",
}


@frozen
class NativeRead:
    """A source that may be left to Spark, for all that can be told without opening a file."""

    fields: t.Fields
    stored: t.Fields  # those that the files hold
    in_folders: t.Fields  # every folder's field, if any is wanted
    paths: Sequence[str]

    @classmethod
    def of(cls, link: Link, source: Source, files: Sequence[File], fields: t.Fields) -> NativeRead | None:
        stored = t.Fields((name, kind) for name, kind in fields.items() if name not in source.partition_fields)
        if not (files and fields) or any(type(scheme) is not Parquet for scheme in source.schemes):
            return None
        if len(files) > max(FEW_FILES, sum(file.size for file in files) // _LEAST_MEAN_BYTES):
            return None
        if source.path_field in fields or not all(map(has_reader, stored.values())):
            return None
        if not all(not file.member and _PLAIN_PATH.fullmatch(file.path) and link.reaches(file.path) for file in files):
            return None
        in_folders = t.Fields() if stored == fields else _plain_folders(source, files)
        read = [*stored, *(in_folders or ())]
        if in_folders is None or not set(fields) <= set(read) or t.has_case_twins(read):
            return None
        paths = [f"file://{local_path(file.path)}" if is_local(file.path) else file.path for file in files]
        return cls(fields, stored, in_folders, paths) if len(set(paths)) == len(paths) else None

    def frame(self, link: Link, odd_times: frozenset[str]) -> DataFrame:
        read = self.stored + self.in_folders
        base = self.paths[0].rsplit("/", len(self.in_folders) + 1)[0]
        folders = {"basePath": base} if self.in_folders else {"recursiveFileLookup": "true"}
        # Spark looks the files up again, by default in a task each.
        link.spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.parallelism", link.parallelism)
        reader = link.spark.read.schema(spark_schema(arrow_schema(read))).options(**_OPTIONS, **folders)
        columns = dict(zip(read, column_names(read), strict=True))
        values = (_value(columns[name], kind, name in odd_times) for name, kind in self.fields.items())
        named = (f"{value} AS {name}" for value, name in zip(values, column_names(self.fields), strict=True))
        return reader.parquet(*self.paths).toDF(*columns.values()).selectExpr(*named)


def footers_of(shares: Sequence[Share], stored: t.Fields) -> Iterator[Footer | None]:
    """One for each file that starts in the shares."""
    for share in shares:
        yield from (
            plain_footer(each.file, cast(Parquet, share.scheme), stored) for each in share.splits if not each.start
        )


def _plain_folders(source: Source, files: Sequence[File]) -> t.Fields | None:
    """The folders' fields, if they follow one folder with nothing between, and spell each value in the usual way."""
    names = [name for name, _ in files[0].partition]
    if len(set(names)) < len(names) or not all(source.partition_fields.get(name) in _FOLDER_TYPES for name in names):
        return None
    base = files[0].path.rsplit("/", len(names) + 1)[0]
    values = [source.constants_from_paths(files, name) for name in names]
    for file, *row in zip(files, *values, strict=True):
        folders = (
            folder_name(name, None if value is None else str(value)) for name, value in zip(names, row, strict=True)
        )
        if "" in row or file.path.rpartition("/")[0] != "/".join([base, *folders]):
            return None
    return source.partition_fields.pick(names)


def _value(column: str, kind: t.Type, is_odd_time: bool) -> str:
    if kind in t.FLOATS:  # statistics leave NaN out, so no filter may reach them
        return f"nanvl({column}, {SPARK.literal(float('nan'), kind)})"
    if is_odd_time:  # no statistics bound an INT96, and a filter that reached milliseconds would be rounded to them
        first, last = (SPARK.literal(end, kind) for end in (datetime.min, datetime.max))
        return f"if({column} NOT BETWEEN {first} AND {last}, raise_error('{REFUSAL_MARK}'), {column})"
    return f"validate_utf8({column})" if kind == t.TEXT else column
