"""Binds SQL expressions to the functions of our table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from tailrace.dsl.sql import constants, functions, subqueries
from tailrace.dsl.sql.bound import Block, GroupingMark, Order, found
from tailrace.dsl.sql.calls import bind_call
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.logic import conjuncts
from tailrace.dsl.sql.scope import Entry, Scope, find, spelled
from tailrace.dsl.sql.syntax import Tree, chained, excerpt, only, unsupported, unwrapped
from tailrace.dsl.windows import InWindow
from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Expression, WindowCall, column
from tailrace.plan.functions import all_of, any_of, call, cast, literal
from tailrace.plan.functions.windows import Over
from tailrace.plan.types import Fields, MissingField

_COMPARISONS: dict[type, str] = {exp.EQ: "eq", exp.NEQ: "ne", exp.LT: "lt", exp.LTE: "le", exp.GT: "gt", exp.GTE: "ge"}
_OPERATORS: dict[type, str] = {
    exp.Add: "add",
    exp.Sub: "subtract",
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.IntDiv: "quotient",
    exp.Mod: "remainder",
    exp.BitwiseAnd: "bit_and",
    exp.BitwiseOr: "bit_or",
    exp.DPipe: "concat",
    exp.NullSafeEQ: "eq_missing",
}
_PLACED = {AggregateCall: "an aggregate", WindowCall: "a window function", GroupingMark: "GROUPING"}


class _Explained(PlanError):
    """An error that already quotes the SQL at fault."""


@frozen
class Subqueries:
    layout: Layout
    bind: Callable[[Tree, Scope], Block]


def bind_text(tree: Tree, fields: Fields) -> Expression:
    """Bind an expression that stands alone, outside any query."""
    scope = Scope([Entry(None, name, column(name, kind)) for name, kind in fields.items()])
    return Binder(scope, over=fields.over if isinstance(fields, InWindow) else None).value(tree)


def require_row_value(value: Expression, clause: str, allowed: tuple[type, ...] = ()) -> Expression:
    for kind, words in _PLACED.items():
        if kind not in allowed and found(kind, value):
            raise PlanError(f"{clause} cannot hold {words}")
    return value


@dataclass
class Binder:
    scope: Scope
    query: Subqueries | None = None
    aliases: list[Entry] = field(default_factory=list)  # of the select list, for names that no field has
    windows: dict[str, Tree] = field(default_factory=dict)
    over: Over | None = None  # the window of `tr.expr(...).over(...)`

    def within(self, scope: Scope) -> Binder:
        return Binder(scope, self.query)

    def shared(self, value: Expression) -> Expression:
        return self.query.layout.shared(value) if self.query else value

    def value(self, tree: Tree) -> Expression:
        return self.shared(self.bind(tree))

    def row_value(self, tree: Tree, clause: str) -> Expression:
        return require_row_value(self.value(tree), clause)

    def conditions(self, tree: Tree, clause: str, allowed: tuple[type, ...] = ()) -> list[Expression]:
        value = require_row_value(self.bind(tree), clause, allowed)
        if value.type not in (t.BOOL, t.NULL):
            raise PlanError(f"{clause} must be true or false, and {excerpt(tree)} is {value.type}")
        return [self.shared(condition) for condition in conjuncts(cast(value, t.BOOL))]

    def sort_keys(self, term: Tree, value: Expression) -> Order:
        """Nulls are the smallest value, so NULLS LAST in an ascending order takes a key of its own."""
        only(term, "this", "desc", "nulls_first")
        descending, nulls_first = bool(term.args.get("desc")), bool(term.args.get("nulls_first"))
        placing = ((self.shared(call("is_null", value)), nulls_first),) if nulls_first == descending else ()
        return (*placing, (value, descending))

    def order(self, order: Tree | None) -> Order:
        return (
            tuple(key for term in order.expressions for key in self.sort_keys(term, self.bind(term.this)))
            if order
            else ()
        )

    def bind(self, tree: Tree) -> Expression:
        try:
            return self._operator(tree) or self._predicate(tree) or self._term(tree)
        except PlanError as error:
            if type(error) is not PlanError or excerpt(tree) in str(error):
                raise
            raise _Explained(f"in {excerpt(tree)}: {str(error).replace('with .cast()', 'with CAST')}") from None

    def _operator(self, tree: Tree) -> Expression | None:
        if isinstance(tree, exp.And | exp.Or):
            return (all_of if isinstance(tree, exp.And) else any_of)([self.bind(each) for each in chained(tree)])
        if type(tree) in _COMPARISONS:
            return self._comparison(_COMPARISONS[type(tree)], tree.this, tree.args["expression"])
        if type(tree) not in _OPERATORS:
            return None
        name = _OPERATORS[type(tree)]
        first, *others = chained(tree)
        if name == "add" and isinstance(first, exp.Interval):
            first, others[0] = others[0], first
        value = self.bind(first)
        for other in others:
            if name in ("add", "subtract") and isinstance(interval := unwrapped(other), exp.Interval):
                value = functions.shifted(value, constants.interval(interval, self.bind), back=name == "subtract")
            else:
                value = functions.operate(name, value, self.bind(other))
        return value

    def _comparison(self, name: str, left: Tree, right: Tree) -> Expression:
        if isinstance(right, exp.Any | exp.All):
            quantify = subqueries.for_any if isinstance(right, exp.Any) else subqueries.for_all
            return quantify(*self._subquery(right.this), name, self.bind(left))
        if isinstance(left, exp.Tuple) and name in ("eq", "ne"):
            equal = self._rows_equal(left, right)
            return equal if name == "eq" else call("not", equal)
        return call(name, self.bind(left), self.bind(right))

    def _rows_equal(self, left: Tree, right: Tree) -> Expression:
        if not isinstance(right, exp.Tuple) or len(left.expressions) != len(right.expressions):
            raise PlanError(f"a row of {len(left.expressions)} values can be compared only with another")
        pairs = zip(left.expressions, right.expressions, strict=True)
        return all_of([call("eq", self.bind(first), self.bind(second)) for first, second in pairs])

    def _predicate(self, tree: Tree) -> Expression | None:
        match tree:
            case exp.Not():
                return call("not", self.bind(tree.this))
            case exp.Is():
                only(tree, "this", "expression")
                if isinstance(tree.expression, exp.Null):
                    return call("is_null", self.bind(tree.this))
                return call("eq_missing", self.bind(tree.this), self.bind(tree.expression))
            case exp.NullSafeNEQ():
                return call("not", call("eq_missing", self.bind(tree.this), self.bind(tree.expression)))
            case exp.Between():
                only(tree, "this", "low", "high")
                value, low, high = (self.bind(tree.args[name]) for name in ("this", "low", "high"))
                return call("and", call("ge", value, low), call("le", value, high))
            case exp.In():
                return self._in(tree)
            case exp.Exists():
                return subqueries.matches(*self._subquery(tree.this))
            case exp.Like() | exp.ILike():
                return self._like(tree, None)
            case exp.Escape(this=exp.Like() | exp.ILike()):
                return self._like(tree.this, tree.expression.name)
            case exp.RegexpLike():
                return functions.apply("regexp_matches", [self.bind(tree.this), self.bind(tree.expression)])
        return None

    def _in(self, tree: exp.In) -> Expression:
        only(tree, "this", "expressions", "query")
        query, is_row = tree.args.get("query"), isinstance(tree.this, exp.Tuple)
        if query and is_row:
            if not _only_truth_matters(tree):
                raise unsupported("a row IN a subquery, other than as a plain condition of WHERE,", tree, "Use EXISTS")
            return subqueries.matches(*self._subquery(query), [self.bind(each) for each in tree.this.expressions])
        if query:
            return subqueries.for_any(*self._subquery(query), "eq", self.bind(tree.this))
        if is_row:
            return any_of([self._rows_equal(tree.this, row) for row in tree.expressions] or [literal(False)])
        return call("is_in", self.bind(tree.this), *map(self.bind, tree.expressions))

    def _like(self, tree: Tree, escape: str | None) -> Expression:
        text, pattern = self.bind(tree.this), constants.text(self.bind(tree.args["expression"]), "a LIKE pattern")
        if isinstance(tree, exp.ILike):
            # Letter by letter, as `lower` does: Python alone would treat a final sigma apart.
            text, pattern = call("lower", text), "".join(letter.lower()[0] for letter in pattern)
            escape = escape and escape.lower()
        matches = call("like", text, options=(pattern, escape))
        return call("not", matches) if tree.args.get("negate") else matches

    def _term(self, tree: Tree) -> Expression:
        match tree:
            case exp.Paren():
                return self.bind(tree.this)
            case exp.Column() if not isinstance(tree.this, exp.Star):
                only(tree, "this", "table", "db", "catalog")
                return self._named(tree)
            case exp.Dot(expression=exp.Identifier()):
                return _members(self.bind(tree.this), [tree.expression.name])
            case exp.Bracket(expressions=[index]) if not isinstance(index, exp.Slice):
                return functions.element(self.bind(tree.this), self.bind(index))
            case exp.Literal() | exp.Boolean() | exp.Null() | exp.HexString() | exp.Neg(this=exp.Literal()):
                return constants.constant(tree)
            case exp.Neg():
                return call("negate", self.bind(tree.this))
            case exp.Cast():
                only(tree, "this", "to", "safe")
                return cast(self.bind(tree.this), constants.type_of(tree.to), strict=not isinstance(tree, exp.TryCast))
            case exp.Case():
                return self._case(tree.this, tree.args["ifs"], tree.args.get("default"))
            case exp.If():
                return self._case(None, [tree], tree.args.get("false"))
            case exp.Subquery():
                return subqueries.scalar(*self._subquery(tree))
        return bind_call(self, tree)

    def _case(self, subject: Tree | None, branches: Sequence[Tree], default: Tree | None) -> Expression:
        value = self.bind(subject) if subject else None
        arguments = []
        for branch in branches:
            test = self.bind(branch.this)
            arguments += [call("eq", value, test) if value else test, self.bind(branch.args["true"])]
        return call("when", *arguments, self.bind(default) if default else literal(None))

    def _named(self, tree: exp.Column) -> Expression:
        path = [part.name for part in tree.parts]
        if resolved := self.scope.find(path):
            return _members(*resolved)
        if alias := find(path[0], self.aliases):
            return _members(alias.value, path[1:])
        if len(path) == 1 and tree.this.quoted:
            raise _Explained(f"{self.scope.missing(path)}. If it is text, write it in single quotes: '{path[0]}'")
        raise self.scope.missing(path)

    def _subquery(self, tree: Tree) -> tuple[Layout, Block]:
        if self.query is None:
            raise unsupported("a subquery in an expression string", tree, "Use tr.sql")
        if not isinstance(unwrapped(tree), exp.Query):
            raise unsupported("ANY or ALL of anything but a subquery", tree)
        return self.query.layout, self.query.bind(tree, self.scope)


def _members(value: Expression, names: Sequence[str]) -> Expression:
    for name in names:
        if isinstance(value.type, t.Record):
            if not (meant := spelled(name, value.type.fields)):
                raise MissingField(name, tuple(value.type.fields))
            name = meant.pop()
        value = call("field", value, options=(name,))
    return value


def _only_truth_matters(tree: Tree) -> bool:
    """Whether null and false come to the same thing here."""
    parent = tree.parent
    while isinstance(parent, exp.And | exp.Or | exp.Paren):
        parent = parent.parent
    return isinstance(parent, exp.Where | exp.Having | exp.Join)
