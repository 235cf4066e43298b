"""Expressions as users write them. An `Expr` is checked when a pipe binds it to its fields."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from tailrace.dsl import operators
from tailrace.dsl.aggregates import AggregateMethods
from tailrace.errors import PlanError, suggestion
from tailrace.frozen import frozen
from tailrace.plan import functions
from tailrace.plan import types as t
from tailrace.plan.declared import TypeLike, as_type
from tailrace.plan.expressions import Column, Expression, column, substitute
from tailrace.plan.functions.literals import all_exactly_as
from tailrace.plan.functions.logic import MANY_VALUES
from tailrace.plan.functions.swapping import can_swap
from tailrace.plan.sorting import ComputedKey
from tailrace.plan.steps import building
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import builtins

    from tailrace.dsl.namespaces.collections import ListMethods, MapMethods
    from tailrace.dsl.namespaces.text import BytesMethods, TextMethods
    from tailrace.dsl.namespaces.times import TimeMethods

# What users of other libraries type, and what it is here.
_OTHER_NAMES = {
    **dict.fromkeys(["alias", "name", "rename"], "a keyword, as in select(name=expression)"),
    **dict.fromkeys(["isna", "isnull", "isNull"], ".is_null()"),
    **dict.fromkeys(["notna", "notnull", "isNotNull"], ".is_not_null()"),
    **dict.fromkeys(["between"], ".is_between()"),
    **dict.fromkeys(["astype"], ".cast()"),
    **dict.fromkeys(["fillna"], ".fill_null()"),
    **dict.fromkeys(["struct", "getField"], ".field()"),
    **dict.fromkeys(["nunique", "n_unique"], ".count_distinct()"),
    **dict.fromkeys(["shift"], ".lag(n).over(order_by=...)"),
    **dict.fromkeys(["then"], "tr.when(condition, value)"),
}


class Expr(AggregateMethods):
    """A value computed for each row. Start from `col` or `lit`, and combine with operators and methods."""

    def __init__(self, bind: Callable[[Fields], Expression]) -> None:
        self._operands: tuple[Expr, ...] = ()
        self._build: Callable[..., Expression] = bind
        self._bound: tuple[Fields, Expression] | None = None

    def bind(self, fields: Fields) -> Expression:
        """Check the expression against a row's fields. Shared parts are bound once, and depth costs no stack."""
        bound: dict[int, Expression] = {}
        stack = [self]
        while stack:
            expr = stack[-1]
            if (last := expr._bound) and last[0] is fields:
                bound[id(stack.pop())] = last[1]
            elif waiting := [operand for operand in expr._operands if id(operand) not in bound]:
                stack.extend(reversed(waiting))
            else:
                expr._bound = fields, expr._build(fields, *(bound[id(operand)] for operand in expr._operands))
        return bound[id(self)]

    def evaluate(self, /, **values: object) -> Any:
        """Try the expression on one row of sample values: `(col("a") + 1).evaluate(a=2)` is 3."""
        from tailrace.dsl.sources import table

        with building("evaluate"):
            samples = {name: functions.literal(value) for name, value in values.items()}
            bound = self.bind(Fields((name, sample.type) for name, sample in samples.items()))
            filled = substitute(bound, lambda part: samples[part.name] if isinstance(part, Column) else part)
            pipe = table([{"row": 0}]).select(value=Expr(lambda _: filled))
        return pipe.rows()[0]["value"]

    @property
    def str(self) -> TextMethods:
        """Functions of text."""
        from tailrace.dsl.namespaces.text import TextMethods

        return TextMethods(self)

    @property
    def bytes(self) -> BytesMethods:
        """Functions of bytes."""
        from tailrace.dsl.namespaces.text import BytesMethods

        return BytesMethods(self)

    @property
    def dt(self) -> TimeMethods:
        """Functions of dates, timestamps and instants."""
        from tailrace.dsl.namespaces.times import TimeMethods

        return TimeMethods(self)

    @property
    def list(self) -> ListMethods:
        """Functions of lists."""
        from tailrace.dsl.namespaces.collections import ListMethods

        return ListMethods(self)

    @property
    def map(self) -> MapMethods:
        """Functions of maps."""
        from tailrace.dsl.namespaces.collections import MapMethods

        return MapMethods(self)

    def field(self, name: builtins.str) -> Expr:
        """One field of a record."""
        return apply("field", self, options=(name,))

    def cast(self, type: TypeLike, strict: bool = True) -> Expr:
        """Convert to a type. A value that it cannot hold fails the row, or becomes null if not `strict`."""
        return derive(lambda value: functions.cast(value, as_type(type), strict), self)

    def or_null(self) -> Expr:
        """Null wherever anything inside this expression would fail the row: `(col("a") / col("b")).or_null()`."""
        return apply("or_null", self)

    def is_null(self) -> Expr:
        """Whether the value is missing. NaN and empty text are values."""
        return apply("is_null", self)

    def is_not_null(self) -> Expr:
        """Whether there is a value."""
        return apply("is_not_null", self)

    def fill_null(self, value: object) -> Expr:
        """Use `value` in place of null."""
        return apply("coalesce", self, value)

    def null_if(self, value: object) -> Expr:
        """Use null in place of `value`."""
        return apply("null_if", self, value)

    def eq_missing(self, other: object) -> Expr:
        """Equality in which null equals null, and differs from every value."""
        return apply("eq_missing", self, other)

    def is_in(self, values: Iterable[object]) -> Expr:
        """Whether the value equals one of `values`; null if it is null."""
        if isinstance(values, str | bytes | Expr) or not isinstance(values, Iterable):
            refuse("is_in", 'give a list of values, as in is_in(["a", "b"]); for a list field use .list.contains()')
        ordered = sorted(values, key=repr) if isinstance(values, set | frozenset) else [*values]
        if len(ordered) < MANY_VALUES:
            return apply("is_in", self, *ordered)

        def bind(fields: Fields) -> Expression:
            plain = all_exactly_as(ordered, self.bind(fields).type)
            return (apply("is_in", self, options=plain) if plain else apply("is_in", self, *ordered)).bind(fields)

        return Expr(bind)

    def is_between(self, low: object, high: object) -> Expr:
        """Whether `low <= value <= high`."""
        return (self >= low) & (self <= high)

    def clip(self, low: object = None, high: object = None) -> Expr:
        """Bring the value within the bounds given. Null stays null."""
        return when(self.is_not_null(), apply("least", apply("greatest", self, low), high))

    def replace(self, mapping: Mapping[Any, object]) -> Expr:
        """Swap each value that is a key of `mapping` for its entry, of a like type, and keep the others."""
        pairs = dict(mapping)

        def in_turn() -> Expr:
            branches = [part for old, new in pairs.items() for part in (self.eq_missing(old), new)]
            return apply("when", *branches, self) if branches else self

        if len(pairs) < MANY_VALUES:
            return in_turn()
        at_once = apply("replace", self, options=(tuple(pairs), tuple(pairs.values())))
        return Expr(lambda fields: (at_once if can_swap(self.bind(fields).type, pairs) else in_turn()).bind(fields))

    def hash(self) -> Expr:
        """A non-negative integer that depends on the value alone, in every run and on both engines."""
        return apply("hash", self)

    def digest(self, algorithm: Literal["md5", "sha1", "sha256"] = "sha256") -> Expr:
        """The digest of text, as UTF-8, or of bytes, in hexadecimal."""
        if algorithm not in ("md5", "sha1", "sha256"):
            refuse("digest", f"the algorithm is one of md5, sha1, sha256, not {algorithm!r}")
        return apply(algorithm, self)

    def is_nan(self) -> Expr:
        """Whether a number is NaN."""
        return apply("is_nan", self)

    def is_finite(self) -> Expr:
        """Whether a number is neither NaN nor infinite."""
        return apply("is_finite", self)

    def fill_nan(self, value: object) -> Expr:
        """Use `value` in place of NaN."""
        return when(self.is_nan(), value).otherwise(self)

    def abs(self) -> Expr:
        """The number without its sign."""
        return apply("abs", self)

    def sign(self) -> Expr:
        """-1, 0 or 1."""
        return apply("sign", self)

    def round(self, digits: int = 0) -> Expr:
        """Round to `digits` after the point, or before it if negative. Halves go away from zero."""
        return apply("round", self, options=(digits,))

    def floor(self) -> Expr:
        """The nearest whole number at or below. That of a float is an integer, as in Python."""
        return apply("floor", self)

    def ceil(self) -> Expr:
        """The nearest whole number at or above. That of a float is an integer, as in Python."""
        return apply("ceil", self)

    def trunc(self) -> Expr:
        """The whole part. That of a float is an integer, as in Python."""
        return apply("trunc", self)

    def sqrt(self) -> Expr:
        """The square root. A negative number fails the row."""
        return apply("sqrt", self)

    def exp(self) -> Expr:
        """e to this power."""
        return apply("exp", self)

    def log(self, base: object = None) -> Expr:
        """The logarithm, natural unless a base is given. A number that is not positive fails the row."""
        return apply("ln", self) if base is None else apply("ln", self) / apply("ln", base)

    def log10(self) -> Expr:
        """The logarithm to base 10. A number that is not positive fails the row."""
        return apply("log10", self)

    def sin(self) -> Expr:
        """The sine of an angle in radians."""
        return apply("sin", self)

    def cos(self) -> Expr:
        """The cosine of an angle in radians."""
        return apply("cos", self)

    def tan(self) -> Expr:
        """The tangent of an angle in radians."""
        return apply("tan", self)

    def arcsin(self) -> Expr:
        """The angle with this sine, in radians."""
        return apply("arcsin", self)

    def arccos(self) -> Expr:
        """The angle with this cosine, in radians."""
        return apply("arccos", self)

    def arctan(self) -> Expr:
        """The angle with this tangent, in radians."""
        return apply("arctan", self)

    def asc(self) -> Ordering:
        """Order by this, smallest first. Nulls come first."""
        return Ordering(self, descending=False)

    def desc(self) -> Ordering:
        """Order by this, largest first. Nulls come last."""
        return Ordering(self, descending=True)

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return apply("eq", self, _comparable(other))

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return apply("ne", self, _comparable(other))

    def __lt__(self, other: object) -> Expr:
        return apply("lt", self, other)

    def __le__(self, other: object) -> Expr:
        return apply("le", self, other)

    def __gt__(self, other: object) -> Expr:
        return apply("gt", self, other)

    def __ge__(self, other: object) -> Expr:
        return apply("ge", self, other)

    def __and__(self, other: object) -> Expr:
        return derive(operators.both, self, as_condition(other))

    def __rand__(self, other: object) -> Expr:
        return as_condition(other) & self

    def __or__(self, other: object) -> Expr:
        return derive(operators.either, self, as_condition(other))

    def __ror__(self, other: object) -> Expr:
        return as_condition(other) | self

    def __xor__(self, other: object) -> Expr:
        return derive(operators.just_one, self, other)

    def __rxor__(self, other: object) -> Expr:
        return self ^ other

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __neg__(self) -> Expr:
        return apply("negate", self)

    def __abs__(self) -> Expr:
        return self.abs()

    def __round__(self, digits: int = 0) -> Expr:
        return self.round(digits)

    def __add__(self, other: object) -> Expr:
        if isinstance(other, dt.timedelta):
            return derive(lambda time: operators.shift(time, other), self)
        return derive(operators.add, self, other)

    def __radd__(self, other: object) -> Expr:
        return self + other if isinstance(other, dt.timedelta) else derive(operators.add, other, self)

    def __sub__(self, other: object) -> Expr:
        return self + -other if isinstance(other, dt.timedelta) else derive(operators.subtract, self, other)

    def __rsub__(self, other: object) -> Expr:
        return derive(operators.subtract, other, self)

    def __mul__(self, other: object) -> Expr:
        return apply("multiply", self, other)

    def __rmul__(self, other: object) -> Expr:
        return apply("multiply", other, self)

    def __truediv__(self, other: object) -> Expr:
        return apply("divide", self, other)

    def __rtruediv__(self, other: object) -> Expr:
        return apply("divide", other, self)

    def __floordiv__(self, other: object) -> Expr:
        return apply("floor_divide", self, other)

    def __rfloordiv__(self, other: object) -> Expr:
        return apply("floor_divide", other, self)

    def __mod__(self, other: object) -> Expr:
        return apply("modulo", self, other)

    def __rmod__(self, other: object) -> Expr:
        return apply("modulo", other, self)

    def __pow__(self, other: object) -> Expr:
        return apply("power", self, other)

    def __rpow__(self, other: object) -> Expr:
        return apply("power", other, self)

    def __format__(self, spec: builtins.str) -> NoReturn:
        refuse("expression", 'an f-string cannot hold an expression. Write tr.format("{}-x", col("a"))')

    def __repr__(self) -> builtins.str:
        return "<expression>"

    def __bool__(self) -> NoReturn:
        refuse(
            "expression",
            "an expression has a value for each row, so Python cannot ask whether it is true. "
            "Write (a > 1) & (b < 2) for `and`, | for `or`, ~ for `not`, tr.when(c, a).otherwise(b) for `if`, "
            ".is_in([...]) for `in`, and .is_between(low, high) for `low <= a <= high`",
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            hint = suggestion(name, (known for known in dir(type(self)) if not known.startswith("_")))
            hint = f" Use {_OTHER_NAMES[name]}." if name in _OTHER_NAMES else hint
            raise AttributeError(f'an expression has no "{name}".{hint}')

        def __getitem__(self, key):
            raise TypeError("an expression cannot be indexed. Use .list.get(0), .field(name) or .str.slice(0, 1)")


class When(Expr):
    """A conditional that can take more branches. Where no condition is true it is null."""

    def when(self, condition: Expr | str, value: object) -> When:
        """Add a branch, for the rows that no earlier one takes."""
        return _conditional(*self._operands[:-1], as_condition(condition), as_expr(value))

    def otherwise(self, value: object) -> Expr:
        """Give the value for the rows that no branch takes."""
        return apply("when", *self._operands[:-1], value)


@frozen(eq=False)
class Ordering:
    """Something to order by, and in which direction."""

    expr: Expr
    descending: bool = False


def col(name: str) -> Expr:
    """The field with this name."""
    if not isinstance(name, str):
        refuse("col", f"a field's name is text, not {name!r}")
    return Expr(lambda fields: column(name, fields.type_of(name)))


def lit(value: object, type: TypeLike | None = None) -> Expr:
    """A constant, of the type that its value suggests unless one is given: `lit(None, int)`."""
    return Expr(lambda _: functions.literal(value, None if type is None else as_type(type)))


def when(condition: Expr | str, value: object) -> When:
    """`value` where the condition is true: `when(col("n") > 0, "some").otherwise("none")`."""
    return _conditional(as_condition(condition), as_expr(value))


def as_expr(value: object) -> Expr:
    """An expression as it is; anything else, text included, as a constant."""
    return value if isinstance(value, Expr) else lit(value)


def as_operands(*values: object) -> list[Expr]:
    """Expressions for a function's arguments, which must not all be constants that spell the names of fields."""
    operands = list(map(as_expr, values))
    if not values or not all(isinstance(value, str) for value in values):
        return operands

    def first(fields: Fields) -> Expression:
        if all(value in fields for value in values):
            raise PlanError(f'text is a constant here. Write col("{values[0]}") for the field, or lit("{values[0]}")')
        return operands[0].bind(fields)

    return [Expr(first), *operands[1:]]


def as_condition(condition: object) -> Expr:
    """An expression as it is; text as SQL."""
    if isinstance(condition, str):
        from tailrace.dsl.sql import expr

        return expr(condition)
    return as_expr(condition)


def as_ordering(key: str | Expr | Ordering | ComputedKey) -> Ordering:
    """Text names a field. The direction is ascending unless it is given."""
    if isinstance(key, Ordering):
        return key
    if isinstance(key, ComputedKey):
        return Ordering(Expr(key.bind), key.descending)
    if not isinstance(key, str | Expr):
        raise PlanError(f'order by the name of a field or an expression, such as col("n").desc(), not {key!r}')
    return Ordering(col(key) if isinstance(key, str) else key)


def derive(build: Callable[..., Expression], *operands: object) -> Expr:
    """An expression that `build` makes from its operands, once they are bound."""
    derived = Expr(lambda _, *bound: build(*bound))
    derived._operands = tuple(map(as_expr, operands))
    return derived


def apply(function: str, *operands: object, options: tuple[Hashable, ...] = (), strict: bool = True) -> Expr:
    """A function of the table. If not `strict`, it gives null where it would fail."""

    def build(*arguments: Expression) -> Expression:
        built = functions.call(function, *arguments, options=options)
        return built if strict else functions.lenient(built)

    return derive(build, *operands)


def refuse(operation: str, problem: str) -> NoReturn:
    """Raise at the user's line, for a mistake that shows before the expression is bound."""
    with building(operation):
        raise PlanError(problem)


def _conditional(*branches: Expr) -> When:
    conditional = When(lambda _, *bound: functions.call("when", *bound))
    conditional._operands = (*branches, lit(None, t.NULL))
    return conditional


def _comparable(other: object) -> object:
    if other is None:
        refuse("expression", "a comparison with None is never true. Use .is_null() or .is_not_null()")
    return other
