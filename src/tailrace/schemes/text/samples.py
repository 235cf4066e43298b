"""The first rows of a source, from which whatever was not declared is settled."""

from collections.abc import Sequence

from tailrace.schemes.scheme import Split
from tailrace.schemes.text.blocks import Block, blocks
from tailrace.storage.files import File, reading

SAMPLE_BYTES = 256 << 10
SAMPLE_FILES = 32
MAX_COLUMNS = 10_000


def samples(files: Sequence[File], encoding: str, skip: int = 0) -> list[tuple[File, Block]]:
    """The starts of the first files that hold anything, each without its first `skip` lines."""
    found: list[tuple[File, Block]] = []
    for file in (file for file in files if file.size):
        with reading(file.name):
            start, data = after_lines(file, encoding, skip), b""
            for block in blocks(Split(file), encoding, size=SAMPLE_BYTES):
                data += block.data[max(0, start - block.offset) :]
                if len(data) >= SAMPLE_BYTES:
                    break
        if data.strip():
            found.append((file, Block(data, start)))
        if len(found) == SAMPLE_FILES or sum(len(block.data) for _, block in found) >= SAMPLE_BYTES:
            break
    return found


def loosely(name: str) -> str:
    """What `Customer ID`, `customerId` and `customer_id` have in common."""
    return "".join(filter(str.isalnum, name.casefold())) or name


def after_lines(file: File, encoding: str, count: int) -> int:
    """The offset of the line that follows the first `count`."""
    offset = 0
    for block in blocks(Split(file), encoding, size=SAMPLE_BYTES) if count else ():
        starts = block.lines()[0]
        if count < len(starts):
            return block.offset + int(starts[count])
        count, offset = count - len(starts), block.offset + len(block.data)
    return offset
