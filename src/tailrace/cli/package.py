"""`tailrace package`: one archive of a job, its own modules and Tailrace."""

import argparse
import shlex
import sys
import zipfile
from pathlib import Path

from tailrace.cli.finding import find_job
from tailrace.engines.spark.modules import own_sources, tailrace_sources, zipped
from tailrace.errors import OutputError, UsageError

_LAUNCHER = """\
# Made by `tailrace package`.
from tailrace.cli.finding import find_job

find_job({job!r}).main()
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", help="the job's file, as FILE.py, or FILE.py:NAME to pick one job of several")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="ARCHIVE",
        help="by default the file's name with .zip; under a name that ends in .py, spark-submit takes it alone",
    )


def execute(options: argparse.Namespace) -> None:
    package(options.job, options.output)


def package(job: str, output: Path | None = None) -> None:
    """Write the archive, and print how to submit it."""
    place, _, name = job.rpartition(":") if ".py:" in job else (job, "", "")
    script = Path(place)
    if script.suffix != ".py":
        raise UsageError(f'"{job}" is not a Python file. Give the file that holds the job, as in job.py')
    found = find_job(job)
    module = script.stem.replace(".", "_")
    sources = own_sources([place], sys.path) | {f"{module}.py": script.read_bytes()}
    launcher = _LAUNCHER.format(job=f"{module}:{name or found.name}")
    archive = output or Path(f"{script.stem}.zip")
    _write(archive, zipped({**tailrace_sources(), **sources, "__main__.py": launcher.encode()}))

    submitted = [str(archive)] if archive.suffix == ".py" else ["--py-files", str(archive), place]
    print(f"Wrote {archive}, with Tailrace and {', '.join(sorted(sources))}")
    print(f"Submit it with: spark-submit {shlex.join(submitted)} ARGUMENTS")


def _write(archive: Path, content: bytes) -> None:
    if archive.exists() and not _is_package(archive):
        raise OutputError(f"{archive} exists, and `tailrace package` did not write it. Name another with --output")
    try:
        archive.parent.mkdir(parents=True, exist_ok=True)
        draft = archive.with_name(f".{archive.name}.draft")
        draft.write_bytes(content)
        draft.replace(archive)
    except OSError as error:
        raise OutputError(f"cannot write {archive}: {error.strerror}") from error


def _is_package(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return {"__main__.py", "tailrace/__init__.py"} <= set(archive.namelist())
