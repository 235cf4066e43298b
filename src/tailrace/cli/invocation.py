"""One command line that names a job, read into the job, its parameters' values, our options and the settings."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tailrace.cli.finding import AnyJob, find_job
from tailrace.cli.options import PARAMETER_OPTIONS, SETTING_OPTIONS, Options, add_options, settings_from
from tailrace.cli.parameters import CommandLine
from tailrace.cli.parsing import Parser
from tailrace.cli.terminal import Terminal
from tailrace.settings import Settings

if TYPE_CHECKING:
    from tailrace.run.cascade import Cascade
    from tailrace.run.flow import Flow

_JOB_HELP = "JOB is a name from `tailrace jobs`, a Python file, or a module. Add --help after it for its arguments."


class Invocation(NamedTuple):
    job: AnyJob
    command_line: CommandLine
    values: Mapping[str, Any]
    options: argparse.Namespace
    settings: Settings

    def build(self, terminal: Terminal) -> Flow | Cascade:
        from tailrace.report.flows import own_settings

        bound = self.command_line.bind(self.values)
        work: Flow | Cascade = self.job(*bound.args, **bound.kwargs)
        for settings in own_settings(work):
            terminal.keep_secret(settings)
        return work


def read_invocation(
    command: str, own_options: Options, words: Sequence[str], terminal: Terminal, job: AnyJob | None = None
) -> Invocation:
    """Read `[OPTIONS] JOB [OPTIONS] ARGUMENTS`, or just the arguments if the job is already known."""
    # What follows "--" is never an option. argparse loses sight of that when options and arguments are mixed.
    end = words.index("--") if "--" in words else len(words)
    words, plain_words = words[:end], words[end + 1 :]
    program = os.path.basename(sys.argv[0])
    if job is None:
        name, words = _take_job_name(command, own_options, words)
        job, program = find_job(name), f"tailrace {command} {name}"
    command_line = CommandLine(job.function)
    usage = f"{program} [OPTIONS] {command_line.usage}"
    parser = Parser(program, usage, command_line.description)
    command_line.add_to(parser)
    _add_our_options(parser, command, own_options)
    options = parser.read(words)
    options.words = [*options.words, *plain_words]
    settings = settings_from(options, terminal)
    values = command_line.values(options, parser)
    terminal.keep_secret(Settings(values))  # a parameter called `password` is as secret as such a setting
    return Invocation(job, command_line, values, options, settings)


def _take_job_name(command: str, own_options: Options, words: Sequence[str]) -> tuple[str, list[str]]:
    parser = Parser(f"tailrace {command}", f"tailrace {command} JOB [OPTIONS] ARGUMENTS", _JOB_HELP)
    parser.add_argument("job", metavar="JOB", help=argparse.SUPPRESS)
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS).required = False
    _add_our_options(parser, command, own_options)
    found, unknown = parser.parse_known_args(words)
    parser.refuse(unknown)
    position = len(words) - len(found.rest) - 1
    return found.job, [*words[:position], *words[position + 1 :]]


def _add_our_options(parser: Parser, command: str, own_options: Options) -> None:
    add_options(parser, f"options of {command}", own_options | PARAMETER_OPTIONS)
    add_options(parser, "settings", SETTING_OPTIONS)
