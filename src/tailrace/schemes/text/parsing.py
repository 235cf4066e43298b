"""Columns of text to values.

Arrow converts a clean column, and a kernel nearly all of any other. What they leave goes by the `rules`, in Python.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.arrays import as_arrow, as_numpy, offsets_of, validity
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.functions.signatures import TIMES, whole_digits
from tailrace.schemes.text.arrays import contents, may_hold, text_array, text_scalar, where_true
from tailrace.schemes.text.rules import PADDING, respeller
from tailrace.schemes.text.volume import too_many_for_python

_SHOWN_CHARACTERS = 80
_GLANCE = 64  # values that Arrow tries first, as it is slow to refuse many
_PLAIN_FLOAT = r"\A[+-]?\d{1,40}(?:\.\d*)?(?:[eE][+-]?\d\d?)?\z"


def parse(texts: pa.Array, kind: t.Type, date_format: str | None = None) -> tuple[pa.Array, list[int]]:
    """The values that texts spell, and the indices of those that spell none, where the result is null."""
    if kind in (t.TEXT, t.BYTES):
        return texts if kind == t.TEXT else texts.view(pa.binary()), []
    values = _floats(texts, kind) if kind in t.FLOATS else _exact_values(texts, kind, date_format)
    if values.null_count > texts.null_count:
        left = pc.xor(values.is_valid(), texts.is_valid())
        values = pc.replace_with_mask(values, left, _by_the_rules(texts.filter(left), kind, date_format))
    if values.null_count == texts.null_count:
        return values, []
    return values, where_true(pc.xor(values.is_valid(), texts.is_valid())).tolist()


def padded_numbers(texts: pa.Array) -> list[int]:
    """The indices of texts such as `007` and `+44`, which are not what the number would be written as."""
    if not contents(texts).size:
        return []
    codes, offsets = np.frombuffer(texts.buffers()[2], np.uint8), offsets_of(texts)
    suspects = (codes.take(offsets[:-1], mode="clip") <= ord("0")) & (np.diff(offsets) > 1)
    if not suspects.any():
        return []
    return where_true(pc.match_substring_regex(texts, r"\A\s*(?:\+|-?0\d)")).tolist()  # type: ignore[no-any-return]


def with_point(texts: pa.Array, decimal: str) -> pa.Array:
    """Respell numbers whose decimal mark is not the point. A point in one makes it no number."""
    if decimal == ".":
        return texts
    present, offsets, data = texts.buffers()
    swapped = pa.py_buffer(bytes(data or b"").translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(texts.type, len(texts), [present, offsets, swapped], offset=texts.offset)


def shortened(text: str) -> str:
    """A value as a message shows it."""
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def _by_the_rules(texts: pa.Array, kind: t.Type, date_format: str | None) -> pa.Array:
    distinct, respell = texts.dictionary_encode(), respeller(kind, date_format)
    plain = text_array([respell(text) for text in distinct.dictionary.to_pylist()])
    wide = plain.cast(pa.float64()) if kind == t.FLOAT32 else plain  # as the engines round it
    return wide.cast(arrow_type(kind)).take(distinct.indices)


def _floats(texts: pa.Array, kind: t.Type) -> pa.Array:
    """Null where a text is not plainly a finite number."""
    if may_hold(texts, PADDING):
        texts = pc.ascii_trim(texts, PADDING)
    if (values := _cast_by_arrow(texts, t.FLOAT64)) is None:
        values = pc.if_else(pc.match_substring_regex(texts, _PLAIN_FLOAT), texts, text_scalar(None)).cast(pa.float64())
    numbers = as_numpy(values)
    if not (finite := np.abs(numbers) < (t.FLOAT32_LIMIT if kind == t.FLOAT32 else np.inf)).all():
        values = as_arrow(numbers, finite & validity(values))
    return values.cast(arrow_type(kind))


def _exact_values(texts: pa.Array, kind: t.Type, date_format: str | None) -> pa.Array:
    """Null where a text is not plainly a value."""
    if not date_format and (values := _cast_by_arrow(texts, kind)) is not None:
        return values
    if kind == t.BOOL or not too_many_for_python(len(texts)):  # bools have few spellings
        return pa.nulls(len(texts), arrow_type(kind))
    if kind in TIMES:
        from tailrace.schemes.text.times import read_times

        return read_times(texts, kind, date_format)
    return _numerals(texts, kind)


def _numerals(texts: pa.Array, kind: t.Type) -> pa.Array:
    from tailrace.kernels.numerals import read_numerals

    if isinstance(kind, t.Decimal):
        words, read = read_numerals(texts, whole_digits(kind), kind.scale)
        return pa.Array.from_buffers(arrow_type(kind), len(texts), [as_arrow(read).buffers()[1], pa.py_buffer(words)])
    words, read = read_numerals(texts, whole_digits(kind), None)
    numbers = words[:, 0].astype(str(kind))
    return as_arrow(numbers, read & (numbers == words[:, 0]) & (numbers >> 63 == words[:, 1]))


def _cast_by_arrow(texts: pa.Array, kind: t.Type) -> pa.Array | None:
    """A whole column, if Arrow accepts nothing there that the rules refuse."""
    try:
        texts[:_GLANCE].cast(arrow_type(kind))
        return None if _arrow_may_be_laxer(texts, kind) else texts.cast(arrow_type(kind))
    except pa.ArrowInvalid:
        return None


def _arrow_may_be_laxer(texts: pa.Array, kind: t.Type) -> bool:
    if isinstance(kind, t.Decimal):  # more digits than it can hold wrap round
        return bool(may_hold(texts, "eE")) or np.diff(offsets_of(texts)).max(initial=0) + kind.scale > t.MAX_PRECISION
    if kind in TIMES:
        shortest = "2000-01-01" if kind == t.DATE else "2000-01-01 00:00:00"
        return not _are_usual_times(texts, len(shortest), b"Z" if kind == t.INSTANT else b"0123456789")
    return kind in t.INTEGERS and bool(may_hold(texts, "xX"))  # hexadecimal


def _are_usual_times(texts: pa.Array, shortest: int, endings: bytes) -> bool:
    """Whether each is long enough, is in a year from 1000, and has one of the last characters."""
    offsets, present = offsets_of(texts), validity(texts)
    starts, ends = offsets[:-1][present], offsets[1:][present]
    if not len(starts) or (ends - starts).min() < shortest:
        return False
    codes, is_ending = np.frombuffer(texts.buffers()[2], np.uint8), np.isin(np.arange(256), list(endings))
    return bool((codes.take(starts) != ord("0")).all() and is_ending.take(codes.take(ends - 1)).all())
