"""The Avro scheme."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tailrace.errors import PlanError, listing, suggestion
from tailrace.kernels.records import SYNC_SIZE
from tailrace.plan.steps import building
from tailrace.plan.types import Fields
from tailrace.schemes.avro.container import CODECS, read_header
from tailrace.schemes.avro.defaults import require_valid_defaults
from tailrace.schemes.avro.fitting import require_fields_fit
from tailrace.schemes.avro.schema import as_record, parse
from tailrace.schemes.avro.types import derive, row_fields
from tailrace.schemes.scheme import Scheme, Split, byte_ranges
from tailrace.storage.files import File, PathLike, reading

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.sorting import ComputedKey


class Avro(Scheme):
    """Avro container files.

    `schema` is a dict, its JSON, or the path of an `.avsc` file. A sink stores it as given, and a source resolves
    each file against it. Without one, a sink derives a schema from the pipe and a source takes the first file's.
    `codec` matters only for writing.
    """

    extension = ".avro"
    _sync: bytes | None = None  # the marker between blocks, where several files must share one

    def __init__(
        self,
        schema: Mapping[str, Any] | PathLike | None = None,
        codec: Literal["null", "deflate", "snappy", "bzip2", "xz", "zstandard"] = "snappy",
    ) -> None:
        with building("Avro"):
            if codec not in CODECS:
                raise PlanError(f'no codec "{codec}".{suggestion(str(codec), CODECS)} Codecs: {listing(CODECS)}')
            self.codec = codec
            self.declared = schema is not None
            self.schema = None if schema is None else _as_json(schema)
            if self.schema is not None:
                parsed = parse(self.schema, strict=True)
                require_valid_defaults(parsed)
                self.fields = row_fields(parsed)

    def order(self) -> list[ComputedKey]:
        """The order that the declared schema's `order` attributes give: `pipe.sort(*scheme.order())`."""
        from tailrace.schemes.avro.ordering import sort_keys

        with building("order"):
            if self.schema is None:
                raise PlanError("only a declared schema has an order: tr.Avro(schema)")
            return sort_keys(parse(self.schema))

    def settle(self, files: Callable[[], Sequence[File]]) -> Avro:
        if self.schema is not None:
            return self
        first = files()[0]
        with reading(first.name), first.open() as stream:
            return self._with_schema(read_header(stream, first).schema)

    def splits(self, file: File, size: int) -> list[Split]:
        return byte_ranges(file, size)

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        from tailrace.schemes.avro.files import read_split

        assert self.schema is not None
        return read_split(split, parse(self.schema), columns, self.declared)

    def for_writing(self, fields: Fields) -> Avro:
        if not self.declared:
            return self._with_schema(json.dumps(derive(fields)))
        assert self.schema is not None
        require_fields_fit(fields, as_record(parse(self.schema)))
        return self

    def write(self, stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch]) -> None:
        from tailrace.schemes.avro.files import write_file

        assert self.schema is not None
        write_file(stream, self.schema, self.codec, self._sync or os.urandom(SYNC_SIZE), batches)

    def for_joining(self) -> Scheme | None:
        return self.replace(_sync=os.urandom(SYNC_SIZE)) if type(self).write is Avro.write else None

    def _with_schema(self, schema: str) -> Avro:
        return self.replace(schema=schema, fields=row_fields(parse(schema)))


def _as_json(schema: object) -> str:
    if isinstance(schema, str) and schema.lstrip().startswith(("{", "[", '"')):
        return schema
    try:
        if isinstance(schema, str | os.PathLike):
            return Path(schema).read_text(encoding="utf-8-sig")
        return json.dumps(schema, allow_nan=False)
    except OSError as error:
        raise PlanError(f"cannot read the Avro schema {schema}: {error.strerror}") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise PlanError(f"the Avro schema is not JSON: {error}") from None
