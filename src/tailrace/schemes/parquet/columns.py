"""Which columns to write with a dictionary, and which with statistics, by their paths in Parquet's schema."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import as_numpy, items_of

_SPOTS, _FEWEST_A_SPOT, _MOST_A_SPOT = 20, 10, 1000
_MOST_DISTINCT = 0.95  # of the sample; with more, the dictionary would outgrow its page


def repetitive_columns(rows: pa.Table) -> list[str]:
    """PyArrow would build a dictionary also for values that never repeat."""
    return [path for path, values in _columns(rows) if _may_repeat(values)]


def columns_without_nan(rows: pa.Table) -> list[str]:
    """A minimum and a maximum leave NaN out, so a reader that skips row groups by them would lose its rows."""
    columns = list(_columns(rows))
    with_nan = {path for path, values in columns if _holds_nan(values)}  # "a.b" may be the path of two
    return [path for path, _ in columns if path not in with_nan]


def _columns(rows: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    return (leaf for name in rows.column_names for leaf in _leaves(name, rows[name]))


def _leaves(path: str, values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    kind = values.type
    if pa.types.is_struct(kind):
        for name, member in zip(kind.names, values.flatten(), strict=True):
            yield from _leaves(f"{path}.{name}", member)
    elif pa.types.is_list(kind) or pa.types.is_map(kind):
        items = pa.chunked_array([items_of(chunk) for chunk in values.chunks], kind.field(0).type)
        yield from _leaves(f"{path}.key_value" if pa.types.is_map(kind) else f"{path}.list.element", items)
    else:
        yield path, values


def _holds_nan(values: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(values.type) and any(np.isnan(as_numpy(chunk)).any() for chunk in values.chunks)


def _may_repeat(values: pa.ChunkedArray) -> bool:
    width = min(len(values) // (10 * _SPOTS), _MOST_A_SPOT)
    if width < _FEWEST_A_SPOT:
        return True
    spots = (values.slice(len(values) * spot // _SPOTS, width) for spot in range(_SPOTS))
    sample = pa.chunked_array([chunk for spot in spots for chunk in spot.chunks])
    return len(sample.unique()) <= _MOST_DISTINCT * len(sample)
