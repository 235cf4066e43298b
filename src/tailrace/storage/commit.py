"""Putting staged files in an output's place: what may be replaced, and the steps that replace it."""

import os
import posixpath
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tailrace.errors import OutputError, listing
from tailrace.frozen import frozen
from tailrace.storage import journal
from tailrace.storage.manifest import SUCCESS, Existing, Manifest, manifest_place
from tailrace.storage.place import LocalPlace, Place, Version
from tailrace.storage.staging import Staging, exchange

MODES = ("replace", "keep", "append", "partitions")
ADDING_MODES = ("append", "partitions")

Publish = Callable[[], None]

_WAY_OUT = "Choose another path, or remove it"


@frozen
class Destination:
    """An output whose lock is held. Each `prepare` does all that may fail or take time, and touches nothing."""

    label: str
    place: Place
    staging: Staging
    mode: str | None
    takes_mode: bool
    layout: str
    single_file: bool
    inputs: Callable[[], Sequence[Place]]
    in_cascade: bool

    def inspect(self) -> Existing:
        """Look at what is there, and refuse if the mode does not let it be changed."""
        existing = Existing.at(self.place)
        if existing.kind != "missing":
            if self.mode not in ADDING_MODES:
                self._spare_inputs([self.place])
            self._check_kind(existing)
            self._check_mode(existing)
        return existing

    def prepare_file(self, staged: Place, manifest: Manifest) -> Publish:
        existing = self.inspect()
        staged.sync()
        version = _version_of(staged)
        claim = replace(manifest, files={"": version})
        previous = None if existing.foreign else existing.manifest
        if not self.place.is_local:  # its time is not known until it has moved, so neither may be trusted as fresh
            claim = replace(manifest, files={"": Version(version.size, None)}, fingerprint=None)
            previous = previous and replace(previous, fingerprint=None)
        draft = self.staging.draft(claim.encode(previous=previous and vars(previous)))
        record = manifest_place(self.place)

        def publish() -> None:
            _make_manifest_folder(record.parent)
            draft.move_to(record)
            record.parent.sync()
            self._swap_in(staged, existing)
            if not self.place.is_local:
                self.staging.draft(replace(manifest, files={"": _version_of(self.place)}).encode()).move_to(record)

        return publish

    def prepare_removal(self) -> Publish:
        self.inspect()
        record = manifest_place(self.place)

        def publish() -> None:
            self.place.remove_file()
            if record.exists():
                record.remove_file()
                if record.is_local:
                    record.parent.remove_if_empty()

        return publish

    def prepare_folder(
        self, staged: Sequence[tuple[str, Place]], extension: str, manifest: Manifest, *, is_empty: bool
    ) -> Publish:
        """`staged` holds each part's partition and file, in order. An empty output has one, without rows."""
        existing = self.inspect()
        removed = self._superseded(existing, set() if is_empty else {folder for folder, _ in staged}, manifest)
        if self.mode in ADDING_MODES:
            self._spare_inputs([self.place / name for name in removed])
        staying = existing.files.keys() - removed
        parts = _named(staged, f"-{manifest.run}{extension}", staying)
        self._require_distinct_folders([*parts, *existing.files])
        if is_empty and staying.intersection(existing.visible):
            parts = {}
        elif is_empty:
            manifest = replace(manifest, placeholder=next(iter(parts)))
        self.place.each(type(self.place).sync, parts.values())
        recorded = existing.manifest.files if existing.manifest else {}
        files = {name: version for name, version in recorded.items() if name in staying}
        versions = self.staging.folder.contents()
        manifest = replace(manifest, files=files | {name: versions[part.name] for name, part in parts.items()})
        if staying or not self._can_swap(existing):
            return journal.prepare_change(self.place, self.staging, parts, sorted(removed), manifest)
        whole = self.staging.folder / "whole"
        journal.move_files({**parts, SUCCESS: self.staging.draft(manifest.encode())}, whole, {})
        return partial(self._swap_in, whole, existing)

    def _superseded(self, existing: Existing, written: set[str], new: Manifest) -> set[str]:
        """The files that this commit removes, given the partitions that it writes."""
        ours = existing.manifest
        empty = {name for name in existing.files if ours and name == ours.placeholder}
        if self.mode == "replace":
            return set(existing.files)
        if self.mode == "partitions":
            return empty | {name for name in existing.visible if posixpath.dirname(name) in written}
        if self.mode == "append":
            if self.in_cascade and ours and new.fingerprint and new.fingerprint == ours.fingerprint:
                return {name for name in existing.visible if ours.run in name}  # the same rows, so not twice
            return empty
        others = {posixpath.dirname(name) for name in existing.visible if name not in empty} - written - {""}
        if others:
            raise OutputError(
                f"{self.label} holds partitions that this run would not write: {listing(sorted(others))}. "
                'Write with mode="partitions" to keep them, or mode="replace" to remove them'
            )
        return set(existing.visible)

    def _require_distinct_folders(self, files: Iterable[str]) -> None:
        """A disk that ignores letter case, as a Mac's does, would put the rows of `k=a` under `k=A`."""
        spellings: dict[str, str] = {}
        for folder in journal.folders_of(files):
            first = spellings.setdefault(unicodedata.normalize("NFD", folder).casefold(), folder)
            if first != folder and self.staging.ignores_case:
                raise OutputError(
                    f"the disk of {self.label} cannot tell the partitions {first} and {folder} apart. "
                    "Give the values one spelling, or write to another disk"
                )

    def _can_swap(self, existing: Existing) -> bool:
        if existing.kind == "missing":
            return self.place.is_local
        return self.staging.can_exchange and not self.place.holds(LocalPlace(os.getcwd()))

    def _swap_in(self, staged: Place, existing: Existing) -> None:
        wanted = "file" if self.single_file else "folder"
        if self.place.is_local and existing.kind == wanted:
            _copy_access(self.place, staged)
        if existing.kind == "missing" or existing.kind == wanted == "file":
            staged.move_to(self.place)
        else:
            exchange(staged, self.place)
        self.place.parent.sync()

    def _spare_inputs(self, doomed: Sequence[Place]) -> None:
        paths = {place.path for place in doomed}
        for file in self.inputs() if doomed else ():
            if self.place.holds(file) and (self.place.path in paths or file.path in paths):
                raise OutputError(
                    f"{self.label} cannot be replaced, because the flow reads {file.path}. Write to another path"
                )

    @property
    def _way_out(self) -> str:
        return 'Choose another path, remove it, or write with mode="replace"' if self.takes_mode else _WAY_OUT

    def _check_kind(self, existing: Existing) -> None:
        wanted = "file" if self.single_file else "folder"
        if existing.kind == "special":
            raise OutputError(f"{self.label} exists and is neither a file nor a folder. Choose another path")
        if existing.kind != wanted and not (self.mode == "replace" and self.staging.can_exchange):
            found, shape = ("a folder", "one file") if self.single_file else ("a file", "a folder of parts")
            way_out = self._way_out if self.staging.can_exchange else _WAY_OUT
            raise OutputError(f"{self.label} already exists as {found}, and this output is {shape}. {way_out}")

    def _check_mode(self, existing: Existing) -> None:
        if existing.is_vacant and self.mode != "replace":
            return
        if self.mode == "replace":
            self._spare_working_folders()
        elif self.mode == "keep" and not (self.in_cascade and existing.manifest and not existing.foreign):
            raise OutputError(f'{self.label} already exists, and its mode is "keep". Remove it or choose another path')
        elif self.mode in ADDING_MODES:
            if existing.manifest and existing.manifest.layout != self.layout:
                raise OutputError(
                    f"{self.label} holds {existing.manifest.layout}, so {self.layout} cannot be added. {self._way_out}"
                )
        elif existing.manifest is None:
            raise OutputError(f"{self.label} already exists, and Tailrace did not write it. {self._way_out}")
        elif existing.foreign:
            which = "" if self.single_file else f" ({listing(existing.foreign)})"
            raise OutputError(f"{self.label} has changed since Tailrace wrote it{which}. {self._way_out}")

    def _spare_working_folders(self) -> None:
        for role, path in (("working", os.getcwd()), ("home", os.path.expanduser("~"))):
            if self.place.holds(LocalPlace(os.path.realpath(path))):
                raise OutputError(f"replacing {self.label} would remove the {role} folder. Choose another path")


def _named(staged: Sequence[tuple[str, Place]], ending: str, staying: Iterable[str]) -> dict[str, Place]:
    """Number each folder's parts on from those that stay, so that names sort in the order of the rows."""
    following: dict[str, int] = {}
    for name in staying:
        if numbered := re.fullmatch(r"(?:(.*)/)?part-([0-9]+)-[^/]*", name):
            folder = numbered[1] or ""
            following[folder] = max(following.get(folder, 0), int(numbered[2]) + 1)
    digits = max(5, len(str(len(staged))))
    parts = {}
    for folder, file in staged:
        number = following.get(folder, 0)
        parts[posixpath.join(folder, f"part-{number:0{digits}}{ending}")] = file
        following[folder] = number + 1
    return parts


def _version_of(file: Place) -> Version:
    version = file.version()
    if version is None:
        raise FileNotFoundError(f"{file.path} has gone")
    return version


def _make_manifest_folder(folder: Place) -> None:
    if not folder.exists():
        folder.make_folder()
        if folder.is_local:  # whoever may write outputs here must be able to record them
            _copy_access(folder.parent, folder)


def _copy_access(old: Place, new: Place) -> None:
    """Keep a private output private, and a shared one shared."""
    with suppress(PermissionError):  # not our group, or a file system without owners
        os.chown(new.path, -1, os.stat(old.path).st_gid)
    with suppress(PermissionError):
        shutil.copymode(old.path, new.path)
