"""Compression of blocks that do not say, or cannot be believed about, how large they are."""

import bz2
import lzma
from collections.abc import Callable
from functools import partial
from typing import Any

import cramjam
import pyarrow as pa
from zlib_ng import zlib_ng

from tailrace.frozen import frozen
from tailrace.schemes.binary.arrays import Buffer
from tailrace.schemes.binary.framing import MAX_BLOCK, Damaged, require_within_limit
from tailrace.storage.compression import zstd_frame

_SNAPPY_MOST_GROWTH = 22  # three bytes copy at most 64
_LZ4_MOST_GROWTH = 255
_HADOOP_CHUNK = 1 << 17  # Hadoop decompresses each into a buffer of 256 KiB
_STEP = 1 << 20


@frozen
class Codec:
    compress: Callable[[Buffer], Buffer]
    _decompress: Callable[[Buffer], Buffer]

    def decompress(self, data: Buffer) -> Buffer:
        try:
            return self._decompress(data)
        except (cramjam.DecompressionError, lzma.LZMAError, zlib_ng.error) as error:
            raise Damaged(f"a block cannot be decompressed: {error}") from error


def _drain(decompressor: Callable[[], Any], data: Buffer) -> bytes:
    stream = decompressor()
    plain: bytes = stream.decompress(data, MAX_BLOCK + 1)
    require_within_limit(len(plain))
    if not stream.eof:
        raise Damaged("a compressed block is unfinished")
    return plain


def _zlib(bits: int) -> Codec:
    return Codec(partial(zlib_ng.compress, wbits=bits), partial(_drain, partial(zlib_ng.decompressobj, bits)))


def _unzstd(data: Buffer) -> bytearray:
    plain = bytearray()
    with pa.CompressedInputStream(pa.BufferReader(pa.py_buffer(data)), "zstd") as stream:
        while piece := stream.read(_STEP):
            plain += piece
            require_within_limit(len(plain))
    return plain


def _unsnappy(data: Buffer, most: int = MAX_BLOCK) -> Buffer:
    size = cramjam.snappy.decompress_raw_len(data)
    if size > min(most, _SNAPPY_MOST_GROWTH * len(data)):
        raise Damaged(f"a compressed block of {len(data)} bytes claims to hold {size}")
    return cramjam.snappy.decompress_raw(data)


def _unlz4(data: Buffer, most: int) -> Buffer:
    plain = pa.allocate_buffer(min(most, _LZ4_MOST_GROWTH * len(data)))
    return plain[: cramjam.lz4.decompress_block_into(data, plain, output_len=len(plain))]


def _checksum(data: Buffer) -> bytes:
    return int.to_bytes(zlib_ng.crc32(data), 4, "big")


def _checked_snappy(data: Buffer) -> bytes:
    return b"".join([pa.compress(data, "snappy"), _checksum(data)])


def _checked_unsnappy(data: Buffer) -> Buffer:
    plain = _unsnappy(data[:-4])
    if _checksum(plain) != data[-4:]:
        raise Damaged("a block's checksum is wrong")
    return plain


def _in_chunks(compress: Callable[[Buffer], Buffer], data: Buffer) -> bytes:
    """Hadoop's framing: the plain size, and then chunks, each after its stored size."""
    pieces = [len(data).to_bytes(4, "big")]
    for start in range(0, len(data), _HADOOP_CHUNK):
        chunk = compress(data[start : start + _HADOOP_CHUNK])
        pieces += [len(chunk).to_bytes(4, "big"), chunk]
    return b"".join(pieces)


def _from_chunks(decompress: Callable[[Buffer, int], Buffer], data: Buffer) -> bytearray:
    plain, expected, rest = bytearray(), 0, memoryview(data)
    while len(rest) >= 4:
        size, rest = int.from_bytes(rest[:4], "big"), rest[4:]
        if len(plain) == expected:
            expected += size
            require_within_limit(expected)
        elif size <= len(rest):
            plain += memoryview(decompress(rest[:size], expected - len(plain)))
            rest = rest[size:]
        else:
            break
    if rest or len(plain) != expected:
        raise Damaged("a compressed block is unfinished")
    return plain


_BZIP2 = Codec(bz2.compress, partial(_drain, bz2.BZ2Decompressor))
_ZSTD = Codec(zstd_frame, _unzstd)

AVRO_CODECS = {
    "null": Codec(memoryview, memoryview),
    "deflate": _zlib(-zlib_ng.MAX_WBITS),
    "snappy": Codec(_checked_snappy, _checked_unsnappy),
    "bzip2": _BZIP2,
    "xz": Codec(partial(lzma.compress, preset=1), partial(_drain, partial(lzma.LZMADecompressor, memlimit=MAX_BLOCK))),
    "zstandard": _ZSTD,
}
HADOOP_CODECS = {
    "deflate": _zlib(zlib_ng.MAX_WBITS),
    "gzip": _zlib(zlib_ng.MAX_WBITS + 16),
    "bzip2": _BZIP2,
    "snappy": Codec(partial(_in_chunks, cramjam.snappy.compress_raw), partial(_from_chunks, _unsnappy)),
    "lz4": Codec(
        partial(_in_chunks, partial(cramjam.lz4.compress_block, store_size=False)), partial(_from_chunks, _unlz4)
    ),
    "zstandard": _ZSTD,
}
