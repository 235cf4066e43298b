"""Parsing, and the refusal of whatever a parsed query holds that we do not lower."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from sqlglot import TokenType, exp, parser, tokens
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError

from tailrace.errors import PlanError

type Tree = exp.Expr

_EXCERPT = 60
_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM")


class TailraceSql(Dialect):
    """Standard SQL, in which a call stays as it was written: SQLGlot would rename it and reorder its arguments."""

    NULL_ORDERING = "nulls_are_small"
    NUMBERS_CAN_BE_UNDERSCORE_SEPARATED = True

    class Tokenizer(tokens.Tokenizer):
        HEX_STRINGS: ClassVar[Any] = [("x'", "'"), ("X'", "'")]
        IDENTIFIERS: ClassVar[Any] = ['"', "`"]
        KEYWORDS: ClassVar[Any] = {**tokens.Tokenizer.KEYWORDS, "//": TokenType.DIV}

    class Parser(parser.Parser):
        FUNCTIONS: ClassVar[Any] = {}
        FUNCTION_PARSERS: ClassVar[Any] = {name: parser.Parser.FUNCTION_PARSERS[name] for name in _OWN_SYNTAX}


def parse(text: str) -> Tree:
    if not isinstance(text, str):
        raise PlanError(f"SQL is given as text, not as {type(text).__name__}")
    try:
        trees = [tree for tree in TailraceSql().parse(text) if tree and not isinstance(tree, exp.Semicolon)]
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        raise PlanError(_syntax_error(error)) from None
    except SqlglotError:
        raise PlanError(f"the SQL has a quote or a comment that is not closed: {_cut(text)}") from None
    if len(trees) != 1:
        raise PlanError(f"the SQL must hold one statement, not {len(trees)}")
    return trees[0]


def _syntax_error(error: ParseError) -> str:
    place = error.errors[0] if error.errors else {}
    if not place.get("highlight"):
        return f"the SQL cannot be parsed: {error}"
    before = " ".join(place["start_context"].split())[-_EXCERPT:]
    after = f", after: {before}" if before else ""
    return f'the SQL cannot be parsed at "{place["highlight"]}" (line {place["line"]}, column {place["col"]}){after}'


@contextmanager
def shallow() -> Iterator[None]:
    """Parsing and binding recurse, so Python's own limit bounds the nesting."""
    try:
        yield
    except RecursionError:
        raise PlanError("the SQL nests too deeply; split it into several steps") from None


def text_of(tree: Tree) -> str:
    return tree.sql(dialect=TailraceSql, normalize_functions="lower", comments=False)


def excerpt(tree: Tree) -> str:
    return _cut(text_of(tree))


def _cut(text: str) -> str:
    return text if len(text) <= _EXCERPT else text[:_EXCERPT] + "..."


def unsupported(construct: str, tree: Tree | None = None, instead: str = "") -> PlanError:
    where = f": {excerpt(tree)}" if tree else ""
    return PlanError(f"{construct} is not supported{where}{'. ' if instead else ''}{instead}")


def only(tree: Tree, *understood: str) -> None:
    """Refuse a clause or modifier that the caller does not read, so that none is silently dropped."""
    for name, value in tree.args.items():
        if value and name not in understood:
            first = value[0] if isinstance(value, list) else value
            construct = name.strip("_").replace("_", " ").upper()
            raise unsupported(construct, first if isinstance(first, exp.Expr) and text_of(first).strip() else tree)


def unwrapped(tree: Tree) -> Tree:
    while isinstance(tree, exp.Paren):
        tree = tree.this
    return tree


def chained(tree: Tree) -> list[Tree]:
    """The operands of a run of one operator, without recursion: generated SQL can chain thousands."""
    operands, kind = [], type(tree)
    while type(tree) is kind:
        operands.append(tree.args["expression"])
        tree = tree.this
    return [tree, *reversed(operands)]


def whole_number(tree: Tree, what: str) -> int:
    if not (isinstance(tree, exp.Literal) and tree.is_int):
        raise PlanError(f"{what} takes a whole number that is not negative, not {excerpt(tree)}")
    return int(tree.name)
