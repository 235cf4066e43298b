"""Cutting a flow at its checkpoints into legs, each of which is committed before the next starts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import SortKey
from tailrace.plan.order import is_ordered
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import Fields
from tailrace.schemes.output import Target
from tailrace.schemes.registry import scheme_for
from tailrace.schemes.scheme import Scheme, Split
from tailrace.schemes.source import Source
from tailrace.storage.files import absolute
from tailrace.storage.manifest import MANIFESTS, stem_for

if TYPE_CHECKING:
    import pyarrow as pa

Write = tuple[n.Node, Target]

_POSITION, _PART = "_tailrace_position", "_tailrace_part"


@frozen(eq=False)
class Leg:
    writes: tuple[Write, ...]  # these read earlier legs' outputs
    origins: tuple[n.Node, ...]  # the same rows, as planned from the flow's own sources

    @property
    def targets(self) -> list[Target]:
        return [target for _, target in self.writes]


def legs_of(writes: Sequence[Write], *, all_trapped: bool = False) -> list[Leg]:
    """A leg for each checkpoint, and a last one for the sinks. `all_trapped`: every step has a trap in this run."""
    roots = [node for node, _ in writes]
    saved: dict[n.Node, n.Node] = {}
    legs = []
    for checkpoint in n.walk(*roots):
        if isinstance(checkpoint, n.Checkpoint):
            beside = _shared_with_later_legs(checkpoint, roots, saved, all_trapped)
            paths = [checkpoint.path, *(_hidden_path(checkpoint.path, number) for number in range(len(beside)))]
            kept = [(node, _target(node, path)) for node, path in zip([checkpoint, *beside], paths, strict=True)]
            legs.append(_leg(kept, saved))
            saved.update((node, _reading(node, target)) for node, target in kept)
    return [*legs, _leg(writes, saved)]


def _leg(writes: Sequence[Write], saved: dict[n.Node, n.Node]) -> Leg:
    origins = [node for node, _ in writes]
    remade = n.replace_nodes(*origins, replacements=saved)
    return Leg(tuple(zip(remade, (target for _, target in writes), strict=True)), tuple(origins))


def _shared_with_later_legs(
    checkpoint: n.Checkpoint, roots: Sequence[n.Node], saved: dict[n.Node, n.Node], all_trapped: bool
) -> list[n.Node]:
    """The nodes before a checkpoint that a branch around it uses too, and that must not be computed twice."""
    inside = {node for node in n.walk(checkpoint, stop=saved.__contains__) if node not in saved}

    def acts(node: n.Node) -> bool:
        return node in inside and (all_trapped or bool(node.step.trap) or isinstance(node, n.Transform | n.Routine))

    reached = n.walk(*roots, stop=lambda node: node in inside or node in saved)
    shared = [node for node in reached if node in inside and node is not checkpoint]
    return [node for node in shared if any(map(acts, n.walk(node, stop=saved.__contains__)))]


def _hidden_path(checkpoint: str, number: int) -> str:
    folder, name = os.path.split(absolute(checkpoint))
    return f"{folder}/{MANIFESTS}/{stem_for(name)}.branch-{number}/"


def _target(node: n.Node, path: str) -> Target:
    from tailrace.schemes.parquet import Parquet

    if not isinstance(scheme_for(path) or Parquet(), Parquet):
        raise PlanError(f"a checkpoint is Parquet, which keeps every value as it is; {path} names another format")
    target = replace(Target.declare(path, node.fields, Parquet()), takes_mode=False)
    if not is_ordered(node):
        return target
    return replace(target, scheme=_Numbered(Parquet().for_writing(node.fields + {_POSITION: t.INT64})))


def _reading(node: n.Node, target: Target) -> n.Node:
    step = replace(node.step, trap=None)
    if not isinstance(target.scheme, _Numbered):
        return n.Scan(step, (), Source.of_output(target.path, target.scheme, node.fields), tuple(node.fields))
    stored = Source.of_output(target.path, target.scheme.inner, node.fields + {_POSITION: t.INT64})
    part = Fields({_PART: t.TEXT})
    source = replace(stored, fields=stored.fields + part, partition_fields=part, path_field=_PART)
    ordered = n.Sort(step, (n.Scan(step, (), source, tuple(source.fields)),), (SortKey(_PART), SortKey(_POSITION)))
    return n.selection(step, ordered, node.fields)


class _Numbered(Scheme):
    """Stores each row's position in its part, so that a sort holds through a checkpoint even without its keys."""

    def __init__(self, inner: Scheme) -> None:
        self.inner = inner

    @property
    def extension(self) -> str:
        return self.inner.extension

    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
        return self.inner.read(split, columns)

    def write(self, stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch]) -> None:
        import pyarrow as pa

        def numbered() -> Iterator[pa.RecordBatch]:
            start = 0
            for batch in batches:
                yield batch.append_column(_POSITION, pa.arange(start, start + batch.num_rows))
                start += batch.num_rows

        self.inner.write(stream, fields + {_POSITION: t.INT64}, numbered())
