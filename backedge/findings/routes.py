"""Rules about where a run went."""

from collections.abc import Iterator

from backedge.findings.scene import Scene, mention, nearest
from backedge.model import END, UNNAMED, Finding, Link, Returned
from backedge.model.wording import node_list, node_name


def unknown_route(scene: Scene) -> Iterator[Finding]:
    graph = scene.step.graph
    if not (links := _leading_nowhere(scene)):
        return
    ran = (node for trail in scene.trail.back() for node in trail.nodes)
    known = [node for node in dict.fromkeys(graph.nodes if graph else ran) if not node.startswith("__")]
    for node, target in links:
        if target.lower() == "end":
            fix = "To end the run, use the constant END from langgraph.graph."
        elif near := nearest(target, known):
            fix = f"Did you mean {near!r}? If not, add a node named {target!r}."
        else:
            fix = f"Add a node named {target!r}, or route to one that exists."
        message = f"{node_name(node)} routed to {target!r}, which is not a node, so that path ended there."
        evidence = [f"{'nodes' if graph else 'nodes that ran'}: {', '.join(known)}"]
        yield scene.finding(node, message, fix, evidence, about=[target], clue=mention(target))


def _leading_nowhere(scene: Scene) -> list[Link]:
    step = scene.step
    if step.checkpoint.problem or not step.tasks:
        return []
    if step.graph:
        real = {END, UNNAMED, *step.graph.nodes, *step.next}
        return [(task.node, target) for task in step.tasks for target in task.routes if target not in real]
    # Without the code, a node that has not run may be deferred. The end of the run settles it.
    if step.next or not scene.trail.awaited or any(UNNAMED in each.nodes for each in scene.trail.stretch()):
        return []
    return [
        link for link in scene.trail.awaited if link[1] not in (END, *(join.node for join in step.checkpoint.joins))
    ]


def double_route(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    routes = {task.id: task.routes for task in step.tasks}
    for note in step.noted(Returned):
        if not (note.goto and step.graph and note.task_id in routes):
            continue
        static = [edge.target for edge in step.graph.edges if edge.source == note.node and not edge.conditional]
        # A target that is not next is a join or is deferred: it waits for the goto, and does not race it.
        also = [each for each in static if each not in note.goto and each in routes[note.task_id] and each in step.next]
        if also:
            name, chosen = node_name(note.node), node_list(note.goto)
            yield scene.finding(
                note.node,
                f"{name} returned Command(goto=…) to {chosen}, and its static edge to {node_list(also)} fired too.",
                f"Remove add_edge({note.node!r}, {also[0]!r}): a goto does not replace a node's edges.",
                [f"by goto: {chosen}", f"by edge: {node_list(also)}"],
                clue=r"\bgoto\b",
            )


def stalled_join(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    for join in step.checkpoint.joins if step.entry.kind == "loop" and not step.next else ():
        missing = node_list(join.missing)
        yield scene.finding(
            join.node,
            f"The run ended with {node_name(join.node)} still waiting for {missing}.",
            f"If {missing} need not always run, give {node_name(join.node)} one edge from each node, and defer=True.",
            [f"arrived: {node_list(join.arrived)}", f"missing: {missing}"],
        )
