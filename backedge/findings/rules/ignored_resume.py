from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import ASKS, Scene
from backedge.model import Finding
from backedge.model.observations import IgnoredResume
from backedge.model.thread import waiting
from backedge.model.wording import node_name, preview


@Rule(
    "ignored-resume",
    Topic.INTERRUPTS,
    what="A program resumed a thread and answered no interrupt that waited: it gave other ids, or `None`, or nothing "
    "was waiting.",
    fix="Send Command(resume={interrupt.id: answer}), with an id from the last result's __interrupt__.",
    not_reported="`None` after a static breakpoint or a failure, or at a named checkpoint; answering one of several",
)
def ignored_resume(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.own_noted(IgnoredResume):
        given = [f"answered: {each}" for each in note.ids]
        if not note.waiting:
            yield scene.finding(
                None,
                "The thread was resumed with an answer while no interrupt waited, so the answer was dropped.",
                given,
                fix="Resume with the thread_id and the checkpointer of the run that paused, and only once. "
                "After a static breakpoint, go on with None.",
                about=["nothing waited"],
            )
            continue
        asked = {each.id: each for each in waiting(scene.step.checkpoint)}
        node = next((each.node for each in asked.values()), None)
        how = "None, which is no answer" if note.given == "none" else "no id of an interrupt that waited"
        yield scene.finding(
            node,
            f"The thread was resumed with {how}, so {node_name(node) if node else 'it'} asked again.",
            [*given, *(f"waiting: {id_} {preview(asked[id_].value) if id_ in asked else ''}" for id_ in note.waiting)],
            about=[note.given],
            clue=ASKS,
        )
