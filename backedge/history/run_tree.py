"""A branch as a tree: each run with its agents, their calls and their subagents, and what each one took."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import inf
from typing import Literal, NamedTuple

from backedge.base.text import one_line
from backedge.history.agents import InstanceLabel
from backedge.history.calls import calls_from, error_of, gist, reuse_mark
from backedge.history.instances import instance_of
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.history.timeline import Line, Timeline
from backedge.history.usage import Period, Usage, busy_periods, merged, period_of, usage_of_call
from backedge.model import Call, Entry, Step, TaskRun
from backedge.model.conventions import task_id_in
from backedge.model.notes import Reuse
from backedge.model.wording import node_name

_NOTHING = Usage()


class Activity(NamedTuple):
    """An agent, a call, or a node that failed or was cached. It holds no prompt, so a thread's all fit in memory."""

    kind: Literal["agent", "model", "tool", "task", "http", "node"]
    name: str
    gist: str = ""
    period: Period | None = None
    usage: Usage = _NOTHING
    error: str | None = None
    task_id: str = ""
    id: str = ""
    parent_id: str | None = None
    inferred: bool = False
    reuse: Reuse | None = None
    mark: str = ""
    """In a run that reused calls, whether this was one."""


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


@dataclass(frozen=True, eq=False)
class Gathered:
    """What has been read of a thread so far. It never changes, so any thread may grow a tree from it."""

    visits: Mapping[str, tuple[Activity, ...]] = field(default_factory=dict)
    """What the tasks that started from each checkpoint did. The root graph's are left out where that is nothing."""
    busy: Mapping[str, list[Period]] = field(default_factory=dict)
    """When those tasks ran."""
    labels: Mapping[str, InstanceLabel] = field(default_factory=dict)
    """By instance, and for a run of the root graph by its input's checkpoint."""
    calling_ids: Mapping[str, str | None] = field(default_factory=dict)
    """By instance, the call within which it ran."""


class Gatherer:
    """Is given a thread's steps in order, and again those that have changed."""

    def __init__(self, history: History, prices: Prices) -> None:
        self._history, self._prices = history, prices
        self._visits: dict[str, tuple[Activity, ...]] = {}
        self._busy: dict[str, list[Period]] = {}
        self._labels: dict[str, InstanceLabel] = {}
        self._calling_ids: dict[str, str | None] = {}
        self._gathered: Gathered | None = None

    @property
    def gathered(self) -> Gathered:
        """The same object until something changes."""
        self._gathered = self._gathered or Gathered(
            dict(self._visits), dict(self._busy), dict(self._labels), dict(self._calling_ids)
        )
        return self._gathered

    def read(self, step: Step) -> None:
        entry, instance = step.entry, instance_of(step.entry)
        if owner := instance or (entry.id if entry.kind == "input" else None):
            old = self._labels.get(owner)
            if (label := (old or _bare_label(entry)).after(step)) != old:
                self._labels[owner], self._gathered = label, None
        if instance and (noted := self._history.instance(entry.ns)):
            self._calling_ids[instance] = noted.call_id
        runs = step.own_noted(TaskRun)
        visit = tuple(self._activities(step, runs))
        if (visit or instance) and visit != self._visits.get(entry.id):
            self._visits[entry.id], self._gathered = visit, None
        # A task is noted only as it ends, and until then its calls tell that it runs.
        ended = {run.task_id for run in runs}
        calls = [call for call in step.own_noted(Call) if call.task_id not in ended]
        if (busy := busy_periods([*runs, *calls])) != self._busy.get(entry.id, []):
            self._busy[entry.id], self._gathered = busy, None

    def _activities(self, step: Step, runs: list[TaskRun]) -> Iterator[Activity]:
        calls = calls_from(step)
        for call in calls:
            yield Activity(
                kind=call.kind,
                name=one_line(call.name, 60),
                gist=gist(call),
                period=None if call.inferred else period_of(call),
                usage=usage_of_call(call, self._prices),
                error=error_of(call),
                task_id=call.task_id,
                id=call.id,
                parent_id=call.parent_id,
                inferred=call.inferred,
                reuse=call.replay.reuse,
                mark=reuse_mark(call),
            )
        raised = {(call.task_id, call.error) for call in calls}
        for run in runs:
            error = run.failure.message if run.failure else None
            if run.cached or (error and (run.task_id, error) not in raised):
                words = one_line(error or "from the cache")
                yield Activity("node", node_name(run.node), words, period_of(run), error=error, task_id=run.task_id)
        for task in () if runs else step.checkpoint.tasks:
            if task.error:
                yield Activity("node", node_name(task.node), one_line(task.error), error=task.error, task_id=task.id)


class RunTree:
    def __init__(self, gathered: Gathered, line: Line, timeline: Timeline) -> None:
        self.runs: list[TreeNode] = []
        """One for each input to the root graph."""
        self.agent_at: dict[str, TreeNode] = {}
        """By checkpoint id, the run or agent that stored it."""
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
                self._add(agent, entry.id, produced.entry.id if produced else entry.id)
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
        label = self._gathered.labels.get(instance or entry.id) or _bare_label(entry)
        agent = TreeNode(Activity("agent", str(replace(label, task="")), label.task), (entry.id, -1), entry.id)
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


def _bare_label(entry: Entry) -> InstanceLabel:
    return InstanceLabel(entry.namespace[-1] if entry.namespace else "run")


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
