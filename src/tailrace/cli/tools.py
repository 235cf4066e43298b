"""The commands that build no job's flows."""

import argparse
from collections.abc import Callable, Sequence
from importlib import import_module

from tailrace.cli.main import COMMANDS
from tailrace.cli.options import SETTING_OPTIONS, add_options, configuration_from, in_effect, settings_from
from tailrace.cli.parsing import Parser
from tailrace.cli.terminal import Terminal
from tailrace.settings import KEYS


def jobs(words: Sequence[str], terminal: Terminal) -> None:
    from tailrace.cli.finding import find_job, job_names

    _parser("jobs").read(words)
    names = job_names()
    for name in names:
        summary = (find_job(name).function.__doc__ or "").strip().partition("\n")[0]
        print(f"{name:{max(map(len, names))}}  {summary}".rstrip())


def settings(words: Sequence[str], terminal: Terminal) -> None:
    parser = _parser("settings")
    parser.epilog = "Tailrace's own keys:\n" + "\n".join(f"  {key:22}{what}" for key, what in KEYS.items())
    add_options(parser, "settings", SETTING_OPTIONS)
    configuration = configuration_from(parser.read(words), terminal)
    given = configuration.settings()
    defaults = {
        "tailrace.engine": given.engine,
        "tailrace.memory": f"{given.memory >> 20}MB",
        "tailrace.threads": str(given.threads),
        "tailrace.scratch": given.scratch,
        "tailrace.checks": given.checks,
    }
    lines = {key: f"{key}={value}" for key, value in sorted((defaults | given.shown()).items())}
    width = min(60, max(map(len, lines.values())))
    for key, line in lines.items():
        print(f"{line:{width}}  # {configuration.origins.get(key, 'default')}")


def _from_module(name: str) -> Callable[[Sequence[str], Terminal], None]:
    """A command whose module has `configure(parser)` and `execute(options)`."""

    def command(words: Sequence[str], terminal: Terminal) -> None:
        module = import_module(f"tailrace.cli.{name}")
        parser = _parser(name)
        module.configure(parser)
        add_options(parser, "settings", SETTING_OPTIONS)
        options: argparse.Namespace = parser.read(words)
        with in_effect(settings_from(options, terminal)):
            module.execute(options)

    return command


peek, convert, package = map(_from_module, ("peek", "convert", "package"))


def _parser(command: str) -> Parser:
    return Parser(f"tailrace {command}", description=f"{COMMANDS[command][1]}.")
