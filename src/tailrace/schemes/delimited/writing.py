"""Rows as delimited lines. A value is quoted only if it would otherwise read back as something else."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError
from tailrace.plan import types as t
from tailrace.schemes.text.arrays import contents, may_hold, text_array, text_scalar
from tailrace.schemes.text.formatting import to_text
from tailrace.schemes.text.writing import concatenate, first_where, lines_of

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited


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


def _joined(scheme: Delimited, cells: list[pa.Array]) -> pa.Array:
    return lines_of(cells, scheme.sep or "", scheme.null or "")


def _cells(scheme: Delimited, texts: pa.Array, where: str, leading: bool) -> pa.Array:
    flags = _ambiguous(scheme, texts, leading)
    if flags is None or not flags.true_count:
        return texts
    if not scheme.quote:
        raise OutputError(
            f"{first_where(texts, flags)!r} in {where} would not read back with quote=None: it holds the separator "
            """or a line break, or looks like a null or a comment. Declare quote='"', or replace such values"""
        )
    inner = texts if flags.false_count == 0 else texts.filter(flags)
    if may_hold(inner, scheme.quote):
        inner = pc.replace_substring(inner, scheme.quote, 2 * scheme.quote)
    quoted = concatenate(scheme.quote, inner, scheme.quote)
    return quoted if flags.false_count == 0 else pc.replace_with_mask(texts, flags, quoted)


def _ambiguous(scheme: Delimited, texts: pa.Array, leading: bool) -> pa.Array | None:
    sep = scheme.sep or ""
    anywhere, first = scheme.marks_to_quote(leading=leading)
    last = [sep[:length] for length in range(1, len(sep))]  # with `::`, a final `:` would move the separator
    tests = [
        (test, text)
        for test, marks in ((pc.match_substring, anywhere), (pc.starts_with, first), (pc.ends_with, last))
        for text in may_hold(texts, marks)
    ]
    flags = [test(texts, text) for test, text in tests]
    if scheme.null or (scheme.null == "" and scheme.quote):  # without quotes, empty text and null are one
        flags.append(pc.equal(texts, text_scalar(scheme.null)))
    return reduce(pc.or_, flags) if flags else None
