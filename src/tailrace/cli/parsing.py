"""The argument parser, which words its errors as the rest of Tailrace does."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from tailrace.errors import UsageError, suggestion


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, usage: str | None = None, description: str | None = None) -> None:
        usage = usage and usage.replace("%", "%%")
        super().__init__(prog, usage, description, formatter_class=_Layout, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee: {self.prog} --help")

    def offers(self, option: str) -> bool:
        return option in self._option_string_actions

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        """Parse arguments with options anywhere among them."""
        options, unknown = self.parse_known_intermixed_args(words)
        self.refuse(unknown)
        return options

    def refuse(self, unknown: Sequence[str]) -> None:
        if unknown and unknown[0].startswith("-"):
            name = unknown[0].partition("=")[0]
            self.error(f'no option "{name}".{suggestion(name, self._option_string_actions)}')
        if unknown:
            self.error(f'one argument too many: "{unknown[0]}"')


class _Layout(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=32)
