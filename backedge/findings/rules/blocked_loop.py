from collections.abc import Iterator
from dataclasses import replace

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.observations import BlockedLoop
from backedge.model.wording import node_list, node_name


@Rule(
    "blocked-loop",
    Topic.STATE,
    what="An async node or tool kept the event loop for 0.14 s or more while other tasks needed it. The line is shown.",
    fix="Await the call's async form, or wrap it in asyncio.to_thread, or make the function a plain def.",
    not_reported="a lone task; imports; Backedge's own holds and `breakpoint()`",
    limits="It misses a call that holds the interpreter's lock throughout.",
)
def blocked_loop(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.noted(BlockedLoop):
        finding = scene.finding(
            note.node,
            f"{node_name(note.node)} blocked the event loop, so the tasks beside it had to wait their turn.",
            [f"blocked in: {note.function}", f"kept waiting: {node_list(note.kept_waiting)}"],
        )
        yield replace(finding, location=(note.path, note.line))
