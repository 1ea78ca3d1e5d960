"""Reads a thread once, and makes its summary and its text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from msgspec import structs

from backedge.base.text import cut
from backedge.findings.scan import Scan
from backedge.history.calls import arguments_of, calls_from, calls_to, error_of, parsed
from backedge.history.failures import culprit
from backedge.history.instances import in_task_order
from backedge.history.tally import edges_of
from backedge.history.thread import History
from backedge.history.usage import Usage, busy_periods, usage_of_call
from backedge.index.answers import Answers
from backedge.index.causes import cause_of, error_in, plain_error
from backedge.index.said import ThreadText, gained, input_text, opening_of
from backedge.index.summary import Criteria, Problem, ProblemKey, TakenEdge, ThreadSummary, Work
from backedge.model import (
    ABSENT,
    START,
    UNNAMED,
    Call,
    Ending,
    Finding,
    Interrupt,
    Invocation,
    Message,
    Status,
    Step,
    Task,
    TaskRun,
    ToolCall,
    Value,
)
from backedge.model.conventions import time_of
from backedge.model.messages import as_message
from backedge.model.stored_run import StoredRun, ToolUse
from backedge.model.topology import EdgeKey
from backedge.model.values import listed, to_json
from backedge.model.wording import headline, node_name
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource

LONGEST_TEXT = 1_000
"""A summary keeps so much of an input or an answer."""


def read_thread(source: Source, thread_id: str, criteria: Criteria, since: str = "") -> "Reading | None":
    """Returns None for a thread that is gone. With `since`, only the steps from that id on count."""
    if isinstance(source, DatabaseSource):
        source = source.for_whole(thread_id)
    history, secrets = History.open(source, thread_id, may_be_new=True), source.secrets_of(thread_id)
    if history.timeline.head is None:
        return None
    version = secrets.version
    reading = Reading(history, criteria, since)
    # A late step may give away a secret that an early one holds.
    return reading if secrets.version == version else Reading(history, criteria, since)


class Reading:
    """All that was learned of one thread in one pass over its steps."""

    def __init__(self, history: History, criteria: Criteria, since: str) -> None:
        self.history, self._criteria = history, criteria
        self.text = ThreadText(is_wanted=not criteria.problems_only)
        self.inputs: list[Value] = []
        """The input of each run."""
        self.tool_uses: list[ToolUse] = []
        self.answers = Answers()
        self.first_state: dict[str, Value] = {}
        self.state: dict[str, Value] = {}
        self.line = [each for each in history.line if each.entry.id >= since]
        self._following = {each.entry.parent_id: each for each in self.line}
        self._problems: dict[ProblemKey, Problem] = {}
        self._task_errors: list[tuple[str, str, str, str]] = []
        """The root step, the node's path, the text and the step of each error that a task stored."""
        self._failures: list[tuple[str, str, str]] = []
        """The place, the text and the step of each failure that Backedge saw."""
        self._fatal_uses: dict[tuple[str, str], ToolUse] = {}
        """Each use of a tool that ended its task, by the node's path and the error."""
        self._ended_at: set[str] = set()
        """The root steps at which Backedge saw a run fail."""
        self._nodes: defaultdict[str, Work] = defaultdict(Work)
        self._tools: defaultdict[str, Work] = defaultdict(Work)
        self._usage, self._seconds = Usage(), list[float]()
        self._is_timed = True
        self._tags: dict[str, None] = {}
        self._metadata: dict[str, Any] = {}
        self._origin = ""
        self._message_ids: set[str] = set()
        self._asked: dict[str | None, ToolCall] = {}
        self._noted_results: set[str | None] = set()
        self._enclosing: dict[str, str] = {}
        """The name of each noted tool, by the id of its call."""
        self._lone_times: dict[str | None, float] = {}
        """Without notes, the time of the only task that started from a step. It stands for that of its only tool."""
        self._paid: set[Message] = set()
        counted = {each.entry.id for each in self.line}
        last = sum(each >= since for each in history.timeline.outlines) if since else None
        scan = Scan(history, criteria.ignore, last=last)
        if head := history.timeline.head:  # A resume that is ignored stores no step, and is noted on an old one.
            scan.queue([head.entry.id])
        for step, findings in scan.read_all():
            self._read(step, findings, is_counted=step.id in counted)
        self._add_failures()
        self.text.start("")
        self.text.add([history.thread_id, history.launch and history.launch.program_thread_id])

    @cached_property
    def _status(self) -> Status:
        assert self.history.timeline.head is not None
        return self.history.status(self.history.timeline.head)

    @property
    def answer(self) -> str:
        return self.answers.last(is_finished=self._status == "finished")

    @property
    def route(self) -> list[str]:
        """The path of each node that ran, in order."""
        flows = (flow for outline in in_task_order(self.line, self.history.timeline) for flow in outline.flows)
        return [_path(flow.namespace, node) for flow in flows for node in flow.nodes if node != START]

    def stored_run(self) -> StoredRun:
        summary, head = self.summary, self.history.timeline.head
        failure = self.history.failure(head) if head and summary.status == "failed" else None
        return StoredRun(
            thread_id=summary.id,
            status=summary.status,
            error=failure.message if failure else None,
            input=input_text(self.inputs[0]) if self.inputs else "",
            answer=self.answer,
            inputs=to_json(self.inputs),
            state=to_json(self.state),
            route=self.route,
            tool_calls=[use._replace(arguments=to_json(use.arguments)) for use in self.tool_uses],
            steps=summary.steps,
            seconds=summary.seconds,
            tokens=summary.tokens,
            cost=summary.cost,
            findings=summary.findings,
            tags=list(summary.tags),
            metadata=summary.metadata,
            origin=summary.origin,
        )

    @cached_property
    def summary(self) -> ThreadSummary:
        history, usage = self.history, self._usage
        head, launch = history.timeline.head, history.launch
        assert head is not None
        (edges, laps), status = self._edges(), self._status
        return ThreadSummary(
            id=history.thread_id,
            status=status,
            checkpoints=sum(not each.entry.ns for each in history.timeline.outlines.values()),
            updated_at=time_of(head.entry.id),
            next=history.checkpoint(head.entry).next,
            program_thread_id=launch.program_thread_id if launch else None,
            graph=(launch.graph.name, *sorted(launch.graph.nodes)) if launch else (),
            input=cut(input_text(self.inputs[0]), LONGEST_TEXT) if self.inputs else "",
            answer=cut(self.answer, LONGEST_TEXT),
            asks=_question(history.waiting(head)) if status == "paused" else "",
            steps=len(self.line),
            laps=laps,
            seconds=sum(self._seconds) if self._seconds and self._is_timed else None,
            tokens=usage.tokens,
            cost=usage.cost if usage.dollars else None,
            tags=tuple(self._tags),
            metadata=to_json(self._metadata),
            origin=self._origin,
            problems=tuple(self._problems.values()),
            nodes=dict(self._nodes),
            tools=dict(self._tools),
            edges=edges,
        )

    def _read(self, step: Step, findings: Iterable[Finding], *, is_counted: bool) -> None:
        self.text.start(step.id)
        new = [item for change in step.changes for item in gained(change)]
        asked = [each.value for task in step.checkpoint.tasks for each in task.interrupts]
        self.text.add([step.checkpoint.input, new, asked, [task.error for task in step.checkpoint.tasks]])
        for note in (*step.notes, *(() if step.id in self._following else step.own_notes)):
            self.text.add_note(note)
        for finding in findings:
            self._add_finding(finding)
        if not is_counted:
            return
        self._read_messages(step, [*filter(None, map(as_message, new))])
        if not step.entry.ns:
            self._read_root(step)
        if step.entry.kind == "loop" and not any(task.id for task in step.tasks):  # Only the state tells.
            for node in step.nodes:
                self._nodes[_path(step.entry.namespace, node)].calls += 1
            unknown = Task("", UNNAMED, tuple((each.channel, list(gained(each))) for each in step.changes))
            self._add_calls(step, calls_to(replace(step, tasks=(unknown,))))
        following = self._following.get(step.id)
        if following is None or following.attributable or not self.history.timeline.is_continued(step.id):
            self._read_tasks(step)

    def _read_root(self, step: Step) -> None:
        self.state = dict(step.values)
        self.first_state = self.first_state or self.state
        if not self.inputs and step.entry.kind != "input" and (opening := opening_of(self.state)) is not ABSENT:
            self.inputs.append(opening)
        if step.checkpoint.input is not ABSENT:
            self.inputs.append(step.checkpoint.input)
        self.answers.read(step)
        self._add_metadata(step.entry.metadata or {})
        for note in step.own_notes:
            if isinstance(note, Invocation):
                self._tags |= dict.fromkeys(note.tags)
                self._origin = self._origin or note.origin
                self._add_metadata(note.metadata)
                self.text.add([note.origin, note.tags])
            elif isinstance(note, Ending) and note.failure:
                self._ended_at.add(step.id)
                where = culprit(note.failure) if note.failure.router else note.failure.node
                self._failures.append((where or "", note.failure.message, step.id))

    def _add_metadata(self, metadata: Any) -> None:
        if not metadata.items() <= self._metadata.items():
            self._metadata |= metadata
            self.text.add(list(metadata.values()))

    def _read_messages(self, step: Step, messages: Sequence[Message]) -> None:
        """A result that no noted call explains is a tool's use too. A message that an input brought is not."""
        is_given = step.nodes == (START,)
        for message in messages:
            is_known = message.id in self._message_ids
            self._message_ids.update([message.id] if message.id else ())
            if is_known or is_given:
                continue
            self._asked |= {call.id: call for call in message.tool_calls}
            if message.role == "tool" and message.answers not in self._noted_results:
                asked = self._asked.get(message.answers)
                name = asked.name if asked else message.name or UNNAMED
                error = (message.text or "error") if message.failed else error_in(message.text)
                self._add_tool_use(ToolUse(name, parsed(asked.args) if asked else None, message.text, error), step.id)
                if len(messages) == 1 and (elapsed := self._lone_times.get(step.entry.parent_id)) is not None:
                    self._tools[name].seconds.append(elapsed)

    def _read_tasks(self, step: Step) -> None:
        """Counts the tasks that started from a step."""
        namespace, tries = step.entry.namespace, step.own_noted(TaskRun)
        tasks = [task for task in step.checkpoint.tasks if task.node != START]
        for task in tasks:
            work = self._nodes[path := _path(namespace, task.node)]
            own = [each for each in tries if each.task_id == task.id and not each.cached]
            retried = [each.seconds for each in own[:-1] if each.outcome == "failed"]  # Each is a call of its own.
            work.calls += 1 + len(retried)
            work.errors += sum(each.outcome == "failed" for each in own) or bool(task.error)
            if own:
                work.seconds += [*retried, sum(each.seconds for each in own) - sum(retried)]
            if task.error:
                root = self.history.timeline.root_of(self.history.timeline.outlines[step.id])
                self._task_errors.append((root.entry.id, path, task.error, step.id))
                if not tries and (sent := _sent_call(task)):
                    self._add_tool_use(ToolUse(sent["name"], sent["args"], "", task.error), step.id, failed_node=path)
        if tries:
            elapsed: float | None = sum(end - start for start, end in busy_periods(tries))
        elif (elapsed := self._time_to_next(step, tasks)) is not None and len(tasks) == 1:
            self._nodes[_path(namespace, tasks[0].node)].seconds.append(elapsed)
            self._lone_times[step.id] = elapsed
        if elapsed is not None and not namespace:
            self._seconds.append(elapsed)
        if tasks or step.own_notes:
            self._add_calls(step, calls_from(step))

    def _time_to_next(self, step: Step, tasks: list[Task]) -> float | None:
        """Without notes, a step took the time between two checkpoints, unless it waited or was tried again."""
        following = self._following.get(step.id)
        if not (tasks and following and following.attributable) or any(t.interrupts or t.error for t in tasks):
            return None
        began, ended = step.checkpoint.created_at, time_of(following.entry.id)
        return max((ended - began).total_seconds(), 0.0) if began and ended else None

    def _add_calls(self, step: Step, calls: Iterable[Call]) -> None:
        for call in sorted(calls, key=lambda call: call.kind != "tool"):  # A tool is noted after the calls within it.
            self._is_timed &= not (call.replay.reuse and self._criteria.prices_reuse)
            if call.kind == "tool" and not call.inferred:
                self._add_noted_tool(step, call)
            elif call.tokens.total and not (self._criteria.problems_only or self._was_paid(call)):
                usage = usage_of_call(self._as_paid(call), self._criteria.prices)
                self._usage += usage
                for work in self._payers(step, call) if usage.dollars else ():
                    work.cost = (work.cost or 0.0) + usage.cost

    def _as_paid(self, call: Call) -> Call:
        is_priced = self._criteria.prices_reuse and call.replay.reuse in ("exact", "masked")
        return replace(call, replay=replace(call.replay, reuse=None)) if is_priced else call

    def _was_paid(self, call: Call) -> bool:
        """A subgraph hands its messages up, so that the same call is inferred at each level."""
        if not (call.inferred and call.reply[0].id):
            return False
        was_paid = call.reply[0] in self._paid
        self._paid.add(call.reply[0])
        return was_paid

    def _payers(self, step: Step, call: Call) -> Iterator[Work]:
        """Yields the nodes and the tools within which a call was made."""
        path = (*step.entry.namespace, call.node)
        if call.node != UNNAMED:
            yield from (self._nodes["/".join(path[:depth])] for depth in range(1, len(path) + 1))
        names = {self._enclosing.get(id_ or "") for id_ in (call.parent_id, *call.replay.within)}
        yield from (self._tools[name] for name in names if name)

    def _add_noted_tool(self, step: Step, call: Call) -> None:
        self._noted_results.add(call.tool_call_id)
        self._enclosing[call.id] = call.name
        result, following = call.reply[0].text if call.reply else "", self._following.get(step.id)
        use = ToolUse(call.name, arguments_of(call), result, error_of(call) or error_in(result))
        shown_at = following.entry.id if following and following.attributable else step.id
        failed = (task.id for task in step.checkpoint.tasks if task.error and not task.finished)
        is_fatal = call.error and call.task_id in failed
        self._add_tool_use(use, shown_at, _path(step.entry.namespace, call.node) if is_fatal else "")
        self._tools[call.name].seconds.append(call.seconds)

    def _add_tool_use(self, use: ToolUse, checkpoint_id: str, failed_node: str = "") -> None:
        """An error that ended the task of `failed_node` counts among the failures."""
        self.tool_uses.append(use)
        work = self._tools[use.name]
        work.calls += 1
        work.checkpoint_id = work.checkpoint_id or checkpoint_id
        work.errors += bool(use.error)
        if use.error and failed_node:
            self._fatal_uses[failed_node, plain_error(use.error)] = use
        elif use.error:
            said = plain_error(use.error)
            self._add(Problem("tool-error", use.name, cause_of(said, use.arguments), said, checkpoint_id))

    def _add_finding(self, finding: Finding) -> None:
        where, said = _path(finding.namespace, finding.node or ""), finding.message
        subject = cause_of(" ".join(finding.key))
        problem = Problem("finding", where, cause_of(said), said, finding.checkpoint_id, 1, finding.code, finding.fix)
        self._add(structs.replace(problem, location=finding.location, evidence=finding.evidence, subject=subject))
        self.text.add([finding.code, said])

    def _add_failures(self) -> None:
        """An error is stored again at each level that it rose through, and counts only at the innermost."""
        risen = {(root, path[:end]) for root, path, _, _ in self._task_errors for end, c in enumerate(path) if c == "/"}
        unseen = [each[1:] for each in self._task_errors if each[0] not in self._ended_at and each[:2] not in risen]
        for where, text, checkpoint_id in (*self._failures, *unseen):
            said = plain_error(text)
            use = self._fatal_uses.get((where, said))
            name, arguments = (use.name, use.arguments) if use else (where, None)
            self._add(Problem("failure", name, cause_of(said, arguments), said, checkpoint_id))
            self.text.add(text)

    def _add(self, problem: Problem) -> None:
        first = self._problems.get(problem.key)
        self._problems[problem.key] = structs.replace(first, count=first.count + 1) if first else problem

    def _edges(self) -> tuple[tuple[TakenEdge, ...], int]:
        """Returns the edges that were taken, and the most laps."""
        counts, returns, laps = Counter[EdgeKey](), Counter[str](), 1
        firsts: dict[EdgeKey, tuple[bool, str]] = {}
        for outline in self.line:
            entry = outline.entry
            if entry.kind == "input":
                returns[entry.ns] = 0
            counts.update(taken := edges_of(outline))
            for key in (each for each in taken if each not in firsts):
                firsts[key] = key[1:] in self.history.topology_at(entry.id).at(key[0]).back_edges, entry.id
            returns[entry.ns] += any(firsts[key][0] for key in taken)
            laps = max(laps, returns[entry.ns] + 1)
        return tuple(TakenEdge(*key, back, counts[key], id_) for key, (back, id_) in firsts.items()), laps


def _sent_call(task: Task) -> dict[str, Any] | None:
    """Returns the tool call that an agent sent to a task: in a list of one, or with its context."""
    sent = listed(task.sent)
    call = sent[0].get("tool_call", sent[0]) if len(sent) == 1 and isinstance(sent[0], dict) else None
    return call if isinstance(call, dict) and isinstance(call.get("name"), str) and "args" in call else None


def _question(waiting: Sequence[Interrupt]) -> str:
    others = f" (and {len(waiting) - 1:,} more)" if len(waiting) > 1 else ""
    return f"{node_name(waiting[0].node)} asks: {headline(waiting[0].value)}{others}" if waiting else ""


def _path(namespace: Iterable[str], node: str) -> str:
    return "/".join(filter(None, (*namespace, node)))
