"""The options that set up a run, Hadoop's generic ones among them, and the settings that they add up to."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tailrace.cli.configuration import Configuration
from tailrace.cli.parsing import Parser
from tailrace.cli.terminal import Terminal
from tailrace.errors import UsageError
from tailrace.settings import ENGINES, Settings

# Each option's spelling, with its arguments to `add_argument`.
Options = dict[str, dict[str, Any]]

SETTING_OPTIONS: Options = {
    "--engine": {"metavar": "NAME", "help": f"where to run: {' or '.join(ENGINES)}"},
    "-conf": {"metavar": "FILE", "action": "append", "help": "read settings from Hadoop XML, TOML or Spark properties"},
    "-D": {"metavar": "KEY=VALUE", "action": "append", "help": "set one setting; this beats the files"},
    "-fs": {"metavar": "URI", "help": "the file system of paths that name none, such as hdfs://host:8020"},
    "-jt": {"metavar": "HOST:PORT", "help": "run on Spark under this YARN resource manager; or: local"},
    "-files": {"metavar": "PATHS", "action": "append", "help": "side files, which tr.side_file(name) finds"},
    "-archives": {"metavar": "PATHS", "action": "append", "help": "side archives, which are unpacked"},
    "-libjars": {"metavar": "PATHS", "action": "append", "help": "jars for Spark's class path"},
    "--verbose": {"action": "store_true", "help": "show the engine's own log"},
    "--traceback": {"action": "store_true", "help": "show Python's traceback when something fails"},
}

RUN_OPTIONS: Options = {
    "--trap": {"metavar": "PATH", "help": "put bad rows here, wherever the job has no trap of its own"},
    "--only": {"metavar": "FLOW", "action": "append", "help": "run just this flow of a cascade; may be repeated"},
    "--force": {"action": "store_true", "help": "run flows that are up to date, too"},
    "--dry-run": {"action": "store_true", "help": "say which flows would run and why, and run none"},
    "--stats": {"metavar": "FILE", "help": "write the run's statistics as JSON; - is standard output"},
    "--report": {"metavar": "FILE", "help": "write a page of HTML about the run"},
    "--quiet": {"action": "store_true", "help": "show no progress and no closing summary"},
}

PARAMETER_OPTIONS: Options = {
    "--params": {"metavar": "FILE", "help": "take the job's parameters from a TOML or JSON file"},
}


def add_options(parser: Parser, title: str, options: Options) -> None:
    """Offer a group of options. A job's own option of the same name comes first, and hides ours."""
    group = parser.add_argument_group(title)
    for spelling, details in options.items():
        if parser.offers(spelling):
            parser.set_defaults(**{spelling.lstrip("-").replace("-", "_"): None})
        else:
            group.add_argument(spelling, **details)


def settings_from(options: argparse.Namespace, terminal: Terminal) -> Settings:
    settings = configuration_from(options, terminal).settings()
    terminal.keep_secret(settings)
    return settings


def configuration_from(options: argparse.Namespace, terminal: Terminal) -> Configuration:
    """Gather the settings, weakest first: the launcher's, files, `-D`, then options of their own."""
    configuration = Configuration()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        configuration.set("tailrace.engine", "spark", "spark-submit")
    for path in options.conf or ():
        configuration.read(path)
    for definition in options.D or ():
        key, equals, value = definition.partition("=")
        if not equals or not key.strip():
            raise UsageError("-D takes key=value, with no space around the =")
        configuration.set(key.strip(), value, "-D")
    for option, key, value in _option_settings(options):
        configuration.set(key, value, option)
    if options.libjars and configuration.settings().engine != "spark":
        raise UsageError("-libjars needs --engine spark: the local engine runs no Java")
    for warning in configuration.warnings:
        terminal.say(f"warning: {warning}")
    return configuration


def _option_settings(options: argparse.Namespace) -> Iterator[tuple[str, str, str]]:
    if options.fs:
        yield "-fs", "fs.defaultFS", "file:///" if options.fs == "local" else options.fs
    if options.jt:
        yield from (("-jt", key, value) for key, value in _resource_manager(options.jt).items())
    for option, key in (("files", "tailrace.files"), ("archives", "tailrace.archives"), ("libjars", "spark.jars")):
        if paths := getattr(options, option):
            yield f"-{option}", key, _existing(f"-{option}", ",".join(paths))
    if options.engine:
        yield "--engine", "tailrace.engine", options.engine
    if options.verbose:
        yield "--verbose", "tailrace.verbose", "true"
    if getattr(options, "trap", None):
        yield "--trap", "tailrace.trap", options.trap


def _resource_manager(address: str) -> dict[str, str]:
    if address == "local":
        return {"spark.master": "local[*]"}
    if not re.fullmatch(r"[\w.-]+:\d+", address):
        raise UsageError(
            f'-jt takes "local" or the HOST:PORT of a YARN resource manager, not "{address}". '
            "For another kind of cluster, use --engine spark -D spark.master=ADDRESS"
        )
    return {"tailrace.engine": "spark", "spark.master": "yarn", "yarn.resourcemanager.address": address}


def _existing(option: str, paths: str) -> str:
    entries = [entry.strip() for entry in paths.split(",") if entry.strip()]
    for entry in entries:
        path = entry.partition("#")[0]
        if ":/" not in path and not os.path.exists(path):
            raise UsageError(f"{option}: {path} does not exist")
    return ",".join(entry if ":/" in entry else os.path.abspath(entry) for entry in entries)


@contextmanager
def in_effect(settings: Settings) -> Iterator[None]:
    """Make these the settings of everything that is built or run inside."""
    from tailrace.engines.choice import using

    with ExitStack() as stack:
        stack.enter_context(using(settings=settings))
        file_system = settings.get("fs.defaultFS", "file:///")
        if not file_system.startswith("file:"):
            from tailrace.storage.files import using_default_file_system

            if "://" not in file_system:
                raise UsageError(f'the default file system is "{file_system}"; write it as in hdfs://host:8020')
            stack.enter_context(using_default_file_system(file_system))
        yield
