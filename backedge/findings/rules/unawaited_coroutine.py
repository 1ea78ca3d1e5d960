import re
from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.wording import node_name

_COROUTINE = re.compile(r"<coroutine object (?:\S+\.)?(\w+) at|'coroutine'|serializable: coroutine\b|\bnot coroutine$")
"""How Python spells a coroutine or its type in an error."""


@Rule(
    "unawaited-coroutine",
    Topic.FAILURES,
    what="A run failed on a coroutine, where its result was wanted.",
    fix="Await the call. The function that makes it must be an async def, and not a def or a lambda.",
    unwatched="part",
)
def unawaited_coroutine(scene: Scene) -> Iterator[Finding]:
    if not (failure := scene.failure) or not (found := _COROUTINE.search(failure.message)):
        return
    call = f"{found[1]}()" if found[1] else "an async function"
    caller = node_name(failure.node) if failure.node else "A node"
    message = f"A call to {call} was never awaited, so {caller} got a coroutine in place of its result."
    if failure.message.startswith("InvalidUpdateError"):
        message = f"{caller} returned the coroutine of {call} without awaiting it, so that function never ran."
    yield scene.explanation(message, [f"error: {one_line(failure.message)}"])
