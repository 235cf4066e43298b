"""What all text schemes share: an encoding, a compression, and the way that lines are written."""

from __future__ import annotations

import codecs
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tailrace.errors import OutputError, PlanError
from tailrace.plan.types import Fields, List, Map, Record
from tailrace.schemes.scheme import Merged, Scheme, Split, byte_ranges
from tailrace.storage.compression import suffix_of
from tailrace.storage.files import File, HeldFile, reading

if TYPE_CHECKING:
    import pyarrow as pa

UTF8 = "utf-8"
_MERGED_BYTES = 512 << 10


class TextScheme(Scheme):
    """A format with a record on each line."""

    def __init__(self, encoding: str, compression: str | None) -> None:
        try:
            "".encode(encoding)
        except LookupError, TypeError:
            raise PlanError(f'no encoding {encoding!r}. Use a name that Python knows, such as "cp1252"') from None
        suffix_of(compression)
        self.encoding = codecs.lookup(encoding).name
        self.compression = compression

    def splits(self, file: File, size: int) -> list[Split]:
        return byte_ranges(file, size) if self.encoding == UTF8 else [Split(file)]

    def merged(self, files: Sequence[File], columns: Sequence[str]) -> Merged | None:
        if self.encoding != UTF8:
            return None
        texts = []
        for file in files:
            with reading(file.name), file.stream() as stream:
                text = stream.read(_MERGED_BYTES)
            if len(text) == _MERGED_BYTES:
                return None
            texts.append(text if text.endswith(b"\n") or not text else text + b"\n")
        pieces = self.merged_pieces(texts)
        return None if pieces is None else Merged(HeldFile.of(b"".join(pieces)), list(map(_count_lines, pieces[1:])))

    def merged_pieces(self, texts: Sequence[bytes]) -> list[bytes] | None:
        """A heading, and then the records of each text. Each is empty or ends with a line end."""
        return None if any(text.startswith(codecs.BOM_UTF8) for text in texts) else [b"", *texts]

    def write(self, stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch]) -> None:
        from tailrace.schemes.text.writing import encoded_batches

        encoder = None if self.encoding == UTF8 else codecs.getincrementalencoder(self.encoding)()
        try:
            for lines in encoded_batches(self.heading(), lambda batch: self.lines(batch, fields), batches):
                stream.write(encoder.encode(str(lines, UTF8)) if encoder else lines)
        except UnicodeEncodeError as error:
            raise OutputError(f"{error.object[error.start]!r} cannot be written in {self.encoding}") from None

    def for_joining(self) -> Scheme | None:
        return self if self.encoding == UTF8 and type(self).write is TextScheme.write else None

    def heading(self) -> bytes:
        """What a file holds before its first record."""
        return b""

    @abstractmethod
    def lines(self, batch: pa.RecordBatch, fields: Fields) -> pa.Array:
        """Each row as text, with its line end."""


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def require_flat(fields: Fields, scheme: str) -> None:
    for name, kind in fields.items():
        if isinstance(kind, List | Map | Record):
            raise PlanError(f'{scheme} cannot hold the field "{name}", a {kind}. Use JSON lines, Parquet or Avro')
