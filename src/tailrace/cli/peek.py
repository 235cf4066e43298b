"""`tailrace peek`: a file's fields and first rows."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from tailrace.cli.formats import add_reading_options, reading_scheme
from tailrace.errors import UsageError

if TYPE_CHECKING:
    from tailrace.schemes.scheme import Scheme


def peek(path: str, scheme: Scheme | None = None, rows: int = 10) -> None:
    """Print the fields and the first rows of a file, folder or pattern, reading no more than they need."""
    from tailrace.dsl.sources import read
    from tailrace.plan.steps import Step, within

    with within(Step("read")):  # no line of the user's is behind it
        pipe = read(path, scheme)
    width = max(map(len, pipe.fields))
    for name, kind in pipe.fields.items():
        print(f"{name if name.isprintable() else repr(name):{width}}  {kind}")
    if rows:
        print()
        pipe.show(rows)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file, folder or pattern")
    parser.add_argument("-n", "--rows", type=int, default=10, metavar="N", help="how many rows to show (default: 10)")
    add_reading_options(parser)


def execute(options: argparse.Namespace) -> None:
    if options.rows < 0:
        raise UsageError(f"--rows is a whole number from 0, not {options.rows}")
    peek(options.path, reading_scheme(options.path, options), options.rows)
