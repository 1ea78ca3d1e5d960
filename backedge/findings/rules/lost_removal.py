from collections.abc import Iterator, Set

from backedge.base.text import plural
from backedge.findings.chat import message_line, read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene, SubgraphRun
from backedge.model import Finding, Value
from backedge.model.values import id_of, listed
from backedge.model.wording import node_name


@Rule(
    "lost-removal",
    Topic.INTERRUPTS,
    what="Messages that a subgraph removed are still in its parent.",
    fix="Remove them in a node of the parent, or send the removals up with Command(graph=Command.PARENT).",
    not_reported="a private trim: of the subgraph's own channel, or where the caller takes only the reply",
    unwatched="whole",
)
def lost_removal(scene: Scene) -> Iterator[Finding]:
    for run in scene.subgraph_runs:
        for channel, write in run.task.writes:
            tracked = run.trail.channels.get(channel) if run.trail else None
            if not (tracked and tracked.removed and (kept := _still_held(scene, run, channel, write, tracked.removed))):
                continue
            node = run.task.node
            yield scene.finding(
                node,
                f"The subgraph in {node_name(node)} removed {plural(len(kept), 'message')} that {channel!r} "
                "still holds: a parent is given the list that is left, and merges it into its own.",
                (f"still there: {message_line(each)}" for each in read_messages(kept)),
                about=[channel],
                clue=CALLS,
            )


def _still_held(scene: Scene, run: SubgraphRun, channel: str, write: Value, removed: Set[str | None]) -> list[Value]:
    """Returns the parent's messages that a subgraph removed, if its whole list was meant as the result."""
    left, before, after = (values.get(channel) for values in (run.last.values, scene.step.before, scene.step.values))
    if not (isinstance(left, list) and isinstance(before, list) and isinstance(after, list)):
        return []
    left_ids, old_ids = set(map(id_of, left)), set(map(id_of, before))
    info = scene.node(run.task.node)
    # A caller that takes only the last reply keeps its subgraph's trim private.
    is_whole = len(left) > 1 or not left_ids.isdisjoint(old_ids) or (info is not None and info.source is None)
    if not is_whole or not left_ids.issubset(map(id_of, listed(write))):
        return []
    dropped = (old_ids & removed) - left_ids - {None}
    return [each for each in after if id_of(each) in dropped]
