"""A split of a text file as blocks of whole lines in UTF-8. A line ends at LF, CRLF or CR."""

import codecs
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain, pairwise, repeat

import numpy as np
import pyarrow as pa

from tailrace.errors import SourceError
from tailrace.frozen import frozen
from tailrace.kernels.threads import map_ahead
from tailrace.plan.runtime import BadLine
from tailrace.schemes.scheme import Split
from tailrace.schemes.text.arrays import Positions, between
from tailrace.schemes.text.base import UTF8
from tailrace.schemes.text.volume import is_much, worth_a_kernel
from tailrace.storage.compression import refuse_packed
from tailrace.storage.files import File

BLOCK_BYTES = 2 << 20
MAX_LINE_BYTES = 256 << 20
NUMBERED_BYTES = 64 << 20  # to number a later line, a split would have to read too much that is not its own

LF, CR = 10, 13
NOT_TEXT = 'it is not valid {}; declare the encoding, such as encoding="cp1252" or "utf-16"'

_LARGE_BLOCKS = 4  # times as large, where a kernel leaves Python's share of each block as the main cost
_PEEK_BYTES = 16 << 10
_LINE_END = re.compile(rb"\r\n?|\n")

# glibc hands freed memory back, and must fault it in again for the next block, unless it has seen a larger piece freed.
np.empty(30 << 20, np.uint8)

# Finds the first place at or after a position where a split may start.
Boundary = Callable[[pa.NativeFile, int], int]


@frozen
class Block:
    data: bytes  # ends with a line end, which is added if the file lacks its last
    offset: int  # in the decompressed file, or in its UTF-8 form if it has another encoding
    mark: int = 0  # the length of the byte order mark just before it
    large: bool = False  # whether it is worth a kernel

    def lines(self) -> tuple[Positions, Positions]:
        """Where each line starts, and where its line end does."""
        ends = np.flatnonzero(mark_line_ends(self.data, np.frombuffer(self.data, np.uint8) == LF))
        return next_starts(self.data, ends), ends

    def is_text(self) -> bool:
        try:
            between(self.data, np.array([0, len(self.data)])).validate(full=True)
        except pa.ArrowInvalid:
            return False
        return True

    def undecodable(self, starts: Positions, ends: Positions) -> list[int]:
        """Which of these ranges, which cover the block but for line ends, are not UTF-8."""
        if self.is_text():
            return []
        beyond_ascii = np.flatnonzero(np.frombuffer(self.data, np.uint8) > 127)
        suspects = np.unique(np.searchsorted(ends, beyond_ascii)).tolist()
        return [index for index in suspects if not is_utf8(self.data[starts[index] : ends[index]])]


def mark_line_ends(data: bytes, marks: np.ndarray) -> np.ndarray:
    """Given marks on every LF, mark each CR too, and unmark an LF that follows one."""
    if CR in data:
        codes = np.frombuffer(data, np.uint8)
        returns = np.flatnonzero(codes == CR)
        after = returns[returns + 1 < len(codes)] + 1
        marks[after[codes[after] == LF]] = False
        marks[returns] = True
    return marks


def next_starts(data: bytes, ends: Positions) -> Positions:
    """Where each line starts, given where the line ends do."""
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    if CR in data:
        codes = np.frombuffer(data, np.uint8)
        starts[1:] += (codes[ends[:-1]] == CR) & (codes[starts[1:]] == LF)
    return starts


def line_start(stream: pa.NativeFile, position: int) -> int:
    """The start of the first line that starts at or after a position, or the end of the file."""
    position -= 1
    while window := stream.read_at(_PEEK_BYTES + 1, min(position, stream.size())):
        found = (LF in window or CR in window) and _LINE_END.search(window)
        if found and found.start() < _PEEK_BYTES:
            return position + found.end()
        position += _PEEK_BYTES
    return int(stream.size())


def blocks(split: Split, encoding: str = UTF8, boundary: Boundary = line_start, size: int = 0) -> Iterator[Block]:
    """The lines that start in a split, without the file's byte order mark. Give `size` to read only a few."""
    file, step = split.file, size or BLOCK_BYTES
    with file.stream(range(size) or split.expected) as stream, ExitStack() as stack:
        offset = boundary(stream, split.start) if split.start else 0
        if file.splittable and file.size and encoding == UTF8:  # some files, as in /proc, do not know their size
            end = stream.size() if split.end is None else boundary(stream, split.end)
            pieces = _ranges(stream, offset, end, size or step * (_LARGE_BLOCKS if is_much(file.size) else 1), file)
        else:
            # Another thread decompresses a large file while this one parses it.
            chunks = stack.enter_context(closing(_chunks(stream, step, ahead=not size and file.size > step)))
            pieces = _whole_lines(chunks if encoding == UTF8 else _as_utf8(chunks, encoding), file)
        for data in pieces:
            if offset == 0:
                refuse_packed(data, file.name)
            mark = len(codecs.BOM_UTF8) if offset == 0 and data.startswith(codecs.BOM_UTF8) else 0
            large = not size and worth_a_kernel(len(data), file.size)
            if len(data) > mark:
                yield Block(data[mark:] + (b"" if data[-1] in (LF, CR) else b"\n"), offset + mark, mark, large)
            offset += len(data)


def _ranges(stream: pa.NativeFile, start: int, end: int, size: int, file: File) -> Iterator[bytes]:
    """Finding each cut first lets a block be read in place, with no second copy."""
    while start < end:
        stop = end if end - start < size * 1.25 else line_start(stream, start + size)
        _check_length(stop - start - size, file)
        data = stream.read_at(stop - start, start)
        if len(data) < stop - start:
            raise EOFError("it shrank while it was read")
        yield data
        start = stop


def _chunks(stream: pa.NativeFile, size: int, *, ahead: bool) -> Generator[bytes]:
    reads = map_ahead(stream.read, repeat(size), 1) if ahead else map(stream.read, repeat(size))
    for chunk in reads:
        if not chunk:
            return
        yield chunk


def _check_length(length: int, file: File) -> None:
    if length > MAX_LINE_BYTES:
        raise SourceError(f"{file.name} has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is the limit")


def _as_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    # Bytes that do not decode come out as invalid UTF-8, so that only their line is bad.
    return (text.encode(errors="surrogatepass") for text in codecs.iterdecode(chunks, encoding, "surrogateescape"))


def _whole_lines(chunks: Iterator[bytes], file: File) -> Iterator[bytes]:
    waiting: list[bytes | memoryview] = []
    for chunk, following in pairwise(chain(filter(None, chunks), [b""])):
        last_lf = chunk.rfind(LF)
        cut = max(last_lf, chunk.rfind(CR, last_lf + 1, -1)) + 1  # a final CR may be half of a CRLF
        if not following:
            yield b"".join([*waiting, chunk])
        elif cut:
            yield b"".join([*waiting, memoryview(chunk)[:cut]])
            waiting = [chunk[cut:]]
        else:
            waiting.append(chunk)
            _check_length(sum(map(len, waiting)), file)


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class Rejects:
    """Describes the bad lines of a split, in order. It counts lines only once there is a bad one."""

    def __init__(self, file: File, encoding: str = UTF8) -> None:
        self._file, self._encoding = file, encoding
        self._blocks = blocks(Split(file), encoding, size=BLOCK_BYTES)
        self._starts: Positions = np.zeros(0, np.int64)
        self._lines_before = self._counted_to = 0

    def line(self, block: Block, start: int, end: int, reason: str) -> BadLine:
        offset = block.offset + int(start)
        raw = block.data[start:end].decode(errors="backslashreplace")
        number = self._number(offset) if offset < NUMBERED_BYTES else None
        return BadLine(self._file.name, reason, raw, number, offset if self._encoding == UTF8 else None)

    def _number(self, offset: int) -> int:
        while self._counted_to <= offset:
            block = next(self._blocks)
            self._lines_before += len(self._starts)
            self._starts = block.lines()[0] + block.offset
            self._counted_to = block.offset + len(block.data)
        return self._lines_before + int(self._starts.searchsorted(offset, "right"))
