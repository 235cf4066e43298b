"""Folders named `field=value`, escaped as Hive and Spark do it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

type Partition = tuple[tuple[str, str | None], ...]

NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"

# A leading dot would hide the folder, and text that spells the null marker must not be read as null.
_UNSAFE = re.compile(rf"""[\x00-\x1f\x7f"#%'*,/:<=>?\[\\\]^{{|}}]|\A\.|\A_(?={NULL_VALUE[1:]}\Z)""")


def folder_name(field: str, value: str | None) -> str:
    """The name of the folder for rows whose `field`, written as text, is `value`."""
    return f"{_escape(field)}={NULL_VALUE if value is None else _escape(value)}"


def partition_of(folders: Iterable[str]) -> Partition:
    """The fields and values that a run of nested folders names. Other folders add nothing."""
    pieces = (folder.partition("=") for folder in folders)
    return tuple(
        (unquote(field), None if value == NULL_VALUE else unquote(value, errors="backslashreplace"))
        for field, equals, value in pieces
        if field and equals
    )


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", text)
