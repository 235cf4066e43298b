"""Where pipes start: files, or rows in memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

from tailrace.dsl.hints import usage
from tailrace.dsl.pipe import Pipe
from tailrace.dsl.traps import TrapLike, as_trap
from tailrace.errors import PlanError, listing
from tailrace.plan import nodes as n
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.steps import Step, building
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.schemes.scheme import Scheme
    from tailrace.schemes.source import Paths, Source


@usage('tr.read(path, tr.Delimited(sep=";")); options of a format go in its scheme')
def read(
    paths: Paths,
    scheme: Scheme | None = None,
    trap: TrapLike | None = None,
    *,
    path_field: str | None = None,
    partitions: FieldsLike | None = None,
) -> Pipe:
    """A pipe from a file, folder, glob or `Tap`, or from a list or comma-separated string of them.

    Args:
        paths: Where the rows are.
        scheme: How they are encoded; by default the extension says. With declared fields, no file is touched yet.
        trap: A JSON lines file for the lines that cannot be read. It covers reading only.
        path_field: The name of a field to add, holding each row's file.
        partitions: The names and types of the fields in `key=value` folders.
    """
    from tailrace.schemes.source import Source

    with building("read", trap=as_trap(trap)) as step:
        return scanning(step, Source.declare(paths, scheme, path_field, partitions))


def scanning(step: Step, source: Source) -> Pipe:
    name = os.path.basename(source.label.rstrip("/")).partition(".")[0].strip("*")
    return Pipe(n.Scan(step, (), source, tuple(source.fields)), name=name or None)


def table(data: Any, fields: FieldsLike | None = None) -> Pipe:
    """A pipe from dicts, from tuples with `fields`, from a dict of columns, or from any Arrow-compatible table.

    `fields` gives names and types, or just names. Without types they follow from the values.
    """
    import pyarrow as pa

    from tailrace.dsl.python.values import Misfit
    from tailrace.plan.arrow import arrow_schema, fields_of, flaw_in

    with building("table") as step:
        try:
            arrow = _from_arrow(data, fields) if hasattr(data, "__arrow_c_stream__") else _from_python(data, fields)
            exact = arrow.cast(arrow_schema(fields_of(arrow.schema)))
        except (Misfit, pa.ArrowException) as error:
            raise PlanError(str(error)) from None
        if flaw := flaw_in(exact):
            raise PlanError(flaw)
        if not exact.num_columns:
            raise PlanError('there are no rows to take the fields from; declare them, as in fields={"id": int}')
        return Pipe(n.Table(step, (), exact.replace_schema_metadata()))


def _from_arrow(data: object, fields: FieldsLike | None) -> pa.Table:
    import pyarrow as pa

    from tailrace.plan.arrow import arrow_schema, fields_of

    arrow = pa.table(data)
    if fields is None:
        return arrow
    picked = arrow.select(list(fields_of(arrow.schema).pick(fields)))
    return picked.cast(arrow_schema(as_fields(fields))) if isinstance(fields, Mapping) else picked


def _from_python(data: object, fields: FieldsLike | None) -> pa.Table:
    import pyarrow as pa

    from tailrace.dsl.python.values import as_column

    columns = _columns(data, None if fields is None else list(as_fields(fields)))
    declared = as_fields(fields) if isinstance(fields, Mapping) else Fields()
    return pa.table({name: as_column(name, values, declared.get(name)) for name, values in columns.items()})


def _columns(data: object, names: list[str] | None) -> dict[str, list[object]]:
    if isinstance(data, str) or not isinstance(data, Iterable):
        raise PlanError(f"expected rows, not {data!r:.100}; for a file, use tr.read")
    if isinstance(data, Mapping):
        if not all(isinstance(values, Iterable) and not isinstance(values, str | bytes) for values in data.values()):
            raise PlanError("a dict must hold a list for each field; for one row, write [row]")
        _require_same_names(list(data), names)
        return {name: list(data[name]) for name in names or data}
    rows = list(data)
    if all(issubclass(each, Mapping) for each in set(map(type, rows))):
        found = list(dict.fromkeys(chain.from_iterable(rows)))
        _require_same_names([*(names or ()), *found], names)
        return {name: [row.get(name) for row in rows] for name in as_fields(names or found)}
    if names is None:
        raise PlanError('rows that are not dicts need fields, as in fields={"id": int, "name": str}')
    for number, row in enumerate(rows, 1):
        if not isinstance(row, tuple | list) or len(row) != len(names):
            raise PlanError(f"row {number} must be a tuple of {len(names)} values ({listing(names)}), not {row!r:.100}")
    return {name: [row[position] for row in rows] for position, name in enumerate(names)}


def _require_same_names(found: list[str], declared: list[str] | None) -> None:
    if declared is not None and (odd := set(found).symmetric_difference(declared)):
        raise PlanError(f'"{min(odd)}" is not in both the data and the fields. Fields: {listing(declared)}')
