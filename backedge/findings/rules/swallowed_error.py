import re
from collections.abc import Iterator
from datetime import UTC, datetime

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CATCHES, Scene, SubgraphRun
from backedge.model import ABSENT, Finding, OutOfSteps, Task, TaskRun, Value
from backedge.model.conventions import id_at
from backedge.model.messages import as_message
from backedge.model.values import listed, parts, same
from backedge.model.wording import node_name, preview

_FAILURE_WORDS = re.compile(r"error|exception|fail|could ?n.t|unable|unavailable|timed? ?out", re.IGNORECASE)
_WRITE_CHARACTERS = 20_000


@Rule(
    "swallowed-error",
    Topic.INTERRUPTS,
    what="A subgraph failed, and its caller went on as if it had not.",
    fix="Let the error rise, or write it to the state, where a router or the model can act on it.",
    not_reported="a retry; a fallback, which is any new value that is not blank; an error handler; an error that is "
    "written or passed to the model; a caller that goes on by a router or a goto",
    unwatched="whole",
)
def swallowed_error(scene: Scene) -> Iterator[Finding]:
    for run in scene.subgraph_runs:
        task = run.task
        if not (failure := _failure(run)) or not task.finished or _was_handled(scene, run, failure[1]):
            continue
        yield scene.finding(
            task.node,
            f"A subgraph failed in {failure[0]}, and its caller {node_name(task.node)} went on as if it had not.",
            [f"error: {one_line(failure[1])}", *(f"wrote {name}: {preview(value)}" for name, value in task.writes)],
            about=[failure[0]],
            clue=CATCHES,
        )


def _failure(run: SubgraphRun) -> tuple[str, str] | None:
    """Returns where a subgraph failed and with what error, if it did."""
    if failed := run.last.checkpoint.failed:
        return node_name(failed[0].node), str(failed[0].error)
    return ("a loop", "GraphRecursionError()") if run.last.own_noted(OutOfSteps) else None


def _was_handled(scene: Scene, run: SubgraphRun, error: str) -> bool:
    task = run.task
    if task.error or any(each.task_id == task.id and each.outcome == "failed" for each in scene.step.noted(TaskRun)):
        return True  # The error rose, and the task was tried again.
    others = [each for each in scene.subgraph_runs if each.task is task and not _failure(each)]
    ended = _ended(run)
    if any(each.first_id > ended for each in others) or _reports_failure(scene, task, error) or _routed_on(scene, task):
        return True
    # What it wrote is a fallback, unless it is the work of subgraphs that ran beside this one.
    return not any(each.last.id > run.first_id for each in others) and _wrote_something(scene, task)


def _ended(run: SubgraphRun) -> str:
    """Returns an id that sorts after the checkpoints that were stored before a subgraph failed."""
    ends = [each.started_at + each.seconds for each in run.last.own_noted(TaskRun)]
    return id_at(datetime.fromtimestamp(max(ends), UTC)) if ends else run.last.id


def _reports_failure(scene: Scene, task: Task, error: str) -> bool:
    """Says whether a task wrote the error, any word of a failure, or a tool's result, which the model will read."""
    text = error.partition("(")[2].rstrip(")").strip("'\"")
    for channel, value in task.writes:
        new = scene.trail.added.get(channel, value)
        if any((each := as_message(item)) and each.role == "tool" and each.text for item in listed(new)):
            return True
        shown = preview({channel: new}, _WRITE_CHARACTERS) if new else ""
        if _FAILURE_WORDS.search(shown) or (text and text in shown):
            return True
    return False


def _routed_on(scene: Scene, task: Task) -> bool:
    """A node that went on by a router or a goto may have gone to a retry or a fallback."""
    if graph := scene.step.graph:
        static = {edge.target for edge in graph.edges if edge.source == task.node and not edge.conditional}
        return not static.issuperset(task.routes)
    return task.node in task.routes


def _wrote_something(scene: Scene, task: Task) -> bool:
    return any(
        not _is_blank(value) and not same(value, scene.step.before.get(channel, ABSENT))
        for channel, value in task.writes
    )


def _is_blank(value: Value) -> bool:
    if message := as_message(value):
        return not message.text and not message.tool_calls
    held = parts(value)
    if held is None:
        return value is None or value == ""
    return all(map(_is_blank, held.values() if isinstance(held, dict) else held))
