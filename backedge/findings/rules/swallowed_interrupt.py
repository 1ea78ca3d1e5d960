from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CATCHES, Scene
from backedge.model import Finding
from backedge.model.observations import Question
from backedge.model.thread import waiting
from backedge.model.wording import node_name, preview


@Rule(
    "swallowed-interrupt",
    Topic.INTERRUPTS,
    what="`interrupt()` raised, and that same try finished normally.",
    fix="Move the call out of the try, or put except GraphBubbleUp: raise first, from langgraph.errors.",
    not_reported="one that is raised again",
    unwatched="part",
)
def swallowed_interrupt(scene: Scene) -> Iterator[Finding]:
    caught = [(note.node, note.shown_as) for note in scene.step.noted(Question) if note.outcome == "swallowed"]
    # An interrupt that rose through the caller is stored on the caller's task too.
    caught += [
        (run.task.node, preview(interrupt.value, 120))
        for run in scene.subgraph_runs
        if run.task.finished and not run.task.interrupts
        for interrupt in waiting(run.last.checkpoint)
    ]
    for node, question in caught:
        yield scene.finding(
            node,
            f"{node_name(node)} caught the exception by which interrupt() pauses, "
            "so nobody was asked and the run went on.",
            [f"never asked: {question}"],
            clue=CATCHES,
        )
