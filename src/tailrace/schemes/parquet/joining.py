"""Puts Parquet files end to end, so that their row groups can be encoded side by side. PyArrow has no call for it.

Pages hold no position, so only the footers change. They are in Thrift's compact protocol.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.kernels.records import ZIGZAG, read_zigzag
from tailrace.schemes.binary.framing import spelt
from tailrace.schemes.scheme import copy_range

type _Path = tuple[int, ...]  # the ids of the fields that lead to a value

_MAGIC = b"PAR1"
_ROW_GROUP, _COLUMN = (4,), (4, 1, 3)
_POSITIONS = {(*_ROW_GROUP, 5), (*_COLUMN, 9), (*_COLUMN, 11)}  # of a group, its data pages and its dictionaries
_ORDINAL = (*_ROW_GROUP, 7)

_TRUE, _FALSE, _BYTE, _INT16, _INT32, _INT64, _DOUBLE, _BINARY, _LIST, _STRUCT = (*range(1, 10), 12)
_LONG_LIST = 15


def join_files(stream: pa.NativeFile, files: Iterable[pa.NativeFile]) -> None:
    """One or more files of one schema, as PyArrow writes them without a page index or Bloom filters."""
    stream.write(_MAGIC)
    whole, before = None, 0
    for file in files:
        end = file.size() - len(_MAGIC) - 4
        start = end - int.from_bytes(file.read_at(4, end), "little")
        footer = file.read_at(end - start, start)
        if whole is None:
            whole = _parsed(footer)
        else:
            moves = {_ORDINAL: whole.num_row_groups, **dict.fromkeys(_POSITIONS, before)}
            whole.append_row_groups(_parsed(_moved(footer, moves)))
        copy_range(file, len(_MAGIC), start, stream)
        before += start - len(_MAGIC)
    assert whole is not None
    whole.write_metadata_file(ending := pa.BufferOutputStream())
    stream.write(ending.getvalue()[len(_MAGIC) :])


def _parsed(footer: bytes) -> pq.FileMetaData:
    return pq.read_metadata(pa.BufferReader(_MAGIC + footer + len(footer).to_bytes(4, "little") + _MAGIC))


def _moved(footer: bytes, moves: dict[_Path, int]) -> bytes:
    pieces, copied = [], 0
    for path, number, start, end in _Walk(footer).integers(_STRUCT, ()):
        if path in moves:
            pieces += [footer[copied:start], spelt(ZIGZAG, number + moves[path])]
            copied = end
    return b"".join([*pieces, footer[copied:]])


class _Walk:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def integers(self, kind: int, path: _Path) -> Iterator[tuple[_Path, int, int, int]]:
        """Each integer within the next value, with where its bytes start and end."""
        if kind in (_INT16, _INT32, _INT64):
            start = self._at
            yield path, self._signed(), start, self._at
        elif kind == _STRUCT:
            field = 0
            while header := self._byte():
                step, inner = divmod(header, 16)
                field = field + step if step else self._signed()
                if inner not in (_TRUE, _FALSE):  # which the header itself holds
                    yield from self.integers(inner, (*path, field))
        elif kind == _LIST:
            count, inner = divmod(self._byte(), 16)
            for _ in range(self._size() if count == _LONG_LIST else count):
                yield from self.integers(inner, path)
        else:
            size = self._size() if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
            self._at += size

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _signed(self) -> int:
        number, self._at = read_zigzag(self._data, self._at, len(self._data))
        return number

    def _size(self) -> int:
        number = self._signed()
        return (number << 1) ^ (number >> 63)  # sizes have no zigzag
