"""Reading lines, and where they start."""

import codecs
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import as_arrow
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import INT64, Fields
from tailrace.schemes.scheme import Split, make_batch
from tailrace.schemes.text.arrays import Positions, slices
from tailrace.schemes.text.base import UTF8
from tailrace.schemes.text.blocks import NOT_TEXT, Block, Rejects, blocks


def read_lines(split: Split, encoding: str, fields: Fields) -> Iterator[pa.RecordBatch | BadLine]:
    """Each of `fields` is the offset if it is an integer, and the line if not."""
    rejects, locate = Rejects(split.file, encoding), _Offsets(encoding)
    for block in blocks(split, encoding):
        starts, ends = block.lines()
        offsets = locate(block, starts) if INT64 in fields.values() else starts
        if bad := block.undecodable(starts, ends):
            yield from (rejects.line(block, starts[index], ends[index], NOT_TEXT.format(encoding)) for index in bad)
            starts, ends, offsets = (np.delete(positions, bad) for positions in (starts, ends, offsets))
        columns = [as_arrow(offsets) if kind == INT64 else slices(block.data, starts, ends) for kind in fields.values()]
        yield make_batch(columns, list(fields), len(starts))


class _Offsets:
    """Turns places in successive blocks into offsets in the file as it is encoded."""

    def __init__(self, encoding: str) -> None:
        self._encoder = None if encoding == UTF8 else codecs.getincrementalencoder(encoding)("replace")
        self._reached = 0

    def __call__(self, block: Block, starts: Positions) -> Positions:
        if self._encoder is None:
            offsets = starts + block.offset
            offsets[0] -= block.mark
            return offsets
        lines = (block.data[start:end].decode(errors="surrogatepass") for start, end in pairwise([*starts, None]))
        offsets = np.cumsum([self._reached, *(len(self._encoder.encode(line)) for line in lines)])
        self._reached = int(offsets[-1])
        return offsets[:-1]
