"""A branch as a conversation: its turns, with what was said, called and asked in each, and what went wrong.

It joins the run tree's calls with the messages that steps wrote, so that a reply or a tool's result is there once. A
message that no call accounts for, such as one that a node made up or rewrote, is an item of its own.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from backedge.base.text import plural
from backedge.history.agents import TOOLS
from backedge.history.gathering import Activity, Gathered
from backedge.history.instances import instance_of
from backedge.history.message_changes import MessageChange
from backedge.history.run_tree import RunTree, TreeNode
from backedge.history.timeline import Line, Timeline
from backedge.history.usage import Period, Usage
from backedge.model import START, Finding, Message, Path, ToolCall
from backedge.model.notes import CallKind, Streaming

ItemKind = CallKind | Literal["turn", "agent", "message", "request", "change", "node", "question", "finding"]
"""Besides the kinds of call: a `request` is a tool call that a model asked for and that has no result, a `change`
replaced or removed messages, and a `node` failed or came from the cache."""

_NOTHING = Usage()


@dataclass(eq=False, slots=True)
class Item:
    """One row of a conversation. A `model` or a `tool` with no `call` is known only from its message."""

    kind: ItemKind
    name: str
    """That of the model, tool, agent or node; a message's role; or a finding's code."""
    key: Hashable
    """It stays the same as the thread grows."""
    step_id: str
    """The checkpoint at which the item is shown."""
    text: str = ""
    """What was said, returned or asked, up to `KEPT_CHARACTERS`. For a turn, its input in short."""
    arguments: str = ""
    """What a call was given, mostly as JSON. For a question, its last answer."""
    asks: tuple[ToolCall, ...] = ()
    """The tool calls in a reply."""
    error: str | None = None
    node: str = ""
    task_id: str = ""
    path: Path = ()
    """Where its message stands in the state at its step, if it has one there."""
    step: int = 0
    """The number of that step in its own graph. A subagent counts its own steps."""
    root_step: int = 0
    """The number of the root graph's step that it is part of."""
    call: PlacedActivity | None = None
    number: int | None = None
    """A call's number on its branch, or a turn's. Calls count from 1 as they ended, so later ones move no number."""
    caller: Item | None = None
    """For an agent, the tool call that did nothing but run it."""
    first_id: str = ""
    """An agent's first checkpoint."""
    is_handover: bool = False
    """It is an agent that took the conversation over: no tool called it, and no other ran beside it."""
    finding: Finding | None = None
    streaming: tuple[Streaming, ...] = ()
    """For a turn, each way in which a watched program called the graph."""
    period: Period | None = None
    """As in the run tree."""
    usage: Usage = _NOTHING
    errors: int = 0
    """This and `usage` include its children's."""
    children: list[Item] = field(default_factory=list)

    @property
    def seconds(self) -> float | None:
        return self.period[1] - self.period[0] if self.period else None

    def walk(self) -> Iterator[Item]:
        """Yields the item and all that it holds, in the order of reading."""
        yield self
        if self.caller:
            yield self.caller
        for child in self.children:
            yield from child.walk()


class PlacedActivity(NamedTuple):
    """A call in short. The whole of it is `calls_from(step)[position]`, for the step of `checkpoint_id`."""

    activity: Activity
    checkpoint_id: str
    position: int


@dataclass(frozen=True, eq=False)
class Conversation:
    turns: Sequence[Item] = ()
    """One for each input to the root graph."""
    calls: Sequence[Item] = ()
    """In the order of their numbers."""

    @cached_property
    def store_calls(self) -> Sequence[Item]:
        return [item for item in self.calls if item.kind == "store"]

    def walk(self) -> Iterator[Item]:
        return (item for turn in self.turns for item in turn.walk())


def conversation_of(
    gathered: Gathered, line: Line, timeline: Timeline, findings: Iterable[Finding] = ()
) -> Conversation:
    builder = _Builder(gathered, line, timeline, findings)
    turns = [builder.turn(run, number) for number, run in enumerate(builder.tree.runs, 1)]
    calls = [call for turn in turns for call in _as_they_ended(turn)]
    for number, call in enumerate(calls, 1):
        call.number = number
    return Conversation(turns, calls)


def agent_names(conversation: Conversation, timeline: Timeline) -> dict[str | None, str]:
    """Returns the name of each subagent or subgraph, by its instance."""
    agents = (each for each in conversation.walk() if each.kind == "agent")
    return {instance_of(timeline.outlines[each.first_id].entry): each.name for each in agents}


def _as_they_ended(turn: Item) -> list[Item]:
    """Inferred calls have no time, and count as their steps were stored."""
    calls = [(item, item.call) for item in turn.walk() if item.call]
    is_timed = all(call.activity.period for _, call in calls)
    calls.sort(key=lambda each: ((each[1].activity.period or (0, 0))[1] if is_timed else each[0].step_id, each[1][1:]))
    return [item for item, _ in calls]


class _Builder:
    def __init__(self, gathered: Gathered, line: Line, timeline: Timeline, findings: Iterable[Finding]) -> None:
        self.tree = RunTree(gathered, line, timeline)
        self._gathered, self._timeline = gathered, timeline
        self._steps: defaultdict[TreeNode, list[str]] = defaultdict(list)
        """The checkpoints of each run or agent."""
        for checkpoint_id, agent in self.tree.agent_at.items():
            self._steps[agent].append(checkpoint_id)
        self._findings: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            self._findings[finding.checkpoint_id].append(finding)
        self._asked: set[str] = set()
        """The ids of the interrupts so far. One from a subgraph is stored again at each level above."""
        self._requests: dict[str | None, ToolCall] = {}
        """The tool calls that models have asked for, by id."""
        self._answered: set[str | None] = set()
        """Those of the current turn that have a result."""

    def turn(self, run: TreeNode, number: int) -> Item:
        self._answered = set()
        turn = self._item("turn", run.activity.name, run.key, run.step_id, text=run.activity.gist, number=number)
        turn.period, turn.usage, turn.errors, turn.children = run.period, run.usage, run.errors, self._items(run)
        ways = map(self._gathered.streaming.get, self._steps[run])
        turn.streaming = tuple(dict.fromkeys(filter(None, ways)))
        for holder in [each for each in turn.walk() if each.children]:
            holder.children = [each for child in holder.children for each in (child, *self._unanswered(child))]
        return turn

    def _items(self, agent: TreeNode) -> list[Item]:
        """Returns what a run or an agent did, step by step."""
        outlines, gathered = self._timeline.outlines, self._gathered
        started: defaultdict[str | None, list[TreeNode]] = defaultdict(list)
        for child in agent.children:
            started[outlines[child.key[0]].entry.anchor_id if child.key[1] < 0 else child.key[0]].append(child)
        items: list[Item] = []
        made: list[Item] = []
        for checkpoint_id in self._steps[agent]:
            outline = outlines[checkpoint_id]
            # A subagent's input is in its caller's arguments, or is its caller's own conversation.
            if not (outline.entry.ns and outline.flow.nodes == (START,)):
                made += self._said(checkpoint_id, made)
            items += made
            items += (
                self._item("finding", each.code, each.key, checkpoint_id, text=each.message, finding=each)
                for each in self._findings.get(checkpoint_id, ())
            )
            made = self._made(started.pop(checkpoint_id, []))
            if step_id := self.tree.shown_at.get(checkpoint_id):
                made += self._questions(checkpoint_id, step_id)
                if step_id == checkpoint_id and (failure := gathered.failures.get(checkpoint_id)):
                    key = checkpoint_id, "failure"
                    made.append(self._item("node", "the run", key, step_id, text=failure, error=failure, errors=1))
        return [*items, *made, *self._made([child for rest in started.values() for child in rest])]

    def _made(self, nodes: Sequence[TreeNode]) -> list[Item]:
        items = [self._from_node(node) for node in nodes]
        if len(agents := [item for item in items if item.kind == "agent"]) == 1:
            agents[0].is_handover = agents[0].caller is None and agents[0].node != TOOLS
        return items

    def _from_node(self, node: TreeNode) -> Item:
        activity = node.activity
        item = self._item(
            activity.kind, activity.name, node.key, node.step_id, node=activity.node, task_id=activity.task_id
        )
        item.period, item.usage, item.errors, item.error = node.period, node.usage, node.errors, activity.error
        if activity.kind == "agent":
            first = self._timeline.outlines[node.key[0]].entry
            item.node = "".join(first.namespace[-1:])
            self._place(item, self.tree.shown_at.get(first.anchor_id or "", node.step_id))
            item.first_id, item.arguments, item.children = node.key[0], activity.gist, self._items(node)
            item.text = next(
                (each.text for each in reversed(item.children) if each.kind != "finding" and each.text), ""
            )
            return item
        if activity.kind == "node":
            item.text = activity.error or activity.gist
            return item
        item.call = PlacedActivity(activity, *node.key)
        item.text, item.arguments, item.asks = activity.reply, activity.arguments, activity.asks
        self._requests |= {each.id: each for each in activity.asks}
        if activity.kind != "store":
            self._answered.add(activity.tool_call_id or activity.name)
        item.children = [self._from_node(child) for child in node.children]
        return item if node.shown is node else _called_by(item.children.pop(), item)

    def _said(self, step_id: str, made: list[Item]) -> Iterator[Item]:
        """Yields the messages of a step that its calls and its subagents, which are `made`, do not account for."""
        if not (changes := self._gathered.messages.get(step_id)):
            return
        told: defaultdict[Hashable, list[Item]] = defaultdict(list)
        tools: dict[str | None, str] = {}
        for item in (each for top in made for each in top.walk() if each.kind in ("model", "tool", "message")):
            told[item.text, tuple(each.id for each in item.asks)].append(item)
            if item.kind == "tool" and item.call and (id_ := item.call.activity.tool_call_id):
                tools[id_] = item.name
        agents = {item.task_id: item for item in made if item.kind == "agent" and not item.caller}
        results = Counter(change.task_id for change in changes)
        removed = [change for change in changes if change.effect == "removed"]
        if removed:
            text = f"removed {plural(len(removed), 'message')}"
            yield self._item("change", removed[0].node, (step_id, "removed"), step_id, text=text, path=removed[0].path)
        for index, change in enumerate(changes):
            if change.effect == "removed":
                continue
            message = change.message
            self._answered.add(message.answers)
            same = told[message.text, tuple(each.id for each in message.tool_calls)] if change.effect == "added" else []
            if same:
                if (item := same.pop(0)).step_id == step_id:
                    item.path = change.path
                continue
            item = self._from_message(change, (step_id, "message", index), step_id)
            if item.kind == "tool" and message.answers in tools:  # The tool ran once, and its result was reworded.
                item.kind, item.name, item.arguments, item.error = "change", change.node, "", None
                item.text = f"passed on the result of {tools[message.answers]} as: {message.text}"
            if item.kind == "tool" and results[change.task_id] == 1 and change.task_id in agents:
                _called_by(agents[change.task_id], item)
            else:
                yield item

    def _from_message(self, change: MessageChange, key: Hashable, step_id: str) -> Item:
        message = change.message
        item = self._item("message", message.role, key, step_id, text=message.text, node=change.node, path=change.path)
        self._requests |= {each.id: each for each in message.tool_calls}
        if change.effect == "replaced":
            item.kind, item.name, item.text = "change", change.node, _rewritten(message)
        elif message.role == "tool":
            asked = self._requests.get(message.answers) if message.answers else None
            item.kind, item.name = "tool", asked.name if asked else message.name or "tool"
            item.arguments, item.error = asked.args if asked else "", message.text if message.failed else None
        else:
            item.asks = message.tool_calls
        return item

    def _questions(self, checkpoint_id: str, step_id: str) -> Iterator[Item]:
        for each in self._gathered.questions.get(checkpoint_id, ()):
            if not each.id or each.id not in self._asked:
                self._asked.add(each.id)
                key = checkpoint_id, "question", each.task_id, each.id
                yield self._item("question", each.node, key, step_id, text=each.text, arguments=each.answer)

    def _unanswered(self, reply: Item) -> Iterator[Item]:
        for index, ask in enumerate(reply.asks):
            if ask.problem or not ((ask.id and ask.id in self._answered) or ask.name in self._answered):
                key = reply.key, "request", index
                yield self._item(
                    "request", ask.name, key, reply.step_id, arguments=ask.args, error=ask.problem, path=reply.path
                )

    def _item(self, kind: ItemKind, name: str, key: Hashable, step_id: str, **fields: Any) -> Item:
        item = Item(kind, name, key, step_id, **fields)
        self._place(item, step_id)
        return item

    def _place(self, item: Item, step_id: str) -> None:
        outline = self._timeline.outlines[step_id]
        item.step_id, item.step = step_id, outline.entry.step
        item.root_step = self._timeline.root_of(outline).entry.step + 1 if outline.entry.ns else item.step


def _called_by(agent: Item, tool: Item) -> Item:
    agent.caller, agent.is_handover, agent.text = tool, False, tool.text or agent.text
    agent.period = tool.period or agent.period
    return agent


def _rewritten(message: Message) -> str:
    asks = "".join(f" {each.name}({each.args})" for each in message.tool_calls)
    return f"rewrote the {message.role} message: {message.text}{asks}"
