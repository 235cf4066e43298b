"""Arrays that travel through a cluster as single values, since Spark pays for each row."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import as_arrow
from tailrace.plan import types as t
from tailrace.schemes.binary.arrays import Array, from_bytes

Batches = Iterator[pa.RecordBatch]

PARCEL = t.Fields({"shard": t.INT64, "arrays": t.List(t.BYTES)})


def parcel(shard: int, *arrays: Array) -> pa.RecordBatch:
    """One row. Each array follows the letter for its type."""
    packed = from_bytes([array.dtype.char.encode() + array.tobytes() for array in arrays])
    listed = pa.ListArray.from_arrays(as_arrow(np.array([0, len(arrays)], np.int32)), packed)
    return pa.RecordBatch.from_arrays([as_arrow(np.array([shard])), listed], list(PARCEL))


def opened(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, list[Array]]]:
    for batch in batches:
        for shard, arrays in zip(batch["shard"].to_pylist(), batch["arrays"], strict=True):
            buffers = (each.as_buffer() for each in arrays)
            yield shard, [np.frombuffer(data, chr(data[0]), offset=1).copy() for data in buffers]


def joined(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, list[Array]]]:
    """Parcels that come a shard after another, with each shard's arrays put end to end."""
    for shard, parcels in groupby(opened(batches), itemgetter(0)):
        yield shard, list(map(np.concatenate, zip(*(arrays for _, arrays in parcels), strict=True)))


def dealt(numbers: Array, shards: int) -> Iterator[tuple[int, Array]]:
    """Each shard, with the places of the numbers that leave it as their remainder."""
    homes = (numbers % shards).astype(np.min_scalar_type(shards))
    places = np.split(np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes))[:-1])
    return ((shard, own) for shard, own in enumerate(places) if len(own))
