"""The SequenceFile scheme."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, get_args

from tailrace.errors import PlanError, listing, suggestion
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.runtime import BadLine
from tailrace.plan.steps import building
from tailrace.plan.types import Fields
from tailrace.schemes.scheme import Scheme, Split, byte_ranges
from tailrace.schemes.sequencefile.forms import require_storable, writable_for
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa

Compression = Literal["none", "record", "block"]
CodecName = Literal["deflate", "gzip", "bzip2", "snappy", "lz4", "zstandard"]


class SequenceFile(Scheme):
    """Hadoop's SequenceFiles: a key and a value that are Writables, or Cascading's tuples.

    `fields` gives names and types, or only names, whose types then come from the data. Without it they are `key` and
    `value`, or `field0`, `field1` and so on for tuples; a file that Tailrace wrote remembers its own.

    The rest is for writing. One field is written as a value, two as a key and a value, and more as tuples, which
    `tuples=True` asks for in any case. Only tuples can hold nulls.
    """

    extension = ".seq"

    def __init__(
        self,
        fields: FieldsLike | None = None,
        *,
        compression: Compression = "block",
        codec: CodecName = "deflate",
        tuples: bool = False,
    ) -> None:
        with building("SequenceFile"):
            _require_choice("compression", compression, get_args(Compression))
            _require_choice("codec", codec, get_args(CodecName))
            declared = None if fields is None else require_storable(as_fields(fields))
        self.fields = declared if isinstance(fields, Mapping) else None
        self.names = None if declared is None else tuple(declared)
        self.compression, self.codec, self.tuples = compression, codec, tuples

    def settle(self, files: Callable[[], Sequence[File]]) -> SequenceFile:
        if self.fields is not None:
            return self
        from tailrace.schemes.sequencefile.reading import stored_fields

        file, stored = next(((file, found) for file in files() if (found := stored_fields(file))), (None, None))
        if not (file and stored):
            return self.replace(fields=as_fields(self.names or ["field0"]))
        if self.names and len(self.names) != len(stored):
            raise PlanError(f"{len(self.names)} names are declared, and {file.name} has these fields: {stored}")
        return self.replace(fields=Fields(zip(self.names or stored, stored.values(), strict=True)))

    def splits(self, file: File, size: int) -> list[Split]:
        return byte_ranges(file, size)

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
        from tailrace.schemes.sequencefile.reading import read_split

        assert self.fields is not None
        return read_split(split, self.fields, columns)

    def for_writing(self, fields: Fields) -> SequenceFile:
        if self.names not in (None, tuple(fields)) or self.fields not in (None, fields):
            declared = self.fields or listing(self.names or ())
            raise PlanError(f"the scheme declares ({declared}), and the pipe has ({fields})")
        are_writables = len(require_storable(fields)) <= 2 and all(map(writable_for, fields.values()))
        return self.replace(fields=fields, tuples=self.tuples or not are_writables)

    def write(self, stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch]) -> None:
        from tailrace.schemes.sequencefile.writing import write_file

        write_file(stream, fields, batches, self.compression, self.codec, self.tuples)


def _require_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise PlanError(f'no {option} "{value}".{suggestion(str(value), choices)} Choose from {listing(choices)}')
