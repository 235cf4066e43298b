"""The rows that a session holds for a plan's nodes. A view is freed when its last holder lets go."""

from collections import Counter, defaultdict

from tailrace.engines.session import Session, View
from tailrace.engines.sql.relation import Relation
from tailrace.engines.stages import Stages
from tailrace.plan.nodes import Node


class Holdings:
    def __init__(self, session: Session, stages: Stages) -> None:
        self._session, self._stages = session, stages
        self._held: dict[Node, list[View]] = defaultdict(list)
        self._holders: Counter[View] = Counter()

    def __contains__(self, view: View) -> bool:
        return view in self._holders

    def store(self, rows: Relation, holder: Node) -> Relation:
        if rows.is_stored:
            return rows
        with self._stages.running(str(holder.step)) as stage:
            view = self.hold(holder, self._session.store(rows.with_order_as_fields().query(self._session.dialect)))
            stage.rows = view.rows
        return rows.restored(view)

    def hold(self, holder: Node, view: View) -> View:
        self._held[holder].append(view)
        self._holders[view] += 1
        return view

    def let_go(self, holder: Node) -> None:
        for view in self._held.pop(holder, ()):
            self._holders[view] -= 1
            if not self._holders[view]:
                del self._holders[view]
                self._session.release(view)
