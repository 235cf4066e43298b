"""Parquet, through PyArrow."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tailrace.errors import PlanError, SourceError, listing, suggestion
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.types import Fields
from tailrace.schemes.scheme import READ_AROUND, Scheme, Skipped, Split, byte_ranges, make_batch
from tailrace.storage.files import File, reading

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.comparisons import Comparison

_CODECS = ("snappy", "zstd", "gzip", "lz4", "brotli", "none")


class Parquet(Scheme):
    """Parquet files. The fields are the first file's unless declared, and are found in each file by name.

    Args:
        fields: The names and types to read. A file's type must convert to the declared one with no loss.
        compression: The codec for writing: `snappy`, `zstd`, `gzip`, `lz4`, `brotli` or `none`.
    """

    extension = ".parquet"
    comparisons: tuple[Comparison, ...] = ()

    def __init__(self, fields: FieldsLike | None = None, *, compression: str = "snappy") -> None:
        if compression not in _CODECS:
            raise PlanError(f"no compression {compression!r} for Parquet. Choose from {listing(_CODECS)}")
        self.fields = None if fields is None else as_fields(fields)
        self.compression = compression
        self.guessed = False  # whether the fields are the first file's, so that another's extra ones would be lost

    def settle(self, files: Callable[[], Sequence[File]]) -> Scheme:
        if self.fields is not None:
            return self
        first = files()[0]
        if not (fields := _plain_fields(first) or _any_fields(first)):
            raise SourceError(f"{first.name} has no fields")
        return self.replace(fields=fields, guessed=True)

    def without(self, names: Collection[str]) -> Scheme:
        return self if self.guessed else self.dropping(names)

    def narrowed(self, comparisons: tuple[Comparison, ...]) -> Scheme:
        return self.replace(comparisons=comparisons) if type(self).read is Parquet.read else self

    def splits(self, file: File, size: int) -> list[Split]:
        from tailrace.schemes.parquet.row_groups import Part

        splits, siblings = byte_ranges(file, size), object()
        return splits if len(splits) == 1 else [Part(file, split.start, split.end, siblings) for split in splits]

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | Skipped]:
        from tailrace.plan.arrow import arrow_schema
        from tailrace.schemes.parquet.row_groups import contents_of, opened

        schema = arrow_schema((self.fields or Fields()).pick(columns))
        contents = contents_of(split, columns, self.comparisons)
        with _naming(split.file):
            self._check_fields(contents.schema, schema, split.file)
        groups = contents.groups_in(split)
        yield from (Skipped(group.rows) for group in groups if group.ruled_out)
        groups = [group for group in groups if not group.ruled_out]
        if not (columns and groups):
            yield from (make_batch([], [], group.rows) for group in groups)
            return
        with split.file.open(*(span for group in groups for span in group.spans)) as stream:
            if stream.size() != contents.size:
                raise EOFError("it changed while it was read")
            file = opened(stream, contents.metadata)
            for group in groups:
                for batch in file.iter_batches(group.batch_rows, [group.index], list(columns), use_threads=False):
                    arrays = [_converted(batch[field.name], field, split.file) for field in schema]
                    yield make_batch(arrays, columns, batch.num_rows)

    def write(self, stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch]) -> None:
        from tailrace.plan.arrow import arrow_schema
        from tailrace.schemes.parquet.writing import write_file

        write_file(stream, arrow_schema(self.fields or fields), self.compression, batches)

    def for_joining(self) -> Scheme | None:
        return self if type(self).write is Parquet.write else None

    def write_joined(self, stream: pa.NativeFile, files: Iterator[pa.NativeFile]) -> None:
        from tailrace.schemes.parquet.joining import join_files

        join_files(stream, files)

    def unforeseen(self, names: Iterable[str]) -> list[str]:
        """Those of a file's fields that would be lost, because ours were taken from another file."""
        return [name for name in names if name not in (self.fields or ())] if self.guessed else []

    def _check_fields(self, stored: pa.Schema, wanted: pa.Schema, file: File) -> None:
        from tailrace.plan.arrow import type_of

        for name in wanted.names:
            if name not in stored.names:
                raise SourceError(f'{file.name} has no field "{name}".{suggestion(name, stored.names)}')
        if extra := self.unforeseen(stored.names):
            raise SourceError(f"{file.name} has fields that the first file lacks: {listing(extra)}. Declare the fields")
        for field in wanted:
            if not _is_alike(stored.field(field.name).type, field.type, field.name):
                held, kind = (type_of(each.type, field.name) for each in (_holdable(stored).field(field.name), field))
                raise SourceError(f'the field "{field.name}" is {held} in {file.name}, not {kind}')


def _plain_fields(file: File) -> Fields | None:
    from tailrace.schemes.parquet.footers import footer_of
    from tailrace.storage.database import borrowed

    with borrowed() as database:
        footer = footer_of([file], database)
    known = {name: column.type for name, column in footer.columns.items() if column.type} if footer else {}
    return Fields(known) if footer and len(known) == len(footer.columns) else None


def _any_fields(file: File) -> Fields:
    from tailrace.plan.arrow import fields_of
    from tailrace.schemes.parquet.row_groups import ending_range, opened

    with reading(file.name), file.open(ending_range(file)) as stream:
        parquet = opened(stream)
    for leaf in parquet.schema:
        if leaf.converted_type == "INTERVAL":  # which PyArrow would give as twelve bytes
            raise SourceError(
                f'the field "{leaf.path}" of {file.name} is an interval, which no type holds. {READ_AROUND}'
            )
    with _naming(file):
        return fields_of(_holdable(parquet.schema_arrow))


@contextmanager
def _naming(file: File) -> Iterator[None]:
    """Say where a type is that none of ours holds."""
    try:
        yield
    except PlanError as error:
        raise PlanError(f"in {file.name}, {error}. {READ_AROUND}") from None


def _holdable(schema: pa.Schema) -> pa.Schema:
    """Times of day, which no type of ours holds, are read as text."""
    import pyarrow as pa

    return pa.schema([field.with_type(pa.string()) if pa.types.is_time(field.type) else field for field in schema])


def _is_alike(stored: pa.DataType, wanted: pa.DataType, name: str) -> bool:
    """Whether a cast only changes the width of a value, and so either keeps it or raises."""
    import pyarrow as pa

    from tailrace.plan import types as t
    from tailrace.plan.arrow import type_of

    def alike(held: t.Type, kind: t.Type) -> bool:
        match held, kind:
            case t.List(item), t.List(other):
                return alike(item, other)
            case t.Map(key, value), t.Map(other_key, other_value):
                return alike(key, other_key) and alike(value, other_value)
            case t.Record(members), t.Record(others):
                return list(members) == list(others) and all(map(alike, members.values(), others.values(), strict=True))
        if held in t.INTEGERS or isinstance(held, t.Decimal):
            return kind in t.INTEGERS or isinstance(kind, t.Decimal) or (held in t.INTEGERS and kind in t.FLOATS)
        return held == kind or (held, kind) in ((t.FLOAT32, t.FLOAT64), (t.BYTES, t.TEXT))

    if stored == wanted or pa.types.is_null(stored):
        return True
    return alike(t.TEXT if pa.types.is_time(stored) else type_of(stored, name), type_of(wanted, name))


def _converted(values: pa.Array, field: pa.Field, file: File) -> pa.Array:
    import pyarrow as pa

    try:
        values.validate(full=True)  # PyArrow's reader lets through text that is not UTF-8, and times such as 24:00
        return values if values.type == field.type else values.cast(field.type)
    except pa.ArrowInvalid as error:
        loss = f'the field "{field.name}" of {file.name} cannot be read without loss'
        is_number = pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)
        raise SourceError(f"{loss}: {error}. {'Declare a wider type' if is_number else READ_AROUND}") from error
