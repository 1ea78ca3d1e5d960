from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, before_and_after
from backedge.model import START, Finding


@Rule(
    "ignored-reducer",
    Topic.STATE,
    what="A reducer is not last in `Annotated`, or is inside another type such as `Optional`.",
    fix="Put Annotated outermost, with the reducer last.",
    not_reported="a channel that no node writes",
)
def ignored_reducer(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        info = scene.channel(change.channel)
        if not (info and info.ignored and change.writes) or (change.effect, change.writes[0].node) == ("set", START):
            continue
        name, node, declared = info.ignored.name, change.writes[0].node, info.ignored.declaration
        why = "it is inside another type" if info.ignored.nested else "it is not the last item of Annotated"
        yield scene.finding(
            node,
            f"LangGraph does not apply {name} to {change.channel!r}, because {why}. Each write replaces the value.",
            [*([declared.text.strip()] if declared else []), *before_and_after(change)],
            fix=f"Put Annotated outermost, with the reducer last: Annotated[…, {name}].",
            about=[change.channel],
            shared=True,
            source=declared,
        )
