"""Zip archives, which sources read as if they were folders."""

from __future__ import annotations

import zipfile
from typing import IO


def member_sizes(archive: IO[bytes]) -> dict[str, int]:
    with zipfile.ZipFile(archive) as opened:
        return {member.filename: member.file_size for member in opened.infolist() if not member.is_dir()}


def open_member(archive: IO[bytes], member: str) -> IO[bytes]:
    """Open a member, whose checksum is tested when it has been read to its end."""
    try:
        return zipfile.ZipFile(archive).open(member)
    except (KeyError, RuntimeError) as error:  # gone, encrypted, or packed by a method that Python lacks
        raise zipfile.BadZipFile(str(error)) from error
