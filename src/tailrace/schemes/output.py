"""A flow's outputs during one run: all are staged, and only then is any committed."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

from tailrace.errors import OutputError
from tailrace.frozen import frozen
from tailrace.schemes.source import Source
from tailrace.schemes.target import Target as Target
from tailrace.settings import Settings
from tailrace.storage.commit import Destination, Publish
from tailrace.storage.compression import compressing
from tailrace.storage.files import is_in_store, is_local, locate
from tailrace.storage.flushing import flushing
from tailrace.storage.interrupts import uninterrupted
from tailrace.storage.journal import repair
from tailrace.storage.locks import Taken
from tailrace.storage.manifest import Manifest
from tailrace.storage.partitions import folder_name
from tailrace.storage.place import Place
from tailrace.storage.staging import Staging

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_ENCODERS = 4
_MOST_UPLOADS = 24  # each may hold `uploads.WAITING_BYTES`


@frozen
class Terms:
    """What a flow asks of its transaction, beyond what each target says."""

    fingerprint: Mapping[str, Any] | None = None  # recorded in the manifests
    in_cascade: bool = False  # a stale output of ours is rebuilt in "keep" mode, and nothing is appended twice
    detours: Mapping[str, str] = field(default_factory=dict)  # where traps that others share go, by absolute path


@frozen
class Part:
    """A staged file."""

    index: int
    file: str  # its name in the staging folder
    partition: str  # its folder within the output
    rows: int


@dataclass
class Output:
    """A target that is being staged. It is pickled to reach the processes that write."""

    target: Target
    location: str  # the target's absolute path, which picks the file system
    staging: str  # a folder, as that file system names it
    scratch: str | None = None
    kept: list[Part] = field(default_factory=list)

    def write_part(self, index: int, batches: Iterable[pa.RecordBatch]) -> list[Part]:
        """Stage some rows, in files that no other attempt touches. A partitioned part is a file a partition."""
        upstream = _Tally(batches)
        with _writing(self.target.path, upstream):
            if not self.target.partition_by:
                return [self._write_file(index, "", upstream)]
            return self._write_partitions(index, upstream)

    def write_by_path(self, write: Callable[[str], int]) -> Part:
        """Stage the only part of a local output with an engine's own writer, which takes a path and counts the rows."""
        name = os.urandom(8).hex()
        with _writing(self.target.path), self._flushing(name):
            return Part(0, name, "", write(f"{self.staging}/{name}"))

    def in_pieces(self) -> Output | None:
        """A single file as an output whose parts can be joined, if its format allows that."""
        scheme = None if self.target.extension else self.target.scheme.for_joining()
        return None if scheme is None else replace(self, target=replace(self.target, scheme=scheme))

    def join(self, pieces: Sequence[Part]) -> Part:
        """Stage one file that has the rows of the parts of `in_pieces`."""
        system, _ = locate(self.location)

        def opened(parts: Iterable[Part]) -> Generator[pa.NativeFile]:
            for part in parts:
                with system.open_input_file(f"{self.staging}/{part.file}") as file:
                    yield file
                system.delete_file(f"{self.staging}/{part.file}")

        with _writing(self.target.path):
            empty, name = self._write_file(0, "", _Tally(())), os.urandom(8).hex()
            with (
                self._create(name) as whole,
                closing(opened([empty, *sorted(pieces, key=lambda piece: piece.index)])) as files,
            ):
                self.target.scheme.write_joined(whole, files)
        return Part(0, name, "", sum(piece.rows for piece in pieces))

    def keep(self, parts: Iterable[Part]) -> None:
        """Choose the files to commit. Those of any other attempt are dropped."""
        self.kept += parts

    def _write_partitions(self, index: int, batches: Iterable[pa.RecordBatch]) -> list[Part]:
        from concurrent.futures import ThreadPoolExecutor

        import pyarrow as pa

        from tailrace.schemes.partitioned import by_partition

        keys, context = self.target.fields.pick(self.target.partition_by), copy_context()
        encoders = min(pa.cpu_count(), _MOST_ENCODERS)
        turns = threading.Semaphore(encoders)  # the other threads wait for a store to take their files

        def write(folder: str, rows: Iterable[pa.RecordBatch]) -> Part:
            return context.copy().run(self._write_file, index, folder, _Tally(rows), turns)

        # After a failure the partitions close first, which stops the writers that the pool then waits for.
        with (
            ThreadPoolExecutor(_MOST_UPLOADS if is_in_store(self.location) else encoders, "tailrace-write") as pool,
            by_partition(batches, keys, self.scratch or Settings().scratch) as partitions,
        ):
            return list(pool.map(write, partitions, partitions.values()))

    def _write_file(
        self, index: int, partition: str, batches: _Tally, turns: threading.Semaphore | None = None
    ) -> Part:
        name = os.urandom(8).hex()  # without an extension, no other program's pattern takes it for data
        with (
            nullcontext() if partition else self._flushing(name),  # a thread for each of many small files is too dear
            self._create(name) as raw,
            compressing(raw, name + self.target.extension) as stream,
            turns or nullcontext(),
        ):
            self.target.scheme.write(stream, self.target.stored_fields, batches)
        return Part(index, name, partition, batches.rows)

    def _create(self, name: str) -> pa.NativeFile:
        from tailrace.storage.uploads import paced

        stream = locate(self.location)[0].open_output_stream(f"{self.staging}/{name}", compression=None)
        return paced(stream) if is_in_store(self.location) else stream

    def _flushing(self, name: str) -> AbstractContextManager[None]:
        return flushing(f"{self.staging}/{name}") if is_local(self.location) else nullcontext()

    def files_to_commit(self) -> list[Part]:
        """The parts that have rows, in order, or else one without, from which a reader learns the fields."""
        filled = sorted((part for part in self.kept if part.rows), key=lambda part: part.index)
        if filled or self.target.is_trap:
            return filled
        nowhere = "/".join(folder_name(key, None) for key in self.target.partition_by)
        return self.kept[:1] or [self._write_file(0, nowhere, _Tally(()))]


class Transaction:
    """Holds each output's lock from `stage` until it is left. Leaving without `commit` removes all trace."""

    def __init__(self, inputs: Sequence[Source], settings: Settings, terms: Terms | None = None) -> None:
        self._inputs = cache(partial(_places_of, inputs))
        self._settings = settings
        self.terms = terms or Terms()
        self._run = os.urandom(6).hex()
        self._staged: list[tuple[Output, Destination]] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with uninterrupted(), suppress(OSError):  # the next run clears whatever stays
            self._cleanup.close()

    def stage(self, target: Target) -> Output:
        """Take an output's lock, repair what a killed run left, and refuse now if it may not be written."""
        location = self.terms.detours.get(target.location, target.location)
        with _writing(target.path):
            place = Place.of(location)
            self._require_apart(target.path, place)
            with uninterrupted() if place.is_local else nullcontext():  # a lease may have to wait
                staging = Staging(place, self._run, single_file=target.single_file)
                self._cleanup.callback(staging.close)
            if not target.single_file:
                repair(place, staging)
            shape = target.mode, target.takes_mode, target.layout, target.single_file
            inputs = partial(self._inputs, local=place.is_local)
            destination = Destination(target.path, place, staging, *shape, inputs, self.terms.in_cascade)
            destination.inspect()
        output = Output(target, location, staging.folder.path, self._settings.get("tailrace.scratch"))
        self._staged.append((output, destination))
        return output

    def commit(self) -> None:
        """Prepare every output, and then put each in place. Ctrl-C waits for the second half."""
        # Traps go first, so that a new sink vouches for them. Appends go last, since a rerun would repeat them.
        staged = sorted(self._staged, key=lambda pair: (not pair[0].target.is_trap, pair[1].mode == "append"))
        traps = tuple(to.place.path for output, to in staged if output.target.is_trap and output.files_to_commit())
        steps = []
        for output, destination in staged:
            with _writing(destination.label):
                destination.staging.require_lock()
                steps.append((destination.label, self._prepare(output, destination, traps)))
        for _, destination in staged:  # preparing takes time, in which a lease may have run out
            with _writing(destination.label):
                destination.staging.require_lock()
        with uninterrupted():
            for label, publish in steps:
                with _writing(label):
                    publish()

    def _prepare(self, output: Output, destination: Destination, traps: tuple[str, ...]) -> Publish:
        target, folder = output.target, destination.staging.folder
        parts = output.files_to_commit()
        if not parts:
            return destination.prepare_removal()
        types = {key: str(target.fields[key]) for key in target.partition_by}
        manifest = Manifest(self._run, {}, target.layout, types, None, self.terms.fingerprint, traps)
        if target.single_file:
            (only,) = parts
            return destination.prepare_file(folder / only.file, manifest)
        files = [(part.partition, folder / part.file) for part in parts]
        return destination.prepare_folder(files, target.extension, manifest, is_empty=not parts[0].rows)

    def _require_apart(self, label: str, place: Place) -> None:
        for _, other in self._staged:
            if other.place.holds(place) or place.holds(other.place):
                raise OutputError(f"{other.label} and {label} are the same output, or one lies inside the other")


class _Tally:
    """Counts the rows that pass, and remembers a failure, which is then not the writer's."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._batches = iter(batches)
        self.rows = 0
        self.failed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        try:
            batch = next(self._batches)
        except OSError:
            self.failed = True
            raise
        self.rows += batch.num_rows
        return batch


def _places_of(inputs: Sequence[Source], *, local: bool) -> list[Place]:
    """Each input file that is local, or each that is not. For a link, both it and what it leads to."""
    alike = [source for source in inputs if local in map(is_local, source.paths)]
    folder_of = cache(Place.of)
    places = []
    for path in {file.path for source in alike for file in source.files()}:
        folder, _, name = path.rpartition("/")
        places.append(folder_of(folder or "/") / name)
        if os.path.islink(path):
            places.append(Place.of(path))
    return places


@contextmanager
def _writing(label: str, upstream: _Tally | None = None) -> Iterator[None]:
    try:
        yield
    except Taken:
        raise OutputError(f"another run is writing {label}. Wait for it to end, or write to another path") from None
    except OSError as error:
        if upstream and upstream.failed:
            raise
        raise OutputError(f"cannot write {label}: {os.strerror(error.errno) if error.errno else error}") from error
