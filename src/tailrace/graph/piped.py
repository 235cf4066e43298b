"""A graph as pipes on the running engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from tailrace.dsl.aggregates import count
from tailrace.dsl.expr import Expr, col, lit, when
from tailrace.dsl.functions import concat, greatest, record
from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.shape import Direction, Family, Shape, UnknownVertex, flag_field, side_field
from tailrace.graph.weights import whole_scale
from tailrace.graph.workspace import Workspace, attach, size
from tailrace.plan import types as t
from tailrace.plan.runtime import Runner

if TYPE_CHECKING:
    from tailrace.graph.hashing import Hashed
    from tailrace.graph.sharded import Sharded

_FIRST_SIDE = lit("0")
MOST_SHARDED = 5_000_000  # vertices, for each of which a task takes about 60 bytes
_FEW_SOUGHT = 100_000


def flipped(edges: Pipe) -> Pipe:
    return edges.assign(src=col("dst"), dst=col("src"))


def both_ways(edges: Pipe) -> Pipe:
    return edges.union(flipped(edges))


def ends(edges: Pipe) -> Pipe:
    """The `vertex` at each end of each edge."""
    return edges.select(vertex=col("src")).union(edges.select(vertex=col("dst")))


class PipedFamily:
    """A family's rows, held by the engine. A vertex's key is its id or, in a bipartite graph, its side and then id.

    A vertex is its key or, if `hashed`, a hash of that. `spread_bytes` is the size of a large graph on a cluster.
    """

    def __init__(self, runner: Runner, family: Family, edges: Pipe, listed: Pipe | None, spread_bytes: int) -> None:
        self._family, self._work, self.is_spread = family, Workspace(runner), bool(spread_bytes)
        self._listed = None if listed is None else self._work.keep(listed.select(vertex=col("id")).distinct())
        if self._listed is not None:
            edges = attach(attach(edges, self._listed, "src", "semi"), self._listed, "dst", "semi")
        may_hash = self.is_spread and family.id_type == t.TEXT and listed is None
        self.hashed = self._hashed(edges, spread_bytes) if may_hash else None
        if self.hashed:
            self.edges, self.most_edges = self.hashed.edges, self.hashed.most_edges
        else:
            self.edges = self._work.keep(edges.assign(src=self.key(col("src")), dst=self.key(col("dst"), lit("1"))))
            self.most_edges = size(self.edges)

    def _hashed(self, edges: Pipe, edge_bytes: int) -> Hashed | None:
        from tailrace.graph.hashing import Hashed

        hashed = Hashed(self._work, edges, self._family.bipartite, edge_bytes)
        if hashed.has_clash:
            hashed.release()
        return None if hashed.has_clash else hashed

    def keyed(self, names: Pipe) -> Pipe:
        """Rows of `Hashed.names`, with `key` in place of `id`."""
        return names.assign(key=self.key(col("id"), (col("vertex") & 1).cast(str))).drop("id")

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
        if self._listed is not None:
            return self._listed
        return self._work.keep(self.keyed(self.hashed.names()) if self.hashed else ends(self.edges).distinct())

    @cached_property
    def numbers(self) -> Pipe:
        """Each `vertex` with its `number`: its place in order, from 0."""
        return self._work.keep(self.vertices.with_row_index("number", order_by=self._key_field))

    @cached_property
    def keys(self) -> Pipe:
        """Each number, as `vertex`, with its `key`."""
        return self._work.keep(self.numbers.select(vertex=col("number"), key=col(self._key_field)))

    @property
    def _key_field(self) -> str:
        return "key" if self.hashed else "vertex"


@frozen
class Piped:
    """One graph. Its vertices are the family's or, once numbered, their places in order."""

    shape: Shape
    held: PipedFamily
    work: Workspace
    is_numbered: bool = False

    def numbered(self) -> Piped:
        return replace(self, is_numbered=True)

    def in_order(self) -> Piped:
        """With vertices that compare as their keys do."""
        return self if not self.held.hashed else self.numbered()

    def sharded(self, *, in_order: bool) -> Sharded | None:
        """The graph for kernels on the executors, if it is large but its vertices are few enough."""
        held = self.held
        if not (held.is_spread and 0 < (held.hashed.size if held.hashed else size(held.vertices)) <= MOST_SHARDED):
            return None
        from tailrace.graph.sharded import Sharded

        return Sharded(self.with_integer_vertices(), in_order=in_order)

    def with_integer_vertices(self) -> Piped:
        """Long loops repay the cost of numbering: integers shuffle and compare far faster than text."""
        return self if self.held.edges.fields["src"] in t.INTEGERS else self.numbered()

    @property
    def vertices(self) -> Pipe:
        """`vertex`, and its `key` unless that is the same, kept."""
        return self.held.keys if self.is_numbered else self.held.vertices

    @property
    def mentions(self) -> Pipe:
        """Each `vertex` at least once, and any `key`. For a single pass, this can be cheaper than `vertices`."""
        return self.vertices if self.shape.family.listed or self._has_keys else ends(self.held.edges)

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
        if self.held.hashed and not self.is_numbered and size(keyed) <= _FEW_SOUGHT:
            known = self.held.keyed(self.held.hashed.names_among(keyed.select(id=self.held.id_of(col("vertex")))))
        else:
            known = self.mentions
        known = known.select(found=col("vertex"), vertex=col("key" if self._has_keys else "vertex"))
        present = self.work.keep(attach(known, keyed, "vertex", "semi").distinct())
        absent = keyed.join(present, on="vertex", how="anti").select(id=self.held.id_of(col("vertex")))
        for row in self.work.rows(absent.sort("id").limit(1)):
            raise UnknownVertex(row["id"])
        if self._has_keys:
            found = attach(keyed, present, "vertex", found="found").assign(vertex=col("found")).drop("found")
            keyed = self.work.renew(keyed, found)
        self.work.release(present)
        return keyed

    def result(self, rows: Pipe, *naming: str) -> Pipe:
        """Put ids back: in place of `vertex`, whose `key` the rows may have, and of the vertices in `naming`."""
        if "key" in rows.fields:
            rows = self.with_keys(rows.assign(vertex=col("key")).drop("key"), *naming)
        else:
            rows = self.with_keys(rows, "vertex", *naming)
        values: dict[str, Expr] = {}
        for name in rows.fields:
            if name == "vertex" or name in naming:
                values |= self.held.naming("id" if name == "vertex" else name, col(name))
            else:
                values[name] = col(name)
        return rows.select(**values)

    def with_keys(self, rows: Pipe, *names: str) -> Pipe:
        """Put keys in place of the vertices in some fields."""
        for name in names if self._has_keys else ():
            rows = attach(rows, self.vertices, name, key="key").assign(**{name: col("key")}).drop("key")
        return rows

    @property
    def _has_keys(self) -> bool:
        return self.is_numbered or self.held.hashed is not None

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
