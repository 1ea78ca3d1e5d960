"""Rules about interrupts, and about what resuming one repeats."""

import re
from collections.abc import Iterator, Sequence

from backedge.base.text import one_line
from backedge.findings.scene import CALLS, CATCHES, Scene
from backedge.history.calls import is_http_write
from backedge.model import Call, Finding, Note, TaskRun, Value
from backedge.model.messages import as_message
from backedge.model.observations import Question, UnfinishedCall
from backedge.model.thread import waiting
from backedge.model.values import parts, to_json
from backedge.model.wording import headline, node_name, preview

_ASKS = r"\binterrupt\("
_ID_OR_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|\b\d{10}[\d.]*|[0-9a-f]{8}[0-9a-f-]{24,28}|\b(call|toolu)_\w+"
)
_ANSWER = re.compile(r"(y|n|yes|no|ok|okay|approved?|accept|reject|deny|confirm|continue|go ahead)\W*", re.IGNORECASE)


def swallowed_interrupt(scene: Scene) -> Iterator[Finding]:
    caught = [(note.node, note.shown_as) for note in scene.step.noted(Question) if note.outcome == "swallowed"]
    # An interrupt that rose through the caller is stored on the caller's task too.
    caught += [
        (run.task.node, preview(interrupt.value, 120))
        for run in scene.subgraph_runs
        if run.task.finished and not run.task.interrupts
        for interrupt in waiting(run.last.checkpoint)
    ]
    for node, question in caught:
        yield scene.finding(
            node,
            f"{node_name(node)} caught the exception by which interrupt() pauses, "
            "so nobody was asked and the run went on.",
            "Move the call out of the try, or put `except GraphBubbleUp: raise` first, from langgraph.errors.",
            [f"never asked: {question}"],
            clue=CATCHES,
        )


def misrouted_answer(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, so that it can warn while a further interrupt waits."""
    for asker, taker in _misrouted(scene.step.own_noted(Question)):
        yield scene.finding(
            taker.node,
            f"In {node_name(taker.node)}, the answer to {asker.shown_as} went to {taker.shown_as}. "
            "LangGraph hands out a task's answers in the order of its calls, and that order changed.",
            "Give each interrupt() a task of its own, by a node or a Send, or ask in the same order every time.",
            [f"asked by {asker.caller}: {asker.shown_as}", f"taken by {taker.caller}: {taker.shown_as}"],
            clue=_ASKS,
        )


def _misrouted(questions: Sequence[Question]) -> Iterator[tuple[Question, Question]]:
    """Yields (the call that asked, the other call that took its answer)."""
    shown: dict[tuple[str, int], Question] = {}
    for question in questions:
        asker = shown.get((question.scope, question.slot))
        if question.outcome == "shown":
            shown[question.scope, question.slot] = question
        elif question.outcome == "answered" and asker and _is_another(asker, question, questions):
            yield asker, question


def _is_another(asker: Question, taker: Question, questions: Sequence[Question]) -> bool:
    """One call may word its question afresh on each try, and code may be edited while it waits."""
    if asker.digest == taker.digest:
        return False
    if asker.caller != taker.caller or (asker.code == taker.code and asker.offsets != taker.offsets):
        return True
    # One call in a loop: the two questions are distinct if a single try raised both.
    tries = [{each.try_id for each in questions if each.digest == one.digest} for one in (asker, taker)]
    return not tries[0].isdisjoint(tries[1])


def abandoned_interrupt(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint. A subgraph's interrupts are stored at the root too."""
    if scene.step.entry.ns or not (abandoned := scene.trail.abandoned):
        return
    for again in (each for task in scene.step.checkpoint.tasks for each in task.interrupts):
        for first in (each for each in abandoned.interrupts if each.node == again.node):
            if _without_ids_or_times(first.value) == _without_ids_or_times(again.value) or _is_answer(abandoned.input):
                yield scene.finding(
                    again.node,
                    f"New input came while {node_name(again.node)} waited for an answer, "
                    "so the graph started over and asked again.",
                    "Send an answer as Command(resume=…). Any other input begins a new run.",
                    [
                        f"waiting: {preview(first.value, 120)}",
                        f"input: {headline(abandoned.input, 120)}",
                        f"asked again: {preview(again.value, 120)}",
                    ],
                    clue=_ASKS,
                )


def _without_ids_or_times(question: Value) -> str:
    return _ID_OR_TIME.sub("", repr(to_json(question)))


def _is_answer(given: Value) -> bool:
    """Says whether an input holds nothing but a word of consent or refusal."""
    held = parts(given)
    if message := as_message(given):
        return _is_answer(message.text)
    if held is None:
        return isinstance(given, str) and _ANSWER.fullmatch(given.strip()) is not None
    return bool(held) and (all(map(_is_answer, held.values())) if isinstance(held, dict) else _is_answer(held[-1]))


def repeated_on_resume(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, so that it can warn while the interrupt waits."""
    notes = scene.step.own_notes
    interrupted = {run.task_id: run.node for run in scene.step.own_noted(TaskRun) if run.outcome == "interrupted"}
    if not interrupted:
        return
    # A misrouted answer has the same cause and the same fix, and matters more.
    misrouted = {taker.task_id for _, taker in _misrouted(scene.step.own_noted(Question))}
    for task_id, node in interrupted.items():
        if task_id in misrouted or not (calls := _repeated(notes, task_id)):
            continue
        names = ", ".join(dict.fromkeys(f"the {call.kind} {call.name}" for call in calls))
        when, fix = "before interrupt()", "Move the call to a node of its own before this one, or wrap it in a @task."
        if scene.is_library(node) or any(isinstance(call, UnfinishedCall) for call in calls):
            when, fix = "beside another that interrupts", "Run each call as a task of its own, with one Send for each."
        yield scene.finding(
            node,
            f"{node_name(node)} calls {names} {when}. Resuming runs the node from its start, which repeats the call.",
            fix,
            (f"{call.name}: {_request(call)}" for call in calls),
            clue=CALLS,
        )


def _repeated(notes: Sequence[Note], task_id: str) -> list[Call | UnfinishedCall]:
    """Returns the calls of a task's last interrupted try, less those that its finished try did not make."""
    runs = [note for note in notes if isinstance(note, TaskRun) and note.task_id == task_id]
    last = max(index for index, run in enumerate(runs) if run.outcome == "interrupted")
    began, ended = runs[last].started_at, runs[last + 1].started_at if last + 1 < len(runs) else float("inf")
    calls = [note for note in notes if isinstance(note, Call) and note.task_id == task_id and _is_repeatable(note)]
    unfinished = [note for note in notes if isinstance(note, UnfinishedCall) and note.task_id == task_id]
    # A call that was still running is noted once more if it ends after all.
    made: list[Call | UnfinishedCall] = [*calls, *unfinished]
    before = {(call.name, call.started_at): call for call in made if began <= call.started_at < ended}
    if runs[-1].outcome != "finished":
        # One that has not ended may only have been on its way to an interrupt of its own.
        return [before[call.name, call.started_at] for call in calls if began <= call.started_at < ended]
    again = {call.name for call in calls if call.started_at >= runs[-1].started_at}
    return [call for call in before.values() if call.name in again]


def _is_repeatable(call: Call) -> bool:
    # A request that only reads does no harm, and one that a tool makes is told of with that tool.
    is_counted = call.kind in ("model", "tool") or (is_http_write(call) and call.parent_id is None)
    return is_counted and not call.durable and call.error is None


def _request(call: Call | UnfinishedCall) -> str:
    if isinstance(call, UnfinishedCall):
        return "still running when the node was interrupted"
    return one_line(call.prompt[-1].text if call.prompt else "", 120)
