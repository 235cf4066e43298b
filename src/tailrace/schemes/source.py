"""A source: paths, their schemes, and the fields that come from a file's path instead of its contents."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import cache, partial
from itertools import chain, groupby
from typing import TYPE_CHECKING

from tailrace.errors import PlanError, SourceError, listing
from tailrace.frozen import frozen
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.functions.signatures import TIMES
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import TEXT, Fields, holds
from tailrace.schemes import folders
from tailrace.schemes.registry import scheme_of_files
from tailrace.schemes.scheme import READ_AROUND, Scheme, Skipped, Split, gathered, make_batch
from tailrace.schemes.tap import Tap, checked_scheme
from tailrace.storage.files import File, PathLike, absolute, each_at, held_copy, is_worth_holding, reading
from tailrace.storage.listing import list_files, split_paths

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.comparisons import Comparison

type Item = pa.RecordBatch | BadLine | Skipped
type Paths = PathLike | Tap | Iterable[PathLike | Tap]

_COST_OF_OPENING = 128 << 10  # in bytes read
_BATCH_ROWS, _BATCH_BYTES = 32_768, 4 << 20  # smaller batches are joined, as engines pay for each


@frozen
class Share:
    """What one thread or task reads: a split of a large file, or several small files."""

    scheme: Scheme
    splits: tuple[Split, ...]

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)


@frozen
class Source:
    """Files that are read as one. Its fields are the schemes', then the folders', then the path's."""

    label: str = field(compare=False, repr=False)  # the paths as the user wrote them
    paths: tuple[str, ...]  # absolute
    schemes: tuple[Scheme, ...]  # one for each path
    fields: Fields
    partition_fields: Fields  # those with one value for a whole file: the folders' and the path's
    path_field: str | None = None

    @classmethod
    def declare(
        cls,
        paths: Paths,
        scheme: Scheme | None = None,
        path_field: str | None = None,
        partitions: FieldsLike | None = None,
    ) -> Source:
        """Work out a source's fields, looking at its files only for what is not declared.

        `partitions` declares the fields of `field=value` folders.
        """
        taps = as_taps(paths, checked_scheme(scheme))
        schemes, seen = _settle(taps)
        stored = _common_fields(taps, schemes)
        if partitions is not None:
            in_folders = as_fields(partitions)
        else:
            in_folders = Fields((name, kind) for name, kind in folders.infer(seen).items() if name not in stored)
        per_file = in_folders + ({path_field: TEXT} if path_field else {})
        label = ", ".join(tap.path for tap in taps)
        fields = Fields((name, kind) for name, kind in stored.items() if name not in in_folders) + per_file
        return cls(label, tuple(absolute(tap.path) for tap in taps), schemes, fields, per_file, path_field)

    @classmethod
    def of_output(cls, path: str, scheme: Scheme, fields: Fields, partition_by: Sequence[str] = ()) -> Source:
        """What an output will hold. `scheme` came from `for_writing`, and `fields` include the folders'."""
        return cls(path, (absolute(path),), (scheme,), fields, fields.pick(partition_by))

    @property
    def scheme(self) -> Scheme:
        return self.schemes[0]

    def files(self) -> list[File]:
        """List the files now."""
        return [file for path in self.paths for file in list_files(path)]

    def narrowed(self, comparisons: tuple[Comparison, ...]) -> Source:
        return replace(self, schemes=tuple(scheme.narrowed(comparisons) for scheme in self.schemes))

    def constants_from_paths(self, files: Sequence[File], name: str) -> Sequence[object]:
        """The value of one of `partition_fields` for each file."""
        if name == self.path_field:
            return [folders.as_text(file.name) for file in files]
        return folders.constants(files, name, self.fields[name])

    def splits(self, files: Sequence[File], size: int) -> list[Share]:
        """Divide files, in order, into shares of about `size` bytes."""
        schemes = dict(zip(self.paths, self.schemes, strict=True))
        shares: list[Share] = []
        for declared, run in groupby(files, lambda file: schemes[file.root]):
            group = list(run)
            scheme = folders.without_folder_fields(declared, group).for_reading(group)
            splits = [*chain.from_iterable(each_at(group[0].path, partial(_splits_of, scheme, size), group))]
            shares += (Share(scheme, bundle) for bundle in _bundles(splits, size))
        return shares

    def read(self, share: Share, columns: Sequence[str]) -> Iterator[Item]:
        """Yield the rows of a share in order, and the records that cannot be read."""
        splits = _with_small_files_held(share.splits)
        if len(splits) == 1:
            return self._read_splits(share.scheme, splits, columns)
        runs = groupby(splits, lambda split: split.size == split.file.size <= _COST_OF_OPENING or object())
        return _joined(item for _, run in runs for item in self._read_splits(share.scheme, list(run), columns))

    def _read_splits(self, scheme: Scheme, splits: Sequence[Split], columns: Sequence[str]) -> Iterator[Item]:
        """One split, or several that are whole small files."""
        stored = [name for name in columns if name in (scheme.fields or ()) and name not in self.partition_fields]
        files = [split.file for split in splits]
        alike = groupby(splits, lambda split: split.file if self.path_field in columns else split.file.partition)
        runs = [list(run) for _, run in alike]
        if len(splits) > 1 and (merged := scheme.merged(files, stored)):
            items = list(scheme.read(Split(merged.file), stored))
            batches = [item for item in items if not isinstance(item, BadLine)]
            if len(batches) == len(items) and len(runs) == 1:  # a bad line must know its own file
                yield from self._completed(batches, files[0], columns, stored)
                return
            if len(batches) == len(items) and sum(map(len, batches)) == sum(merged.most_rows) > 0:
                yield self._from_many(batches, files, merged.most_rows, columns)
                return
        if len(runs) > 1:
            yield from (item for run in runs for item in self._read_splits(scheme, run, columns))
            return
        for split in splits:
            with reading(split.file.name):
                yield from self._completed(scheme.read(split, stored), split.file, columns, stored)

    def _from_many(
        self, batches: list[pa.RecordBatch], files: Sequence[File], counts: list[int], columns: Sequence[str]
    ) -> pa.RecordBatch:
        """Add the fields that come from the paths of files that gave this many rows each."""
        import numpy as np
        import pyarrow as pa

        from tailrace.kernels.arrays import as_arrow

        rows, origins = pa.concat_batches(batches), as_arrow(np.repeat(np.arange(len(files)), counts))
        arrays = [
            rows[name] if name in rows.schema.names else self._array_from_paths(files, name).take(origins)
            for name in columns
        ]
        return make_batch(arrays, columns, len(origins))

    def _completed(
        self, items: Iterable[Item], file: File, columns: Sequence[str], stored: Sequence[str]
    ) -> Iterator[Item]:
        """Add the fields that come from the file's path, and refuse times that no type of ours holds."""
        import pyarrow as pa

        from tailrace.plan.arrow import BEYOND_YEARS, field_beyond_years

        has_times = any(holds(self.fields[name], *TIMES) for name in stored)
        constants = {name: self._array_from_paths([file], name)[0] for name in columns if name not in stored}
        for item in items:
            if isinstance(item, BadLine | Skipped):
                yield item
            elif has_times and (name := field_beyond_years(item)):
                raise SourceError(f'the field "{name}" of {file.name} {BEYOND_YEARS}. {READ_AROUND}')
            elif item.num_rows and not constants:
                yield item
            elif rows := item.num_rows:
                arrays = [pa.repeat(constants[name], rows) if name in constants else item[name] for name in columns]
                yield make_batch(arrays, columns, rows)

    def _array_from_paths(self, files: Sequence[File], name: str) -> pa.Array:
        from tailrace.schemes.text.arrays import text_array

        if name == self.path_field:
            return text_array([file.name for file in files])
        return folders.values(files, name, self.fields[name])


def as_taps(paths: Paths, scheme: Scheme | None) -> list[Tap]:
    single = isinstance(paths, str | os.PathLike | Tap) or not isinstance(paths, Iterable)
    taps: list[Tap] = []
    for item in [paths] if single else paths:  # type: ignore[union-attr]
        if isinstance(item, Tap):
            if scheme and item.scheme:
                raise PlanError(f"the tap for {item.path} already has a scheme; leave one of them out")
            taps += (Tap(path, item.scheme or scheme) for path in split_paths(item.path))
        elif isinstance(item, str):
            taps += (Tap(path, scheme) for path in split_paths(item))
        elif isinstance(item, os.PathLike):
            taps.append(Tap(item, scheme))
        else:
            raise PlanError(f"{item!r} is not a path or a tap")
    if not taps:
        raise PlanError("there is no path to read")
    return taps


def _settle(taps: Sequence[Tap]) -> tuple[tuple[Scheme, ...], list[File]]:
    """Each tap's scheme, settled once for all that share it, and the files that had to be listed for that."""
    listed: dict[str, list[File]] = {}

    def files_of(paths: Sequence[str]) -> list[File]:
        listed.update((path, list_files(path)) for path in paths if path not in listed)
        return [file for path in paths for file in listed[path]]

    @cache
    def settled(scheme: Scheme) -> Scheme:
        paths = [tap.path for tap, own in zip(taps, given, strict=True) if own == scheme]
        with reading(listing(paths)):
            return scheme.settle(lambda: files_of(paths))

    given = [tap.scheme.for_path(tap.path) if tap.scheme else scheme_of_files(files_of([tap.path])) for tap in taps]
    schemes = tuple(map(settled, given))
    return schemes, [file for files in listed.values() for file in files]


def _common_fields(taps: Sequence[Tap], schemes: Sequence[Scheme]) -> Fields:
    first = schemes[0].fields or Fields()
    for tap, scheme in zip(taps, schemes, strict=True):
        if dict(scheme.fields or {}) != dict(first):
            raise PlanError(
                f"sources read as one need the same fields, but {taps[0].path} has {first} "
                f"and {tap.path} has {scheme.fields}. Declare the fields, or read them apart and use union"
            )
    return first


def _splits_of(scheme: Scheme, size: int, file: File) -> list[Split]:
    with reading(file.name):
        return scheme.splits(file, size)


def _bundles(splits: Sequence[Split], size: int) -> Iterator[tuple[Split, ...]]:
    bundle: list[Split] = []
    weight = 0
    for split in splits:
        cost = max(split.size, _COST_OF_OPENING)
        if bundle and weight + cost > size:
            yield tuple(bundle)
            bundle, weight = [], 0
        bundle.append(split)
        weight += cost
    if bundle:
        yield tuple(bundle)


def _with_small_files_held(splits: Sequence[Split]) -> Sequence[Split]:
    small = [split for split in splits if is_worth_holding(split.file) and split == Split(split.file)]
    if not small:
        return splits
    copies = each_at(small[0].file.path, held_copy, [split.file for split in small])
    held = dict(zip(small, map(Split, copies), strict=True))
    return [held.get(split, split) for split in splits]


def _joined(items: Iterable[Item]) -> Iterator[Item]:
    import pyarrow as pa

    for are_batches, run in groupby(items, lambda item: isinstance(item, pa.RecordBatch)):
        alike = iter(run)
        yield from map(pa.concat_batches, gathered(alike, _BATCH_ROWS, _BATCH_BYTES)) if are_batches else alike
