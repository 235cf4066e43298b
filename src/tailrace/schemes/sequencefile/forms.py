"""How Hadoop and Cascading store a value of each Java class."""

from tailrace.errors import PlanError, listing
from tailrace.frozen import frozen
from tailrace.kernels.records import CONSTANT, INT32, REST, VINT
from tailrace.plan import types as t
from tailrace.plan.types import Fields, Type

NULL_WRITABLE = "org.apache.hadoop.io.NullWritable"
TUPLE = "cascading.tuple.Tuple"


@frozen
class Form:
    kind: Type
    spelling: int  # of an integer, or of the length of text and bytes
    dtype: str | None = None  # for a value of fixed width


OPAQUE = Form(t.BYTES, REST)

# The first form of each type is the one that is written.
WRITABLES = {
    f"org.apache.hadoop.io.{name}": form
    for name, form in {
        "Text": Form(t.TEXT, VINT),
        "BytesWritable": Form(t.BYTES, INT32),
        "BooleanWritable": Form(t.BOOL, CONSTANT, "u1"),
        "IntWritable": Form(t.INT32, CONSTANT, ">i4"),
        "LongWritable": Form(t.INT64, CONSTANT, ">i8"),
        "FloatWritable": Form(t.FLOAT32, CONSTANT, ">f4"),
        "DoubleWritable": Form(t.FLOAT64, CONSTANT, ">f8"),
        "ByteWritable": Form(t.INT32, CONSTANT, "i1"),
        "ShortWritable": Form(t.INT32, CONSTANT, ">i2"),
        "VIntWritable": Form(t.INT32, VINT),
        "VLongWritable": Form(t.INT64, VINT),
    }.items()
}

# A tuple is a count, then a token and a value for each field.
NULL_TOKEN, TUPLE_TOKEN = 0, 8
TOKENS = {
    1: Form(t.TEXT, INT32),
    2: Form(t.FLOAT32, CONSTANT, ">f4"),
    3: Form(t.FLOAT64, CONSTANT, ">f8"),
    4: Form(t.INT32, VINT),
    5: Form(t.INT64, VINT),
    6: Form(t.BOOL, CONSTANT, "u1"),
    7: Form(t.INT32, CONSTANT, ">i2"),
    127: Form(t.BYTES, INT32),  # a BytesWritable
}

_WIDER: dict[Type, tuple[Type, ...]] = {t.INT32: (t.INT64, t.FLOAT64), t.FLOAT32: (t.FLOAT64,), t.TEXT: (t.BYTES,)}


def fits(stored: Type, declared: Type) -> bool:
    """Whether every stored value is exactly a value of the declared type."""
    return declared == stored or declared in _WIDER.get(stored, ())


def writable_for(kind: Type) -> str | None:
    return next((name for name, form in WRITABLES.items() if form.kind == kind), None)


def token_for(kind: Type) -> int | None:
    return next((token for token, form in TOKENS.items() if form.kind == kind), None)


def require_storable(fields: Fields) -> Fields:
    if not fields:
        raise PlanError("a SequenceFile needs at least one field")
    for name, kind in fields.items():
        if isinstance(kind, t.Record):
            require_storable(kind.fields)
        elif token_for(kind) is None:
            kinds = listing(dict.fromkeys(str(form.kind) for form in TOKENS.values()))
            raise PlanError(f'"{name}" is {kind}, and a SequenceFile holds only {kinds} and records of those')
    return fields
