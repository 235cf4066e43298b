"""From what a user names (files, folders, globs, zip archives) to the files to read."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import chain, takewhile
from pathlib import Path

from tailrace.errors import SourceError, suggestion
from tailrace.frozen import frozen
from tailrace.storage.files import (
    File,
    absolute,
    each_at,
    is_in_store,
    is_local,
    local_path,
    locate,
    open_path,
    reading,
)
from tailrace.storage.manifest import UNFINISHED, require_finished
from tailrace.storage.partitions import partition_of

MAX_ALTERNATIVES = 10_000
_MAX_COMMAS_IN_NAME = 8

_PATTERN = re.compile(r"[*?\[{]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


@frozen
class _Entry:
    path: str
    folder: bool
    size: int = 0
    modified: int = 0
    special: bool = False  # a pipe, socket or device
    member: str | None = None  # of the zip archive at `path`

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def split_paths(text: str) -> list[str]:
    """Split at commas, but not at those inside `{a,b}` or in the name of something that exists."""
    pieces = _split_outside_braces(text)
    if len(pieces) == 1 and text == text.strip():
        return pieces
    paths = []
    while pieces:
        longest = min(len(pieces), _MAX_COMMAS_IN_NAME + 1)
        taken = next((count for count in range(longest, 1, -1) if _exists(",".join(pieces[:count]).strip())), 1)
        paths.append(",".join(pieces[:taken]).strip())
        del pieces[:taken]
    return [path for path in paths if path]


def list_files(path: str) -> list[File]:
    """The files under one path or pattern, in order of name.

    A name that exists is never taken for a pattern. Names that start with `.` or `_` are read only if spelled out.
    """
    root = absolute(path)
    with reading(path):
        named = _entry(root)
        listed: set[str] = set()  # these have been found finished
        found = [(named, "")] if named else _expand(root, listed)
        folders = dict.fromkeys(entry.path.rpartition("/")[0] or "/" for entry, _ in found)
        require_finished(root, *(folder for folder in folders if folder not in listed))
        if not found:
            _refuse_missing(path, root)
        # Only the folders that a path leaves open give their files fields.
        spelled_out = len(list(takewhile(lambda name: named or not _PATTERN.search(name), root.split("/"))))
        files: dict[str, File] = {}
        for below in each_at(root, lambda match: list(_walk(*match)), found):
            for file in below:
                name = file.path if file.member is None else f"{file.path}/{file.member}"
                partition = partition_of(name.split("/")[spelled_out:-1])
                files[name] = File(file.path, file.size, file.modified, file.member, partition, path)
    if not files:
        raise SourceError(f"{path} holds no file to read. Names that start with . or _ are passed over")
    return list(files.values())


def _split_outside_braces(text: str) -> list[str]:
    pieces: list[str] = []
    for piece in text.split(","):
        if pieces and pieces[-1].count("{") > pieces[-1].count("}"):
            pieces[-1] += f",{piece}"
        else:
            pieces.append(piece)
    return pieces


def _exists(path: str) -> bool:
    return bool(path) and path.count("://") <= (not is_local(path)) and _entry(absolute(path)) is not None


def _entry(path: str) -> _Entry | None:
    if is_local(path):
        return _local_entry(path, local_path(f"{path}/" if path in ("", "file://") else path))
    from pyarrow.fs import FileType

    system, inner = locate(path)
    info = system.get_file_info(inner)
    return (
        None if info.type == FileType.NotFound else _Entry(path, not info.is_file, info.size or 0, info.mtime_ns or 0)
    )


def _local_entry(path: str, system_path: str) -> _Entry | None:
    try:
        status = os.stat(system_path)
    except PermissionError:
        raise
    except OSError, ValueError:
        return None
    folder = stat.S_ISDIR(status.st_mode)
    return _Entry(path, folder, status.st_size, status.st_mtime_ns, not (folder or stat.S_ISREG(status.st_mode)))


def _children(folder: str) -> list[_Entry]:
    if not is_local(folder):
        return _in_order(folder, _remote_entries(folder, recursive=False))
    _refuse_loop(system_path := folder.removeprefix("file://") or "/")
    children = []
    for child in list(os.scandir(system_path)):
        path = f"{folder}/{child.name}"
        is_folder = child.is_dir(follow_symlinks=False)
        # A link that leads nowhere stays, so that reading it fails.
        children.append(_Entry(path, True) if is_folder else _local_entry(path, child.path) or _Entry(path, False))
    return _in_order(folder, children)


def _children_below(root: str) -> Callable[[str], list[_Entry]]:
    """Lists any folder in a tree. An object store gives a thousand names a request, however deep they lie."""
    if not is_in_store(root):
        return _children
    tree = defaultdict(list)
    for entry in _remote_entries(root, recursive=True):
        tree[entry.path.rpartition("/")[0]].append(entry)
    return lambda folder: _in_order(folder, tree[folder])


def _remote_entries(folder: str, *, recursive: bool) -> list[_Entry]:
    from pyarrow.fs import FileSelector

    system, inner = locate(folder)
    entries = []
    for info in system.get_file_info(FileSelector(inner, recursive=recursive)):
        name = info.path[len(inner) + 1 :] if recursive else info.base_name
        entries.append(_Entry(f"{folder}/{name}", not info.is_file, info.size or 0, info.mtime_ns or 0))
    return entries


def _in_order(folder: str, children: list[_Entry]) -> list[_Entry]:
    """Sort a folder's entries, unless they say that it is unfinished."""
    if any(child.name == UNFINISHED for child in children):
        require_finished(folder)
    return sorted(children, key=lambda child: child.path)


def _refuse_loop(folder: str) -> None:
    if os.path.islink(folder) and any(above.samefile(folder) for above in Path(folder).parents):
        raise SourceError(f"the link {folder} leads back to a folder above it")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def _is_zip(entry: _Entry) -> bool:
    return not entry.folder and entry.path.lower().endswith(".zip")


def _matches(name: str, pattern: str) -> bool:
    visible = not _is_hidden(name) or pattern.startswith((".", "_"))
    return name == pattern or (visible and fnmatchcase(name, pattern))


def _expand(path: str, listed: set[str]) -> list[tuple[_Entry, str]]:
    """What a pattern matches, each with the rest of the pattern if it is a zip archive. It goes level by level."""
    reached = []
    for pattern in _alternatives(path):
        protocol, separator, rest = ("", "", pattern) if pattern.startswith("/") else pattern.partition("://")
        first, *segments = rest.split("/")
        reached.append((_Entry(protocol + separator + first, True), segments))
    while any(segments and not _is_zip(entry) for entry, segments in reached):
        reached = [*chain.from_iterable(each_at(path, lambda pair: _descend(*pair, listed), reached))]
    return [(entry, "/".join(segments)) for entry, segments in reached]


def _alternatives(pattern: str) -> list[str]:
    patterns = [pattern]
    while any(_BRACES.search(each) for each in patterns):
        patterns = [choice for each in patterns for choice in _first_choices(each)]
        if len(patterns) > MAX_ALTERNATIVES:
            raise SourceError(f"the braces in {pattern} stand for more than {MAX_ALTERNATIVES:,} paths")
    return patterns


def _first_choices(pattern: str) -> list[str]:
    braces = _BRACES.search(pattern)
    if not braces:
        return [pattern]
    return [pattern[: braces.start()] + choice + pattern[braces.end() :] for choice in braces[1].split(",")]


def _descend(entry: _Entry, segments: list[str], listed: set[str]) -> list[tuple[_Entry, list[str]]]:
    """What the next segment leads to, each with those that are left."""
    if not segments or _is_zip(entry):
        return [(entry, segments)]
    if not entry.folder:
        return []
    segment, *rest = segments
    if segment == "**":
        folders = [child for child in _children(entry.path) if child.folder and not _is_hidden(child.name)]
        return [(entry, rest), *((folder, segments) for folder in folders)]
    is_pattern = _PATTERN.search(segment)
    if is_pattern and is_in_store(entry.path):  # one request, where looking for the name itself would take two more
        listed.add(entry.path)
    elif named := _entry(f"{entry.path}/{segment}"):
        return [(named, rest)]
    matches = [child for child in _children(entry.path) if _matches(child.name, segment)] if is_pattern else []
    return [(child, rest) for child in [child for child in matches if child.name == segment] or matches]


def _walk(entry: _Entry, members: str = "", children: Callable[[str], list[_Entry]] | None = None) -> Iterator[_Entry]:
    if entry.special:
        raise SourceError(f"{entry.path} is a pipe or a device, which cannot be read twice. Save it to a file first")
    if _is_zip(entry):
        yield from _members(entry, members)
    elif not entry.folder:
        yield entry
    else:
        children = children or _children_below(entry.path)
        for child in children(entry.path):
            if not _is_hidden(child.name):
                yield from _walk(child, children=children)


def _members(archive: _Entry, pattern: str) -> list[_Entry]:
    from tailrace.storage.archives import member_sizes

    with reading(archive.path):
        sizes = member_sizes(archive.path, open_path)
    wanted = pattern.split("/") if pattern else []
    chosen = [name for name in sorted(sizes) if _member_matches(name.split("/"), wanted)]
    if pattern in sizes:
        chosen = [pattern]
    if pattern and not chosen:
        raise SourceError(f'{archive.path} has no member "{pattern}".{suggestion(pattern, sizes)}')
    return [_Entry(archive.path, False, sizes[name], archive.modified, member=name) for name in chosen]


def _member_matches(segments: list[str], wanted: list[str]) -> bool:
    below = segments[len(wanted) :]
    return (
        len(segments) >= len(wanted)
        and all(map(_matches, segments, wanted, strict=False))
        and not any(map(_is_hidden, below))
    )


def _refuse_missing(path: str, root: str) -> None:
    if _PATTERN.search(root):
        raise SourceError(f"no file matches {path}")
    folder, _, name = root.rpartition("/")
    neighbours = os.listdir(folder) if is_local(root) and os.path.isdir(folder) else []
    raise SourceError(f"{path} does not exist.{suggestion(name, neighbours)}".removesuffix("."))
