"""Settings gathered from files and options, with Hadoop's rules for `final` and `${variables}`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tailrace.errors import UsageError
from tailrace.settings import Settings

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_INCLUDE = "{http://www.w3.org/2001/XInclude}"
_VARIABLE = re.compile(r"\$\{([^${}\s]+)\}")
_FROM_ENVIRONMENT = re.compile(r"env[.:](\w+)(?:(:?-)(.*))?")
_DEEPEST = 20  # of variables within variables, as in Hadoop, and of files within files
_LONGEST_VALUE = 1 << 20


class Property(NamedTuple):
    key: str
    value: str
    final: bool = False


class Configuration:
    """Values by key, each with its origin. A later one wins, but no file overrides what a file made final."""

    def __init__(self) -> None:
        self.origins: dict[str, str] = {}
        self.warnings: list[str] = []
        self._values: dict[str, str] = {}
        self._final: set[str] = set()

    def set(self, key: str, value: str, origin: str) -> None:
        key = "fs.defaultFS" if key == "fs.default.name" else key  # Hadoop still takes the older name
        self._values[key], self.origins[key] = value, origin

    def read(self, path: str) -> None:
        reader = {".xml": _hadoop_xml, ".toml": _toml}.get(os.path.splitext(path)[1].lower(), _properties)
        for key, value, final in reader(path):
            if key not in self._final:
                self.set(key, value, path)
            elif value != self._values.get(key):
                self.warnings.append(f"{path}: {key} is final in {self.origins[key]}, so this value is ignored")
            if final:
                self._final.add(key)

    def settings(self) -> Settings:
        expanded: dict[str, str] = {}
        return Settings({key: self._expand(key, (), expanded) for key in self._values})

    def _expand(self, key: str, within: tuple[str, ...], expanded: dict[str, str]) -> str:
        if key in within:
            raise UsageError(f"a setting refers to itself: {' -> '.join((*within, key))}")
        if len(within) > _DEEPEST:
            raise UsageError(f"the variables in {within[0]} are nested more than {_DEEPEST} deep")

        def value_of(variable: re.Match[str]) -> str:
            if variable[1] in self._values:
                return self._expand(variable[1], (*within, key), expanded)
            return _outside_value(variable)

        if key not in expanded:
            expanded[key] = _VARIABLE.sub(value_of, self._values[key])
            if len(expanded[key]) > _LONGEST_VALUE:
                raise UsageError(f"the setting {key} is longer than {_LONGEST_VALUE} characters")
        return expanded[key]


def _outside_value(variable: re.Match[str]) -> str:
    """The environment's value for a variable that is no setting. As in Hadoop, an unknown one stays as written."""
    if wanted := _FROM_ENVIRONMENT.fullmatch(variable[1]):
        name, operator, default = wanted.groups()
        value = os.environ.get(name)
        if value or (value is not None and operator != ":-"):
            return value
        return default if operator else variable[0]
    if variable[1] == "user.name":
        import getpass

        return getpass.getuser()
    return os.path.expanduser("~") if variable[1] == "user.home" else variable[0]


def parse_file(path: str, parse: Callable[[bytes], Any]) -> Any:
    """Parse a file that the command line names, blaming the file for whatever is wrong."""
    try:
        with open(path, "rb") as file:
            return parse(file.read())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, SyntaxError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error


def read_toml(path: str) -> dict[str, Any]:
    import tomllib

    table: dict[str, Any] = parse_file(path, lambda content: tomllib.loads(content.decode("utf-8-sig")))
    return table


def _hadoop_xml(path: str, depth: int = 0) -> Iterator[Property]:
    from xml.etree import ElementTree

    if depth > _DEEPEST:
        raise UsageError(f"{path} includes itself, or files nested more than {_DEEPEST} deep")
    root = parse_file(path, ElementTree.fromstring)
    if root.tag != "configuration":
        raise UsageError(f"{path} starts with <{root.tag}>, where Hadoop's XML has <configuration>")
    yield from _xml_properties(root, path, depth)


def _xml_properties(parent: Element, path: str, depth: int) -> Iterator[Property]:
    for element in parent:
        if element.tag == "property":
            name, value, final = (element.findtext(part, element.get(part)) for part in ("name", "value", "final"))
            if not name:
                raise UsageError(f"{path} has a <property> with no <name>")
            if value is not None:
                yield Property(name.strip(), value.strip(), (final or "").strip() == "true")
        elif element.tag == f"{_INCLUDE}include":
            included = os.path.join(os.path.dirname(path), element.get("href", ""))
            fallback = element.find(f"{_INCLUDE}fallback")
            if fallback is None or os.path.exists(included):
                yield from _hadoop_xml(included, depth + 1)
            else:
                yield from _xml_properties(fallback, path, depth)
        elif element.tag == "configuration":
            yield from _xml_properties(element, path, depth)


def _toml(path: str) -> Iterator[Property]:
    def flatten(table: Mapping[str, Any], prefix: str) -> Iterator[Property]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from flatten(value, f"{prefix}{key}.")
            else:
                items = value if isinstance(value, list) else [value]
                texts = (str(item).lower() if isinstance(item, bool) else str(item) for item in items)
                yield Property(prefix + key, ",".join(texts))

    return flatten(read_toml(path), "")


def _properties(path: str) -> Iterator[Property]:
    """Java's properties format, which `spark-defaults.conf` is in."""
    text = parse_file(path, lambda content: content.decode("utf-8-sig"))
    if text.lstrip().startswith(("<", "[", "{")):
        raise UsageError(f"{path} is not a properties file; name Hadoop's XML *.xml, and TOML *.toml")
    for entry in re.finditer(r"^[ \t]*+(?![#!])((?:\\.|[^\\\n])+)", re.sub(r"\r\n?", "\n", text), re.M | re.S):
        line = re.sub(r"\\\n[ \t]*", "", entry[1])
        if pair := re.match(r"((?:\\.|[^\\=:\s])+)\s*[=:]?(.*)", line):
            yield Property(_unescape(pair[1]), _unescape(pair[2].strip()))


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[1]:
            return chr(int(escape[1], 16))
        return {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}.get(escape[2], escape[2])

    return re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", character, text)
