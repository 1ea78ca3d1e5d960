"""One call or one step as text, with nothing cut."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import unified_diff
from functools import lru_cache
from itertools import filterfalse, islice
from typing import TypeVar

from backedge.base.progress import counted
from backedge.base.text import one_line, plural
from backedge.errors import BackedgeError
from backedge.findings.wording import file_line
from backedge.history.calls import reuse_mark, spelled_arguments
from backedge.history.conversation import Conversation, Item
from backedge.history.failures import culprit, failure_text
from backedge.history.hooks import is_idle_middleware
from backedge.history.instances import instance_of
from backedge.history.questions import Asked, questions_from
from backedge.history.requests import RequestChange, tool_name
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.history.wording import label, summary, what_next
from backedge.model import ABSENT, START, Call, LogLine, Message, SourceSpan, Step, Task, TaskRun, Unknown, Value
from backedge.model.messages import as_message, is_conversation
from backedge.model.thread import last_ending
from backedge.model.values import json_text, listed
from backedge.model.wording import duration, node_list, node_name, path_text, preview
from backedge.story.code import code_of
from backedge.story.words import indented, joined

_T = TypeVar("_T")
_ONE_LINE = 100


def call_text(item: Item, call: Call, step: Step, agent: str | None, change: RequestChange | None) -> str:
    """`step` is the one that the call's task started from. With `change`, that stands in place of the request."""
    place = f"in {node_name(call.node)}" + (f" of {one_line(agent, 60)}" if agent else "")
    time = "inferred from a stored message" if call.inferred else duration(call.seconds)
    title = [f"call {item.number}", f"{call.kind} {one_line(call.name)}", place, f"step {item.root_step}", time]
    parts = [joined(*title, str(item.usage), reuse_mark(call))]
    if call.error:
        failures = (run.failure for run in step.own_noted(TaskRun) if run.task_id == call.task_id and run.failure)
        parts.append(_part("error", next((failure_text(f) for f in failures if f.message == call.error), call.error)))
    parts += _model_parts(call, change) if call.kind == "model" else _other_parts(call)
    inner = [each for each in islice(item.walk(), 1, None) if each.call]
    parts.append(_part("calls within it", "\n".join(map(_call_line, inner))))
    parts += map(_source, filter(None, [code_of(step, call.node, call.name if call.kind == "tool" else None)]))
    return "\n\n".join(filter(None, parts))


def _model_parts(call: Call, change: RequestChange | None) -> Iterator[str]:
    ending = f" (stop reason: {one_line(call.stop_reason, 60)})" if call.stop_reason else ""
    yield _part(f"reply{ending}", "\n".join(_message(each) for each in call.reply))
    blocks = [
        each for each in call.blocks if not (isinstance(each, dict) and each.get("type") in ("text", "tool_call"))
    ]
    yield _part("other blocks of the reply", _value(blocks) if blocks else "")
    if call.inferred:
        yield "Only the reply is stored: Backedge did not watch this run."
    elif change:
        yield from _change_parts(change)
    else:
        messages = (_message(each, f"[{number}] ") for number, each in enumerate(call.prompt, 1))
        yield _part(f"prompt, {plural(len(call.prompt), 'message')}", "\n".join(messages))
        yield _part("tools", "\n".join(f"{tool_name(each)}: {json_text(each)}" for each in call.settings.tools))
        yield _part("parameters", _value(call.settings.parameters) if call.settings.parameters else "")


def _change_parts(change: RequestChange) -> Iterator[str]:
    yield f"Since this node's call before, the prompt keeps {plural(change.kept, 'message')}."
    added = list(change.added)
    for old in change.removed:
        if old.role == "system" and (new := next((each for each in added if each.role == "system"), None)):
            added.remove(new)
            lines = unified_diff(_message(old).split("\n"), _message(new).split("\n"), lineterm="", n=1)
            yield _part("changed, system", "\n".join(islice(lines, 2, None)))
        else:
            yield _part("removed", _message(old))
    yield _part("added", "\n".join(map(_message, added)))
    for delta in change.settings:
        sides = (
            f"{sign} {json_text(side)}" for sign, side in (("-", delta.old), ("+", delta.new)) if side is not ABSENT
        )
        yield _part(path_text(delta.path), "\n".join(sides))


def _other_parts(call: Call) -> Iterator[str]:
    if call.kind == "http":
        yield _part("request", "\n".join(each.text for each in call.prompt))
        yield _part("headers", _value(call.replay.headers) if call.replay.headers else "")
    yield _part("body" if call.kind == "http" else "arguments", spelled_arguments(call))
    for each in call.reply:
        yield _part(
            each.role if call.kind == "http" else "result, an error" if each.failed else "result", each.text or '""'
        )


class StepWriter:
    """Writes out a step of the root graph, with the steps of the subgraphs that ran in it."""

    def __init__(self, history: History, conversation: Conversation) -> None:
        self._history, self._timeline = history, history.timeline
        self._calls: dict[tuple[str, str], list[Item]] = {}
        for item in conversation.calls:
            assert item.call
            self._calls.setdefault((item.call.checkpoint_id, item.task_id), []).append(item)
        self._agents = {each.first_id: each for each in conversation.walk() if each.kind == "agent"}
        self._shown: set[SourceSpan] = set()
        self._read = lru_cache(2)(lambda id_: history.step(history.timeline.outlines[id_]))
        """A step is written with its parent, which was mostly the last to be read."""

    def outlines(self, number: int) -> tuple[StepOutline | None, StepOutline | None]:
        """Returns the step with a number, and the one before it if tasks started from that and made no step."""
        roots = {each.entry.step: each for each in self._history.line if not each.entry.ns}
        own, before = roots.get(number), roots.get(number - 1)
        if before and (self._timeline.is_continued(before.entry.id) or not self._timeline.within(before.entry.id)):
            before = None
        if not (own or before):
            raise BackedgeError(f"There is no step {number}: the newest branch has steps {min(roots)} to {max(roots)}.")
        return own, before

    def text(self, own: StepOutline | None, before: StepOutline | None) -> str:
        parts = list(self._unfinished(self._history.step(before))) if before else []
        if own:
            step = self._history.step(own)
            parts += [*self._step(step), *self._unfinished(step), *self._state(step)]
        return "\n\n".join(filter(None, parts))

    def _step(self, step: Step) -> Iterator[str]:
        entry = step.entry
        lines = [joined(f"step {entry.step}", label(entry, step.nodes), f"checkpoint {entry.id}")]
        lines += [f"{one_line(each.channel, 60)}: {summary(each)}" for each in step.changes]
        yield "\n".join([*lines, *(f"! {each}" for each in step.caveats), what_next(step)])
        if step.checkpoint.input is not ABSENT:
            yield _part("input", _value(step.checkpoint.input))
        if step.tasks and entry.parent_id:
            yield from self._tasks(self._read(entry.parent_id), step.tasks)
        for change in step.changes:
            if not change.writes and is_conversation(change.after):
                yield _part(one_line(change.channel, 60), _value(change.after))

    def _unfinished(self, step: Step) -> Iterator[str]:
        """Yields what started from a step, if no step came of it."""
        if self._timeline.is_continued(step.id):
            return
        runs, stored = step.own_noted(TaskRun), step.checkpoint.tasks
        known = {task.id for task in stored}
        noted: list[TaskRun | Call | LogLine] = [*runs, *step.own_noted(Call), *step.own_noted(LogLine)]
        others = {each.task_id: Task(each.task_id, each.node) for each in noted if each.task_id not in known}
        if parts := list(self._tasks(step, [*stored, *others.values()])):
            yield f"After step {step.entry.step}, and with no step of their own:"
            yield from parts
        ending = last_ending(step.own_notes)
        if ending and ending.failure and not any(run.failure for run in runs):
            yield _part(f"{culprit(ending.failure)} failed", failure_text(ending.failure))

    def _tasks(self, start: Step, tasks: Sequence[Task]) -> Iterator[str]:
        logs = _by(start.own_noted(LogLine), lambda line: line.task_id)
        runs = _by(start.own_noted(TaskRun), lambda run: run.task_id)
        questions = _by(questions_from(start), lambda asked: asked.task.id)
        for task in tasks:
            if task.node != START or task.error:
                lines = self._task(start, task, logs[task.id], questions[task.id], runs[task.id])
                yield _part(f"task {node_name(task.node)}", "\n".join(filter(None, lines)) or "(nothing)")
        instances: dict[str | None, list[StepOutline]] = {}
        for outline in self._timeline.within(start.id):
            if outline.entry.anchor_id == start.id:
                instances.setdefault(instance_of(outline.entry), []).append(outline)
        for outlines in counted("Reading subgraphs", instances.values()):
            agent, first = self._agents.get(outlines[0].entry.id), outlines[0].entry
            name = joined(agent.name, agent.arguments) if agent else node_list(first.namespace[-1:])
            steps = filterfalse(self._is_idle, (self._read(each.entry.id) for each in outlines))
            inner = (part for step in steps for part in (*self._step(step), *self._unfinished(step)))
            yield _part(f"subgraph {one_line(name)}", "\n\n".join(filter(None, inner)))

    def _is_idle(self, step: Step) -> bool:
        """Says whether a step of a subgraph only took in its input, or only ran hooks that did nothing."""
        return self._timeline.is_continued(step.id) and (step.nodes == (START,) or is_idle_middleware(step))

    def _task(
        self, start: Step, task: Task, logged: Sequence[LogLine], questions: Sequence[Asked], tries: Sequence[TaskRun]
    ) -> Iterator[str]:
        if task.sent is not ABSENT:
            yield _part("sent", _value(task.sent))
        yield from map(_call_line, self._calls.get((start.id, task.id), ()))
        yield _part("log", "\n".join(f"[{each.stream}] {each.text}" for each in logged))
        for asked in questions:
            yield _part("asked", _value(asked.question))
            yield "not answered" if asked.answer is ABSENT else _part("answered", _value(asked.answer))
        yield from (_part(f"wrote {one_line(channel, 60)}", _value(value)) for channel, value in task.writes)
        yield f"led to {node_list(task.routes)}" if task.routes else ""
        for number, run in enumerate(tries, 1):
            yield f"{f'try {number} ' * bool(tries[1:])}{'from the cache' if run.cached else run.outcome}" + (
                "" if run.cached else f" after {duration(run.seconds)}"
            )
            if run.failure:
                yield _part(f"{culprit(run.failure, run.node)} raised", failure_text(run.failure))
        yield _part("raised", task.error) if task.error and not any(run.failure for run in tries) else ""
        tools = (each.name for each in self._calls.get((start.id, task.id), ()) if each.kind == "tool")
        spans = [code_of(start, task.node, tool) for tool in (*tools, None)]
        if start.graph and (node := start.graph.nodes.get(task.node)):
            spans += [each for each in (*node.middleware.values(), *node.routers) if each.is_users]
        for span in spans:
            if span and span not in self._shown:
                self._shown.add(span)
                yield _source(span)

    def _state(self, step: Step) -> Iterator[str]:
        def shown(value: Value) -> str:
            return f"({plural(len(value), 'message')}, which --all lists)" if is_conversation(value) else _value(value)

        lines = (_part(one_line(name, 60), shown(value)) for name, value in step.values.items())
        yield _part(f"state after step {step.entry.step}", "\n".join(lines))


def _call_line(item: Item) -> str:
    assert item.call
    return f"#{item.number} {item.kind} {item.name} {item.call.activity.gist}"


def _by(items: Iterable[_T], key: Callable[[_T], str]) -> defaultdict[str, list[_T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _part(title: str, text: str) -> str:
    if not text:
        return ""
    return f"{title}: {text}" if len(text) <= _ONE_LINE and "\n" not in text else f"{title}:\n{indented(text)}"


def _source(span: SourceSpan) -> str:
    lines = enumerate(span.text.rstrip().split("\n"), span.line)
    return f"source, {file_line((span.path, span.line))}:\n" + indented(
        "\n".join(f"{n:>4}  {text}" for n, text in lines)
    )


def _message(message: Message, prefix: str = "") -> str:
    speaker = joined(one_line(message.role, 40), message.name and one_line(message.name, 60), "error" * message.failed)
    asks: Iterable[str] = (
        f"→ {each.name}({each.args})" + (f" ✗ invalid: {each.problem}" if each.problem else "")
        for each in message.tool_calls
    )
    extra = [f"as sent: {message.extra}"] if '"additional_kwargs"' in message.extra or "[image" in message.text else []
    return _part(prefix + speaker, "\n".join(filter(None, [message.text, *asks, *extra])) or '""')


def _value(value: Value) -> str:
    if isinstance(value, str):
        return value or '""'
    if (items := listed(value)) and all(messages := [as_message(each) for each in items]):
        return "\n".join(f"remove {each.id}" if each.role == "remove" else _message(each) for each in messages if each)
    if isinstance(value, Unknown):
        return preview(value, _ONE_LINE)
    if len(text := json_text(value)) > _ONE_LINE and isinstance(value, dict):
        return "\n".join(_part(one_line(str(key)), _part_of(part)) for key, part in value.items())
    return "\n".join(f"- {json_text(each)}" for each in value) if len(text) > _ONE_LINE and items is value else text


def _part_of(value: Value) -> str:
    """Only a dict's own entries are laid out, so that deep values take few lines."""
    return json_text(value) if isinstance(value, dict) else _value(value)
