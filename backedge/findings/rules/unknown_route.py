from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, mention, nearest
from backedge.model import END, UNNAMED, Finding, Link
from backedge.model.wording import node_name


@Rule(
    "unknown-route",
    Topic.STATE,
    what="A router, `goto` or `Send` named a node that does not exist.",
    fix="Correct the name.",
    unwatched="part",
)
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
        yield scene.finding(node, message, evidence, fix=fix, about=[target], clue=mention(target))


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
