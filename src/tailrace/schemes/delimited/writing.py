"""Rows as delimited lines. A value is quoted only if it would otherwise read back as something else."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError
from tailrace.plan import types as t
from tailrace.schemes.text.arrays import contents, may_hold, text_array, text_scalar
from tailrace.schemes.text.formatting import to_text
from tailrace.schemes.text.writing import concatenate, first_where

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited

_BYTE_ORDER_MARK = "\ufeff"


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
    pieces = [piece for column in cells for piece in (column, text_scalar(scheme.sep))]
    return pc.binary_join_element_wise(
        *pieces[:-1], text_scalar("\n"), text_scalar(""), null_handling="replace", null_replacement=scheme.null or ""
    )


def _cells(scheme: Delimited, texts: pa.Array, where: str, leading: bool) -> pa.Array:
    flags = _ambiguous(scheme, texts, leading)
    if flags is None or not flags.true_count:
        return texts
    if not scheme.quote:
        raise OutputError(
            f"{first_where(texts, flags)!r} in {where} would not read back with quote=None: it holds the separator "
            """or a line break, or looks like a null or a comment. Declare quote='"', or replace such values"""
        )
    quoted = concatenate(
        scheme.quote, pc.replace_substring(texts.filter(flags), scheme.quote, 2 * scheme.quote), scheme.quote
    )
    return pc.replace_with_mask(texts, flags, quoted)


def _ambiguous(scheme: Delimited, texts: pa.Array, leading: bool) -> pa.Array | None:
    sep = scheme.sep or ""
    anywhere = [sep, "\n", "\r"]
    first = [scheme.comment, _BYTE_ORDER_MARK] if leading else []
    (first if scheme.bare_quotes else anywhere).append(scheme.quote or "")
    last = [sep[:length] for length in range(1, len(sep))]  # with `::`, a final `:` would move the separator
    patterns = [
        f"{before}{_literal(text)}{after}"
        for before, marks, after in (("", anywhere, ""), (r"\A", first, ""), ("", last, r"\z"))
        for text in may_hold(texts, filter(None, marks))
    ]
    flags = pc.match_substring_regex(texts, "|".join(patterns)) if patterns else None
    if scheme.null or (scheme.null == "" and scheme.quote):  # without quotes, empty text and null are one
        like_null = pc.equal(texts, text_scalar(scheme.null))
        flags = like_null if flags is None else pc.or_(flags, like_null)
    return flags


def _literal(text: str) -> str:
    return re.sub(r"\W", lambda character: rf"\x{{{ord(character[0]):x}}}", text)
