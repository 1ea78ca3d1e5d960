"""Steps, interrupts and findings as lines of text."""

from collections.abc import Iterable, Iterator
from itertools import islice

from backedge.base.text import one_line, plural
from backedge.findings.wording import source_line, where
from backedge.history.agents import TOOLS, agent_of
from backedge.history.diff import Delta
from backedge.history.failures import culprit
from backedge.history.prices import Prices
from backedge.history.questions import answered_at
from backedge.history.usage import usage_of
from backedge.history.wording import departure, from_cache, label, summary, what_next
from backedge.model import ABSENT, Change, Finding, Interrupt, Invocation, LogLine, Step, TaskRun
from backedge.model.wording import node_name, path_text, preview

_WIDTH = 100
_WRITES = 8


def step_text(
    step: Step, prices: Prices | None = None, changes: Iterable[Change] | None = None, agent: str | None = None
) -> str:
    """With `changes`, only those, and nothing else of the step. `agent` names a subagent whose code is not known."""
    entry = step.entry
    name = (agent or agent_of(step)) if entry.namespace[-1:] == (TOOLS,) else None
    within = "".join(f"{node_name(node)}/" for node in ((*entry.namespace[:-1], name) if name else entry.namespace))
    back = "over the back-edge" if any(edge.back for edge in step.edges) else ""
    usage = str(usage_of(step, prices or {}))
    title = [f"step {entry.step}", within + label(entry, step.nodes), back, from_cache(step), usage, entry.id[-8:]]
    body = _body(step) if changes is None else (line for change in changes for line in _change(change))
    indent = "    " * len(entry.namespace)
    return "\n".join([indent + " · ".join(filter(None, title)), *(f"{indent}  {line}" for line in body)])


def interrupt_text(interrupt: Interrupt) -> str:
    path = "/".join(map(node_name, (*interrupt.namespace, interrupt.node)))
    return f"interrupt · {path}\n  {preview(interrupt.value, 600)}"


def finding_text(finding: Finding) -> str:
    title = " · ".join(filter(None, [f"! {finding.code}", where(finding), source_line(finding)]))
    body = [finding.message, *(f"  {line}" for line in finding.evidence), f"fix: {finding.fix}"]
    return "\n".join([title, *(f"  {one_line(line, 600)}" for line in body)])


def delta_text(delta: Delta) -> str:
    sides = [(sign, value) for sign, value in (("-", delta.old), ("+", delta.new)) if value is not ABSENT]
    return "\n".join([path_text(delta.place), *(f"  {sign} {preview(value, 400)}" for sign, value in sides)])


def _body(step: Step) -> Iterator[str]:
    if step.checkpoint.input is not ABSENT:
        yield f"input: {preview(step.checkpoint.input, _WIDTH)}"
    yield from (f"from: {one_line(each.origin)}" for each in step.own_noted(Invocation) if each.origin)
    yield from map(departure, step.departed)
    yield from (f"! {caveat}" for caveat in step.caveats)
    yield from (f"[{node_name(line.node)} {line.stream}] {line.text}" for line in step.noted(LogLine))
    for asked in answered_at(step):
        yield f"{node_name(asked.task.node)} asked {preview(asked.question, 300)}"
        yield f"  and was answered {preview(asked.answer, 300)}"
    for change in step.changes:
        if change.effect != "unchanged":
            yield from _change(change)
    if unchanged := [change.channel for change in step.changes if change.effect == "unchanged"]:
        yield f"written, unchanged: {one_line(', '.join(unchanged))}"
    yield what_next(step)
    failures = {run.task_id: run.failure for run in step.own_noted(TaskRun) if run.failure}
    for task in step.checkpoint.tasks:
        if task.error:
            yield f"{culprit(failures.get(task.id), task.node)} raised {one_line(task.error, 300)}"


def _change(change: Change) -> Iterator[str]:
    how = f" by {change.reducer}" if change.reducer and change.effect != "edit" else ""
    title = f"{one_line(change.channel, 40)}: {summary(change)}{how}{' (inferred)' if change.inferred else ''}"
    if change.effect in ("set", "replace", "edit", "overwrite"):
        old = "" if change.before is ABSENT else f"{preview(change.before, _WIDTH // 2)} → "
        yield f"{title}  {old}{preview(change.after, _WIDTH - len(old))}"
        return
    yield title
    if change.effect != "add" or len(change.writes) > 1:
        yield from (f"  {node_name(w.node)} wrote {preview(w.value, _WIDTH)}" for w in islice(change.writes, _WRITES))
    if len(change.writes) > _WRITES:
        yield f"  and {plural(len(change.writes) - _WRITES, 'more write')}"
