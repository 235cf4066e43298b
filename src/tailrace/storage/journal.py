"""Changing a folder file by file, so that a kill at any point leaves it marked unfinished and repairable."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from tailrace.errors import OutputError
from tailrace.storage.manifest import SUCCESS, UNFINISHED, Manifest, decode
from tailrace.storage.place import Place
from tailrace.storage.staging import Staging


def prepare_change(
    folder: Place, staging: Staging, added: Mapping[str, Place], removed: Collection[str], manifest: Manifest
) -> Callable[[], None]:
    """Write the journal, and return the step that carries it out. Old files go only once all new ones are in."""
    marker = (folder / SUCCESS).read()
    previous = None if marker is None else marker.decode("latin-1")
    journal = staging.draft(manifest.encode(added=list(added), removed=list(removed), previous=previous))

    def publish() -> None:
        journal.move_to(folder / UNFINISHED)
        try:
            (folder / SUCCESS).remove_file()
            folder.sync()
            move_files(added, folder, {name: manifest.files[name].size for name in added})
            _finish(folder, staging, added, removed, manifest)
        except Exception:
            with suppress(OSError):  # if the store is still failing, the next run does this
                repair(folder, staging)
            raise

    return publish


def repair(folder: Place, staging: Staging) -> None:
    """Settle a commit that was cut short: undo it if all the old files are still there, otherwise finish it."""
    if not (folder / UNFINISHED).exists():
        return
    journal = decode(folder / UNFINISHED)
    manifest = Manifest.from_json(journal)
    if manifest is None:
        raise OutputError(f"{folder.path}/{UNFINISHED} is damaged, so the folder cannot be repaired. Remove the folder")
    present = folder.contents()
    added = [name for name in journal["added"] if name in present]
    removed = [name for name in journal["removed"] if name in present]
    if len(removed) < len(journal["removed"]) and len(added) == len(journal["added"]):
        _finish(folder, staging, added, removed, manifest)
        return
    (folder / SUCCESS).remove_file()
    _remove_files(added, folder)
    if journal["previous"] is not None:
        staging.draft(journal["previous"].encode("latin-1")).move_to(folder / SUCCESS)
    (folder / UNFINISHED).remove_file()


def move_files(files: Mapping[str, Place], folder: Place, sizes: Mapping[str, int]) -> None:
    inner = [folder / name for name in folders_of(files)]
    folder.each(type(folder).make_folder, [folder, *inner])
    folder.each(lambda name: files[name].move_to(folder / name, sizes.get(name)), files)
    folder.each(type(folder).sync, [*inner, folder])


def _finish(
    folder: Place, staging: Staging, added: Iterable[str], removed: Collection[str], manifest: Manifest
) -> None:
    present = folder.contents()  # a store gives a moved file a new time
    moved = {name: present[name] for name in added}
    marker = staging.draft(replace(manifest, files={**manifest.files, **moved}).encode())
    _remove_files(removed, folder)
    marker.move_to(folder / SUCCESS)
    (folder / UNFINISHED).remove_file()
    folder.sync()


def _remove_files(names: Collection[str], folder: Place) -> None:
    folder.each(lambda name: (folder / name).remove_file(), names)
    for _, level in groupby(sorted(folders_of(names), key=_depth, reverse=True), _depth):
        folder.each(lambda name: (folder / name).remove_if_empty(), level)


def _depth(name: str) -> int:
    return name.count("/")


def folders_of(names: Iterable[str]) -> list[str]:
    """Every folder that leads to one of the files, outer ones first."""
    folders = set()
    for name in names:
        while name := posixpath.dirname(name):
            folders.add(name)
    return sorted(folders)
