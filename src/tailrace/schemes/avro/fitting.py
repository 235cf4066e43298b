"""Whether fields can be written under a declared schema: decided from types alone, when the pipe is built."""

from tailrace.errors import PlanError, listing, suggestion
from tailrace.plan import types as t
from tailrace.plan.types import Fields, Type
from tailrace.schemes.avro.schema import NO_DEFAULT, Schema
from tailrace.schemes.avro.types import DURATION, MAX_TEXT_PRECISION, members, type_of

# Besides the type that each one reads as. A value that does not fit fails the run.
_ALSO_TAKES: dict[str, tuple[Type, ...]] = {
    "int": t.INTEGERS,
    "long": t.INTEGERS,
    "float": (*t.INTEGERS, *t.FLOATS),
    "double": (*t.INTEGERS, *t.FLOATS),
    "bytes": (t.TEXT,),
    "time-millis": t.INTEGERS,
    "time-micros": t.INTEGERS,
    "timestamp-nanos": (t.INSTANT,),
    "local-timestamp-nanos": (t.TIMESTAMP,),
}


def require_fields_fit(fields: Fields, record: Schema, path: str = "") -> None:
    declared = {field.name: field for field in record.fields}
    for name, kind in fields.items():
        if name not in declared:
            raise PlanError(
                f'the Avro schema has no field "{path}{name}".{suggestion(name, declared)} '
                f"Drop or rename it. The schema has: {listing(declared)}"
            )
        _require_fit(kind, declared[name].schema, path + name)
    for name, field in declared.items():
        if name not in fields and field.default is NO_DEFAULT:
            raise PlanError(f'the Avro field "{path}{name}" has no default, and the pipe has only {listing(fields)}')


def is_spelt_out(kind: Type, union: Schema) -> bool:
    """Whether a type is the record, or part of the record, that the union reads as."""
    return isinstance(kind, t.Record) and set(kind.fields) <= set(members(union))


def branch_for(kind: Type, union: Schema, path: str) -> Schema:
    """The branch that reads as this very type, else the first that takes it."""
    refusals: list[PlanError] = []
    for branch in sorted(union.inner, key=lambda branch: (branch.kind == "null", type_of(branch) != kind)):
        if branch.kind == "null" and refusals:
            break
        try:
            _require_fit(kind, branch, path)
        except PlanError as refusal:
            refusals.append(refusal)
        else:
            return branch
    raise refusals[0] if len(refusals) == 1 else _misfit(kind, union, path)


def _require_fit(kind: Type, schema: Schema, path: str) -> None:
    match kind, schema.kind:
        case t.NULL, _:
            if "null" not in (branch.kind for branch in (schema.inner if schema.kind == "union" else [schema])):
                raise _misfit(kind, schema, path)
        case t.Record(fields), "union" if is_spelt_out(kind, schema):
            for name, inner in fields.items():
                if inner != t.NULL:
                    _require_fit(inner, members(schema)[name], f"{path}.{name}")
        case _, "union":
            branch_for(kind, schema, path)
        case t.Record(fields), "record":
            require_fields_fit(fields, schema, f"{path}.")
        case (t.List(item), "array") | (t.Map(t.TEXT, item), "map"):
            _require_fit(item, schema.inner[0], path)
        case _ if not _takes(schema, kind):
            raise _misfit(kind, schema, path)


def _takes(schema: Schema, kind: Type) -> bool:
    if schema.logical == "decimal" and schema.precision <= MAX_TEXT_PRECISION:
        return isinstance(kind, t.Decimal) or kind in (*t.INTEGERS, type_of(schema))
    if schema.logical == "duration" and isinstance(kind, t.Record):
        return set(kind.fields) == set(DURATION.fields) and set(kind.fields.values()) <= set(t.INTEGERS)
    return kind in (type_of(schema), *_ALSO_TAKES.get(schema.logical or schema.kind, ()))


def _misfit(kind: Type, schema: Schema, path: str) -> PlanError:
    return PlanError(f'"{path}" is {kind}, which cannot be written as the Avro type {schema}; cast it')
