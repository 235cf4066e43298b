"""The options with which `peek` and `convert` declare how a file is read."""

from __future__ import annotations

import argparse
import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tailrace.errors import UsageError

if TYPE_CHECKING:
    from tailrace.schemes.scheme import Scheme

FORMATS = ("csv", "tsv", "jsonl", "txt", "parquet", "avro", "seq")

# Each is the scheme's argument of the same name.
_TEXT_OPTIONS = {
    "fields": ("FIELDS", 'names and types, such as "id: int, day: date"'),
    "sep": ("TEXT", r"the separator; \t is a tab"),
    "quote": ("CHARACTER", "the quote, or none"),
    "null": ("TEXT", "the text of a null"),
    "comment": ("TEXT", "skip lines that start with this"),
    "date_format": ("FORMAT", "such as %%d/%%m/%%Y"),
    "decimal": ("MARK", "the decimal mark"),
    "encoding": ("NAME", "such as cp1252 or utf-16"),
}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to read, where the file does not show it")
    group.add_argument("--format", choices=FORMATS, help="by default, the extension says")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    group.add_argument("--skip", type=int, metavar="LINES", help="lines above the header")
    group.add_argument("--strip", action="store_const", const=True, help="drop padding and empty rows")
    for name, (placeholder, meaning) in _TEXT_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", metavar=placeholder, help=meaning)


def reading_scheme(path: str, options: argparse.Namespace) -> Scheme | None:
    """The scheme that the options declare, or None if they leave everything to the files."""
    from tailrace.schemes.registry import scheme_for, scheme_of_files
    from tailrace.storage.listing import list_files, split_paths

    given = {
        name: value
        for name in (*_TEXT_OPTIONS, "header", "skip", "strip")
        if (value := getattr(options, name)) is not None
    }
    if not given and not options.format:
        return None
    name = f"file.{options.format}" if options.format else None
    default = (name and scheme_for(name)) or scheme_of_files(
        [f for each in split_paths(path) for f in list_files(each)]
    )
    for option in given.keys() - inspect.signature(type(default)).parameters.keys():
        raise UsageError(f"--{option.replace('_', '-')} does not apply to {type(default).__name__}; see --format")
    return type(default)(**_as_arguments(given)).for_path(f"file{default.extension}")


def _as_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    from tailrace.plan.declared import as_type
    from tailrace.plan.types import Record

    arguments = dict(given)
    if "sep" in given:
        arguments["sep"] = given["sep"].replace(r"\t", "\t")
    if given.get("quote", "").lower() == "none":
        arguments["quote"] = None
    if ":" in given.get("fields", ""):
        record = as_type(f"record<{given['fields']}>")
        assert isinstance(record, Record)
        arguments["fields"] = record.fields
    elif "fields" in given:
        arguments["fields"] = [name.strip() for name in given["fields"].split(",")]
    return arguments
