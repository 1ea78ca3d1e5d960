"""Rules about where a run went."""

from collections.abc import Iterator
from itertools import islice

from backedge.findings.scene import Scene, mention, nearest
from backedge.findings.trail import Trail
from backedge.model import ABSENT, END, UNNAMED, Finding, Link, Returned
from backedge.model.wording import node_list, node_name

_LONGEST_BRANCH = 50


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
    harmless = {END, *(join.node for join in step.checkpoint.joins)}
    return [link for link in scene.trail.awaited if link[1] not in harmless]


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
                f"Remove add_edge({note.node!r}, {also[0]!r}): a goto does not replace a node's edges.",
                [f"by goto: {chosen}", f"by edge: {node_list(also)}"],
                clue=r"\bgoto\b",
            )
        elif set(note.goto) == {END} and (routed := [each for each in routes[note.task_id] if each in step.next]):
            yield scene.finding(
                note.node,
                f"{name} returned Command(goto=END), but its router led on to {node_list(routed)}.",
                "A goto does not replace a node's router. Write a key that makes the router end the run, "
                "or give an agent's tool return_direct=True.",
                [f"by goto: {chosen}", f"by router: {node_list(routed)}"],
                clue=r"\bgoto\b",
            )


def early_join(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    for node in dict.fromkeys(task.node for task in step.tasks if task.sent is ABSENT and task.node != UNNAMED):
        late = _sources(scene.trail, node)
        first = _earlier_run(scene.trail, node) if late else None
        if first is None or not (early := _sources(first, node)) or set(late) <= set(early):
            continue
        sources = list(dict.fromkeys([*early, *late]))
        yield scene.finding(
            node,
            f"{node_name(node)} ran after {node_list(early)}, before the branch through {node_list(late)} "
            "had finished, and then ran again.",
            f"Join the branches with one edge, add_edge({sources!r}, {node!r}), or give the node defer=True.",
            [f"step {first.step}: after {node_list(early)}", f"step {step.entry.step}: after {node_list(late)}"],
        )


def _sources(trail: Trail, node: str) -> list[str]:
    """Returns the nodes that led to a node in one step, or nothing if it is the head of a loop."""
    edges = [edge for edge in trail.edges if edge.target == node]
    return [] if any(edge.back for edge in edges) else [edge.source for edge in edges]


def _earlier_run(trail: Trail, node: str) -> Trail | None:
    """Returns the step at which a node last ran, if its run now comes of a branch that was under way beside it then."""
    causes = set(_sources(trail, node))
    for earlier in islice(trail.back(), 1, _LONGEST_BRANCH):
        if not earlier.nodes:
            return None
        if node in earlier.nodes:
            return earlier if node not in causes and not causes.isdisjoint(earlier.nodes) else None
        causes = causes.difference(earlier.nodes) | {edge.source for edge in earlier.edges if edge.target in causes}
    return None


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
