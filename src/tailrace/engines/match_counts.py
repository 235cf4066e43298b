"""Count a regex's matches by running it once for each distinct piece of text, not once for each line.

If no match can hold a space or a comma, the matches in a text are those in the pieces between its spaces and commas.
A kernel counts the pieces, each from the first character with which a match could start. The plan's own steps then
run on the distinct ones, and add up their counts.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Column, column
from tailrace.plan.functions import call, can_fail, literal
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.regex import can_pass_over, only_within_pieces
from tailrace.plan.runtime import Runner

_WEIGHT = f"{n.HIDDEN}weight"
_SMALL_BYTES = 8 << 20  # below this, loading the kernel takes longer than it saves
_ROOM_ON_AN_EXECUTOR = (1, 512 << 20)  # threads, and memory of which a counter takes a quarter
_ASCII = "".join(map(chr, range(128)))


def count_matches_by_piece(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    uses = n.count_uses(*roots, stop=settled)
    shapes = (_Shape.of(node, uses, settled) for node in n.walk(*roots, stop=settled) if not settled(node))
    grafts: dict[n.Node, n.Graft] = {shape.count: (shape.steps[0].input, shape.rewritten) for shape in shapes if shape}
    return n.graft(*roots, grafts=grafts, stop=settled)


@frozen
class _Shape:
    """A count, over row-wise steps that see nothing of a text field but its matches."""

    count: n.Aggregate
    steps: list[n.Node]  # from the first that reads the text
    text: str
    regex: str
    lowered: bool

    @classmethod
    def of(cls, node: n.Node, uses: Counter[n.Node], settled: Callable[[n.Node], bool]) -> _Shape | None:
        if not isinstance(node, n.Aggregate) or not node.keys:
            return None
        if any(each.function != "count_rows" for each in node.calls.values()):
            return None
        steps: list[n.Node] = []
        step = node.input
        while _is_harmless(step) and uses[step] == 1 and not settled(step):
            steps.insert(0, step)
            if isinstance(step, n.Explode) and (found := _matching(step)) and uses[step.input] == 1:
                return None if settled(step.input) else cls(node, [step.input, *steps], *found)
            step = step.input
        return None

    def rewritten(self, texts: n.Node) -> n.Node:
        step = self.count.step
        fields = t.Fields({self.text: t.TEXT, _WEIGHT: t.INT64})
        weight = column(_WEIGHT, t.INT64)

        def count_pieces(runner: Runner, rows: n.Node) -> n.Node:
            if (size := runner.size_of(rows)) is not None and size < _SMALL_BYTES:
                return n.Project(step, (rows,), {self.text: column(self.text, t.TEXT), _WEIGHT: literal(1, t.INT64)})
            from tailrace.engines.piece_counting import PieceCounting

            separators = "".join(each for each in _ASCII if not each.isalpha() and only_within_pieces(self.regex, each))
            followers = "".join(each for each in _ASCII if can_pass_over(self.regex, each))
            room = (runner.threads, runner.kernel_memory) if runner.kernel_memory else _ROOM_ON_AN_EXECUTOR
            task = PieceCounting(separators.encode(), followers.encode(), self.lowered, list(fields), *room)
            return n.Transform(step, (rows,), lambda _: task, fields)

        source = n.selection(step, texts, [self.text])
        node: n.Node = n.Routine(step, (source,), count_pieces, fields, "a kernel counts the pieces of each text")
        for each in self.steps:
            node = replace(each, inputs=(node,))
            node = replace(node, columns={**node.columns, _WEIGHT: weight}) if isinstance(node, n.Project) else node
        [total] = aggregate("sum", weight).arguments
        summed = n.Aggregate(step, (node,), self.count.keys, {_WEIGHT: total})  # type: ignore[dict-item]
        count = call("or_null", call("cast", column(_WEIGHT, total.type), options=(t.INT64,)))
        keys = {key: column(key, summed.fields[key]) for key in self.count.keys}
        return n.Project(step, (summed,), {**keys, **dict.fromkeys(self.count.calls, count)})


def _is_harmless(node: n.Node) -> bool:
    """Whether a step treats equal rows alike and never fails, so that it may see one in place of many."""
    match node:
        case n.Project(columns=columns, verified=verified):
            return not can_fail(*columns.values(), *verified)
        case n.Filter(condition=condition):
            return not can_fail(condition)
    return isinstance(node, n.Explode) and node.position is None


def _matching(explode: n.Explode) -> tuple[str, str, bool] | None:
    """The text field, the regex and whether the text is lower-cased, if just its matches are exploded."""
    project = explode.input
    if not isinstance(project, n.Project) or list(project.columns) != [explode.name] or project.verified:
        return None
    matches = project.columns[explode.name]
    if not isinstance(matches, Call) or matches.function != "extract_all" or can_fail(matches):
        return None
    text = matches.arguments[0]
    lowered = isinstance(text, Call) and text.function == "lower"
    text = text.arguments[0] if lowered else text
    regex = str(matches.options[0])
    return (text.name, regex, lowered) if isinstance(text, Column) and only_within_pieces(regex, " ") else None
