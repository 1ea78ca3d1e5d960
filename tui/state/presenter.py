"""Puts the session's state and the cursor's together as a view."""

import copy
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from backedge.errors import BackedgeError
from backedge.history.branches import first_difference, reason_for
from backedge.history.conversation import Conversation, conversation_of
from backedge.history.hooks import FoldedGraph, fold_hooks
from backedge.history.tally import Tally
from backedge.history.thread import History
from backedge.history.timeline import Branch, Line, StepOutline
from backedge.history.wording import cut_text
from backedge.layout import GraphMarks
from backedge.model import GraphInfo, Topology
from backedge.model.topology import EdgeKey
from backedge.model.wording import headline, node_list
from backedge.service.session import Session
from backedge.tui.state.console import Console
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.marks import exits_of, marks_of, with_hooks_folded
from backedge.tui.state.totals import Totals
from backedge.tui.state.view import Comparison, View

_REST = 8
"""While a thread grows, its conversation is built again only after so many times as long as that last took."""


class Presenter:
    """Makes views, and keeps what one view can share with the next."""

    def __init__(self, session: Session, cursor: Cursor, control: ScreenControl, totals: Totals) -> None:
        self._session, self._cursor, self._control = session, cursor, control
        self._totals = totals
        self.console = Console()
        self._thread: tuple[History, History] | None = None
        self._tally = Tally()
        self._drawn: tuple[tuple[object, ...], Topology] = ((), Topology())
        self._question: tuple[str, str] = ("", "")
        """The id of the input that was last read, and its text."""
        self._reasons: dict[StepOutline, str] = {}
        self._compared: tuple[tuple[object, ...], str | None, frozenset[EdgeKey]] = ((), None, frozenset())
        self._folded: tuple[tuple[object, ...], FoldedGraph] = ((), FoldedGraph(Topology()))
        self._told: tuple[tuple[object, ...], Conversation] = ((None, None), Conversation())
        self._rested_at = 0.0
        self.is_behind = False
        """The last view has an older conversation than it could have had."""

    def view(self) -> View:
        session, cursor, control = self._session, self._cursor, self._control
        state = session.state
        history, live = cursor.history, control.live
        foreign = history is not None and session.is_another_graphs(history.thread_id)
        launched = history.launch.graph if history and history.launch else None
        graph = launched if foreign or state.graph is None else state.graph
        other = history.other_graph_at(cursor.outline.entry.id) if history and cursor.outline else None
        loading = state.loading
        if loading.state == "loading":
            loading = replace(loading, message=next(filter(str.strip, reversed(self.console.lines)), ""))
        view = View(
            source=session.source.label,
            abilities=state.abilities,
            program=state.program,
            command=tuple(session.command),
            loading=loading,
            graph=other or graph,
            loaded=state.graph,
            topology=self._topology(graph, other),
            thread_id=history.thread_id if history else None,
            copy=session.as_copy(history.thread_id) if history else None,
            thread=self._snapshot(history) if history else None,
            following=cursor.following,
            at_head=cursor.at_head,
            output=self.console.lines,
            answers=self._totals.answers,
            gathered=self._totals.gathered,
            folded=self._totals.idle_steps if cursor.folds else frozenset(),
            stream_tokens=session.control.stream_tokens,
            delay=session.control.run_delay if live and cursor.following else session.control.delay,
            marked=control.marked,
            breakpoints=state.breakpoints,
            scanning=bool(self._totals.backlog),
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
                elapsed=live.elapsed(time.time()),
                streaming=streaming,
            )
        elif history and (leaf := cursor.leaf):
            view = _with_status(view, history, leaf, session)
        if view.phase == "finished" and view.at_end:  # The hooks that follow are part of the run.
            view = replace(view, run_usage=self._totals.run_usage(view.line, len(view.line) - 1))
        view = replace(view, conversation=self._conversation(view))
        return self._with_drawing(view, marks_of(view, self._tally, self._compared[2]))

    def _conversation(self, view: View) -> Conversation:
        basis = (view.thread_id, view.branch, view.gathered, view.thread, view.findings, self._totals.read_count)
        old = self._told[0]
        is_growing = basis[:2] == old[:2] and (view.phase == "running" or view.scanning)
        self.is_behind = basis != old and is_growing and time.monotonic() < self._rested_at
        if basis != old and not self.is_behind:
            began, thread = time.monotonic(), view.thread
            # A step that has yet to be read has nothing to tell.
            read = tuple(takewhile(lambda each: self._totals.has_read(each.entry.id), view.line))
            told = conversation_of(view.gathered, read, thread.timeline, view.findings) if thread else Conversation()
            self._told, self._rested_at = (basis, told), began + (time.monotonic() - began) * _REST
        return self._told[1]

    def _with_drawing(self, view: View, marks: GraphMarks) -> View:
        topology, step = view.topology, view.step
        if step and step.graph and view.subagent:  # One node may call several agents, and declares none.
            topology = topology.with_subgraph(view.subagent, step.graph.topology)
        if not self._cursor.folds:
            return replace(view, drawn=topology, marks=marks)
        kept = {*self._totals.acting_hooks, *marks.breakpoints, *marks.flagged, *marks.waiting, *marks.failed}
        flows = view.thread.timeline.flows if view.thread else {}
        if (basis := (topology, kept, tuple(flows))) != self._folded[0]:
            taken = {(flow.namespace, *link) for flow in flows for link in (*flow.edges, *flow.pending)}
            self._folded = basis, fold_hooks(topology, kept, taken)
        graph = self._folded[1]
        return replace(
            view, drawn=graph.topology, hides_hooks=bool(graph.hosts), marks=with_hooks_folded(view, marks, graph)
        )

    def _snapshot(self, history: History) -> History:
        """Returns the same object until the thread changes."""
        basis, snapshot = self._thread or (None, history)
        if basis is not history or snapshot.timeline.version != history.timeline.version:
            snapshot = copy.copy(history)
            snapshot.timeline = history.timeline.snapshot()
            self._thread = history, snapshot
        return snapshot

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
            stale=self._totals.last_writes.stale(step),
            question=self._question_at(history, line, position),
            lap=self._tally.lap(step.entry.ns) if view.topology.at(step.entry.namespace).back_edges else None,
            step_usage=self._totals.step_usage(step),
            run_usage=self._totals.run_usage(line, position),
            pins=self._totals.pins(step, line, position),
            findings=self._totals.findings(line),
            comparison=self._comparison(history, line),
        )

    def _question_at(self, history: History, line: Line, position: int) -> str:
        earlier = (line[index].entry for index in range(position, -1, -1))
        start = next((entry for entry in earlier if entry.kind == "input" and not entry.ns), None)
        if start and start.id != self._question[0]:
            self._question = start.id, ""
            with suppress(BackedgeError):  # The panels say why a step cannot be read.
                self._question = start.id, headline(history.checkpoint(start).input, 200)
        return self._question[1] if start else ""

    def _topology(self, graph: GraphInfo | None, other: GraphInfo | None) -> Topology:
        """The same object for as long as it is the same graph, since what is derived from it is cached by identity.

        `other` is the graph of the step under the cursor, if another has run on the thread since.
        """
        history, line = self._cursor.history, self._cursor.line
        basis = (graph, other, history and history.topology, line, self._cursor.compared_id)
        if _identical(basis, self._drawn[0]):
            return self._drawn[1]
        if history is None or not line:
            topology = graph.topology if graph else Topology()
        elif graph is None:
            topology = history.topology
        else:
            # Only what these branches ran: others may have nodes that the code no longer has.
            shown = (*line, *self._compared_line(history))
            own = (each for each in shown if history.other_graph_at(each.entry.id) is other)
            topology = history.topology_of(other or graph, own)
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
                frozenset(+tally.edges) | exits_of(history.step(other)),
            )
        return Comparison(history.step(other), self._compared[1])


def _with_status(view: View, history: History, leaf: StepOutline, session: Session) -> View:
    status = history.status(leaf)
    waiting = history.waiting(leaf) if status == "paused" else ()
    reason, failure = "", None
    if status == "failed":
        failure = session.failure(history.thread_id, leaf.entry.id)
    elif status == "cut" and (ending := history.ending(leaf)):
        reason = cut_text(leaf.entry, ending.cut)
    elif status == "paused" and not waiting:
        reason = f"the graph's own breakpoint, before {node_list(history.step(view.line[-1]).next)}"
    return replace(view, phase=status, waiting=waiting, failure=failure, reason=reason)


def _identical(left: Sequence[object], right: Sequence[object]) -> bool:
    return len(left) == len(right) and all(a is b for a, b in zip(left, right, strict=True))
