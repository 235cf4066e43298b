"""Values to text, as `cast` spells them."""

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError
from tailrace.plan import types as t
from tailrace.schemes.text.arrays import may_hold, patched, text_scalar
from tailrace.schemes.text.volume import worth_a_kernel
from tailrace.schemes.text.writing import concatenate


def to_text(values: pa.Array, kind: t.Type, date_format: str | None = None) -> pa.Array:
    """The text of each value, which `parse` reads back exactly. A null stays null."""
    if date_format:
        from tailrace.schemes.text.times import formatted

        return formatted(values, kind, date_format)
    if kind in (*t.INTEGERS, *t.FLOATS) and worth_a_kernel(values.nbytes):
        return _by_kernel(values, kind)
    if kind == t.INSTANT:  # Arrow takes ten times as long with a zone, even UTC
        return concatenate(to_text(values.view(pa.timestamp("us")), t.TIMESTAMP), "+00:00")
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid:
        raise OutputError("bytes that are not UTF-8 cannot be written as text. Use JSON lines or Parquet") from None
    if kind in t.FLOATS:
        return _as_python_floats(texts)
    if isinstance(kind, t.Decimal):
        return _without_exponents(texts, values, kind) if may_hold(texts, "E") else texts
    return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".") if kind == t.TIMESTAMP else texts


def _by_kernel(values: pa.Array, kind: t.Type) -> pa.Array:
    from tailrace.kernels.spelling import number_texts

    if kind == t.FLOAT32:  # the double that has the same few digits
        return number_texts(values.cast(pa.string()).cast(pa.float64()))
    return number_texts(values.cast(pa.int64()) if kind == t.INT32 else values)


def _without_exponents(texts: pa.Array, values: pa.Array, kind: t.Decimal) -> pa.Array:
    """Arrow gives one to a decimal below a millionth."""
    digits = pc.abs(values.view(pa.decimal128(kind.precision, 0))).cast(pa.string())
    start = pc.if_else(pc.starts_with(texts, "-"), text_scalar("-0."), text_scalar("0."))
    return pc.if_else(pc.match_substring(texts, "E"), concatenate(start, pc.ascii_lpad(digits, kind.scale, "0")), texts)


def _as_python_floats(texts: pa.Array) -> pa.Array:
    """Arrow finds the same digits as Python, but drops `.0` and turns to exponents at other sizes."""
    if may_hold(texts, ["e", "0.0000"]):
        texts = patched(texts, pc.match_substring_regex(texts, r"e|^-?0\.0000"), lambda text: repr(float(text)))
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return concatenate(texts, pc.if_else(whole, text_scalar(".0"), text_scalar(""))) if whole.true_count else texts
