"""From what a user names (files, folders, globs, zip archives) to the files to read."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain, takewhile

from tailrace.errors import SourceError, suggestion
from tailrace.storage.files import File, absolute, each_at, is_local, open_path, reading
from tailrace.storage.manifest import require_finished
from tailrace.storage.partitions import partition_of
from tailrace.storage.tree import Entry, Tree, entry_at

MAX_ALTERNATIVES = 10_000
_MAX_COMMAS_IN_NAME = 8
_FEW_FOLDERS = 24  # these are listed one by one, as the folder that holds them may be far larger

_PATTERN = re.compile(r"[*?\[{]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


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
    with reading(path, doubt=""):
        named = entry_at(root)
        tree = Tree()
        found = [(named, "")] if named else _expand(root, tree)
        folders = (tree.first_unseen(entry.path.rpartition("/")[0] or "/") for entry, _ in found)
        require_finished(root, *dict.fromkeys(folders))
        if not found:
            _refuse_missing(path, root)
        # Only the folders that a path leaves open give their files fields.
        spelled_out = len(list(takewhile(lambda name: named or not _PATTERN.search(name), root.split("/"))))
        files: dict[str, File] = {}
        for below in each_at(root, lambda match: list(_walk(tree, *match)), found):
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
    return bool(path) and path.count("://") <= (not is_local(path)) and entry_at(absolute(path)) is not None


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def _is_zip(entry: Entry) -> bool:
    return not entry.folder and entry.path.lower().endswith(".zip")


def _matches(name: str, pattern: str) -> bool:
    visible = not _is_hidden(name) or pattern.startswith((".", "_"))
    return name == pattern or (visible and fnmatchcase(name, pattern))


def _expand(path: str, tree: Tree) -> list[tuple[Entry, str]]:
    """What a pattern matches, each with the rest of the pattern if it is a zip archive. It goes level by level."""
    reached = []
    for pattern in _alternatives(path):
        protocol, separator, rest = ("", "", pattern) if pattern.startswith("/") else pattern.partition("://")
        first, *segments = rest.split("/")
        reached.append((Entry(protocol + separator + first, True), segments))
    while any(segments and not _is_zip(entry) for entry, segments in reached):
        reached = [*chain.from_iterable(each_at(path, lambda pair: _descend(*pair, tree), reached))]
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


def _descend(entry: Entry, segments: list[str], tree: Tree) -> list[tuple[Entry, list[str]]]:
    """What the next segment leads to, each with those that are left."""
    if not segments or _is_zip(entry):
        return [(entry, segments)]
    if not entry.folder:
        return []
    segment, *rest = segments
    if segment == "**":
        tree.take_whole(entry.path)
        folders = [child for child in tree.children(entry.path) if child.folder and not _is_hidden(child.name)]
        return [(entry, rest), *((folder, segments) for folder in folders)]
    if named := tree.child(entry.path, segment):
        return [(named, rest)]
    children = tree.children(entry.path) if _PATTERN.search(segment) else []
    matches = [child for child in children if _matches(child.name, segment)]
    if sum(child.folder for child in matches) > max(len(children) // 2, _FEW_FOLDERS):
        tree.take_whole(entry.path)
    return [(child, rest) for child in matches]


def _walk(tree: Tree, entry: Entry, members: str = "") -> Iterator[Entry]:
    if entry.special:
        raise SourceError(f"{entry.path} is a pipe or a device, which cannot be read twice. Save it to a file first")
    if _is_zip(entry):
        yield from _members(entry, members)
    elif not entry.folder:
        yield entry
    else:
        tree.take_whole(entry.path)
        for child in tree.children(entry.path):
            if not _is_hidden(child.name):
                yield from _walk(tree, child)


def _members(archive: Entry, pattern: str) -> list[Entry]:
    from tailrace.storage.archives import member_sizes

    with reading(archive.path):
        sizes = member_sizes(archive.path, open_path)
    wanted = pattern.split("/") if pattern else []
    chosen = [name for name in sorted(sizes) if _member_matches(name.split("/"), wanted)]
    if pattern in sizes:
        chosen = [pattern]
    if pattern and not chosen:
        raise SourceError(f'{archive.path} has no member "{pattern}".{suggestion(pattern, sizes)}')
    return [Entry(archive.path, False, sizes[name], archive.modified, member=name) for name in chosen]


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
