"""Says how a stored thread goes on from where it stands."""

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model.protocol import CheckpointAddress, Fork, Resume


def continuation(history: History) -> Resume | Fork:
    """Returns the action that continues a thread with no new input and no answer."""
    head = history.timeline.head
    if head is None:
        raise BackedgeError(f"Thread {history.thread_id!r} has no run to continue. Give it an input.")
    status = history.status(head)
    if status == "finished":
        raise BackedgeError("The run has finished. Start another, or fork an earlier step.")
    # LangGraph would reuse the stored writes of a task whose router failed, or whose writes could not be reduced. It
    # would then end silently, or fail again whatever was fixed. A fork runs those tasks anew.
    tasks = head.entry.tasks
    spoiled = any(task.failed and task.finished for task in tasks) or (tasks and all(task.finished for task in tasks))
    if status == "failed" and spoiled:
        return Fork(CheckpointAddress(head.entry.id), in_place=True)
    return Resume(head.entry.id)
