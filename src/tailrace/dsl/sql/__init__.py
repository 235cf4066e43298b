"""SQL text as pipes and expressions. SQLGlot only parses: the meaning comes from our own functions and nodes.

A query is first bound (`select`, `scalars`): names are resolved and types checked. The bound `Block` is then
laid out as nodes (`blocks`, `joining`, `subqueries`).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.dsl.expr import Expr
from tailrace.errors import PlanError
from tailrace.plan.expressions import Expression
from tailrace.plan.steps import building
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    from tailrace.dsl.pipe import Pipe


def sql(query: str, /, **pipes: Pipe) -> Pipe:
    """A pipe from a SELECT over other pipes, each named by its keyword.

    Nulls, casts and failures mean what they do in pipes, and what the engines cannot agree on is refused.
    Rows that fail go to the trap of the first pipe that has one.

        tr.sql("SELECT shop, sum(price) AS total FROM sales GROUP BY shop", sales=sales)
    """
    from tailrace.dsl.pipe import Pipe
    from tailrace.dsl.sql.queries import lower_query
    from tailrace.dsl.sql.syntax import parse, shallow

    trap = next((pipe.current_trap for pipe in pipes.values() if isinstance(pipe, Pipe) and pipe.current_trap), None)
    with building("sql", trap=trap) as step, shallow():
        for name, pipe in pipes.items():
            if not isinstance(pipe, Pipe):
                raise PlanError(f"{name}= takes a pipe, not {type(pipe).__name__}. tr.table makes one from data")
        return Pipe(lower_query(step, parse(query), {name: pipe.node for name, pipe in pipes.items()}), trap)


def expr(text: str) -> Expr:
    """An expression written in SQL, such as `tr.expr("price * qty > 100")`. Single quotes hold text, double a field."""
    from tailrace.dsl.sql.scalars import bind_text
    from tailrace.dsl.sql.syntax import parse, shallow

    with building("expr"), shallow():
        tree = parse(text)

    def bind(fields: Fields) -> Expression:
        with shallow():
            return bind_text(tree, fields)

    return Expr(bind)
