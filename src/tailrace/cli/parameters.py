"""A job's parameters as a command line: the help for them, and their values from words or from a file."""

import argparse
import datetime
import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from tailrace.cli.configuration import parse_file, read_toml
from tailrace.cli.parsing import Parser
from tailrace.errors import UsageError, listing, suggestion
from tailrace.plan.declared import meaning_of
from tailrace.run.job import signature_of
from tailrace.settings import Settings

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED: dict[object, str] = {
    int: "a whole number",
    float: "a number",
    datetime.date: "a date such as 2024-01-31",
    datetime.datetime: "a time such as 2024-01-31T08:00",
}


class Parameter(NamedTuple):
    name: str
    kind: Any  # of one value
    many: bool  # it is a list, or *args
    default: Any
    help: str

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def option(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def label(self) -> str:
        return self.name.upper() if self.required else self.option

    @property
    def choices(self) -> dict[str, object]:
        if typing.get_origin(self.kind) is typing.Literal:
            return {str(choice).lower(): choice for choice in typing.get_args(self.kind)}
        if isinstance(self.kind, type) and issubclass(self.kind, Enum):
            return {member.name.lower(): member for member in self.kind}
        return {}

    def value(self, given: object) -> object:
        """Convert what the command line or a file gave."""
        if given is None or (self.kind is dict and isinstance(given, dict)):
            return given
        if self.many:
            return [self._one(str(item)) for item in (given if isinstance(given, list) else [given])]
        if isinstance(given, list | dict):
            raise UsageError(f"{self.label} takes one value, not a {type(given).__name__}")
        return self._one(str(given))

    def _one(self, text: str) -> object:
        if choices := _TRUTH if self.kind is bool else self.choices:
            if text.lower() not in choices:
                raise UsageError(f'{self.label} is "{text}".{suggestion(text, choices)} Choose from {listing(choices)}')
            return choices[text.lower()]
        try:
            return getattr(self.kind, "fromisoformat", self.kind)(text)
        except (ValueError, TypeError, ArithmeticError) as error:
            expected = _EXPECTED.get(self.kind, f"a {self.kind.__name__}")
            raise UsageError(f'{self.label} is "{text}"; write {expected}') from error


class CommandLine:
    """What a job's function takes. Required parameters are words in order, and any can be given by name."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._signature = signature_of(function)
        self.description, helps = _split_docstring(inspect.getdoc(function) or "")
        self._parameters = {
            name: _parameter(declared, function, helps.get(name, ""))
            for name, declared in self._signature.parameters.items()
            if declared.kind is not declared.VAR_KEYWORD
        }
        self._required = [parameter for parameter in self._parameters.values() if parameter.required]

    @property
    def usage(self) -> str:
        return " ".join(parameter.label + "..." * parameter.many for parameter in self._required)

    def add_to(self, parser: Parser) -> None:
        parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
        width = max((len(parameter.label) for parameter in self._required), default=0)
        lines = [f"{parameter.label:{width}}  {parameter.help}".rstrip() for parameter in self._required]
        parser.add_argument_group("arguments", "\n".join(lines) or None)
        group = parser.add_argument_group("the job's options")
        for parameter in self._parameters.values():
            if not parser.offers(parameter.option):
                group.add_argument(
                    parameter.option, dest=f"job.{parameter.name}", default=argparse.SUPPRESS, **_details(parameter)
                )

    def values(self, options: argparse.Namespace, parser: Parser) -> dict[str, Any]:
        """Every parameter's value. The command line beats the file, which beats the defaults."""
        named = {key.removeprefix("job."): value for key, value in vars(options).items() if key.startswith("job.")}
        given = {**(self._from_file(options.params) if options.params else {}), **named}
        places = [parameter for parameter in self._required if parameter.name not in named]
        if len(options.words) < len(places):
            places = [parameter for parameter in places if parameter.name not in given]
        given |= _share_out(options.words, places, parser)
        if missing := [parameter.label for parameter in self._required if parameter.name not in given]:
            parser.error(f"missing {' and '.join(missing)}")
        return {
            name: parameter.value(given[name]) if name in given else parameter.default
            for name, parameter in self._parameters.items()
        }

    def bind(self, values: Mapping[str, Any]) -> inspect.BoundArguments:
        bound = self._signature.bind_partial()
        bound.arguments.update(values)
        return bound

    def _from_file(self, path: str) -> dict[str, object]:
        import json

        table = parse_file(path, json.loads) if path.lower().endswith(".json") else read_toml(path)
        if not isinstance(table, dict):
            raise UsageError(f"{path} must hold one object, with the parameters' names as its keys")
        given = {key.replace("-", "_"): value for key, value in table.items()}
        for name in given.keys() - (known := self._parameters.keys()):
            raise UsageError(f'{path}: no parameter "{name}".{suggestion(name, known)} Parameters: {listing(known)}')
        return given


def _share_out(words: Sequence[str], places: Sequence[Parameter], parser: Parser) -> dict[str, object]:
    """Give each place a word, and the first that is a list those to spare."""
    left = list(words)
    given: dict[str, object] = {}
    for index, place in enumerate(places[: len(words)]):
        count = max(1, len(left) - len(places[index + 1 :])) if place.many else 1
        given[place.name], left = left[:count] if place.many else left[0], left[count:]
    if left:
        parser.error(f'one argument too many: "{left[0]}". Put quotes round a glob, or a value with spaces')
    return given


def _parameter(declared: inspect.Parameter, function: Callable[..., object], help: str) -> Parameter:
    kind = declared.annotation
    if kind is declared.empty:
        kind = str if declared.default in (None, declared.empty) else type(declared.default)
    try:
        kind = _plain(kind, function)
    except NameError as error:
        raise UsageError(
            f'the type of the job\'s parameter "{declared.name}" is needed to read its value, but {error}. '
            "Import it outside `if TYPE_CHECKING`"
        ) from None
    many = (typing.get_origin(kind) or kind) in (list, tuple, Sequence)
    if many:
        kind = _plain(next(iter(typing.get_args(kind)), str), function)
    if typing.get_origin(kind) is not typing.Literal:
        kind = typing.get_origin(kind) or kind
    return Parameter(declared.name, kind, many or declared.kind is declared.VAR_POSITIONAL, declared.default, help)


def _plain(annotation: Any, function: Callable[..., object]) -> Any:
    """The type that text should become: for a union, `str` if it has it, else its first member."""
    holder = types.SimpleNamespace(__annotations__={"kind": annotation})
    kind = typing.get_type_hints(holder, inspect.unwrap(function).__globals__)["kind"]
    if (meaning := meaning_of(kind)) is not None:
        return _plain(meaning, function)
    if typing.get_origin(kind) is typing.Union:
        members = [_plain(member, function) for member in typing.get_args(kind) if member is not types.NoneType]
        return str if str in members else members[0]
    return str if kind in (Any, object) else kind


def _details(parameter: Parameter) -> dict[str, Any]:
    help = parameter.help
    if not parameter.required and parameter.default not in (None, "", (), []) and parameter.default is not False:
        default = parameter.default.name.lower() if isinstance(parameter.default, Enum) else str(parameter.default)
        help += f" (default: {Settings({parameter.name: default}).shown()[parameter.name]})"
    help = argparse.SUPPRESS if parameter.required else help.strip().replace("%", "%%")
    if parameter.kind is bool and not parameter.many:
        negatable = parameter.default is not False or not parameter.option.startswith("--no-")
        return {"action": argparse.BooleanOptionalAction if negatable else "store_true", "help": help}
    metavar = "|".join(parameter.choices) or parameter.name.upper()
    return {"action": "append" if parameter.many else "store", "metavar": metavar, "help": help}


def _split_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """The prose of a docstring, and what its `Args:` section says of each parameter."""
    section = re.search(r"^Args:\n((?:[ \t]+.*\n?|\n(?=[ \t]))+)", docstring, re.MULTILINE)
    if not section:
        return docstring, {}
    entries = re.findall(r"^\**(\w+)[^:\n]*:(.*(?:\n[ \t].*)*)", inspect.cleandoc("\n" + section[1]), re.MULTILINE)
    prose = docstring[: section.start()] + docstring[section.end() :].lstrip()
    return prose.strip(), {name: " ".join(text.split()) for name, text in entries}
