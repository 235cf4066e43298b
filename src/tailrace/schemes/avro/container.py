"""The file around the records: a header, then blocks that a sync marker separates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tailrace.errors import PlanError, SourceError
from tailrace.frozen import frozen
from tailrace.kernels.records import SYNC_SIZE, ZIGZAG
from tailrace.schemes.avro.defaults import sized
from tailrace.schemes.avro.schema import parse
from tailrace.schemes.avro.types import row_fields
from tailrace.schemes.binary.framing import Cursor, Damaged, share_of, spelt
from tailrace.schemes.scheme import Split
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa

CODECS = ("null", "deflate", "snappy", "bzip2", "xz", "zstandard")

_MAGIC = b"Obj\x01"


@frozen
class Header:
    schema: str
    codec: str
    sync: bytes
    size: int = 0

    def to_bytes(self) -> bytes:
        entries = [sized(text.encode()) for text in ("avro.schema", self.schema, "avro.codec", self.codec)]
        return b"".join([_MAGIC, spelt(ZIGZAG, 2), *entries, b"\0", self.sync])


def read_header(stream: pa.NativeFile, file: File) -> Header:
    cursor = Cursor(stream, 0, file.size)
    if cursor.take(min(len(_MAGIC), file.size)) != _MAGIC:
        raise SourceError(f"{file.name} is not an Avro file: it {'does not start as one' if file.size else 'is empty'}")
    metadata = {}
    while count := cursor.zigzag():
        if count < 0:
            cursor.zigzag()  # the entries' size in bytes
        if abs(count) > cursor.left:
            raise Damaged(f"its header announces {abs(count)} entries")
        for _ in range(abs(count)):
            key = bytes(cursor.take(cursor.zigzag()))
            metadata[key] = bytes(cursor.take(cursor.zigzag()))
    if b"avro.schema" not in metadata:
        raise Damaged("its header has no schema")
    schema, codec = metadata[b"avro.schema"].decode(), metadata.get(b"avro.codec", b"null").decode()
    if codec not in CODECS:
        raise SourceError(f'cannot read {file.name}: its codec "{codec}" is not one of Avro\'s')
    try:
        row_fields(parse(schema))
    except PlanError as error:
        raise SourceError(f"cannot read {file.name}: {error}") from None
    return Header(schema, codec, bytes(cursor.take(SYNC_SIZE)), cursor.position)


def read_blocks(stream: pa.NativeFile, header: Header, split: Split) -> Iterator[tuple[int, memoryview]]:
    """The number of records and the stored bytes of each block that follows one of the split's markers."""
    cursor = share_of(stream, split, header.sync, header.size - SYNC_SIZE)
    while cursor and cursor.left:
        cursor.expect(header.sync)
        if cursor.position == split.file.size:
            return
        rows = cursor.zigzag()
        yield rows, cursor.take(cursor.zigzag())
    if cursor and cursor.end == split.file.size:
        raise Damaged("its last block has no sync marker after it")
