"""`.str` and `.bytes`."""

import re
from typing import Literal

from tailrace.dsl.expr import Expr, apply, derive, refuse, when
from tailrace.dsl.namespaces.namespace import Namespace
from tailrace.frozen import frozen
from tailrace.plan import functions
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression
from tailrace.plan.regex.syntax import parse

type Regex = str | re.Pattern[str]
type Encoding = Literal["hex", "base64"]

_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


@frozen(eq=False)
class TextMethods(Namespace):
    """Positions and lengths count code points, from 0. Regexes and time formats are written as in Python."""

    _text: Expr

    def len(self) -> Expr:
        """The number of characters."""
        return apply("length", self._text)

    def lower(self) -> Expr:
        """In small letters."""
        return apply("lower", self._text)

    def upper(self) -> Expr:
        """In capitals."""
        return apply("upper", self._text)

    def strip(self, characters: str | None = None) -> Expr:
        """Remove these characters, by default whitespace, from both ends."""
        return apply("strip", self._text, options=(characters,))

    def lstrip(self, characters: str | None = None) -> Expr:
        """Remove these characters, by default whitespace, from the start."""
        return apply("lstrip", self._text, options=(characters,))

    def rstrip(self, characters: str | None = None) -> Expr:
        """Remove these characters, by default whitespace, from the end."""
        return apply("rstrip", self._text, options=(characters,))

    def strip_prefix(self, prefix: str | Expr) -> Expr:
        """Remove `prefix` if the text starts with it."""
        return when(self.starts_with(prefix), self.slice(apply("length", prefix))).otherwise(self._text)

    def strip_suffix(self, suffix: str | Expr) -> Expr:
        """Remove `suffix` if the text ends with it."""
        kept = apply("left", self._text, self.len() - apply("length", suffix), strict=False)
        return when(self.ends_with(suffix), kept).otherwise(self._text)

    def slice(self, start: int | Expr, length: int | Expr | None = None) -> Expr:
        """The characters from `start`, which counts from the end if it is negative."""
        return apply("slice", self._text, start, *([] if length is None else [length]))

    def head(self, length: int | Expr) -> Expr:
        """The first characters."""
        return apply("left", self._text, length)

    def tail(self, length: int | Expr) -> Expr:
        """The last characters."""
        return apply("right", self._text, length)

    def find(self, text: str | Expr) -> Expr:
        """Where plain `text` first starts; -1 if it is absent."""
        return apply("find", self._text, text)

    def starts_with(self, text: str | Expr) -> Expr:
        """Whether it starts with this plain text."""
        return apply("starts_with", self._text, text)

    def ends_with(self, text: str | Expr) -> Expr:
        """Whether it ends with this plain text."""
        return apply("ends_with", self._text, text)

    def like(self, pattern: str, escape: str | None = None) -> Expr:
        """SQL's LIKE: `%` is any text and `_` any character."""
        return apply("like", self._text, options=(pattern, escape))

    def pad_start(self, width: int | Expr, fill: str = " ") -> Expr:
        """Lengthen to `width` at the start. Longer text is kept whole."""
        return apply("pad_start", self._text, width, options=(fill,))

    def pad_end(self, width: int | Expr, fill: str = " ") -> Expr:
        """Lengthen to `width` at the end. Longer text is kept whole."""
        return apply("pad_end", self._text, width, options=(fill,))

    def zfill(self, width: int | Expr) -> Expr:
        """Lengthen to `width` with zeros, which go after a sign."""
        signed = self.head(1) + self.slice(1).str.pad_start(width - 1, "0")
        return when(self.head(1).is_in(["+", "-"]), signed).otherwise(self.pad_start(width, "0"))

    def repeat(self, count: int | Expr) -> Expr:
        """The text `count` times over."""
        return apply("repeat", self._text, count)

    def reverse(self) -> Expr:
        """Last character first."""
        return apply("reverse", self._text)

    def contains(self, regex: Regex | Expr, literal: bool = False) -> Expr:
        """Whether the regex matches anywhere. With `literal`, it is plain text, and may be an expression."""
        if literal:
            return apply("contains_text", self._text, regex)
        return apply("contains_regex", self._text, options=(regex_text(regex),))

    def fullmatch(self, regex: Regex) -> Expr:
        """Whether the regex matches the whole text."""
        return apply("full_match", self._text, options=(regex_text(regex),))

    def extract(self, regex: Regex, group: int | str | None = None, strict: bool = True) -> Expr:
        """A group of the first match: by default the first, or the whole match if the regex has none.

        Text that does not match fails the row, or gives null if not `strict`.
        """
        source = regex_text(regex)

        def build(text: Expression) -> Expression:
            chosen = min(1, parse(source).groups) if group is None else group
            found = functions.call("extract", text, options=(source, chosen))
            return found if strict else functions.lenient(found)

        return derive(build, self._text)

    def groups(self, regex: Regex, strict: bool = True) -> Expr:
        """A list of the first match's groups. Text that does not match fails the row, or gives null if not `strict`."""
        return apply("groups", self._text, options=(regex_text(regex),), strict=strict)

    def extract_all(self, regex: Regex) -> Expr:
        """A list of every whole match."""
        return apply("extract_all", self._text, options=(regex_text(regex),))

    def count_matches(self, regex: Regex) -> Expr:
        """The number of matches."""
        return self.extract_all(regex).list.len()

    def replace(self, regex: Regex | Expr, replacement: str | Expr, all: bool = True, literal: bool = False) -> Expr:
        r"""Replace every match, or just the first. `\1` and `\g<name>` stand for groups.

        With `literal` both are plain text, and may be expressions if `all` are replaced.
        """
        if literal and all:
            return apply("replace_text", self._text, regex, replacement)
        if not isinstance(replacement, str):
            refuse("replace", "the replacement must be text that is known when the pipe is built")
        source = re.escape(regex_text(regex)) if literal else regex_text(regex)
        template = replacement.replace("\\", "\\\\") if literal else replacement
        return apply("replace_regex", self._text, options=(source, template, all))

    def split(self, regex: Regex, limit: int | None = None, literal: bool = False) -> Expr:
        """A list of the pieces between matches. With a `limit` on their number, the last keeps the remainder."""
        source = re.escape(regex_text(regex)) if literal else regex_text(regex)
        return apply("split", self._text, options=(source, limit))

    def to_date(self, format: str | None = None, strict: bool = True) -> Expr:
        """Read a date in a `strptime` format, by default ISO 8601. Other text fails the row, or gives null."""
        return self._to_time(t.DATE, format, strict)

    def to_datetime(self, format: str | None = None, strict: bool = True) -> Expr:
        """Read a timestamp as `to_date` reads a date. A format with `%z` gives an instant."""
        return self._to_time(t.TIMESTAMP, format, strict)

    def decode(self, encoding: Encoding, strict: bool = True) -> Expr:
        """The bytes that the text spells in "hex" or "base64"."""
        return apply(f"from_{_known(encoding)}", self._text, strict=strict)

    def _to_time(self, kind: t.Type, format: str | None, strict: bool) -> Expr:
        if format is None:
            return self._text.cast(kind, strict)
        return apply("parse_time", self._text, options=(format, kind), strict=strict)


@frozen(eq=False)
class BytesMethods(Namespace):
    """Bytes become text, and text bytes, with `cast`, as UTF-8."""

    _bytes: Expr

    def len(self) -> Expr:
        """The number of bytes."""
        return apply("byte_length", self._bytes)

    def encode(self, encoding: Encoding) -> Expr:
        """The bytes as text, in "hex" or "base64"."""
        return apply(f"to_{_known(encoding)}", self._bytes)


def regex_text(regex: object) -> str:
    """A regex as text. The flags of a compiled one are written into it."""
    if isinstance(regex, re.Pattern) and isinstance(regex.pattern, str):
        letters = "".join(letter for letter, flag in _FLAGS.items() if regex.flags & flag)
        return f"(?{letters}){regex.pattern}" if letters else regex.pattern
    if not isinstance(regex, str):
        refuse("regex", "a regex must be text that is known when the pipe is built. For a field, pass literal=True")
    return regex


def _known(encoding: str) -> str:
    if encoding not in ("hex", "base64"):
        refuse("encoding", f'use "hex" or "base64", not {encoding!r}. For UTF-8, use .cast(bytes) or .cast(str)')
    return encoding
