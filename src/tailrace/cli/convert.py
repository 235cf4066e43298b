"""`tailrace convert`: the same rows in another format."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from tailrace.cli.formats import FORMATS, add_reading_options, reading_scheme
from tailrace.errors import UsageError

if TYPE_CHECKING:
    from tailrace.run.statistics import Statistics
    from tailrace.schemes.scheme import Scheme


def convert(
    input: str,
    output: str,
    scheme: Scheme | None = None,
    *,
    to: Scheme | None = None,
    trap: str | None = None,
    mode: Literal["replace", "keep", "append", "partitions"] | None = None,
    partition_by: Sequence[str] = (),
) -> Statistics:
    """Copy every row of `input` to `output`. Without `scheme` and `to`, the extensions pick the formats."""
    from tailrace.dsl.sources import read
    from tailrace.plan.steps import Step, within
    from tailrace.run.flow import Flow

    with within(Step("read")):  # no line of the user's is behind these steps
        rows = read(input, scheme, trap)
    with within(Step("write")):
        sink = rows.write(output, to, mode, partition_by)
        flow = Flow(f"Convert {input} to {output}", sink)
    return flow.run()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="a file, folder or pattern")
    parser.add_argument("output", metavar="OUT", help="a file whose extension names its format, or a folder")
    parser.add_argument("--to", choices=FORMATS, help="the format to write (default for a folder: parquet)")
    parser.add_argument("--trap", metavar="PATH", help="put lines that cannot be read in this JSON lines file")
    parser.add_argument("--mode", choices=("replace", "keep", "append", "partitions"), help="if OUT exists")
    parser.add_argument(
        "--partition-by", action="append", default=[], metavar="FIELD", help="write field=value folders"
    )
    add_reading_options(parser)


def execute(options: argparse.Namespace) -> None:
    from tailrace.schemes.registry import scheme_for
    from tailrace.storage.compression import format_extension

    if not options.to and not scheme_for(options.output) and format_extension(options.output):
        raise UsageError(f"cannot tell the format of {options.output}. Give --to, or end it with / for a folder")
    statistics = convert(
        options.input,
        options.output,
        reading_scheme(options.input, options),
        to=scheme_for(f"file.{options.to}"),
        trap=options.trap,
        mode=options.mode,
        partition_by=options.partition_by,
    )
    print(statistics.summary())
