"""Fields whose values come from `field=value` folders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tailrace.errors import SourceError
from tailrace.plan.types import DATE, INT64, Fields, Type
from tailrace.schemes.scheme import Scheme
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa


def infer(files: Sequence[File]) -> Fields:
    """The fields that the files' folders name, with the types that Tailrace wrote them from.

    In another program's folders, a field is an integer or a date if every value is plainly one, and else text.
    """
    names = dict.fromkeys(name for file in files for name, _ in file.partition)
    if not names:
        return Fields()
    from tailrace.schemes.text.guessing import guess_type
    from tailrace.storage.manifest import partition_fields

    written = partition_fields(files[0].root) or Fields()
    return Fields((name, written.get(name) or guess_type(_texts(files, name), (INT64, DATE))) for name in names)


def values(files: Sequence[File], name: str, kind: Type) -> pa.Array:
    """One field's value for each file."""
    from tailrace.schemes.text.parsing import parse

    texts = _texts(files, name)
    parsed, failed = parse(texts, kind)
    if failed:
        raise SourceError(f'{files[failed[0]].name}: "{texts[failed[0]]}" in the folder for "{name}" is not {kind}')
    return parsed


def without_folder_fields(scheme: Scheme, files: Sequence[File]) -> Scheme:
    """Leave a declared field to the folders, if every file is in one that names it."""
    declared = scheme.fields or Fields()
    kept = [name for name in declared if not all(name in dict(file.partition) for file in files)]
    return scheme if len(kept) in (0, len(declared)) else scheme.without(set(declared) - set(kept))


def _texts(files: Sequence[File], name: str) -> pa.Array:
    from tailrace.schemes.text.arrays import text_array

    if stray := next((file for file in files if name not in dict(file.partition)), None):
        raise SourceError(f'{stray.name} is not in a "{name}=" folder, so it has no value for that field')
    return text_array([dict(file.partition)[name] for file in files])
