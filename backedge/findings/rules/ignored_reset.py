from collections.abc import Iterator
from itertools import islice

from backedge.base.text import plural
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.findings.source import only_empties
from backedge.model import Change, Finding, Task
from backedge.model.messages import is_conversation
from backedge.model.wording import node_name, preview

_STEPS_SEARCHED = 100


@Rule(
    "ignored-reset",
    Topic.STATE,
    what="A node wrote an empty list or dict to clear a channel that appends or merges.",
    fix="To change nothing, leave the key out. To empty the channel, wrap the value in langgraph.types.Overwrite.",
    not_reported="an empty value that means “nothing new”: for a conversation, beside a node's results, or from a "
    "node whose code can return other items",
)
def ignored_reset(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        held = change.before
        if change.effect != "unchanged" or not change.reducer or not (isinstance(held, list | dict) and held):
            continue
        for task in () if is_conversation(held) else scene.step.tasks:
            if (change.channel, type(held)()) in task.writes and _is_reset(scene, task, change):
                yield scene.finding(
                    task.node,
                    f"{node_name(task.node)} wrote {type(held)()} to {change.channel!r}, whose reducer adds to it, "
                    f"so its {plural(len(held), 'item')} stayed.",
                    [f"still holds: {preview(held, 120)}", f"reducer: {change.reducer}"],
                    about=[change.channel],
                    clue=written(change.channel),
                )


def _is_reset(scene: Scene, task: Task, change: Change) -> bool:
    """A reset can write no items, and either clears all that it writes, or begins a new run or a new lap."""
    info = scene.node(task.node)
    if not (info and info.source) or scene.is_library(task.node) or not only_empties(info.source, change.channel):
        return False
    if not any(value for _, value in task.writes):
        return True
    since = scene.trail.channels[change.channel].since
    earlier = islice(scene.trail.back(), 1, _STEPS_SEARCHED)
    return any(task.node in each.nodes if each.step < since else not each.nodes for each in earlier)
