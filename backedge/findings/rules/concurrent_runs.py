from collections.abc import Iterator
from typing import NamedTuple

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.observations import Addressed, Overlapped
from backedge.model.wording import headline


class _Place(NamedTuple):
    """A checkpoint of the root graph."""

    input: str | None
    """That of its run. None for a fork, an edit or a run from a named checkpoint, which branch on purpose."""
    goes_on: bool
    """Its run was under way: it had more to do, and had neither failed nor asked."""
    previous_id: str
    """The checkpoint that the thread stored just before it, on any branch."""


@Rule(
    "concurrent-runs",
    Topic.RUNS,
    what="Two runs overlapped on one thread, which keeps only the one that ends last, so the other's turn is lost.",
    fix="Let one run at a time use a thread: hold a lock for its id, or queue its inputs.",
    not_reported="a fork from a named checkpoint; a run that was cancelled for the next",
    unwatched="part",
)
def concurrent_runs(scene: Scene) -> Iterator[Finding]:
    """A run stores each checkpoint straight after its parent, unless another run stores one in between."""
    step, places = scene.step, scene.memory(_Place)
    if step.entry.ns:
        return
    parent = places.get(step.entry.parent_id or "")
    given = parent.input if parent and step.entry.kind == "loop" else None
    if step.entry.kind == "input":
        given = headline(step.checkpoint.input, 120)
    previous_id = places[step.id].previous_id if step.id in places else next(reversed(places), "")
    goes_on = bool(step.next) and not any(task.error or task.interrupts for task in step.checkpoint.tasks)
    place = scene.remember(_Place(None if step.own_noted(Addressed) else given, goes_on, previous_id))
    if step.own_noted(Overlapped):
        yield _finding(scene, place.input)
    elif parent and parent.goes_on and scene.is_first_child and previous_id > str(step.entry.parent_id):
        inputs = place.input, places[previous_id].input
        if None not in inputs:
            yield _finding(scene, *inputs)


def _finding(scene: Scene, *inputs: str | None) -> Finding:
    return scene.finding(
        None,
        "Two runs overlapped on this thread, and each went on from its own copy of the state. "
        "The thread keeps only the one that ends last, so the other's turn is lost.",
        (f"{label} input: {given}" for label, given in zip(("this run's", "the other's"), inputs, strict=False)),
    )
