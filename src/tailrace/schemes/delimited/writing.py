"""Rows as delimited lines. A value is quoted only if it would otherwise read back as something else."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError
from tailrace.kernels.arrays import as_numpy, offsets_from, offsets_of, validity
from tailrace.plan import types as t
from tailrace.schemes.text.arrays import between, contains, contents, may_hold, text_array, text_scalar
from tailrace.schemes.text.formatting import to_text
from tailrace.schemes.text.writing import Pieces, first_where, lines_of

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited

_TESTS = contains, pc.starts_with, pc.ends_with


def header_line(scheme: Delimited) -> bytes:
    names = list(scheme.fields or ())
    cells = [_cells(scheme, text_array([name]), "the header", name == names[0]) for name in names]
    return bytes(contents(_joined(scheme, cells)))


def row_lines(scheme: Delimited, batch: pa.RecordBatch, fields: t.Fields) -> pa.Array:
    cells = []
    for index, (name, kind) in enumerate((scheme.fields or fields).items()):
        texts = to_text(batch[name], kind, scheme.format_of(name, kind))
        if scheme.decimal == "," and (kind in t.FLOATS or isinstance(kind, t.Decimal)):
            texts = pc.replace_substring(texts, ".", ",")
        if scheme.null is None and texts.null_count and kind in (t.TEXT, t.BYTES):
            raise OutputError(f'the field "{name}" holds a null, which null=None cannot write')
        cells.append(_cells(scheme, texts, f'the field "{name}"', index == 0))
    return _joined(scheme, cells)


def _joined(scheme: Delimited, cells: list[Pieces]) -> pa.Array:
    return lines_of(cells, scheme.sep or "", scheme.null or "")


def _cells(scheme: Delimited, texts: pa.Array, where: str, leading: bool) -> Pieces:
    flags = _ambiguous(scheme, texts, leading)
    if flags is None or not flags.true_count:
        return [texts]
    if not scheme.quote:
        raise OutputError(
            f"{first_where(texts, flags)!r} in {where} would not read back with quote=None: it holds the separator "
            """or a line break, or looks like a null or a comment. Declare quote='"', or replace such values"""
        )
    if may_hold(texts, scheme.quote):
        texts = pc.if_else(flags, pc.replace_substring(texts, scheme.quote, 2 * scheme.quote), texts)
    if flags.true_count == len(texts):
        return [scheme.quote, texts, scheme.quote]
    quotes = between(scheme.quote.encode() * flags.true_count, offsets_from(as_numpy(flags) & validity(flags)))
    return [quotes, texts, quotes]


def _ambiguous(scheme: Delimited, texts: pa.Array, leading: bool) -> pa.Array | None:
    sep = scheme.sep or ""
    anywhere, first = scheme.marks_to_quote(leading=leading)
    last = [sep[:length] for length in range(1, len(sep))]  # with `::`, a final `:` would move the separator
    tests = [(test, mark) for test, marks in zip(_TESTS, (anywhere, first, last), strict=True) for mark in marks]
    present = may_hold(texts, (mark for _, mark in tests))
    flags = [test(texts, mark) for test, mark in tests if mark in present]
    null = scheme.null if scheme.null or scheme.quote else None  # without quotes, empty text and null are one
    if null is not None and len(null.encode()) in np.diff(offsets_of(texts)):
        flags.append(pc.equal(texts, text_scalar(null)))
    return reduce(pc.or_, flags) if flags else None
