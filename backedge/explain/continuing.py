"""How a thread goes on from where it stands. The screen and `trace` decide this in the same way."""

import uuid

from backedge.errors import BackedgeError
from backedge.explain.history import History
from backedge.explain.tally import Tally
from backedge.model import GraphInfo
from backedge.protocol import Fork, NodePath, Place, Program, Resume, Start


def new_thread_id() -> str:
    """A UUID, which an Agent Server insists on."""
    return str(uuid.uuid4())


def continuation(history: History) -> Resume | Fork:
    """What continues a thread with no new input and no answer."""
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
    return Fork(Place(head.entry.id)) if status == "failed" and spoiled else Resume(head.entry.id)


def wrong_graph(history: History, program: Program | None, graph: GraphInfo | None) -> str | None:
    """Why the loaded graph must not run on this thread, if it is another graph's."""
    launch = history.launch
    if launch is None or program is None or launch.target == program.target:
        return None
    if graph is not None and launch.graph.nodes.keys() == graph.nodes.keys():
        return None
    return f"Thread {history.thread_id!r} belongs to {launch.target}. Run that graph to continue it."


def visits_before(history: History, action: Start | Resume | Fork) -> dict[NodePath, int]:
    """How often each node has run, in the run that an action goes on with."""
    if isinstance(action, Start):
        return {}
    line, position = history.line, -1
    if isinstance(action, Fork) and (branch := history.timeline.branch_of(action.place.checkpoint_id)) is not None:
        line = history.timeline.line(branch)
        position = [waypoint.entry.id for waypoint in line].index(action.place.checkpoint_id)
    if not line:
        return {}
    tally = Tally()
    tally.move(line, position % len(line), history.topology)
    return dict(+tally.visits)
