"""A graph as pipes on the running engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast

from tailrace.dsl.aggregates import count
from tailrace.dsl.expr import Expr, col, lit, when
from tailrace.dsl.functions import concat, greatest, record
from tailrace.dsl.pipe import Pipe
from tailrace.graph.shape import Direction, Family, Shape, UnknownVertex, flag_field, side_field
from tailrace.graph.weights import whole_scale
from tailrace.plan import types as t
from tailrace.plan.nodes import Kept
from tailrace.plan.runtime import Runner

_SENT_NUMBERS, _SENT_TEXTS = 5_000_000, 1_000_000  # the most vertices to send to every task, in place of a shuffle
_FIRST_SIDE = lit("0")


class TooManyRounds(Exception):
    """A small graph needs so many rounds that a kernel would be quicker."""


@dataclass
class Workspace:
    """The running engine, in terms of pipes."""

    runner: Runner
    most_rounds: int | None = None
    rounds: int = 0

    def keep(self, pipe: Pipe) -> Pipe:
        return Pipe(self.runner.keep(pipe.node))

    def release(self, *kept: Pipe) -> None:
        self.runner.release(*(cast(Kept, pipe.node) for pipe in kept))

    def renew(self, old: Pipe, new: Pipe) -> Pipe:
        """Keep the next state of a loop, and free the last."""
        kept = self.keep(new)
        self.release(old)
        return kept

    def rows(self, pipe: Pipe) -> list[dict[str, Any]]:
        return cast(list[dict[str, Any]], self.runner.collect(pipe.node).to_pylist())

    def totals(self, pipe: Pipe, **aggregates: Expr) -> list[Any]:
        return list(self.rows(pipe.agg(**aggregates))[0].values())

    def start_round(self) -> None:
        self.rounds += 1
        if self.most_rounds is not None and self.rounds > self.most_rounds:
            raise TooManyRounds
        self.runner.report_round(self.rounds)


def size(kept: Pipe) -> int:
    return cast(Kept, kept.node).rows


def attach(
    rows: Pipe, kept: Pipe, at: str, how: Literal["inner", "left", "semi", "anti"] = "inner", **values: str | Expr
) -> Pipe:
    """Join kept rows, one a `vertex`, to the field `at`, and take the given values from them."""
    most = _SENT_NUMBERS if kept.fields["vertex"] in t.INTEGERS else _SENT_TEXTS
    taken = {name: col(value) if isinstance(value, str) else value for name, value in values.items()}
    other = kept.select(**{at: col("vertex")}, **taken)
    return rows.join(other, on=at, how=how, small="right" if size(kept) <= most else None)


def flipped(edges: Pipe) -> Pipe:
    return edges.assign(src=col("dst"), dst=col("src"))


def both_ways(edges: Pipe) -> Pipe:
    return edges.union(flipped(edges))


def ends(edges: Pipe) -> Pipe:
    """The `vertex` at each end of each edge."""
    return edges.select(vertex=col("src")).union(edges.select(vertex=col("dst")))


class PipedFamily:
    """A family's rows, held by the engine. A vertex's key is its id or, in a bipartite graph, its side and then id."""

    def __init__(self, runner: Runner, family: Family, edges: Pipe, listed: Pipe | None) -> None:
        self._family, self._work = family, Workspace(runner)
        self._listed = None if listed is None else self._work.keep(listed.select(vertex=col("id")).distinct())
        if self._listed is not None:
            edges = attach(attach(edges, self._listed, "src", "semi"), self._listed, "dst", "semi")
        self.edges = self._work.keep(edges.assign(src=self.key(col("src")), dst=self.key(col("dst"), lit("1"))))

    def key(self, id: Expr, side: Expr = _FIRST_SIDE) -> Expr:
        if not self._family.bipartite:
            return id
        # Spark sorts and hashes text much faster than records.
        return concat(side, id) if self._family.id_type == t.TEXT else record(side=side, id=id)

    def id_of(self, key: Expr) -> Expr:
        if not self._family.bipartite:
            return key
        return key.str.slice(1) if self._family.id_type == t.TEXT else key.field("id")

    def naming(self, name: str, key: Expr) -> dict[str, Expr]:
        """The values of `Family.naming`."""
        if not self._family.bipartite:
            return {name: key}
        side = key.str.head(1) if self._family.id_type == t.TEXT else key.field("side")
        return {
            name: self.id_of(key),
            side_field(name): when(side == "0", self._family.src).otherwise(self._family.dst),
        }

    @cached_property
    def vertices(self) -> Pipe:
        return self._work.keep(ends(self.edges).distinct()) if self._listed is None else self._listed

    @cached_property
    def numbers(self) -> Pipe:
        """Each key, as `vertex`, with its `number`: its place in order, from 0."""
        return self._work.keep(self.vertices.with_row_index("number", order_by="vertex"))

    @cached_property
    def keys(self) -> Pipe:
        """Each number, as `vertex`, with its `key`."""
        return self._work.keep(self.numbers.select(vertex=col("number"), key=col("vertex")))


@dataclass(frozen=True)
class Piped:
    """One graph. Its vertices are keys or, once numbered, their places in order."""

    shape: Shape
    held: PipedFamily
    work: Workspace
    is_numbered: bool = False

    def numbered(self) -> Piped:
        return replace(self, is_numbered=True)

    def with_integer_vertices(self) -> Piped:
        """Long loops repay the cost of numbering: integers shuffle and compare far faster than text."""
        return self if self.held.edges.fields["src"] in t.INTEGERS else self.numbered()

    @property
    def vertices(self) -> Pipe:
        """`vertex`, kept."""
        return self.held.keys if self.is_numbered else self.held.vertices

    @property
    def mentions(self) -> Pipe:
        """Each key at least once, as `vertex`. For a single pass, this is cheaper than `vertices`."""
        return self.held.vertices if self.shape.family.listed else ends(self.held.edges)

    @property
    def edges(self) -> Pipe:
        """`src`, `dst` and `weight`."""
        edges = self.held.edges
        if self.shape.condition is not None:
            edges = edges.filter(col(flag_field(self.shape.condition)))
        if self.is_numbered:
            edges = self._once("numbered edges", lambda: self.work.keep(self._renumber(edges, "src", "dst")))
        return edges.select("src", "dst", weight=col("weight") if self.shape.weighted else lit(1.0))

    def arcs(self, direction: Direction) -> Pipe:
        """The edges, each turned the way that it may be followed."""
        heading = self.shape.heading(direction)
        return both_ways(self.edges) if heading == "both" else flipped(self.edges) if heading == "in" else self.edges

    def whole_edges(self) -> Pipe:
        """The edges that weigh something, with weights that add up exactly."""
        if not self.shape.weighted:
            return self.edges
        largest, edges = self.work.totals(self.edges, largest=col("weight").max(), edges=count())
        weight = col("weight")
        if scale := whole_scale(self.shape.family.weight_type, largest or 0, edges):
            weight = greatest((weight.cast(float) * scale + 0.5).floor().cast(int), 1)
        if (largest or 0) * (scale or 1) * edges < 2**51:
            weight = weight.cast(float)  # as exact, and Spark adds floats much faster than it does checked integers
        return self.edges.filter(col("weight") > 0).assign(weight=weight)

    def find(self, rows: Pipe) -> Pipe:
        """Keep rows that name vertices, with `vertex` in place of `id`. Each must be in the graph."""
        keyed = self.work.keep(self._keyed(rows))
        present = attach(self.mentions, keyed, "vertex", "semi").distinct()
        absent = keyed.join(present, on="vertex", how="anti").select(id=self.held.id_of(col("vertex")))
        for row in self.work.rows(absent.sort("id").limit(1)):
            raise UnknownVertex(row["id"])
        return self.work.renew(keyed, self._renumber(keyed, "vertex")) if self.is_numbered else keyed

    def result(self, rows: Pipe, *naming: str) -> Pipe:
        """Put ids back: in place of `vertex`, and of the vertices in the fields `naming`."""
        values: dict[str, Expr] = {}
        for name in rows.fields:
            if name == "vertex" or name in naming:
                values |= self.held.naming("id" if name == "vertex" else name, col(name))
            else:
                values[name] = col(name)
        for name in ("vertex", *naming) if self.is_numbered else ():
            rows = attach(rows, self.held.keys, name, key="key").assign(**{name: col("key")}).drop("key")
        return rows.select(**values)

    def _keyed(self, rows: Pipe) -> Pipe:
        if "side" not in rows.fields:
            return rows.assign(vertex=self.held.key(col("id"))).drop("id")
        side = when(col("side") == self.shape.family.src, "0").otherwise("1")
        return rows.assign(vertex=self.held.key(col("id"), side)).drop("id", "side")

    def _renumber(self, rows: Pipe, *names: str) -> Pipe:
        for name in names:
            rows = attach(rows, self.held.numbers, name, number="number").assign(**{name: col("number")}).drop("number")
        return rows

    def _once(self, name: str, compute: Callable[[], Pipe]) -> Pipe:
        return self.work.runner.once((self.held, self.shape.condition, name), compute)
