"""What must be true of a stored thread before the graph may go on from it."""

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from backedge.errors import BackedgeError
from backedge.model import masks
from backedge.model.conventions import ROOT, next_nodes
from backedge.model.protocol import Resume
from backedge.model.thread import pending_interrupts, resume_problem
from backedge.probe.host.hosted import Hosted
from backedge.probe.internals.hosting import forks_delta_channels
from backedge.probe.serde import captured
from backedge.probe.standins import lost_values


def check_input(hosted: Hosted, thread_id: str, given: object) -> None:
    masks.refuse_mask(given)
    with hosted.storage.explained():
        head = hosted.storage.saver.get_tuple(hosted.config(thread_id))
    if head:
        check_unmasked(hosted, head)
    builder = getattr(hosted.graph, "builder", None)
    fields = list(builder.schemas[builder.input_schema]) if builder else []
    if fields and fields != [ROOT] and isinstance(given, str | int | float | list):
        raise BackedgeError(f"The input must be a JSON object, with keys among: {', '.join(fields)}.")


def check_resume(hosted: Hosted, thread_id: str, resume: Resume) -> set[str]:
    """Returns the ids of the interrupts that wait."""
    if not resume.is_recorded:
        masks.refuse_mask(dict(resume.answers))
    head = _read(hosted, hosted.config(thread_id))
    pending = pending_interrupts(head.checkpoint, head.pending_writes or [])
    if problem := resume_problem(thread_id, resume.head_id, resume.answers, head.checkpoint["id"], pending):
        raise BackedgeError(problem)
    _check_runnable(hosted, head)
    return {each.id for each in pending}


def check_fork(hosted: Hosted, config: RunnableConfig) -> CheckpointTuple:
    if hosted.has_deltas and not forks_delta_channels():
        raise BackedgeError(
            "This release of LangGraph gives a fork wrong values in a DeltaChannel. Upgrade it to fork."
        )
    saved = _read(hosted, config)
    _check_runnable(hosted, saved)
    return saved


def check_unmasked(hosted: Hosted, saved: CheckpointTuple) -> None:
    """A program's recording has masks where its state had secrets, and the graph must not be given those."""
    launches = hosted.storage.notebook.launches(saved.config["configurable"]["thread_id"]).values()
    values = [*saved.checkpoint["channel_values"].values(), *(write[2] for write in saved.pending_writes or ())]
    if any(each.command for each in launches) and (names := {n for v in values for n in masks.masks_in(captured(v))}):
        raise BackedgeError(
            f"This step was recorded with its secrets masked ({', '.join(sorted(names))}), so the graph cannot go on "
            "from it. Record the program with --keep-secrets --out FILE, and give that file to --db."
        )


def _read(hosted: Hosted, config: RunnableConfig) -> CheckpointTuple:
    with hosted.storage.explained():
        saved = hosted.storage.saver.get_tuple(config)
    if saved is None:
        raise BackedgeError("The checkpoint to go on from is no longer stored.")
    return saved


def _check_runnable(hosted: Hosted, saved: CheckpointTuple) -> None:
    """LangGraph would carry on without a word in both cases: with no node to run, or with the wrong value."""
    if not saved.config["configurable"].get("checkpoint_ns"):
        gone = [node for node in hosted.info.names_of(next_nodes(saved.checkpoint)) if node not in hosted.info.nodes]
        if gone:
            raise BackedgeError(f"The thread waits for {gone[0]!r}, which this graph lacks. Fork an earlier step.")
    check_unmasked(hosted, saved)
    for channel, value in saved.checkpoint["channel_values"].items():
        if lost := lost_values(value):
            raise BackedgeError(
                f"{channel} held a {lost[0].type}, which a checkpoint cannot store, and it ended with the process that "
                "made it. Fork a step from before it was made, or start a new run."
            )
