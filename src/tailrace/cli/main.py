"""The `tailrace` command. A command's module loads only when it is asked for, so that start-up stays quick."""

from __future__ import annotations

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from tailrace.cli.terminal import Terminal
from tailrace.errors import UsageError, listing, suggestion

if TYPE_CHECKING:
    from tailrace.cli.finding import AnyJob

# Each command's function, as module:name under `cli`, and what it does.
COMMANDS = {
    "run": ("running:run", "Run a job: a bundled one by name, or your own file"),
    "describe": ("viewing:describe", "Show a job's flows, steps and fields, without running it"),
    "explain": ("viewing:explain", "Show the SQL, kernels and Python that an engine would run"),
    "draw": ("viewing:draw", "Draw a job as SVG, PNG, DOT or Mermaid"),
    "jobs": ("tools:jobs", "List the jobs that can be run by name"),
    "settings": ("tools:settings", "Show the settings in effect, with secrets hidden"),
    "peek": ("tools:peek", "Show a data file's fields and first rows"),
    "convert": ("tools:convert", "Copy rows from one format to another"),
    "package": ("tools:package", "Make one archive of a job, for spark-submit"),
}

_HELP = """\
usage: tailrace COMMAND [ARGUMENTS]

Batch dataflow that gives the same rows on DuckDB and on Spark.

commands:
{commands}

For more: tailrace COMMAND --help, or tailrace run JOB --help"""


def main() -> NoReturn:
    _as_process(lambda: command_status(sys.argv[1:]))


def job_main(job: AnyJob, argv: Sequence[str] | None) -> NoReturn:
    from tailrace.cli.running import run

    words = sys.argv[1:] if argv is None else argv
    _as_process(lambda: _status(lambda terminal: run(words, terminal, job), words))


def command_status(words: Sequence[str]) -> int:
    """Carry out a command line. The status is 0 for success, 1 for failure, 2 for wrong usage, 130 if interrupted."""
    return _status(lambda terminal: _dispatch(words, terminal), words)


def _dispatch(words: Sequence[str], terminal: Terminal) -> None:
    overview = _HELP.format(commands="\n".join(f"  {name:10}{what}" for name, (_, what) in COMMANDS.items()))
    if not words:
        raise UsageError(f"no command was given\n\n{overview}")
    name, *rest = words
    if name in ("-h", "--help", "help"):
        print(overview)
    elif name == "--version":
        from importlib.metadata import version

        print("tailrace", version("tailrace"))
    elif name in COMMANDS:
        module, function = COMMANDS[name][0].split(":")
        getattr(import_module(f"tailrace.cli.{module}"), function)(rest, terminal)
    else:
        from tailrace.cli.finding import job_names

        is_job = name.endswith(".py") or name in job_names()
        hint = f' Did you mean "tailrace run {name}"?' if is_job else suggestion(name, COMMANDS)
        raise UsageError(f'no command "{name}".{hint} Commands: {listing(COMMANDS)}')


def _status(command: Callable[[Terminal], None], words: Sequence[str]) -> int:
    terminal = Terminal()
    try:
        command(terminal)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `tailrace peek big.csv | head`
        terminal.discard_output()
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        terminal.complain(error, traceback="--traceback" in words)
        if isinstance(error, KeyboardInterrupt):
            return 128 + signal.SIGINT
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _as_process(status: Callable[[], int]) -> NoReturn:
    import threading
    from contextlib import nullcontext

    from tailrace.cli.quitting import quitting_at_second_signal

    if hears_signals := threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a scheduler's stop cleans up too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell must not fail a run
    # Libraries make a great many objects that live to the end. Searching them for garbage, while they are
    # imported and again at exit, takes a tenth of a small job's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with quitting_at_second_signal() if hears_signals else nullcontext():
        sys.exit(status())
