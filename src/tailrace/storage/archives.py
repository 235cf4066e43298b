"""Zip archives, which sources read as if they were folders."""

import zipfile
from collections.abc import Callable
from functools import lru_cache
from typing import IO

Opener = Callable[[str], IO[bytes]]


def member_sizes(path: str, opener: Opener) -> dict[str, int]:
    _shared.cache_clear()  # a new listing may be of a new archive
    with opener(path) as stream, zipfile.ZipFile(stream) as archive:
        return {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}


def open_member(path: str, modified: int, member: str, opener: Opener) -> IO[bytes]:
    """Open a member, whose checksum is tested when it has been read to its end."""
    try:
        return _shared(path, modified, opener).open(member)
    except (KeyError, RuntimeError) as error:  # gone, encrypted, or packed by a method that Python lacks
        raise zipfile.BadZipFile(str(error)) from error


@lru_cache(maxsize=1)
def _shared(path: str, modified: int, opener: Opener) -> zipfile.ZipFile:
    """Reading the directory again for each member would take time in the square of their number."""
    return zipfile.ZipFile(opener(path))
