"""From records to batches and bad lines."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import SourceError
from tailrace.kernels.arrays import as_arrow, offsets_of
from tailrace.plan import types as t
from tailrace.plan.runtime import BadLine
from tailrace.schemes.delimited.cells import Records, records
from tailrace.schemes.delimited.layout import Layout, find_layout
from tailrace.schemes.delimited.quoting import Syntax, paired_quotes
from tailrace.schemes.scheme import Split, make_batch
from tailrace.schemes.text.arrays import contents, text_array, text_scalar, where_true
from tailrace.schemes.text.blocks import NOT_TEXT, Rejects
from tailrace.schemes.text.parsing import padded_numbers, parse, shortened, with_point
from tailrace.storage.files import HeldFile

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited

_HEAD_BYTES = 32 << 10
_MALFORMED = "a quote opens a value but does not close at its end; if quotes are data here, declare quote=None"
_LATE_QUOTES = """a value is quoted, unlike those in the first rows; declare quote='"', or quote=None if it is data"""
_SPREADSHEET_QUOTING = r'\A(?:""|"[^"]*(?:""[^"]*)+")\z'  # unlike "Heroes", hardly ever meant as data


@dataclass(frozen=True, kw_only=True)
class _Part(Split):
    """A split that is not its whole file, and so may not see the header."""

    layout: Layout


def with_layout(scheme: Delimited, splits: Sequence[Split]) -> list[Split]:
    file = splits[0].file
    layout = find_layout(scheme, file, records(Split(file), syntax_of(scheme), scheme.encoding, _HEAD_BYTES))
    return [_Part(file, split.start, split.end, layout=layout) for split in splits]


def syntax_of(scheme: Delimited) -> Syntax:
    return Syntax((scheme.sep or "").encode(), (scheme.quote or "").encode(), (scheme.comment or "").encode())


def read_split(scheme: Delimited, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
    syntax = syntax_of(scheme)
    found = records(split, syntax, scheme.encoding)
    if isinstance(split, _Part):
        layout = split.layout
    else:
        layout, found = _after_finding_layout(scheme, split, found)
    rejects = Rejects(split.file, scheme.encoding)
    for block in found:
        rows, faults = well_formed(scheme, block, layout)
        batch, wrong = _convert(scheme, rows, layout, columns)
        faults |= {int(block.starts.searchsorted(rows.starts[row])): reason for row, reason in wrong.items()}
        for index in sorted(faults):
            yield rejects.line(block.block, block.starts[index], block.ends[index], faults[index])
        yield batch


def _after_finding_layout(
    scheme: Delimited, split: Split, found: Iterator[Records]
) -> tuple[Layout, Iterator[Records]]:
    """`itertools.tee` would hold on to dozens of blocks at a time."""
    head: list[Records] = []

    def noted() -> Iterator[Records]:
        for block in found:
            head.append(block)
            yield block

    return find_layout(scheme, split.file, noted()), chain(head, found)


def under_one_header(scheme: Delimited, texts: Sequence[bytes]) -> list[bytes] | None:
    """A header and the files' bodies, if they surely have one layout and no quote can reach from one into the next."""
    syntax, first = syntax_of(scheme), HeldFile.of(texts[0])
    header = texts[0][: texts[0].find(b"\n") + 1] if scheme.header is not False else b""
    bodies = [text[len(header) :] for text in texts]
    if scheme.skip or (scheme.positions and not scheme.width and not header) or b"\r" in header[:-2]:
        return None
    if not all(text.startswith(header) for text in texts) or any(body.startswith(BOM_UTF8) for body in bodies):
        return None
    if scheme.header is not False:
        try:
            start = find_layout(scheme, first, records(Split(first), syntax, scheme.encoding)).start
        except SourceError:  # reading them apart will name the file
            return None
        if not 0 < start <= len(header):
            return None
    pieces = [header, *bodies]
    if syntax.quote and any(syntax.quote in piece for piece in pieces):
        balanced = not any(piece.count(syntax.quote) % 2 for piece in pieces)
        if not (balanced and paired_quotes(b"".join(pieces).removeprefix(BOM_UTF8), syntax, more=False)):
            return None
    return pieces


def well_formed(scheme: Delimited, block: Records, layout: Layout) -> tuple[Records, dict[int, str]]:
    """The records that are rows of the right width, and what is wrong with each other one that should be."""
    wanted = block.starts >= min(max(layout.start - block.block.offset, 0), len(block.block.data))
    if scheme.comment:
        wanted &= ~block.comments()
    if scheme.strip:
        wanted &= block.ends - block.starts != (block.widths - 1) * len(block.syntax.sep)
    faults = {
        index: _wrong_width(scheme, block, index, layout.width)
        for index in np.flatnonzero(block.widths != layout.width).tolist()
        if not block.is_blank(index)
    }
    faults |= dict.fromkeys(block.malformed.tolist(), _MALFORMED)
    faults |= dict.fromkeys(block.block.undecodable(block.starts, block.ends), NOT_TEXT.format(scheme.encoding))
    faults = {index: reason for index, reason in faults.items() if wanted[index]}
    wanted &= block.widths == layout.width
    wanted[list(faults)] = False
    return block if wanted.all() else block.only(wanted), faults


def _wrong_width(scheme: Delimited, block: Records, index: int, width: int) -> str:
    count, raw = int(block.widths[index]), block.block.data[block.starts[index] : block.ends[index]]
    reason = f"{count} field{'s' * (count != 1)}, {width} expected"
    if b"\0" in raw:
        return f"{reason}; {NOT_TEXT.format(scheme.encoding)}"
    if raw.startswith(b"#"):
        return f'{reason}; if it is a comment, declare comment="#"'
    if "quote" in scheme.guessed and b'"' in raw:
        return f"""{reason}; if its values are quoted, declare quote='"'"""
    if count != 1:
        return reason
    fitting = next((sep for sep in "\t,;| " if sep != scheme.sep and raw.count(sep.encode()) == width - 1), None)
    return f"{reason} with sep={scheme.sep!r}" + (f"; it has {width} with sep={fitting!r}" if fitting else "")


def _convert(
    scheme: Delimited, rows: Records, layout: Layout, columns: Sequence[str]
) -> tuple[pa.RecordBatch, dict[int, str]]:
    """Every field is checked, wanted or not, so that what is bad does not depend on the plan."""
    late_quotes = "quote" in scheme.guessed and b'"' in rows.block.data
    fields = scheme.fields or t.Fields()
    values, unparsed = _take_columns(scheme, rows, layout, fields if late_quotes else columns)
    wrong: dict[int, str] = {}
    for name, texts in unparsed.items():
        values[name], failed = _parsed(scheme, texts, name, fields[name])
        wrong = {row: _wrong_value(scheme, texts[row].as_py(), name, fields[name]) for row in failed} | wrong
        if late_quotes:
            quoted = where_true(pc.match_substring_regex(texts, _SPREADSHEET_QUOTING))
            wrong |= dict.fromkeys(quoted.tolist(), _LATE_QUOTES)
    arrays = [values[name] for name in columns]
    if wrong:
        kept = np.ones(len(rows.starts), np.bool_)
        kept[list(wrong)] = False
        arrays = [array.filter(as_arrow(kept)) for array in arrays]
    return make_batch(arrays, columns, len(rows.starts) - len(wrong)), wrong


def _take_columns(
    scheme: Delimited, rows: Records, layout: Layout, wanted: Collection[str]
) -> tuple[dict[str, pa.Array], dict[str, pa.Array]]:
    """The fields that are plain numbers, and as text the others that are wanted or must be checked."""
    null = None if scheme.null is None else scheme.null.encode()
    numbers: dict[str, pa.Array] = {}
    others: dict[str, tuple[int, bool]] = {}
    for (name, kind), position in zip((scheme.fields or {}).items(), layout.positions, strict=True):
        is_text = kind in (t.TEXT, t.BYTES)
        is_number = not is_text and (kind == t.INT64 or (kind == t.FLOAT64 and scheme.decimal != ","))
        if is_number and (plain := rows.plain_numbers(position, null, floats=kind == t.FLOAT64)) is not None:
            numbers[name] = plain
        elif not is_text or name in wanted:
            others[name] = position, is_text
    texts = dict(zip(others, rows.columns(others.values(), null), strict=True))
    for name, (_, is_text) in others.items() if scheme.strip else ():
        texts[name] = stripped(texts[name], scheme.null, scheme.null if is_text else "")
    return numbers, texts


def stripped(texts: pa.Array, *nulls: str | None) -> pa.Array:
    """Values without the spaces around them. One that only then spells a null becomes null."""
    codes, offsets = np.frombuffer(contents(texts), np.uint8), offsets_of(texts).astype(np.intp)
    edges = (offsets - offsets[0] - back for back in (0, 1))
    if not len(codes) or not any((codes.take(edge, mode="clip") == ord(" ")).any() for edge in edges):
        return texts
    bare = pc.ascii_trim(texts, " ")
    absent = pc.and_(pc.is_in(bare, text_array(nulls)), pc.not_equal(bare, texts))
    return pc.if_else(absent, text_scalar(None), bare)


def _parsed(scheme: Delimited, texts: pa.Array, name: str, kind: t.Type) -> tuple[pa.Array, list[int]]:
    if kind in t.FLOATS or isinstance(kind, t.Decimal):
        texts = with_point(texts, scheme.decimal or ".")
    values, failed = parse(texts, kind, scheme.format_of(name, kind))
    if "fields" in scheme.guessed and kind in (t.INT64, t.FLOAT64):
        failed += padded_numbers(texts)
    return values, failed


def _wrong_value(scheme: Delimited, text: str, name: str, kind: t.Type) -> str:
    spelling = scheme.format_of(name, kind)
    reason = f'"{shortened(text)}" in the field "{name}" is not {kind}'
    if spelling:
        reason += f' in the format "{spelling}"'
    if "fields" in scheme.guessed:
        return f"{reason} as the first rows are; declare the fields' types, or null= if it marks a null"
    if kind in (t.DATE, t.TIMESTAMP, t.INSTANT) and not spelling:
        return f"{reason}; declare date_format= if it is spelled another way"
    if "," in text and kind not in t.INTEGERS and scheme.decimal is None:
        return f'{reason}; declare decimal="," if that is its decimal mark'
    return reason
