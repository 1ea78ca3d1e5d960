"""What the debugger works out from a thread before it sends a run."""

from backedge.history.tally import Tally
from backedge.history.thread import History
from backedge.model import GraphInfo
from backedge.model.protocol import Action, Fork, Program, Start
from backedge.model.topology import NodePath


def wrong_graph(history: History, program: Program | None, graph: GraphInfo | None) -> str | None:
    """Says why the loaded graph must not run on this thread, if it is another graph's."""
    launch = history.launch
    if launch is None or program is None or launch.target == program.target:
        return None
    if graph is not None and launch.graph.nodes.keys() == graph.nodes.keys():
        return None
    return f"Thread {history.thread_id!r} belongs to {launch.target}. Run that graph to continue it."


def visits_before(history: History, action: Action) -> dict[NodePath, int]:
    """Counts how often each node has run, in the run that an action goes on with."""
    if isinstance(action, Start):
        return {}
    line, position = history.line, -1
    if isinstance(action, Fork) and (branch := history.timeline.branch_of(action.place.checkpoint_id)) is not None:
        line = history.timeline.line(branch)
        position = [outline.entry.id for outline in line].index(action.place.checkpoint_id)
    if not line:
        return {}
    tally = Tally()
    tally.move(line, position % len(line), history.topology)
    return dict(+tally.visits)
