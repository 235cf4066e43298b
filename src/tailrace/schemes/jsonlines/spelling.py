"""A missing key is null, so a declared name that a file spells another way would pass for a column of nulls."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from tailrace.errors import SourceError
from tailrace.plan import types as t
from tailrace.schemes.jsonlines.values import Unfit, decode_object
from tailrace.schemes.scheme import Split
from tailrace.schemes.text.blocks import blocks
from tailrace.schemes.text.samples import SAMPLE_FILES, loosely
from tailrace.storage.files import File, reading

_HEAD_BYTES, _HEAD_LINES = 32 << 10, 100


def check_spelling(fields: t.Fields, files: Sequence[File], encoding: str) -> None:
    for file in files[:SAMPLE_FILES]:
        rows = []
        with reading(file.name):
            for block in islice(blocks(Split(file), encoding, size=_HEAD_BYTES), 1):
                for line in block.data.splitlines()[:_HEAD_LINES]:
                    with suppress(Unfit):  # the reader will report it
                        rows.append(decode_object(line, encoding))
        _check_objects(fields, rows, file, "")


def _check_objects(fields: t.Fields, objects: list[dict[str, Any]], file: File, path: str) -> None:
    keys = set[str]().union(*objects)
    undeclared = {loosely(key): key for key in sorted(keys) if key not in fields}
    for name, kind in fields.items():
        if name not in keys and (near := undeclared.get(loosely(name))):
            raise SourceError(
                f'the first rows of {file.name} have no key "{path}{name}", but have "{path}{near}". '
                "Declare it as the file spells it, or declare both if they are different keys"
            )
        _check_values(kind, [each.get(name) for each in objects], file, f"{path}{name}.")


def _check_values(kind: t.Type, values: list[Any], file: File, path: str) -> None:
    objects = [value for value in values if isinstance(value, dict)]
    match kind:
        case t.List(item):
            _check_values(item, [each for value in values if isinstance(value, list) for each in value], file, path)
        case t.Map(_, item):
            _check_values(item, [each for value in objects for each in value.values()], file, path)
        case t.Record(fields):
            _check_objects(fields, objects, file, path)
