"""The record of what Tailrace wrote at a path, by which it knows its own outputs and whether they have changed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tailrace.errors import OutputError, SourceError
from tailrace.frozen import frozen
from tailrace.plan.declared import as_fields
from tailrace.plan.types import Fields
from tailrace.storage.files import each_at
from tailrace.storage.place import Kind, Place, Version

FORMAT_VERSION = 1

SUCCESS = "_SUCCESS"  # a folder's manifest
UNFINISHED = "_UNFINISHED"  # the journal of a commit that changes a folder file by file
MANIFESTS = ".tailrace"  # holds the manifests of the single files beside it
STAGING = ".tailrace-staging"

_LONGEST_STEM = 200  # bytes; leaves room for a suffix within the usual 255


@frozen
class Manifest:
    run: str
    files: Mapping[str, Version]  # by path within a folder; a single file's is ""
    layout: str  # fields, format and partitioning: what parts must share to be read together
    partitions: Mapping[str, str]  # the type of each field that folders' names hold
    placeholder: str | None = None  # the part that only gives an empty folder its fields
    fingerprint: Mapping[str, Any] | None = None  # of the flow that wrote it
    traps: tuple[str, ...] = ()  # those that took rows in the same run

    def encode(self, **more: object) -> bytes:
        return encode({**vars(self), **more})

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Manifest | None:
        try:
            files = {name: Version(*version) for name, version in record["files"].items()}
            optional = record["placeholder"], record["fingerprint"], tuple(record["traps"])
            return cls(record["run"], files, record["layout"], record["partitions"], *optional)
        except KeyError, TypeError, AttributeError:
            return None


@frozen
class Existing:
    """What an output's path holds now, beside what its manifest says."""

    kind: Kind
    files: Mapping[str, Version]  # without the manifest, the journal and staging
    manifest: Manifest | None = None
    marked: bool = False  # it has a _SUCCESS, ours or not
    unfinished: bool = False

    @classmethod
    def at(cls, place: Place) -> Existing:
        kind = place.kind()
        if kind == "file" and (version := place.version()):
            return cls(kind, {"": version}, _manifest_of_file(place, version))
        if kind != "folder":
            return cls(kind, {})
        found = place.contents()
        files = {name: found[name] for name in found if name.partition("/")[0] not in (SUCCESS, UNFINISHED, STAGING)}
        return cls(kind, files, Manifest.from_json(decode(place / SUCCESS)), SUCCESS in found, UNFINISHED in found)

    @property
    def visible(self) -> list[str]:
        """The files that a reader would take for data."""
        return sorted(name for name in self.files if not _is_hidden(name))

    @property
    def is_vacant(self) -> bool:
        return self.kind != "special" and not self.visible and not self.marked

    @property
    def foreign(self) -> list[str]:
        """The visible files that Tailrace did not write as they now are."""
        recorded = self.manifest.files if self.manifest else {}
        return [name for name in self.visible if name not in recorded or not recorded[name].describes(self.files[name])]

    @property
    def is_intact(self) -> bool:
        """Whether every file that the manifest lists is still as it was written."""
        if self.manifest is None or self.unfinished:
            return False
        return all(self.files.get(name) == version for name, version in self.manifest.files.items())


def require_finished(*paths: str) -> None:
    """Refuse to read at or below an output whose commit is under way or was cut short."""
    folders: dict[str, tuple[Place, str]] = {}
    for path in paths:
        place = Place.of(path)
        for folder in (place, *place.ancestors()):
            if folder.path in folders:
                break
            folders[folder.path] = folder, path
    each_at(paths[0], lambda pair: _require_no_mark(*pair), list(folders.values()))


def _require_no_mark(folder: Place, path: str) -> None:
    with suppress(OSError):  # a reader need not be allowed into the folders above its input
        if (folder / UNFINISHED).is_file():
            raise SourceError(
                f"{path} is unfinished ({folder.name}/{UNFINISHED} is there): the flow that writes it "
                "is committing now, or was stopped while it did. Run that flow again to repair it"
            )


def partition_fields(path: str) -> Fields | None:
    """The fields of a folder's `field=value` names, with the types that they were written from, if we wrote it."""
    with suppress(OSError, OutputError):  # the rows can be read without it
        if manifest := Manifest.from_json(decode(Place.of(path) / SUCCESS)):
            return as_fields(manifest.partitions)
    return None


def manifest_place(file: Place) -> Place:
    return file.parent / MANIFESTS / f"{stem_for(file.name)}.manifest"


def stem_for(name: str) -> str:
    """An output's name, or a stand-in if a suffix would make it too long for a file system."""
    encoded = name.encode(errors="surrogateescape")
    if len(encoded) <= _LONGEST_STEM:
        return name
    from hashlib import sha256

    return sha256(encoded).hexdigest()


def encode(record: Mapping[str, object]) -> bytes:
    return json.dumps({"tailrace": FORMAT_VERSION, **record}).encode() + b"\n"


def decode(place: Place) -> dict[str, Any]:
    """A record of ours, or an empty one if the file is missing or is somebody else's."""
    try:
        record = json.loads(place.read() or b"{}")
    except ValueError, RecursionError:
        return {}
    if not isinstance(record, dict) or "tailrace" not in record:
        return {}
    if record["tailrace"] != FORMAT_VERSION:
        raise OutputError(
            f"{place.path} has format version {record['tailrace']}, and this Tailrace knows {FORMAT_VERSION}. "
            "Upgrade Tailrace, or remove that output"
        )
    return record


def _manifest_of_file(file: Place, found: Version) -> Manifest | None:
    """A manifest goes in before its file does, so it also holds the previous one: either may apply."""
    record = decode(manifest_place(file))
    latest, previous = Manifest.from_json(record), Manifest.from_json(record.get("previous") or {})
    return previous if previous and previous.files.get("") == found else latest


def _is_hidden(name: str) -> bool:
    return any(piece.startswith(".") or (piece.startswith("_") and "=" not in piece) for piece in name.split("/"))
