"""Plans a fork: where it can faithfully begin, what it edits, and which calls it reuses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from backedge.debugger.copies import is_anothers
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline, Timeline
from backedge.model import UNNAMED, Step
from backedge.model.conventions import is_overwrite, is_per_task, value_of_overwrite
from backedge.model.protocol import CheckpointAddress, Edit, Fork
from backedge.model.values import from_json
from backedge.model.wording import node_name
from backedge.replays.branching import Reusable, reusable_from
from backedge.replays.forecast import changes_to_tools
from backedge.replays.policy import Policy
from backedge.replays.tape import Tape


@dataclass(frozen=True)
class ForkPlan:
    """A fork that has yet to begin. Its methods return a changed plan, and `Control.fork` carries one out."""

    thread_id: str
    fork: Fork
    step: Step
    """The step at which the fork begins."""
    moved: str | None
    """Why that step is not the one that was asked for."""
    uneditable: str | None
    """Why the state cannot be edited at that step."""
    reusable: Reusable
    """The recorded calls of the branch that is left."""
    produced_from: str | None
    """The checkpoint from which the nodes that produced the step started."""
    is_anothers: bool
    """Whether the thread is another program's, so that the fork goes to a copy unless it may write."""
    policy: Policy | None = None
    """Which calls are reused. With none, every call is made afresh."""
    checked: Mapping[str, str] = field(default_factory=dict)
    """As in `Policy`."""

    @property
    def tools(self) -> tuple[str, ...]:
        """The names of the tools whose calls it may reuse."""
        return tuple({each.call.name: None for each in self.reusable.calls if each.call.kind == "tool"})

    def knowing(self, bases: Mapping[str, Mapping[str, str]]) -> "ForkPlan":
        """Returns the plan with its tools checked against the bases that they now have."""
        return replace(self, checked=changes_to_tools(self.reusable, bases))

    def edited(self, edits: Iterable[Edit]) -> "ForkPlan":
        """Returns the plan with these edits to the state, in place of any that it had."""
        edits = tuple(edits)
        if edits and self.uneditable:
            raise BackedgeError(self.uneditable)
        return replace(self, fork=replace(self.fork, edits=edits))

    def reusing(self, policy: Policy) -> "ForkPlan":
        """Returns the plan with its unchanged calls answered from the branch that is left."""
        return replace(self, policy=policy)

    def tape(self) -> Tape | None:
        """Returns a new tape for the fork's run, if it reuses calls."""
        return self.reusable.tape(self.policy, self.fork) if self.policy else None

    @property
    def in_place(self) -> "ForkPlan":
        """The same fork, as the head of the thread itself."""
        return replace(self, fork=replace(self.fork, in_place=True))

    @property
    def on_same_route(self) -> "ForkPlan":
        """The same fork, going to the nodes that ran before even if their routers have changed."""
        return replace(self, fork=replace(self.fork, routing=None))

    @property
    def routers(self) -> tuple[str, ...]:
        """The nodes whose conditional edges led on from the step."""
        nodes = self.step.graph.nodes if self.step.graph else {}
        return tuple(node for node in self.fork.authors if node in nodes and nodes[node].routers)

    @property
    def commanders(self) -> tuple[str, ...]:
        """The nodes that chose the route by a `Command`, which only running them again can choose anew."""
        graph = self.step.graph
        fixed = {edge.link for edge in graph.edges if not edge.conditional} if graph else set(self.fork.routes)
        return tuple(
            dict.fromkeys(link[0] for link in self.fork.routes if link not in fixed and link[0] not in self.routers)
        )

    @property
    def rerouted(self) -> "ForkPlan":
        """The same fork, with its routers asked again if the code that they had is not known."""
        is_known = self.fork.routing is not None or self.uneditable
        return self if is_known else replace(self, fork=replace(self.fork, routing={}))


def plan_fork(history: History, wanted: StepOutline, left: Line = ()) -> ForkPlan:
    """Plans a fork at a checkpoint, or at the nearest that works. `left` is the branch whose calls it may reuse."""
    timeline, outline, moved = history.timeline, wanted, None
    while is_per_task(outline.entry.ns) and (outer := timeline.enclosing(outline)):
        moved = (
            f"LangGraph cannot fork inside the subgraph {node_name(outline.entry.namespace[-1])}: it would restart it "
            f"and drop any edit. The nearest checkpoint that works is step {outer.entry.step}, just before it."
        )
        outline = outer
    parents, outer = {}, timeline.enclosing(outline)
    while outer:
        parents[outer.entry.ns] = outer.entry.id
        outer = timeline.enclosing(outer)
    produced = outline
    while produced.entry.kind in ("fork", "update") and produced.entry.parent_id in timeline.outlines:
        produced = timeline.outlines[produced.entry.parent_id]
    authors = _authors(timeline, produced)
    place = CheckpointAddress(outline.entry.id, outline.entry.ns, parents)
    fork = Fork(place, (), authors, tuple(link for link in outline.flow.pending if link[0] in authors))
    launch, uneditable = history.launch_at(outline.entry.id), _uneditable(produced)
    if launch and launch.keeps_answers and not launch.command and not uneditable:  # Only a host notes its routers.
        fork = replace(fork, routing=launch.routing)
    reusable = reusable_from(history, left, outline.entry.id)
    step, produced_from = history.step(outline), produced.entry.parent_id
    return ForkPlan(history.thread_id, fork, step, moved, uneditable, reusable, produced_from, is_anothers(history))


def _authors(timeline: Timeline, produced: StepOutline) -> tuple[str, ...]:
    """Returns the nodes whose edges lead on from a step. A node that failed over to its error handler is not one."""
    tasks = timeline.outlines[produced.entry.parent_id or ""].entry.tasks if produced.flow.nodes else ()
    return tuple(dict.fromkeys(task.node for task in tasks if task.finished or not task.failed))


def _uneditable(produced: StepOutline) -> str | None:
    if produced.entry.kind == "input":
        return "The input has not reached the state at this checkpoint. Edit the next one."
    if not produced.flow.nodes or UNNAMED in produced.flow.nodes:
        return "Which nodes produced this checkpoint is not stored, so LangGraph could not route on from an edit."
    return None


def edits_from_json(changes: Mapping[str, Any]) -> list[Edit]:
    """Returns an edit for each channel of a JSON object."""
    return [_edit(channel, value) for channel, value in changes.items()]


def _edit(channel: str, data: Any) -> Edit:
    try:
        value = from_json(data)
    except (ValueError, TypeError) as error:
        raise BackedgeError(f"{channel}: {error}") from error
    return Edit(channel, value_of_overwrite(value), overwrite=True) if is_overwrite(value) else Edit(channel, value)


def line_through(history: History, checkpoint_id: str, leaf_id: str | None = None) -> Line:
    """Returns the branch that ends at `leaf_id` or, with none, the newest branch that has a checkpoint."""
    if leaf_id:
        return history.timeline.line(history.timeline.branch_of(history.find(leaf_id).entry.id) or 0)
    lines = (history.timeline.line(index) for index in range(len(history.timeline.branches)))
    holding = (line for line in lines if any(outline.entry.id == checkpoint_id for outline in line))
    return max(holding, key=lambda line: max(outline.entry.id for outline in line))
