"""A trap that several flows, or several legs of one flow, write to.

Each writer has a hidden piece of its own, so that one that is skipped keeps its rows. The trap is their sum.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain

from tailrace.engines.trap_records import lines_in
from tailrace.run.running import FlowRun
from tailrace.schemes.output import Target, Terms, Transaction
from tailrace.storage.manifest import MANIFESTS, Existing, stem_for
from tailrace.storage.place import Place


class SharedTrap:
    def __init__(self, path: str, writers: Sequence[tuple[FlowRun, int]]) -> None:
        self.writers = [run for run, _ in writers]
        self._target = Target.trap(path)
        folder, name = os.path.split(path)
        self._folder = f"{folder}/{MANIFESTS}/{stem_for(name)}.pieces"
        self._pieces = []
        for run, leg in writers:
            owner = hashlib.sha256(ascii((run.flow.name, leg)).encode()).hexdigest()[:16]
            run.detours[leg][path] = f"{self._folder}/{owner}{self._target.extension}"
            self._pieces.append(run.detours[leg][path])

    def reserve(self, stack: ExitStack) -> None:
        """Take the trap's lock until the stack is left, and refuse now if it may not be replaced."""
        with self.writers[0].in_effect():
            self._transaction = stack.enter_context(Transaction([], self.writers[0].settings))
            self._output = self._transaction.stage(self._target)

    def gather(self) -> None:
        with self.writers[0].in_effect():
            found = {piece: version for piece in self._pieces if (version := Place.of(piece).version())}
            made_from = {"pieces": [list(version) for version in found.values()]}
            existing = Existing.at(Place.of(self._target.path))
            if existing.manifest and existing.manifest.fingerprint == made_from:
                return
            self._output.keep(self._output.write_part(0, chain.from_iterable(map(lines_in, found))))
            self._transaction.terms = Terms(made_from)
            self._transaction.commit()
            if not found and (folder := Place.of(self._folder)).exists():
                folder.remove_folder()
                if folder.is_local:
                    folder.parent.remove_if_empty()


def shared_traps(runs: Sequence[FlowRun]) -> list[SharedTrap]:
    """Find the traps with more than one writer, and send each writer to its piece."""
    writers: dict[str, list[tuple[FlowRun, int]]] = {}
    for run in runs:
        for number, leg in enumerate(run.legs):
            for path in run.traps_of(leg):
                writers.setdefault(path, []).append((run, number))
    return [SharedTrap(path, sharing) for path, sharing in writers.items() if len(sharing) > 1]
