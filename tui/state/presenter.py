"""Puts the debugger's state together as a view."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from backedge.debugger.planning import wrong_graph
from backedge.history.branches import first_difference, reason_for
from backedge.history.tally import Tally, edges_of
from backedge.history.thread import History
from backedge.history.timeline import Branch, Line, StepOutline
from backedge.layout.marks import GraphMarks
from backedge.model import END, GraphInfo, Step, Topology
from backedge.model.topology import EdgeKey, NodePath
from backedge.model.wording import node_list
from backedge.tui.state.code import Code
from backedge.tui.state.control import Control
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.scan import Scan
from backedge.tui.state.view import Comparison, View


class Presenter:
    def __init__(self, label: str, code: Code, cursor: Cursor, control: Control, scan: Scan) -> None:
        self._label, self._code, self._cursor, self._control, self._scan = label, code, cursor, control, scan
        self._tally = Tally()
        self._drawn: tuple[tuple[object, ...], Topology] = ((), Topology())
        self._reasons: dict[StepOutline, str] = {}
        self._compared: tuple[tuple[object, ...], str | None, frozenset[EdgeKey]] = ((), None, frozenset())

    def view(self) -> View:
        code, cursor, control = self._code, self._cursor, self._control
        history, live = cursor.history, control.live
        foreign = history is not None and wrong_graph(history, code.program, code.graph) is not None
        launched = history.launch.graph if history and history.launch else None
        graph = launched if foreign or code.graph is None else code.graph
        view = View(
            source=self._label,
            abilities=control.abilities,
            program=code.program,
            loading=code.loading,
            graph=graph,
            loaded=code.graph,
            topology=self._topology(graph),
            thread_id=history.thread_id if history else None,
            thread=history,
            following=cursor.following,
            at_head=cursor.at_head,
            output=tuple(code.output),
            delay=control.delay,
            breakpoints=control.breakpoints,
            scanning=self._scan.busy,
        )
        if history and (outline := cursor.outline):
            view = self._with_step(view, history, outline)
        if live:
            reason = "; ".join(dict.fromkeys(hold.reason for hold in live.holds if hold.reason))
            streaming = tuple(live.streams.values())
            view = replace(
                view,
                phase="held" if live.holds else "running",
                reason=reason,
                running=live.running,
                streaming=streaming,
            )
        elif history and (leaf := cursor.leaf):
            view = _with_status(view, history, leaf)
        return replace(view, marks=self._marks(view))

    def _with_step(self, view: View, history: History, outline: StepOutline) -> View:
        line, position = self._cursor.line, self._cursor.position
        step = history.step(outline, view.topology)
        self._tally.move(line, position, view.topology)
        branches = history.timeline.branches
        return replace(
            view,
            branches=branches,
            reasons=self._branch_reasons(history, branches),
            branch=self._cursor.branch,
            line=line,
            position=position,
            step=step,
            lap=self._tally.lap(step.entry.ns) if view.topology.at(step.entry.namespace).back_edges else None,
            step_usage=self._scan.step_usage(step),
            run_usage=self._scan.run_usage(line, position),
            pins=self._scan.pins(step, line, position),
            findings=self._scan.findings(line),
            comparison=self._comparison(history, line),
        )

    def _topology(self, graph: GraphInfo | None) -> Topology:
        """The same object for as long as it is the same graph, since what is derived from it is cached by identity."""
        history, line = self._cursor.history, self._cursor.line
        basis = (graph, history and history.topology, line, self._cursor.compared_id)
        if _identical(basis, self._drawn[0]):
            return self._drawn[1]
        if history is None or not line:
            topology = graph.topology if graph else Topology()
        elif graph is None:
            topology = history.topology
        else:
            # Only what these branches ran: others may have nodes that the code no longer has.
            topology = history.topology_of(graph, (*line, *self._compared_line(history)))
        self._drawn = (basis, self._drawn[1] if topology == self._drawn[1] else topology)
        return self._drawn[1]

    def _branch_reasons(self, history: History, branches: Sequence[Branch]) -> tuple[str, ...]:
        firsts = [branch.outlines[0] for branch in branches]
        self._reasons = {first: self._reasons.get(first) or reason_for(history, first) for first in firsts}
        return tuple(self._reasons.values())

    def _compared_line(self, history: History) -> Line:
        branch = history.timeline.branch_of(self._cursor.compared_id) if self._cursor.compared_id else None
        return () if branch is None else history.timeline.line(branch)

    def _comparison(self, history: History, line: Line) -> Comparison | None:
        other = history.timeline.outlines.get(self._cursor.compared_id or "")
        if other is None:
            return None
        if not _identical((other, line), self._compared[0]):
            other_line, tally = self._compared_line(history), Tally()
            tally.move(other_line, other_line.index(other), history.topology)
            split = first_difference(history, line, other_line)
            self._compared = (
                (other, line),
                split.entry.id if split else None,
                frozenset(+tally.edges) | _exits(history.step(other)),
            )
        return Comparison(history.step(other), self._compared[1])

    def _marks(self, view: View) -> GraphMarks:
        watched = frozenset(each.subject for each in view.breakpoints if each.when in ("before", "after"))
        step = view.step
        if step is None:
            return GraphMarks(running=view.running, breakpoints=watched)
        namespace, now = step.entry.namespace, view.at_end and view.at_head
        running = view.running if now else {}
        ended = not step.next and any(edge.target == END for edge in step.exits)
        # Inside a subgraph, the nodes that hold it are under way, whether or not a node of its own has run.
        ran = [(*namespace, node) for node in (*step.nodes, *([END] if ended else []))]
        current = [*ran, *step.departed, namespace]
        failed = [(*namespace, task.node) for task in step.checkpoint.tasks if task.error and not task.finished]
        if view.at_end and view.failure and view.failure.node:
            failed.append(tuple(view.failure.node.split("/")))
        waiting = [(*each.namespace, each.node) for each in view.waiting] if view.at_end else []
        return GraphMarks(
            visits=dict(+self._tally.visits),
            current=_with_parents(current),
            running=running,
            upcoming=frozenset((*namespace, node) for node in step.next),
            waiting=_with_parents(waiting),
            failed=frozenset() if now and view.live else _with_parents(failed),
            flagged=frozenset((*finding.namespace, finding.node) for finding in view.findings if finding.node),
            breakpoints=watched,
            taken=frozenset(+self._tally.edges) | _exits(step) | self._ways_in(step),
            lit=frozenset(edges_of(view.line[view.position])) if not running else _exits(step),
            other=self._compared[2] if view.comparison else frozenset(),
        )

    def _ways_in(self, step: Step) -> frozenset[EdgeKey]:
        """The edges into the subgraphs that hold a step. The tally has them only once those have finished."""
        outlines = self._cursor.history.timeline.outlines if self._cursor.history else {}
        found: set[EdgeKey] = set()
        inner = step.entry
        while (outer := outlines.get(inner.anchor_id or "")) and len(outer.entry.namespace) < len(inner.namespace):
            node, inner = inner.namespace[len(outer.entry.namespace)], outer.entry
            found |= {(inner.namespace, *link) for link in outer.flow.pending if link[1] == node}
        return frozenset(found)


def _with_status(view: View, history: History, leaf: StepOutline) -> View:
    status = history.status(leaf)
    waiting = history.waiting(leaf) if status == "paused" else ()
    reason, failure = "", None
    if status == "failed":
        failure = history.failure(leaf)
    elif status == "paused" and not waiting:
        reason = f"the graph's own breakpoint, before {node_list(history.step(view.line[-1]).next)}"
    return replace(view, phase=status, waiting=waiting, failure=failure, reason=reason)


def _exits(step: Step) -> frozenset[EdgeKey]:
    return frozenset((step.entry.namespace, edge.source, edge.target) for edge in step.exits)


def _with_parents(paths: Iterable[NodePath]) -> frozenset[NodePath]:
    return frozenset(path[:length] for path in paths for length in range(1, len(path) + 1))


def _identical(left: Sequence[object], right: Sequence[object]) -> bool:
    return len(left) == len(right) and all(a is b for a, b in zip(left, right, strict=True))
