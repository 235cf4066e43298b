"""The pipe: rows on their way from sources to sinks. Its methods check their arguments and build plan nodes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, Literal

from tailrace.dsl import lowering, regex_steps, reshaping
from tailrace.dsl.arguments import (
    Condition,
    Order,
    bind_columns,
    bind_condition,
    bind_order,
    earlier_sort,
    require_count,
)
from tailrace.dsl.checks import checked
from tailrace.dsl.expr import Expr, col
from tailrace.dsl.grouping import Grouped
from tailrace.dsl.hints import missing_method, usage
from tailrace.dsl.joins import Joining, Side, Small
from tailrace.dsl.python.steps import transform
from tailrace.dsl.regex_steps import Into
from tailrace.dsl.results import Results
from tailrace.dsl.selectors import Selection, difference_fields, resolve
from tailrace.dsl.sink import Sink
from tailrace.dsl.traps import TrapLike, as_trap
from tailrace.dsl.unions import united
from tailrace.errors import PlanError
from tailrace.plan import nodes
from tailrace.plan.declared import FieldsLike, TypeLike, as_fields
from tailrace.plan.expressions import Expression, columns_in
from tailrace.plan.functions import all_of, render
from tailrace.plan.steps import Step, Trap, building
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.schemes.scheme import Scheme
    from tailrace.schemes.tap import Tap

Row = dict[str, Any]


class Pipe(Results):
    """Rows with named, typed fields. Each method returns a new pipe; using a pipe twice branches it."""

    def __init__(self, node: nodes.Node, trap: Trap | None = None, name: str | None = None) -> None:
        self.node, self.current_trap, self.name = node, trap, name

    @property
    def fields(self) -> Fields:
        """The names and types of the rows, in order."""
        return self.node.fields

    def named(self, name: str) -> Pipe:
        """Name this pipe and those made from it, for messages and diagrams."""
        return Pipe(self.node, self.current_trap, name)

    def pipe[**P, T](self, assembly: Callable[Concatenate[Pipe, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `assembly(self, ...)`, so that your own functions read like methods in a chain."""
        return assembly(self, *args, **kwargs)

    # Fields

    def select(self, /, *fields: Selection | Expr, **computed: object) -> Pipe:
        """Keep these fields, in this order, followed by any computed ones.

        A field is picked by name, by position, by a compiled `re` pattern, or with `tr.ALL` or `tr.all_but(...)`.
        """
        with self._step("select") as step:
            return self._then(lowering.project(step, self.node, bind_columns(self.fields, fields, computed)))

    def drop(self, *fields: Selection) -> Pipe:
        """Keep every field but these."""
        with self._step("drop"):
            return self.select(*difference_fields(self.fields, resolve(self.fields, fields)))

    @usage('rename({"old": "new"})')
    def rename(self, names: Mapping[str, str]) -> Pipe:
        """Rename fields in place, `{old: new}`. Two fields may swap names."""
        with self._step("rename") as step:
            renamed = self._renaming(names, self.fields)
            return self._then(lowering.project(step, self.node, renamed))

    def copy(self, names: Mapping[str, str]) -> Pipe:
        """Append copies of fields under new names, `{old: new}`."""
        with self._step("copy") as step:
            copies = self._renaming(names, [name for name in self.fields if name in names])
            self.fields + {name: value.type for name, value in copies.items()}  # refuses a name that is taken
            return self._then(lowering.extend(step, self.node, copies))

    @usage("cast(n=int), or cast(**types)")
    def cast(self, /, **types: TypeLike) -> Pipe:
        """Convert fields in place. A value that its new type cannot hold fails the row."""
        with self._step("cast"):
            return self.assign(**{name: col(name).cast(kind) for name, kind in types.items()})

    @usage('assign(total=col("a") + 1)')
    def assign(self, /, **values: object) -> Pipe:
        """Append fields, or replace them in place. Every expression sees the incoming row; text is a constant."""
        with self._step("assign") as step:
            return self._then(lowering.extend(step, self.node, bind_columns(self.fields, (), values)))

    # Rows

    @usage('filter((col("a") > 1) & (col("b") == "x"))')
    def filter(self, condition: Condition) -> Pipe:
        """Keep the rows where the condition is true, not those where it is false or null."""
        with self._step("filter") as step:
            return self._then(lowering.keep(step, self.node, bind_condition(self.fields, condition)))

    def drop_nulls(self, *fields: Selection) -> Pipe:
        """Keep the rows with a value in each of these fields; by default, in every field."""
        with self._step("drop_nulls"):
            tests = [col(name).is_not_null() for name in resolve(self.fields, fields or self.fields)]
            return self.filter(Expr(lambda row: all_of([test.bind(row) for test in tests])))

    def distinct(self, *on: Selection) -> Pipe:
        """One of each set of equal rows. Given fields, one whole row for each of their values.

        That is the first in the pipe's `sort`, and else the smallest.
        """
        with self._step("distinct") as step:
            keys = resolve(self.fields, on or self.fields)
            if difference_fields(self.fields, keys):
                return self.group_by(*keys).top(1, by=earlier_sort(self.node, "group_by(...).top(1, by=...)") or keys)
            return self._then(nodes.Aggregate(step, (self.node,), tuple(self.fields), {}))

    def union(self, *others: Pipe) -> Pipe:
        """The rows of all the pipes, duplicates included. Fields are matched by name."""
        with self._step("union") as step:
            return self._then(united(step, [self.node, *map(_node_of, others)]))

    @usage('sort(col("n").desc(), "name")')
    def sort(self, *keys: Order) -> Pipe:
        """Order by fields or expressions: `sort(col("n").desc(), "word")`. Nulls are the smallest value.

        The order holds through later row-wise steps, and across the parts of an output.
        """
        with self._step("sort") as step:
            node, order = bind_order(step, self.node, keys)
            if not order:
                raise PlanError("give a field to sort by")
            return self._then(nodes.selection(step, nodes.Sort(step, (node,), order), self.fields))

    def limit(self, n: int, offset: int = 0) -> Pipe:
        """The first `n` rows after `offset`. Where no `sort` decides, the smallest come first, so engines agree."""
        with self._step("limit") as step:
            require_count("n", n)
            require_count("offset", offset)
            return self._then(nodes.Limit(step, (self.node,), n, offset))

    def sample(self, fraction: float, seed: int = 0, *, by: Selection | None = None) -> Pipe:
        """About this share of the rows: the same ones for a seed, in every run and on both engines.

        With `by`, rows that agree in those fields stay or go together, which needs no shuffle.
        """
        with self._step("sample"):
            return reshaping.sample(self, fraction, seed, by)

    def with_row_index(self, name: str = "index", *, order_by: Order) -> Pipe:
        """Sort, and append each row's place, from 0. Unlike a window, it keeps Spark's rows spread out."""
        with self._step("with_row_index") as step:
            return reshaping.with_row_index(self, step, name, order_by)

    # Regexes

    def parse(self, field: str | Expr, regex: str, into: Into, *, groups: Sequence[int] | None = None) -> Pipe:
        """Append the groups of the first match as the fields `into`. No match fails the row.

        `into` is a list of names, or a dict of names and types. `groups` picks groups by number.
        """
        with self._step("parse"):
            return regex_steps.parse(self, field, regex, into, groups)

    def split(self, field: str | Expr, regex: str, into: Into) -> Pipe:
        """Append the pieces between matches as the fields `into`. The last keeps the rest; too few fail the row."""
        with self._step("split"):
            return regex_steps.split(self, field, regex, into)

    def split_rows(self, field: str | Expr, regex: str, into: str) -> Pipe:
        """A row for each piece between matches, with the piece appended. Empty pieces at the end are dropped."""
        with self._step("split_rows"):
            return regex_steps.split_rows(self, field, regex, into)

    def match_rows(self, field: str | Expr, regex: str, into: str) -> Pipe:
        """A row for each match, with the matched text appended."""
        with self._step("match_rows"):
            return regex_steps.match_rows(self, field, regex, into)

    # Reshaping, grouping and joining

    @usage('explode("items", position="index", keep_empty=True)')
    def explode(self, field: str, *, position: str | None = None, keep_empty: bool = False) -> Pipe:
        """A row for each item of a list. An empty or null list gives none, or with `keep_empty`, one of nulls.

        `position` names a field for the item's index, from 0.
        """
        with self._step("explode") as step:
            exploded = self._then(nodes.Explode(step, (self.node,), field, position))
            return reshaping.explode_keeping_empty(self, field, position) if keep_empty else exploded

    def unpivot(
        self,
        on: Selection | None = None,
        *,
        index: Selection | None = None,
        variable_name: str | None = "variable",
        value_name: str | Sequence[str] = "value",
    ) -> Pipe:
        """A row for each field `on`, with the fields `index`, the field's name and its value.

        Each of `on` and `index` defaults to what the other leaves. Several value names take `on` in runs of that many.
        """
        with self._step("unpivot"):
            return reshaping.unpivot(self, on, index, variable_name, value_name)

    def group_by(self, /, *keys: Selection | Expr, **computed: Expr) -> Grouped:
        """Group by fields or by named expressions. Follow it with `agg`, `top`, `pivot`, `apply` or `check`."""
        with self._step("group_by"):
            return Grouped(self, bind_columns(self.fields, keys, computed))

    @usage("agg(n=tr.count())")
    def agg(self, /, **values: Expr) -> Pipe:
        """One row of aggregates over all the rows, also when there are none."""
        return self.group_by().agg(**values)

    @usage('join(other, on="key", how="left"); clashing names gain "_"')
    def join(
        self,
        other: Pipe | Sequence[Pipe],
        on: Selection | None = None,
        how: nodes.JoinKind = "inner",
        nulls_equal: bool = False,
        *,
        left_on: Selection | None = None,
        right_on: Selection | None = None,
        keep_keys: bool = False,
        small: Small = None,
        required: Sequence[bool] | None = None,
    ) -> Pipe:
        """Pair rows whose keys are equal. Keys of one name fold into one field; other clashing names gain `_`.

        Args:
            other: A pipe, or a list of them for one join of three or more.
            on: The keys, where all the pipes name them alike.
            how: `inner`, `left`, `right`, `outer`, `semi`, `anti` or `cross`.
            nulls_equal: Whether a null key matches a null key.
            left_on: This pipe's keys, where the names differ.
            right_on: The other's keys; with a list of pipes, an entry for each.
            keep_keys: Keep every pipe's keys rather than fold them.
            small: `"left"` or `"right"`: that side fits in memory, so Spark need not shuffle the other.
            required: In place of `how`, a flag for each pipe: a key appears if every required pipe has it.
        """
        with self._step("join") as step:
            others = list(other) if isinstance(other, Sequence) else [other]
            if (left_on is None) != (right_on is None) or (on is not None and left_on is not None):
                raise PlanError("give either on=, or both left_on= and right_on=")
            listed = isinstance(other, Sequence) and isinstance(right_on, list | tuple)
            if listed and len(right_on) != len(others):  # type: ignore[arg-type]
                raise PlanError(f"right_on needs an entry for each of the {len(others)} other pipes")
            their_keys = list(right_on) if listed else [on if right_on is None else right_on] * len(others)  # type: ignore[arg-type]
            sides = map(_side, [self, *others], [on if left_on is None else left_on, *their_keys], strict=True)
            return self._then(Joining(step, list(sides), nulls_equal, keep_keys, small).build(how, required))

    # Python functions

    def map(
        self,
        function: Callable[[Row], Mapping[str, Any]],
        fields: FieldsLike | None = None,
        *,
        adds: FieldsLike | None = None,
    ) -> Pipe:
        """Call a function once a row: a dict in, a dict out. An exception, or a value of the wrong type, fails the row.

        `fields` declares the whole output; `adds` in its place declares fields to append to the row.
        """
        with self._step("map") as step:
            return self._then(transform(step, self.node, "map", function, fields, adds))

    def flat_map(
        self,
        function: Callable[[Row], Iterable[Mapping[str, Any]]],
        fields: FieldsLike | None = None,
        *,
        adds: FieldsLike | None = None,
    ) -> Pipe:
        """Like `map`, for a function that returns or yields any number of dicts."""
        with self._step("flat_map") as step:
            return self._then(transform(step, self.node, "flat_map", function, fields, adds))

    def map_batches(
        self,
        function: Callable[[pa.RecordBatch], Any],
        fields: FieldsLike | None = None,
        *,
        adds: FieldsLike | None = None,
    ) -> Pipe:
        """Like `map`, for a function from an Arrow batch to an Arrow batch, table or dict of columns.

        Batches come in any size. Under a trap, one that fails is retried in halves to find the rows at fault.
        """
        with self._step("map_batches") as step:
            return self._then(transform(step, self.node, "map_batches", function, fields, adds))

    # Bad rows

    def check(
        self, condition: Condition, message: str | None = None, level: Literal["valid", "strict"] = "strict"
    ) -> Pipe:
        """Fail each row for which the condition is not true. The setting `tailrace.checks` turns levels off."""
        with self._step("check") as step:
            bound = bind_condition(self.fields, condition)
            used = columns_in(bound)
            shown = (name for name in self.fields if name in used)
            return self._then(checked(step, self.node, bound, message or render(bound), level, shown))

    def trap(self, path: TrapLike | None, *, limit: int | None = None, allow_all: bool = False) -> Pipe:
        """Send the rows that fail in later steps to a JSON lines file, until `trap(None)`.

        The run still fails past `limit` trapped rows, and, unless `allow_all`, when a step traps every row it gets.
        """
        trap = path if path is None or isinstance(path, Trap) else Trap(path, limit, allow_all)  # type: ignore[arg-type]
        return Pipe(self.node, as_trap(trap), self.name)

    def debug(self, prefix: str = "debug", *, fields: Selection | None = None, every: int = 1) -> Pipe:
        """Print the passing rows, or one in `every`, to standard error. On a cluster that is the executors' logs."""
        from tailrace.dsl.python.batches import DebugTask

        with self._step("debug") as step:
            require_count("every", every, least=1)
            task = partial(DebugTask, prefix, resolve(self.fields, self.fields if fields is None else fields), every)
            return self._then(nodes.Transform(step, (self.node,), task, self.fields))

    # Keeping and writing

    def cache(self) -> Pipe:
        """Keep these rows, once computed, for later runs in this process. They are freed with the pipe."""
        with self._step("cache") as step:
            return self._then(nodes.Cache(step, (self.node,)))

    def checkpoint(self, path: str | os.PathLike[str]) -> Pipe:
        """Store these rows at `path`, so that a flow that fails later resumes from here."""
        with self._step("checkpoint") as step:
            return self._then(nodes.Checkpoint(step, (self.node,), os.fspath(path)))

    def write(
        self,
        path: str | os.PathLike[str] | Tap,
        scheme: Scheme | None = None,
        mode: Literal["replace", "keep", "append", "partitions"] | None = None,
        partition_by: Selection = (),
        *,
        parts: int | None = None,
    ) -> Sink:
        """Declare an output, to be written by a `Flow`.

        Args:
            path: One file if it ends in a format's extension, and otherwise a folder of parts.
            scheme: How to encode the rows; by default the extension says.
            mode: What to do if the output exists. By default Tailrace replaces only what it wrote itself.
            partition_by: Fields whose values become `key=value` folders.
            parts: How many parts a folder gets.
        """
        from tailrace.schemes.output import Target

        with self._step("write") as step:
            partitions = resolve(self.fields, partition_by or ())
            return Sink(self.node, Target.declare(path, self.fields, scheme, mode, partitions, parts), step)

    def __repr__(self) -> str:
        return f"Pipe({self.fields})"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if "node" in vars(self) and name in self.fields:
                raise AttributeError(f'a pipe has no "{name}". For the field, use col("{name}").')
            raise missing_method(self, "a pipe", name)

        def __getitem__(self, key):
            raise TypeError('a pipe has no rows yet. Use col("name") for a field, select() for several, or rows()')

    def _step(self, operation: str) -> AbstractContextManager[Step]:
        return building(operation, self.name, self.current_trap)

    def _then(self, node: nodes.Node) -> Pipe:
        return Pipe(node, self.current_trap, self.name)

    def _renaming(self, names: Mapping[str, str], picked: Iterable[str]) -> dict[str, Expression]:
        if not isinstance(names, Mapping):
            raise PlanError(f'give a dict of old and new names, such as {{"old": "new"}}, not {names!r:.100}')
        self.fields.pick(names)
        columns = lowering.all_columns(self.node)
        pairs = [(names.get(name, name), columns[name]) for name in picked]
        as_fields([name for name, _ in pairs])  # refuses a name used twice
        return dict(pairs)


def _node_of(pipe: object) -> nodes.Node:
    if not isinstance(pipe, Pipe):
        raise PlanError(f"expected a pipe, not {pipe!r:.100}; tr.table and tr.read make one")
    return pipe.node


def _side(pipe: Pipe, keys: Selection | None) -> Side:
    node = _node_of(pipe)
    with building("join", pipe.name):  # so that a missing key is reported for the pipe that lacks it
        return Side(node, [] if keys is None else resolve(node.fields, keys))
