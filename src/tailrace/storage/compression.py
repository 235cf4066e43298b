"""Whole-file compression, which a file's last extension names."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tailrace.errors import PlanError, listing

if TYPE_CHECKING:
    import pyarrow as pa

_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "zstd": ".zst"}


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


def decompressing(stream: pa.NativeFile, name: str) -> pa.NativeFile:
    """The contents of the file `name`, given its bytes. Closing the result closes `stream`."""
    import pyarrow as pa

    codec = codec_of(name)
    return pa.CompressedInputStream(stream, codec) if codec else stream


def compressing(stream: pa.NativeFile, name: str) -> pa.NativeFile:
    """A stream for the contents of the file `name`. Closing it closes `stream`."""
    import pyarrow as pa

    codec = codec_of(name)
    return pa.CompressedOutputStream(stream, codec) if codec else stream
