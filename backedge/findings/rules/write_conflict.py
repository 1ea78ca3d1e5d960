from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.history.effects import writes_by_channel
from backedge.model import ABSENT, Finding, Write
from backedge.model.values import same
from backedge.model.wording import node_name, preview


@Rule(
    "write-conflict",
    Topic.STATE,
    what="Parallel tasks wrote one channel that has no reducer. Each is named, with its value.",
    fix="Return only the keys that a node changes. Where several do change one, give it a reducer.",
    unwatched="whole",
    at_dead_ends=True,
)
def write_conflict(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, since their step never gets one."""
    returned: dict[str, list[Write]] = {}
    for channel, rivals in writes_by_channel(scene.step.checkpoint.tasks).items():
        if len(rivals) < 2 or not _takes_one_write(scene, channel, rivals):
            continue
        held = scene.step.values.get(channel, ABSENT)
        unchanged = [write for write in rivals if same(write.value, held)]
        if len(rivals) - len(unchanged) < 2:
            returned[channel] = unchanged
        else:
            yield _rivalry(scene, channel, rivals)
    if returned:
        yield _returned_unchanged(scene, returned)


def _rivalry(scene: Scene, channel: str, rivals: list[Write]) -> Finding:
    names = _names(rivals)
    wrote = f"{' and '.join(names)} each wrote" if len(names) > 1 else f"{names[0]} wrote {len(rivals):,} values to"
    has = "has" if scene.channel(channel) else "seems to have"
    return scene.finding(
        rivals[0].node,
        f"{wrote} {channel!r} in one step, and it {has} no reducer.",
        (f"{node_name(write.node)} wrote {preview(write.value, 120)}" for write in rivals),
        fix=f"Give {channel!r} a reducer, as in Annotated[list, operator.add], or give each writer its own key.",
        about=[channel],
        clue=written(channel),
    )


def _returned_unchanged(scene: Scene, returned: dict[str, list[Write]]) -> Finding:
    writes = [write for each in returned.values() for write in each]
    are_subgraphs = scene.step.graph and all(write.node in scene.step.graph.subgraphs for write in writes)
    return scene.finding(
        writes[0].node,
        f"{' and '.join(_names(writes))} returned state that had not changed. Each key that is returned is a write, "
        f"so {', '.join(map(repr, returned))} got several in one step.",
        (f"{channel} came back unchanged from {', '.join(_names(each))}" for channel, each in returned.items()),
        fix="Give each subgraph an output_schema that has only the keys that it changes."
        if are_subgraphs
        else "Return only the keys that a node changes, and not the whole state.",
        clue=r"\breturn\b",
    )


def _names(writes: list[Write]) -> list[str]:
    return list(dict.fromkeys(node_name(write.node) for write in writes))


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
