"""Values to text, as `cast` spells them."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError
from tailrace.plan import types as t
from tailrace.schemes.text.arrays import may_hold, patched, text_scalar
from tailrace.schemes.text.volume import worth_a_kernel
from tailrace.schemes.text.writing import concatenate


def to_text(values: pa.Array, kind: t.Type, date_format: str | None = None) -> pa.Array:
    """The text of each value, which `parse` reads back exactly. A null stays null."""
    if kind in (*t.INTEGERS, t.FLOAT64) and worth_a_kernel(values.nbytes):
        from tailrace.kernels.spelling import number_texts

        return number_texts(values if kind in (t.INT64, t.FLOAT64) else values.cast(pa.int64()))
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid:
        raise OutputError("bytes that are not UTF-8 cannot be written as text. Use JSON lines or Parquet") from None
    if date_format:
        return patched(texts, texts.is_valid(), lambda text: _formatted(datetime.fromisoformat(text), date_format))
    if kind in t.FLOATS:
        return _as_python_floats(texts)
    if isinstance(kind, t.Decimal):
        return patched(texts, pc.match_substring(texts, "E"), lambda text: format(Decimal(text), "f"))
    if kind in (t.TIMESTAMP, t.INSTANT):
        trimmed = pc.ascii_rtrim(pc.ascii_rtrim(pc.ascii_rtrim(texts, "Z"), "0"), ".")
        return concatenate(trimmed, "+00:00") if kind == t.INSTANT else trimmed
    return texts


def _formatted(moment: datetime, date_format: str) -> str:
    return moment.strftime(date_format.replace("%Y", f"{moment.year:04}"))  # the C library may not pad a year


def _as_python_floats(texts: pa.Array) -> pa.Array:
    """Arrow finds the same digits as Python, but drops `.0` and turns to exponents at other sizes."""
    if may_hold(texts, ["e", "0.0000"]):
        texts = patched(texts, pc.match_substring_regex(texts, r"e|^-?0\.0000"), lambda text: repr(float(text)))
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return concatenate(texts, pc.if_else(whole, text_scalar(".0"), text_scalar(""))) if whole.true_count else texts
