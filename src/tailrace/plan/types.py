"""The types that a field can have, and the ordered names and types of a row."""

from collections.abc import Collection, ItemsView, Iterable, Iterator, Mapping

from tailrace.errors import PlanError, listing, suggestion
from tailrace.frozen import frozen

MAX_PRECISION = 38
SUMMABLE_DIGITS = MAX_PRECISION - 10  # ten billion numbers of this many digits add up within 38
FLOAT32_LIMIT = 3.4028235677973366e38  # the smallest double that would round to infinity


@frozen(eq=False)
class Type:
    """A field's type. Every type admits null. `str` gives a spelling that `fields` accepts."""

    def __repr__(self) -> str:
        return str(self)


@frozen(eq=False)
class Primitive(Type):
    """Each exists once, also after pickling, since planning mostly compares types."""

    name: str

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()


NULL = Primitive("null")  # of a bare None, until something gives it a type
BOOL = Primitive("bool")
INT32 = Primitive("int32")
INT64 = Primitive("int64")
FLOAT32 = Primitive("float32")  # stored and copied as such; arithmetic widens it
FLOAT64 = Primitive("float64")
TEXT = Primitive("text")
BYTES = Primitive("bytes")
DATE = Primitive("date")
TIMESTAMP = Primitive("timestamp")  # microseconds, no zone
INSTANT = Primitive("instant")  # microseconds, UTC

INTEGERS = (INT32, INT64)
FLOATS = (FLOAT32, FLOAT64)


@frozen
class Decimal(Type):
    precision: int
    scale: int

    def __post_init__(self) -> None:
        if not (1 <= self.precision <= MAX_PRECISION and 0 <= self.scale <= self.precision):
            raise PlanError(f"{self} needs a precision from 1 to {MAX_PRECISION} and a scale from 0 to the precision")

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})"


@frozen
class List(Type):
    item: Type

    def __str__(self) -> str:
        return f"list<{self.item}>"


@frozen
class Map(Type):
    key: Type
    value: Type

    def __str__(self) -> str:
        return f"map<{self.key}, {self.value}>"


@frozen
class Record(Type):
    fields: Fields

    def __post_init__(self) -> None:
        if not self.fields:
            raise PlanError("a record needs at least one field")
        if has_case_twins(self.fields):
            raise PlanError(f"a record's field names must differ by more than letter case: {listing(self.fields)}")

    def __str__(self) -> str:
        return f"record<{self.fields}>"


class Fields(Mapping[str, Type]):
    """The names and types of a row, in order."""

    def __init__(self, pairs: Mapping[str, Type] | Iterable[tuple[str, Type]] = ()) -> None:
        self._types: dict[str, Type] = dict(pairs.items()) if isinstance(pairs, Mapping) else {}
        for name, kind in () if isinstance(pairs, Mapping) else pairs:
            if name in self._types:
                raise PlanError(f'the field "{name}" would appear twice; rename one')
            self._types[name] = kind

    def __getitem__(self, name: str) -> Type:
        return self._types[name]

    def __contains__(self, name: object) -> bool:
        return name in self._types

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def items(self) -> ItemsView[str, Type]:
        return self._types.items()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and list(self.items()) == list(other.items())

    def __hash__(self) -> int:
        return hash(tuple(self._types.items()))

    def __add__(self, other: Mapping[str, Type]) -> Fields:
        return Fields([*self._types.items(), *other.items()])

    def __str__(self) -> str:
        return ", ".join(f"{name}: {kind}" for name, kind in self._types.items())

    def __repr__(self) -> str:
        return f"Fields({self})"

    def type_of(self, name: str) -> Type:
        """Look a field up for a user, who is told what exists if it does not."""
        if name not in self._types:
            raise MissingField(name, tuple(self))
        return self._types[name]

    def pick(self, names: Iterable[str]) -> Fields:
        return Fields((name, self.type_of(name)) for name in names)


class MissingField(PlanError):
    """A name that the row does not have."""

    def __init__(self, name: str, known: tuple[str, ...], pipe: str | None = None) -> None:
        super().__init__(name, known, pipe)
        self.name, self.known, self.pipe = name, known, pipe

    def __str__(self) -> str:
        where = f' in pipe "{self.pipe}"' if self.pipe else ""
        return f'no field "{self.name}"{where}.{suggestion(self.name, self.known)} Fields: {listing(self.known)}'


def holds(kind: Type, *wanted: Type | type[Type]) -> bool:
    """Whether a type is, or has nested in it, one of the wanted types or classes of type."""
    if kind in wanted or type(kind) in wanted:
        return True
    match kind:
        case List(item):
            return holds(item, *wanted)
        case Map(key, value):
            return holds(key, *wanted) or holds(value, *wanted)
        case Record(fields):
            return any(holds(inner, *wanted) for inner in fields.values())
    return False


def has_case_twins(names: Collection[str]) -> bool:
    """Whether two of the names are one to an engine, which ignores their case."""
    return len({name.lower() for name in names}) < len(names)


def is_orderable(kind: Type) -> bool:
    """Whether values can be compared, and so sorted, grouped and joined on."""
    return not holds(kind, Map)
