"""What must be true of a stored thread before the graph may go on from it."""

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from backedge.errors import BackedgeError
from backedge.model.conventions import INTERRUPT, STATUS_CHANNELS, next_nodes
from backedge.model.protocol import Resume
from backedge.probe.host.hosted import Hosted
from backedge.probe.internals.hosting import forks_delta_channels
from backedge.probe.serde import lost_values


def check_input(hosted: Hosted, given: object) -> None:
    builder = getattr(hosted.graph, "builder", None)
    fields = list(builder.schemas[builder.input_schema]) if builder else []
    if fields and fields != ["__root__"] and isinstance(given, str | int | float | list):
        raise BackedgeError(f"The input must be a JSON object, with keys among: {', '.join(fields)}.")


def check_resume(hosted: Hosted, thread_id: str, resume: Resume) -> set[str]:
    """Returns the ids of the interrupts that wait."""
    head = _read(hosted, hosted.config(thread_id))
    if "" in resume.answers:
        raise BackedgeError(
            "This interrupt is encrypted, pickled or damaged, and Backedge answers none that it cannot show. "
            "Answer it from your application, or start a run without --db."
        )
    waiting = _pending_interrupts(head)
    if head.checkpoint["id"] != resume.head_id or not waiting.issuperset(resume.answers):
        raise BackedgeError(f"Another process has moved thread {thread_id!r} on. Nothing was sent; look at it again.")
    _check_runnable(hosted, head)
    return waiting


def check_fork(hosted: Hosted, config: RunnableConfig) -> CheckpointTuple:
    if hosted.has_deltas and not forks_delta_channels():
        raise BackedgeError(
            "This release of LangGraph gives a fork wrong values in a DeltaChannel. Upgrade it to fork."
        )
    saved = _read(hosted, config)
    _check_runnable(hosted, saved)
    return saved


def _read(hosted: Hosted, config: RunnableConfig) -> CheckpointTuple:
    with hosted.storage.explained():
        saved = hosted.storage.saver.get_tuple(config)
    if saved is None:
        raise BackedgeError("The checkpoint to go on from is no longer stored.")
    return saved


def _pending_interrupts(head: CheckpointTuple) -> set[str]:
    writes = head.pending_writes or []
    finished = {task_id for task_id, channel, _ in writes if channel not in STATUS_CHANNELS}
    raised = [value for task_id, channel, value in writes if channel == INTERRUPT and task_id not in finished]
    return {each.id for value in raised for each in (value if isinstance(value, list | tuple) else [value])}


def _check_runnable(hosted: Hosted, saved: CheckpointTuple) -> None:
    """In both cases LangGraph would carry on without a word: with no node to run, or with the wrong value."""
    if not saved.config["configurable"].get("checkpoint_ns"):
        gone = [node for node in next_nodes(saved.checkpoint) if node not in hosted.info.nodes]
        if gone:
            raise BackedgeError(f"The thread waits for {gone[0]!r}, which this graph lacks. Fork an earlier step.")
    for channel, value in saved.checkpoint["channel_values"].items():
        if lost := lost_values(value):
            raise BackedgeError(
                f"{channel} held a {lost[0].type}, which a checkpoint cannot store, and it ended with the process that "
                "made it. Fork a step from before it was made, or start a new run."
            )
