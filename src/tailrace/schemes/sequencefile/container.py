"""The file around the keys and values: a header, then records or blocks, with sync markers among them."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import chain

import numpy as np
import pyarrow as pa

from tailrace.errors import SourceError
from tailrace.frozen import frozen
from tailrace.kernels import records as k
from tailrace.kernels.arrays import scratch
from tailrace.schemes.binary.arrays import Array, Buffer
from tailrace.schemes.binary.codecs import HADOOP_CODECS, Codec
from tailrace.schemes.binary.framing import BATCH_BYTES, Cursor, Damaged, share_of, spelt
from tailrace.schemes.binary.layout import Bytes, Decoder, Number, as_bytes, encode, require_ok, run
from tailrace.schemes.binary.writing import blocks_of, rows_of
from tailrace.schemes.scheme import Split
from tailrace.storage.files import File

_MAGIC, _VERSION = b"SEQ", 6
_CODEC_CLASSES = {
    "deflate": "org.apache.hadoop.io.compress.DefaultCodec",
    "gzip": "org.apache.hadoop.io.compress.GzipCodec",
    "bzip2": "org.apache.hadoop.io.compress.BZip2Codec",
    "snappy": "org.apache.hadoop.io.compress.SnappyCodec",
    "lz4": "org.apache.hadoop.io.compress.Lz4Codec",
    "zstandard": "org.apache.hadoop.io.compress.ZStandardCodec",
}
_CODEC_NAMES = {java: name for name, java in _CODEC_CLASSES.items()} | {
    "org.apache.hadoop.io.compress.DeflateCodec": "deflate"
}
_SMALL_RECORD_BYTES = 1000
_coding_small_records = threading.Lock()


@frozen
class Header:
    key_class: str
    value_class: str
    compression: str
    codec: str
    metadata: Mapping[bytes, bytes]
    sync: bytes
    size: int = 0

    @property
    def marker(self) -> bytes:
        return spelt(k.INT32, -1) + self.sync

    def to_bytes(self) -> bytes:
        compressed = self.compression != "none"
        pieces = [_MAGIC, bytes([_VERSION]), _text(self.key_class.encode()), _text(self.value_class.encode())]
        pieces += [bytes([compressed, self.compression == "block"])]
        pieces += [_text(_CODEC_CLASSES[self.codec].encode())] if compressed else []
        pieces += [spelt(k.INT32, len(self.metadata)), *map(_text, chain(*self.metadata.items())), self.sync]
        return b"".join(pieces)


@frozen
class Spans:
    """The bytes of some keys, or of their values."""

    data: Buffer
    starts: Array
    ends: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> memoryview:
        return memoryview(self.data)[self.starts[index] : self.ends[index]]

    def __iter__(self) -> Iterator[memoryview]:
        return map(memoryview(self.data).__getitem__, map(slice, self.starts.tolist(), self.ends.tolist(), strict=True))

    @classmethod
    def end_to_end(cls, data: Buffer, lengths: Array) -> Spans:
        ends = np.cumsum(lengths)
        return cls(data, ends - lengths, ends)

    @classmethod
    def of(cls, values: list[Buffer]) -> Spans:
        return cls.end_to_end(as_bytes(b"".join(values)), np.fromiter(map(len, values), np.int64))


def read_header(stream: pa.NativeFile, file: File) -> Header:
    cursor = Cursor(stream, 0, file.size)
    if cursor.take(min(len(_MAGIC), file.size)) != _MAGIC:
        raise SourceError(
            f"{file.name} is not a SequenceFile: it {'does not start as one' if file.size else 'is empty'}"
        )
    if (version := cursor.take(1)[0]) != _VERSION:
        raise SourceError(f"cannot read {file.name}: its format has version {version}, and Tailrace reads {_VERSION}")

    def text() -> bytes:
        return bytes(cursor.take(cursor.vint()))

    classes = text().decode(), text().decode()
    compressed, in_blocks = cursor.take(2)
    codec = text().decode() if compressed else _CODEC_CLASSES["deflate"]
    if codec not in _CODEC_NAMES:
        raise SourceError(f"cannot read {file.name}: Tailrace does not have its codec, {codec}")
    if not 0 <= (entries := cursor.int32()) <= cursor.left:
        raise Damaged(f"its header announces {entries} entries")
    metadata = {text(): text() for _ in range(entries)}
    compression = "block" if in_blocks else "record" if compressed else "none"
    return Header(
        *classes, compression, _CODEC_NAMES[codec], metadata, bytes(cursor.take(k.SYNC_SIZE)), cursor.position
    )


def read_pairs(stream: pa.NativeFile, header: Header, split: Split) -> Iterator[tuple[Spans, Spans]]:
    """The split's keys and values, decompressed, some at a time."""
    cursor, codec = share_of(stream, split, header.marker, header.size), HADOOP_CODECS[header.codec]
    while cursor and cursor.left:
        if header.compression == "block":
            cursor.expect(header.marker)
            count = cursor.vint()
            yield _read_buffers(cursor, codec, count), _read_buffers(cursor, codec, count)
        elif header.compression == "record":
            yield from _decompressed(*_read_records(cursor, header.sync), codec)
        else:
            yield _read_records(cursor, header.sync)


def _read_buffers(cursor: Cursor, codec: Codec, count: int) -> Spans:
    sizes, data = (codec.decompress(cursor.take(cursor.vint())) for _ in range(2))
    Decoder(lengths := Number(k.VINT)).decode(sizes, [0], [len(sizes)], [count])
    if lengths.numbers.min(initial=0) < 0 or lengths.numbers.sum(dtype=np.float64) != len(data):
        raise Damaged("the lengths in a block do not add up to its size")
    return Spans.end_to_end(as_bytes(data), lengths.numbers)


def _read_records(cursor: Cursor, sync: bytes) -> tuple[Spans, Spans]:
    size = 8 + int.from_bytes(cursor.peek(4), "big", signed=True)
    data = as_bytes(cursor.peek(cursor.checked(size) if size > BATCH_BYTES else BATCH_BYTES))
    bounds = scratch(3 * (min(len(data), BATCH_BYTES) // 8), np.int64)
    problem, count, used = run(k.find_pairs, len(data) // 8, data, as_bytes(sync), bounds)
    require_ok(problem)
    if not used:
        raise Damaged(f"the record at byte {cursor.position} is unfinished")
    cursor.take(used)
    keys, values, ends = bounds[: 3 * count].reshape(-1, 3).T
    return Spans(data, keys, values), Spans(data, values, ends)


def _decompressed(keys: Spans, values: Spans, codec: Codec) -> Iterator[tuple[Spans, Spans]]:
    unpacked, turn, done = map(codec.decompress, values), _turn_for(values), 0
    while done < len(values):
        plain, size = [], 0
        with turn:
            for value in unpacked:
                plain.append(value)
                size += len(value)
                if size >= BATCH_BYTES:
                    break
        rows = slice(done, done + len(plain))
        done = rows.stop
        yield Spans(keys.data, keys.starts[rows], keys.ends[rows]), Spans.of(plain)


def _turn_for(records: Spans) -> AbstractContextManager[object]:
    """A codec lets go of the GIL in each call. Over small records, threads would do little but pass it round."""
    are_small = (records.ends - records.starts).sum() < _SMALL_RECORD_BYTES * len(records)
    return _coding_small_records if are_small else nullcontext()


def framed(header: Header, keys: Spans, values: Spans) -> Iterator[Buffer]:
    """The pieces of a file that hold these keys and values, which lie end to end."""
    codec = HADOOP_CODECS[header.codec]
    if header.compression == "block":
        for first, last in blocks_of(keys.ends + values.ends):
            yield header.marker + spelt(k.VINT, last - first)
            for side in (keys, values):
                sizes = encode(Number(k.VINT, numbers=(side.ends - side.starts)[first:last]), last - first)[0]
                yield from (
                    _text(codec.compress(data)) for data in (sizes.data, rows_of(side.data, side.ends, first, last))
                )
        return
    if header.compression == "record":
        with _turn_for(values):
            values = Spans.of(list(map(codec.compress, values)))
    key = Bytes(k.INT32, numbers=keys.ends - keys.starts, content=keys.data)
    value = Bytes(k.REST, numbers=values.ends - values.starts, content=values.data)
    data, ends = encode((Number(k.INT32, numbers=key.numbers + value.numbers), key, value), len(keys))
    for first, last in blocks_of(ends):
        yield from (header.marker, rows_of(data, ends, first, last))


def _text(data: Buffer) -> bytes:
    return b"".join([spelt(k.VINT, len(data)), data])
