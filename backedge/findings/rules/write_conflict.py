from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.history.effects import writes_by_channel
from backedge.model import Finding, Write
from backedge.model.wording import node_name, preview


@Rule(
    "write-conflict",
    Topic.STATE,
    what="Parallel tasks wrote one channel that has no reducer. Each is named, with its value.",
    fix="Add a reducer, or use separate keys.",
    unwatched="whole",
    at_dead_ends=True,
)
def write_conflict(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, since their step never gets one."""
    for channel, rivals in writes_by_channel(scene.step.checkpoint.tasks).items():
        if len(rivals) < 2 or not _takes_one_write(scene, channel, rivals):
            continue
        names = list(dict.fromkeys(node_name(write.node) for write in rivals))
        wrote = f"{' and '.join(names)} each wrote" if len(names) > 1 else f"{names[0]} wrote {len(rivals):,} values to"
        has = "has" if scene.channel(channel) else "seems to have"
        yield scene.finding(
            rivals[0].node,
            f"{wrote} {channel!r} in one step, and it {has} no reducer.",
            (f"{node_name(write.node)} wrote {preview(write.value, 120)}" for write in rivals),
            fix=f"Give {channel!r} a reducer, as in Annotated[list, operator.add], or give each writer its own key.",
            about=[channel],
            clue=written(channel),
        )


def _takes_one_write(scene: Scene, channel: str, rivals: list[Write]) -> bool:
    if info := scene.channel(channel):
        return info.kind in ("LastValue", "LastValueAfterFinish")
    # Without the code: every task finished, yet no step came of it, and nothing suggests a reducer.
    tasks, tracked = scene.step.checkpoint.tasks, scene.trail.channels.get(channel)
    if len(tasks) != len(scene.step.next) or not all(task.finished for task in tasks):
        return False
    if tracked and tracked.reduces is not None:
        return not tracked.reduces
    return all(isinstance(write.value, str | int | float | None) for write in rivals)
