"""A branch as a tree: each run with its agents, their calls and their subagents, and what each one took."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import inf

from backedge.history.gathering import Activity, Gathered, bare_label
from backedge.history.instances import instance_of
from backedge.history.timeline import Line, Timeline
from backedge.history.usage import Period, Usage, merged
from backedge.model import Entry
from backedge.model.conventions import task_id_in

_NOTHING = Usage()


@dataclass(eq=False, slots=True)
class TreeNode:
    activity: Activity
    key: tuple[str, int]
    """The checkpoint that its task started from, and its index in that one's calls. An agent's first, and -1."""
    step_id: str
    """The step at which it is shown."""
    children: list[TreeNode] = field(default_factory=list)
    period: Period | None = None
    """In seconds from the start of its run, on a clock that stands still while the run is idle."""
    usage: Usage = _NOTHING
    """This and `errors` include its children's."""
    errors: int = 0

    @property
    def shown(self) -> TreeNode:
        """A tool that only called an agent is shown as that agent, unless it has a failure of its own to show."""
        only = self.children[0] if len(self.children) == 1 else self
        only_calls_an_agent = (self.activity.kind, only.activity.kind) == ("tool", "agent")
        return only if only_calls_an_agent and only.errors == self.errors else self

    def walk(self) -> Iterator[TreeNode]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Clock:
    """Runs only while some task of a run does, so that holds and waits for a person take no time."""

    def __init__(self, busy: Iterable[Period]) -> None:
        self._periods = merged(busy)
        self._readings = [0.0, *accumulate(end - start for start, end in self._periods)]

    def at(self, moment: float) -> float:
        if not (count := bisect_right(self._periods, (moment, inf))):
            return 0.0
        start, end = self._periods[count - 1]
        return self._readings[count - 1] + (min(moment, end) - start)


class RunTree:
    def __init__(self, gathered: Gathered, line: Line, timeline: Timeline) -> None:
        self.runs: list[TreeNode] = []
        """One for each input to the root graph."""
        self.agent_at: dict[str, TreeNode] = {}
        """By checkpoint id, the run or agent that stored it."""
        self.shown_at: dict[str, str] = {}
        """By checkpoint id, the step that its tasks produced, or its own if they produced none."""
        self._gathered = gathered
        self._agents: dict[str, tuple[TreeNode, Entry]] = {}
        self._made: defaultdict[str, list[tuple[TreeNode, TreeNode]]] = defaultdict(list)
        """By task, each of its activities with the agent whose task it is."""
        busy: defaultdict[TreeNode, list[Period]] = defaultdict(list)
        following = {outline.entry.parent_id: outline for outline in line}
        for outline in line:
            entry = outline.entry
            agent = self.agent_at[entry.id] = self._agent_of(entry)
            produced = after if (after := following.get(entry.id)) and after.attributable else None
            # Otherwise, the tasks that started from here are another branch's.
            if produced or not timeline.is_continued(entry.id):
                self.shown_at[entry.id] = produced.entry.id if produced else entry.id
                self._add(agent, entry.id, self.shown_at[entry.id])
                busy[self.runs[-1]] += gathered.busy.get(entry.id, ())
        self._link()
        for run in self.runs:
            _total(run)
            clock = _Clock(busy[run])
            for node in run.walk():
                node.period = node.period and (clock.at(node.period[0]), clock.at(node.period[1]))

    def _agent_of(self, entry: Entry) -> TreeNode:
        instance = instance_of(entry)
        if instance in self._agents:
            return self._agents[instance][0]
        if instance is None and entry.kind != "input" and self.runs:
            return self.runs[-1]
        label = self._gathered.labels.get(instance or entry.id) or bare_label(entry)
        activity = Activity("agent", str(replace(label, task="")), label.task, task_id=task_id_in(entry.ns))
        agent = TreeNode(activity, (entry.id, -1), entry.id)
        if instance and self.runs:
            self._agents[instance] = agent, entry
        else:
            self.runs.append(agent)
        return agent

    def _add(self, agent: TreeNode, checkpoint_id: str, step_id: str) -> None:
        if busy := self._gathered.busy.get(checkpoint_id):
            agent.period = _spanning([agent.period, *busy])
        for index, activity in enumerate(self._gathered.visits.get(checkpoint_id, ())):
            node = TreeNode(activity, (checkpoint_id, index), step_id, [], activity.period, activity.usage)
            self._made[activity.task_id].append((node, agent))

    def _link(self) -> None:
        calls = {node.activity.id: node for made in self._made.values() for node, _ in made if node.activity.id}
        for instance, (agent, entry) in self._agents.items():
            caller = calls.get(self._gathered.calling_ids.get(instance) or "") or self._claim(entry)
            (caller or self.agent_at.get(entry.anchor_id or "") or self.runs[-1]).children.append(agent)
        for made in self._made.values():
            for node, agent in made:
                calls.get(node.activity.parent_id or "", agent).children.append(node)

    def _claim(self, entry: Entry) -> TreeNode | None:
        """Drops what a subgraph's caller only passed on. Returns the inferred tool call that it ran in, if any."""
        made = self._made.get(task_id_in(entry.ns), [])
        passed_messages_on = any(node.activity.inferred and node.activity.kind == "model" for node, _ in made)
        made[:] = [] if passed_messages_on else [each for each in made if each[0].activity.kind != "node"]
        return made[0][0] if len(made) == 1 and made[0][0].activity.inferred else None


def _total(node: TreeNode) -> None:
    """An error that rises through its callers counts once."""
    for child in node.children:
        _total(child)
        if child.usage.tokens or child.usage.saved_tokens:
            node.usage += child.usage
    node.errors = sum(child.errors for child in node.children) or int(node.activity.error is not None)
    if node.children:
        node.period = _spanning([node.period, *(child.period for child in node.children)])
        is_timed = all(child.period for child in node.children)
        node.children.sort(key=lambda child: (child.period if is_timed else None, child.key))


def _spanning(periods: Sequence[Period | None]) -> Period | None:
    known = [period for period in periods if period]
    return (min(start for start, _ in known), max(end for _, end in known)) if known else None
