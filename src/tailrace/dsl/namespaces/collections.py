"""`.list` and `.map`."""

from tailrace.dsl.expr import Expr, apply
from tailrace.dsl.namespaces.namespace import Namespace
from tailrace.frozen import frozen


@frozen(eq=False)
class ListMethods(Namespace):
    """Positions count from 0, or from the end if they are negative. `+` joins two lists."""

    _list: Expr

    def len(self) -> Expr:
        """The number of items, nulls included."""
        return apply("list_len", self._list)

    def get(self, index: int | Expr, strict: bool = True) -> Expr:
        """One item. A list that is too short fails the row, or gives null if not `strict`."""
        return apply("list_get", self._list, index, strict=strict)

    def first(self, strict: bool = True) -> Expr:
        """The first item. An empty list fails the row, or gives null if not `strict`."""
        return self.get(0, strict)

    def last(self, strict: bool = True) -> Expr:
        """The last item. An empty list fails the row, or gives null if not `strict`."""
        return self.get(-1, strict)

    def contains(self, value: object) -> Expr:
        """Whether an item equals `value`."""
        return apply("list_contains", self._list, value)

    def find(self, value: object) -> Expr:
        """Where `value` first is; -1 if it is absent."""
        return apply("list_index", self._list, value)

    def slice(self, start: int | Expr, length: int | Expr | None = None) -> Expr:
        """The items from `start`."""
        return apply("list_slice", self._list, start, *([] if length is None else [length]))

    def reverse(self) -> Expr:
        """Last item first."""
        return apply("list_reverse", self._list)

    def sort(self, descending: bool = False) -> Expr:
        """In order. Nulls are the smallest."""
        return apply("list_sort", self._list, options=(descending,))

    def unique(self) -> Expr:
        """Each value once, sorted."""
        return apply("list_unique", self._list)

    def drop_nulls(self) -> Expr:
        """The items that are not null."""
        return apply("list_drop_nulls", self._list)

    def flatten(self) -> Expr:
        """The items of a list of lists."""
        return apply("list_flatten", self._list)

    def min(self) -> Expr:
        """The smallest item that is not null."""
        return apply("list_min", self._list)

    def max(self) -> Expr:
        """The largest item that is not null."""
        return apply("list_max", self._list)

    def sum(self) -> Expr:
        """The sum of the items that are not null; 0 if there are none."""
        return apply("list_sum", self._list)

    def join(self, separator: str) -> Expr:
        """A list of text as one text, skipping nulls."""
        return apply("list_join", self._list, options=(separator,))


@frozen(eq=False)
class MapMethods(Namespace):
    """A map keeps its entries in the order in which they were given."""

    _map: Expr

    def get(self, key: object) -> Expr:
        """The value of a key; null if it is absent."""
        return apply("map_get", self._map, key)

    def contains(self, key: object) -> Expr:
        """Whether the key is there."""
        return apply("map_contains", self._map, key)

    def keys(self) -> Expr:
        """A list of the keys."""
        return apply("map_keys", self._map)

    def values(self) -> Expr:
        """A list of the values."""
        return apply("map_values", self._map)

    def items(self) -> Expr:
        """A list of records with the fields `key` and `value`."""
        return apply("map_entries", self._map)

    def len(self) -> Expr:
        """The number of entries."""
        return apply("map_len", self._map)
