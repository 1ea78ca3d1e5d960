from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import END, Finding, Returned
from backedge.model.wording import node_list, node_name


@Rule(
    "double-route",
    Topic.STATE,
    what="A `Command(goto=…)` and a static edge both fired, or a router led on from a `goto=END`.",
    fix="Remove the edge, or end the run in the router.",
    not_reported="an edge to the same node, to END, or to a node that waits (a join, `defer=True`)",
)
def double_route(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    routes = {task.id: task.routes for task in step.tasks}
    for note in step.noted(Returned):
        if not (note.goto and step.graph and note.task_id in routes):
            continue
        static = [edge.target for edge in step.graph.edges if edge.source == note.node and not edge.conditional]
        # A target that is not next is a join or is deferred: it waits for the goto, and does not race it.
        also = [each for each in static if each not in note.goto and each in routes[note.task_id] and each in step.next]
        name, chosen = node_name(note.node), node_list(note.goto)
        if also:
            yield scene.finding(
                note.node,
                f"{name} returned Command(goto=…) to {chosen}, and its static edge to {node_list(also)} fired too.",
                [f"by goto: {chosen}", f"by edge: {node_list(also)}"],
                fix=f"Remove add_edge({note.node!r}, {also[0]!r}): a goto does not replace a node's edges.",
                clue=r"\bgoto\b",
            )
        elif set(note.goto) == {END} and (routed := [each for each in routes[note.task_id] if each in step.next]):
            yield scene.finding(
                note.node,
                f"{name} returned Command(goto=END), but its router led on to {node_list(routed)}.",
                [f"by goto: {chosen}", f"by router: {node_list(routed)}"],
                fix="A goto does not replace a node's router. Write a key that makes the router end the run, "
                "or give an agent's tool return_direct=True.",
                clue=r"\bgoto\b",
            )
