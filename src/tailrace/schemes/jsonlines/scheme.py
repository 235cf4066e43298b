"""The scheme's options. The work is in the modules beside it, which load only when a file is touched."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from tailrace.errors import PlanError
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import Fields, List, Map, Record, Type
from tailrace.schemes.scheme import Scheme, Split
from tailrace.schemes.text.base import UTF8, TextScheme
from tailrace.storage.compression import suffix_of
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa


class JsonLines(TextScheme):
    """One JSON object on each line. Lists and objects may nest, and a missing key is null.

    Dates and timestamps are ISO strings, and bytes are base64. A field declared as text takes any value as its JSON.

    Args:
        fields: The keys to read and their types; other keys are passed over. By default they come from the first
            rows, and a later row with a new key or another type is a bad line.
        encoding: The file's encoding, by Python's name for it.
        compression: `gzip`, `bzip2` or `zstd`, for the parts of a folder. A single file's name says its own.
    """

    def __init__(self, fields: FieldsLike | None = None, *, encoding: str = UTF8, compression: str | None = None):
        self.fields = None if fields is None else as_fields(fields)
        super().__init__(encoding, compression)
        self.guessed = False  # whether a later row may prove the fields wrong
        self.mixed: tuple[str, ...] = ()  # guessed fields that hold JSON text, as their values differ in type
        _check_keys(self.fields or Fields())

    @property
    def extension(self) -> str:
        return ".jsonl" + suffix_of(self.compression)

    def takes_any_text(self, name: str) -> bool:
        """Whether the text in a field may be any value, as its JSON."""
        return not self.guessed or name in self.mixed

    def settle(self, files: Callable[[], Sequence[File]]) -> Scheme:
        if self.fields is not None:
            return self
        from tailrace.schemes.jsonlines.guessing import guess_fields

        fields, mixed = guess_fields(files(), self.encoding)
        return self.replace(fields=fields, guessed=True, mixed=mixed)

    def for_reading(self, files: Sequence[File]) -> Scheme:
        from tailrace.schemes.jsonlines.spelling import check_spelling

        if self.fields and not self.guessed:
            check_spelling(self.fields, files, self.encoding)
        return self

    def without(self, names: Collection[str]) -> Scheme:
        return self if self.guessed else self.dropping(names)

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
        from tailrace.schemes.jsonlines.reading import read_split

        return read_split(self, split, columns)

    def for_writing(self, fields: Fields) -> Scheme:
        _check_keys(fields)
        return super().for_writing(fields)

    def lines(self, batch: pa.RecordBatch, fields: Fields) -> pa.Array:
        from tailrace.schemes.jsonlines.writing import objects

        return objects(batch, self.fields or fields, "\n")


def _check_keys(fields: Fields) -> None:
    for name, kind in fields.items():
        if _has_nested_key(kind):
            raise PlanError(f'JSON cannot hold the field "{name}", a {kind}: the keys of an object are text')


def _has_nested_key(kind: Type) -> bool:
    match kind:
        case List(item):
            return _has_nested_key(item)
        case Map(key, value):
            return isinstance(key, List | Map | Record) or _has_nested_key(value)
        case Record(fields):
            return any(map(_has_nested_key, fields.values()))
    return False
