"""Fields whose values come from `field=value` folders. Only `values` needs PyArrow."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from tailrace.errors import SourceError
from tailrace.plan import types as t
from tailrace.plan.types import Fields, Type
from tailrace.schemes.scheme import Scheme
from tailrace.schemes.text.rules import respeller
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa

_PLAINLY = {t.INT64: r" *-?(?:0|[1-9]\d*) *", t.DATE: r" *\d{4}-\d\d-\d\d *"}
# From the plain spellings that the rules give; the other types are decimals.
_READERS: dict[Type, Callable[[str], object]] = {
    t.TEXT: str,
    t.BYTES: str.encode,
    t.BOOL: lambda text: text == "true",
    t.DATE: date.fromisoformat,
    **dict.fromkeys(t.INTEGERS, int),
    **dict.fromkeys(t.FLOATS, float),
    **dict.fromkeys((t.TIMESTAMP, t.INSTANT), datetime.fromisoformat),
}


def infer(files: Sequence[File]) -> Fields:
    """The fields that the files' folders name, with the types that Tailrace wrote them from.

    In another program's folders, a field is an integer or a date if every value is plainly one, and else text.
    """
    names = dict.fromkeys(name for file in files for name, _ in file.partition)
    if not names:
        return Fields()
    from tailrace.storage.manifest import partition_fields

    written = partition_fields(files[0].root) or Fields()
    return Fields((name, written.get(name) or _guessed(_texts(files, name))) for name in names)


def constants(files: Sequence[File], name: str, kind: Type) -> list[object]:
    """One field's value for each file."""
    read = _READERS.get(kind, Decimal)
    return [None if text is None else read(text) for text in _spellings(files, name, kind)]


def values(files: Sequence[File], name: str, kind: Type) -> pa.Array:
    """The same as an array."""
    from tailrace.schemes.text.arrays import text_array
    from tailrace.schemes.text.parsing import parse

    return parse(text_array(_spellings(files, name, kind)), kind)[0]


def without_folder_fields(scheme: Scheme, files: Sequence[File]) -> Scheme:
    """Leave a declared field to the folders, if every file is in one that names it."""
    declared = scheme.fields or Fields()
    kept = [name for name in declared if not all(name in dict(file.partition) for file in files)]
    return scheme if len(kept) in (0, len(declared)) else scheme.without(set(declared) - set(kept))


def _guessed(texts: Sequence[str | None]) -> Type:
    present = {text for text in texts if text is not None}
    for kind, look in _PLAINLY.items():
        respell = respeller(kind)
        if present and all(re.fullmatch(look, text) and respell(text) for text in present):
            return kind
    return t.TEXT


def _spellings(files: Sequence[File], name: str, kind: Type) -> list[str | None]:
    texts = _texts(files, name)
    respell = as_text if kind in (t.TEXT, t.BYTES) else respeller(kind)
    plain = {text: None if text is None else respell(text) for text in dict.fromkeys(texts)}
    for file, text in zip(files, texts, strict=True):
        if text is not None and plain[text] is None:
            raise SourceError(f'{file.name}: "{as_text(text)}" in the folder for "{name}" is not {kind}')
    return [plain[text] for text in texts]


def as_text(name: str) -> str:
    """A name on disk need not be UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _texts(files: Sequence[File], name: str) -> list[str | None]:
    if stray := next((file for file in files if name not in dict(file.partition)), None):
        raise SourceError(f'{stray.name} is not in a "{name}=" folder, so it has no value for that field')
    return [dict(file.partition)[name] for file in files]
