from collections.abc import Iterator, Sequence
from dataclasses import replace

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.findings.source import keys_read
from backedge.model import ABSENT, START, Finding, SourceSpan, Task, Unknown
from backedge.model.wording import node_name, preview


@Rule(
    "hidden-key",
    Topic.STATE,
    what="A node or a router reads a key that the state has, but a type hint filters out. A router with no "
    "hint takes its node's.",
    fix="Hint a schema that has the key.",
    not_reported="`Send` payloads",
    limits="It reads the function's own text, and passes over helpers and decorated functions.",
)
def hidden_key(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    failed = step.checkpoint.failed
    for task, seen in (*((task, step.before) for task in step.tasks), *((task, step.values) for task in failed)):
        own_writes = dict(task.writes)
        for span, visible, is_router in _readers(scene, task):
            state = {**seen, **own_writes} if is_router else seen
            for key, line in keys_read(span).items():
                if key in visible or key not in state or isinstance(state[key], Unknown):
                    continue
                reader = f"The router after {node_name(task.node)}" if is_router else node_name(task.node)
                finding = scene.finding(
                    task.node,
                    f"{reader} reads {key!r}, which the state has, but a type hint keeps from it.",
                    [f"in the state: {key} = {preview(state[key], 100)}", f"it is given: {', '.join(visible)}"],
                    fix=f"Hint its state with a schema that has {key!r}: LangGraph passes on only the hinted keys.",
                    about=[key],
                )
                yield replace(finding, location=(span.path, line))


def _readers(scene: Scene, task: Task) -> Iterator[tuple[SourceSpan, Sequence[str], bool]]:
    """Yields (function, the keys that it is given, whether it is a router) for the user's code in a task."""
    info = scene.node(task.node)
    if info is None or info.triggers:
        return
    if not (own := scene.sources(task.node)):
        return
    if info.source and info.source in own and task.sent is ABSENT:
        yield info.source, info.reads, False
    for router, hinted in zip(info.routers, info.router_reads, strict=False):
        # A router with no hint is given what its node's hint allows, and what the node returned.
        if router in own and (hinted is not None or task.node != START):
            yield router, [*info.reads, *dict(task.writes)] if hinted is None else hinted, True
