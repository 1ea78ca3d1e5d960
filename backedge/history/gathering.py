"""Reads a thread's steps once, and keeps the little that its run tree and its conversation grow from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from backedge.base.text import cut, one_line
from backedge.history.agents import InstanceLabel
from backedge.history.calls import calls_from, error_of, gist, result_of, reuse_mark, spelled_arguments
from backedge.history.failures import culprit
from backedge.history.instances import instance_of
from backedge.history.message_changes import KEPT_CHARACTERS, MessageChange, message_changes
from backedge.history.prices import Prices
from backedge.history.questions import questions_from
from backedge.history.store_calls import StoreUse, store_use
from backedge.history.thread import History
from backedge.history.usage import Period, Usage, busy_periods, period_of, usage_of_call
from backedge.model import ABSENT, Call, Entry, Step, TaskRun, ToolCall
from backedge.model.messages import as_text
from backedge.model.notes import CallKind, Delivery, Reuse, Streaming
from backedge.model.thread import last_ending
from backedge.model.wording import node_name

_NOTHING = Usage()


class Activity(NamedTuple):
    """An agent, a call, or a node that failed or was cached. It holds no prompt, so a thread's all fit in memory."""

    kind: CallKind | Literal["agent", "node"]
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
    node: str = ""
    arguments: str = ""
    """What a call other than a model's was given. This and `reply` are cut at `KEPT_CHARACTERS`."""
    reply: str = ""
    asks: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    delivery: Delivery | None = None
    store: StoreUse | None = None


class AskedQuestion(NamedTuple):
    """An interrupt of a task, with its answer."""

    id: str
    task_id: str
    node: str
    text: str
    answer: str


@dataclass(frozen=True, eq=False)
class Gathered:
    """What has been read of a thread so far. It never changes, so any thread may grow a tree from it."""

    visits: Mapping[str, tuple[Activity, ...]] = field(default_factory=dict)
    """What the tasks that started from each checkpoint did."""
    busy: Mapping[str, list[Period]] = field(default_factory=dict)
    """When those tasks ran."""
    labels: Mapping[str, InstanceLabel] = field(default_factory=dict)
    """By instance, and for a run of the root graph by its input's checkpoint."""
    calling_ids: Mapping[str, str | None] = field(default_factory=dict)
    """By instance, the call within which it ran."""
    messages: Mapping[str, tuple[MessageChange, ...]] = field(default_factory=dict)
    """What each step did to the messages in its state."""
    questions: Mapping[str, tuple[AskedQuestion, ...]] = field(default_factory=dict)
    """By the checkpoint that their tasks started from."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """By its last checkpoint, what ended a run in which no task failed, such as the recursion limit."""
    streaming: Mapping[str, Streaming] = field(default_factory=dict)
    """By a root checkpoint, how the program called its graph: at each input, and where a resumption differs."""


class Gatherer:
    """Is given a thread's steps in order, and again those that have changed."""

    def __init__(self, history: History, prices: Prices | None) -> None:
        """With no `prices` it counts no usage, which spares the import of the price list."""
        self._history, self._prices = history, prices
        self._tables: dict[str, dict[str, Any]] = {each.name: {} for each in fields(Gathered)}
        """The fields of the next `Gathered`."""
        self._gathered: Gathered | None = None

    @property
    def gathered(self) -> Gathered:
        """The same object until something changes."""
        self._gathered = self._gathered or Gathered(**{name: dict(table) for name, table in self._tables.items()})
        return self._gathered

    def read(self, step: Step) -> None:
        self.read_work(step)
        self._keep("messages", step.id, tuple(message_changes(step)))

    def read_work(self, step: Step) -> None:
        """Reads all but the step's messages, which no call's number depends on."""
        entry, instance = step.entry, instance_of(step.entry)
        if owner := instance or (entry.id if entry.kind == "input" else None):
            self._keep("labels", owner, (self._tables["labels"].get(owner) or bare_label(entry)).after(step))
        if instance and (noted := self._history.instance(entry.ns)):
            self._keep("calling_ids", instance, noted.call_id)
        if not entry.ns:
            self._keep("streaming", entry.id, self._streaming_from(entry))
        runs = step.own_noted(TaskRun)
        self._keep("visits", entry.id, tuple(self._activities(step, runs)))
        # A task is noted only as it ends, and until then its calls tell that it runs.
        ended = {run.task_id for run in runs}
        calls = [call for call in step.own_noted(Call) if call.task_id not in ended]
        self._keep("busy", entry.id, busy_periods([*runs, *calls]))
        self._keep("questions", entry.id, tuple(_questions(step)))
        ending = None if step.checkpoint.failed or any(run.failure for run in runs) else last_ending(step.own_notes)
        self._keep("failures", entry.id, ending and ending.failure and ending.failure.message)

    def _streaming_from(self, entry: Entry) -> Streaming | None:
        launches = map(self._history.launch_at, (entry.id, entry.parent_id or ""))
        here, before = (launch.streaming if launch else None for launch in launches)
        return here if entry.kind == "input" or here != before else None

    def _keep(self, table: str, key: str, value: object) -> None:
        """An empty value has no entry."""
        if (value or None) != self._tables[table].pop(key, None):
            self._gathered = None
        if value:
            self._tables[table][key] = value

    def _activities(self, step: Step, runs: list[TaskRun]) -> Iterator[Activity]:
        calls = calls_from(step)
        for call in calls:
            yield Activity(
                kind=call.kind,
                name=one_line(call.name, 60),
                gist=gist(call),
                period=None if call.inferred else period_of(call),
                usage=_NOTHING if self._prices is None else usage_of_call(call, self._prices),
                error=error_of(call),
                task_id=call.task_id,
                id=call.id,
                parent_id=call.parent_id,
                inferred=call.inferred,
                reuse=call.replay.reuse,
                mark=reuse_mark(call),
                node=call.node,
                arguments=cut(spelled_arguments(call), KEPT_CHARACTERS),
                reply=cut(result_of(call), KEPT_CHARACTERS),
                asks=call.reply[0].tool_calls if call.reply else (),
                tool_call_id=call.tool_call_id or (call.reply[0].answers if call.reply else None),
                delivery=call.delivery,
                store=store_use(call) if call.kind == "store" else None,
            )
        raised = {(call.task_id, call.error) for call in calls}
        for run in runs:
            error = run.failure.message if run.failure else None
            if run.cached or (error and (run.task_id, error) not in raised):
                words = one_line(error or "from the cache")
                name = culprit(run.failure, run.node)
                yield Activity("node", name, words, period_of(run), error=error, task_id=run.task_id)
        for task in () if runs else step.checkpoint.tasks:
            if task.error:
                yield Activity("node", node_name(task.node), one_line(task.error), error=task.error, task_id=task.id)


def _questions(step: Step) -> Iterator[AskedQuestion]:
    for each in questions_from(step):
        question, answer = (cut(as_text(value), KEPT_CHARACTERS) for value in (each.question, each.answer))
        yield AskedQuestion(each.id, each.task.id, each.task.node, question, "" if each.answer is ABSENT else answer)


def bare_label(entry: Entry) -> InstanceLabel:
    return InstanceLabel(entry.namespace[-1] if entry.namespace else "run")
