from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.model import Finding, LossyValue


@Rule(
    "lossy-type",
    Topic.STATE,
    what="A value will be read back as another type (a tuple, a `dict` subclass, a class that cannot be "
    "imported, a model under a field of its base class), or cannot be stored.",
    fix="Store the type that comes back.",
    not_reported="a program whose graph has no checkpointer; "
    'what a Pydantic state restores; what the checkpointer\'s own serializer pickles; `("user", "…")` '
    "messages",
    limits="It looks at 300 containers in each channel.",
)
def lossy_type(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.own_noted(LossyValue):
        if note.comes_back is None:
            message = f"{note.path} is of type {note.went_in}, which LangGraph's checkpointers cannot store."
            fix = "Pass it in the run's context, or declare the channel an UntrackedValue."
        else:
            message = f"{note.path} goes in as {note.went_in}, and comes back from a checkpoint as {note.comes_back}."
            fix = f"Store it as {note.comes_back}, or as a dataclass or model that is defined at the top of a module."
            if not note.importable:
                fix = f"Define {note.went_in} at the top of a module, where LangGraph can import it."
        evidence = [f"in this run: {note.went_in}", f"after a resume: {note.comes_back or 'not stored'}"]
        about, node = [note.channel, note.went_in], scene.step.last_writer(note.channel)
        yield scene.finding(node, message, evidence, fix=fix, about=about, shared=True, clue=written(note.channel))
