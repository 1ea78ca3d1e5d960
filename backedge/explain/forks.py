"""Where a fork can faithfully begin, and what it will do."""

from dataclasses import dataclass

from backedge.explain.history import History
from backedge.explain.timeline import Timeline, Waypoint
from backedge.explain.wording import node_list, node_name
from backedge.model import UNNAMED, Step
from backedge.protocol import Fork, Place


@dataclass(frozen=True)
class ForkPlan:
    fork: Fork
    """A plain replay. Give it edits to change the state first."""
    step: Step
    """Where it begins."""
    moved: str | None
    """Why that is not the checkpoint that was asked for."""
    uneditable: str | None
    """Why the state cannot be edited there."""

    @property
    def warning(self) -> str:
        if not self.step.next:
            return "Nothing runs after this step, unless an edit changes its route."
        return (
            f"{node_list(self.step.next)} and every node after it will run again, with their side effects: "
            "model calls, tool calls, and writes to anything outside the state."
        )


def plan_fork(history: History, wanted: Waypoint) -> ForkPlan:
    timeline, waypoint, moved = history.timeline, wanted, None
    # A subgraph with no checkpointer of its own has the id of its task in its namespace.
    while ":" in waypoint.entry.ns and (outer := _enclosing(timeline, waypoint)):
        moved = (
            f"LangGraph cannot fork inside the subgraph {node_name(waypoint.entry.namespace[-1])}: it would restart it "
            f"and drop any edit. The nearest checkpoint that works is step {outer.entry.step}, just before it."
        )
        waypoint = outer
    parents, outer = {}, _enclosing(timeline, waypoint)
    while outer:
        parents[outer.entry.ns] = outer.entry.id
        outer = _enclosing(timeline, outer)
    produced = waypoint
    while produced.entry.kind in ("fork", "update") and produced.entry.parent_id in timeline.waypoints:
        produced = timeline.waypoints[produced.entry.parent_id]
    authors = _authors(timeline, produced)
    place = Place(waypoint.entry.id, waypoint.entry.ns, parents)
    fork = Fork(place, (), authors, tuple(link for link in waypoint.flow.pending if link[0] in authors))
    return ForkPlan(fork, history.step(waypoint), moved, _uneditable(produced))


def _authors(timeline: Timeline, produced: Waypoint) -> tuple[str, ...]:
    """The nodes whose edges lead on from a step. Those of a node that left it to its error handler do not."""
    tasks = timeline.waypoints[produced.entry.parent_id or ""].entry.tasks if produced.flow.nodes else ()
    return tuple(dict.fromkeys(task.node for task in tasks if task.finished or not task.failed))


def _enclosing(timeline: Timeline, waypoint: Waypoint) -> Waypoint | None:
    outer = timeline.waypoints.get(waypoint.entry.anchor_id or "")
    return outer if outer and outer.entry.id < waypoint.entry.id else None


def _uneditable(produced: Waypoint) -> str | None:
    if produced.entry.kind == "input":
        return "The input has not reached the state at this checkpoint. Edit the next one."
    if not produced.flow.nodes or UNNAMED in produced.flow.nodes:
        return "Which nodes produced this checkpoint is not stored, so LangGraph could not route on from an edit."
    return None
