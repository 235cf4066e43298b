"""The fields that come from files' paths, in DuckDB. On either engine, it picks the files that a filter leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tailrace.engines.session import View
from tailrace.engines.sql.dialect import DUCKDB
from tailrace.engines.sql.printer import Printer
from tailrace.engines.sql.relation import Relation
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, columns_in
from tailrace.plan.functions import all_of

if TYPE_CHECKING:
    from tailrace.schemes.source import Source
    from tailrace.storage.files import File


def listed_for_each(source: Source, files: Sequence[File], name: str) -> str:
    """A list of the field's value for each file."""
    kind, values = source.fields[name], source.constants_from_paths(files, name)
    if kind in (t.DATE, *t.INTEGERS):  # one cast, since DuckDB takes long over each of thousands
        spelled = ", ".join("NULL" if value is None else str(value) for value in values)
        return f"CAST('[{spelled}]' AS {DUCKDB.type(kind)}[])"
    return f"CAST([{', '.join(DUCKDB.literal(value, kind) for value in values)}] AS {DUCKDB.type(kind)}[])"


def files_meeting(conditions: Sequence[Expression], source: Source, files: list[File]) -> list[File]:
    """The conditions are on path fields only, and cannot fail."""
    if not conditions:
        return files
    from tailrace.storage.database import borrowed

    printer, condition = Printer(DUCKDB), all_of(conditions)
    paths = Relation.of(View("paths", source.partition_fields.pick(columns_in(condition))))
    lists = (f", unnest({listed_for_each(source, files, name)}) AS {column}" for name, column in paths.columns.items())
    paths = paths.then("paths", f"SELECT unnest(range({len(files)})) AS number{''.join(lists)}")
    paths, printed = printer.evaluate(paths, [condition])
    with borrowed() as database:
        database.execute("SET TimeZone = 'UTC'")
        numbers = database.execute(printer.where(paths, *printed.values).select("number")).fetchall()
    return [files[number] for (number,) in sorted(numbers)]
