"""Whole-file compression, which a file's last extension names."""

from __future__ import annotations

import bz2
import os
from collections import deque
from collections.abc import Buffer
from functools import partial
from typing import TYPE_CHECKING

from tailrace.errors import PlanError, SourceError, listing

if TYPE_CHECKING:
    from concurrent.futures import Future

    import pyarrow as pa

_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "zstd": ".zst"}
_PIECE_BYTES = 2 << 20
_SIGNATURES = {  # none is UTF-8
    b"\x1f\x8b": "gzip. End its name with .gz",
    b"\x28\xb5\x2f\xfd": "zstd. End its name with .zst",
    b"\xfd7zXZ": "xz, which Tailrace does not read. Unpack it first",
}


def codec_of(name: str) -> str | None:
    """Arrow's name for the codec of a file, if it has one."""
    return _CODECS.get(os.path.splitext(name)[1].lower())


def format_extension(name: str) -> str:
    """The extension under any codec's: `.csv` for `a.CSV.gz`."""
    return os.path.splitext(os.path.splitext(name)[0] if codec_of(name) else name)[1].lower()


def suffix_of(compression: str | None) -> str:
    """The extension for a `compression=` option."""
    if compression is not None and compression not in _SUFFIXES:
        raise PlanError(f'no compression "{compression}". Choose from {listing(_SUFFIXES)}')
    return _SUFFIXES[compression] if compression else ""


def refuse_packed(head: bytes, name: str) -> None:
    """Refuse what should be the start of a text, if it is still compressed."""
    for signature, remedy in _SIGNATURES.items():
        if head.startswith(signature):
            raise SourceError(f"{name} is not text: it is compressed with {remedy}")


def decompressing(stream: pa.NativeFile, name: str) -> pa.NativeFile:
    """The contents of the file `name`, given its bytes. Closing the result closes `stream`."""
    import pyarrow as pa

    codec = codec_of(name)
    if codec == "gzip":
        from zlib_ng import gzip_ng  # Arrow's zlib takes half as long again

        contents = gzip_ng.GzipFile(fileobj=stream, mode="rb")
        contents.myfileobj = stream  # the file that it closes
        return pa.BufferedInputStream(pa.PythonFile(contents, mode="r"), 1)  # hides `seek`, which would start again
    return pa.CompressedInputStream(stream, codec) if codec else stream


def compressing(stream: pa.NativeFile, name: str) -> pa.NativeFile:
    """A stream for the contents of the file `name`. Closing it closes `stream`."""
    import pyarrow as pa

    codec = codec_of(name)
    return pa.PythonFile(_Compressor(stream, codec), mode="w") if codec else stream


class _Compressor:
    """Compresses pieces apart, several at once. Each of these formats allows a file of such pieces end to end."""

    def __init__(self, stream: pa.NativeFile, codec: str) -> None:
        from concurrent.futures import ThreadPoolExecutor

        import pyarrow as pa

        self._stream, self._threads, self.closed = stream, pa.cpu_count(), False
        self._compress = partial(_compress, codec)
        self._pool = ThreadPoolExecutor(self._threads, "tailrace-compress")
        self._waiting: deque[Future[bytes]] = deque()
        self._piece = bytearray()

    def write(self, data: bytes) -> None:
        if len(self._piece) >= _PIECE_BYTES:
            self._pass_on(self._threads)
        self._piece += memoryview(data)

    def flush(self) -> None: ...

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            with self._stream, self._pool:
                self._pass_on(0)

    def _pass_on(self, left_waiting: int) -> None:
        self._waiting.append(self._pool.submit(self._compress, self._piece))
        self._piece = bytearray()
        while len(self._waiting) > left_waiting:
            self._stream.write(self._waiting.popleft().result())


def zstd_frame(data: Buffer) -> bytes:
    """With a checksum, which PyArrow would leave out. Without one, a changed byte only changes the rows."""
    from compression.zstd import CompressionParameter, compress

    options: dict[int, int] = {CompressionParameter.compression_level: 1, CompressionParameter.checksum_flag: 1}
    return compress(data, options=options)


def _compress(codec: str, data: bytearray) -> bytes:
    """Higher levels take far longer to save a little."""
    if codec == "gzip":
        from zlib_ng import gzip_ng

        return bytes(gzip_ng.compress(data, 4, mtime=0))
    return bz2.compress(data) if codec == "bz2" else zstd_frame(data)
