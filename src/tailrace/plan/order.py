"""The order in which a node's rows come."""

from tailrace.plan import nodes as n
from tailrace.plan.expressions import Column, SortKey


def is_ordered(node: n.Node) -> bool:
    return isinstance(_since_sort(node)[0], n.Sort)


def sort_keys(node: n.Node) -> list[SortKey] | None:
    """The fields by which a node is sorted, if it is. None if a key is no longer a field."""
    sort, *later = _since_sort(node)
    keys = list(sort.keys) if isinstance(sort, n.Sort) else []
    for step in later:
        names = _passed_on(step)
        if any(key.name not in names for key in keys):
            return None
        keys = [SortKey(names[key.name], key.descending) for key in keys]
    return keys


def _since_sort(node: n.Node) -> list[n.Node]:
    """The last node that sets or loses the order, and those after it."""
    chain = [node]
    while _keeps_order(chain[-1]):
        chain.append(chain[-1].input)
    return chain[::-1]


def _keeps_order(node: n.Node) -> bool:
    match node:
        case n.Join():
            return node.how in ("semi", "anti")
        case n.Transform():
            return node.keys is None
    return isinstance(node, n.Project | n.Filter | n.Check | n.Explode | n.Window | n.Limit | n.Cache | n.Checkpoint)


def _passed_on(node: n.Node) -> dict[str, str]:
    """The output name of each input field whose values are sure to be unchanged."""
    match node:
        case n.Project(columns=columns):
            return {value.name: name for name, value in reversed(list(columns.items())) if isinstance(value, Column)}
        case n.Explode(name=exploded):
            return {name: name for name in node.fields if name != exploded}
        case n.Transform():
            return {}
    return {name: name for name in node.fields}
