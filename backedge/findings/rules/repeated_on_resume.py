from collections.abc import Iterator, Sequence

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.rules.misrouted_answer import misrouted
from backedge.findings.scene import CALLS, Scene
from backedge.history.calls import is_http_write
from backedge.model import Call, Finding, Note, TaskRun
from backedge.model.observations import Question, UnfinishedCall
from backedge.model.wording import node_name


@Rule(
    "repeated-on-resume",
    Topic.INTERRUPTS,
    what="A model call, a tool call or an HTTP request comes before `interrupt()`, or runs beside it, so "
    "resuming makes it again. One that has ended is reported while the interrupt waits.",
    fix="Move it to an earlier node, a Send or a @task.",
    not_reported="calls after the interrupt, inside a `@task`, or in a subgraph's finished nodes; a GET",
    limits="It sees only calls through LangChain and the HTTP clients that a replay records.",
)
def repeated_on_resume(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, so that it can warn while the interrupt waits."""
    notes = scene.step.own_notes
    interrupted = {run.task_id: run.node for run in scene.step.own_noted(TaskRun) if run.outcome == "interrupted"}
    if not interrupted:
        return
    # A misrouted answer has the same cause and the same fix, and matters more.
    excused = {taker.task_id for _, taker in misrouted(scene.step.own_noted(Question))}
    for task_id, node in interrupted.items():
        if task_id in excused or not (calls := _repeated(notes, task_id)):
            continue
        names = ", ".join(dict.fromkeys(f"the {call.kind} {call.name}" for call in calls))
        when, fix = "before interrupt()", "Move the call to a node of its own before this one, or wrap it in a @task."
        if scene.is_library(node) or any(isinstance(call, UnfinishedCall) for call in calls):
            when, fix = "beside another that interrupts", "Run each call as a task of its own, with one Send for each."
        yield scene.finding(
            node,
            f"{node_name(node)} calls {names} {when}. Resuming runs the node from its start, which repeats the call.",
            (f"{call.name}: {_request(call)}" for call in calls),
            fix=fix,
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
