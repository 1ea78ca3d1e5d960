from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, mention, nearest
from backedge.model import END, UNNAMED, Finding, Link, Object, TaskRun, Value
from backedge.model.notes import FailedRouter
from backedge.model.wording import node_name, preview


@Rule(
    "unknown-route",
    Topic.STATE,
    what="A router, `goto` or `Send` named a node that does not exist, or a router returned a value that its "
    "path map lacks. The nearest name is suggested.",
    fix="Correct the name.",
    unwatched="part",
)
def unknown_route(scene: Scene) -> Iterator[Finding]:
    yield from _to_no_node(scene)
    for run in scene.step.own_noted(TaskRun):
        if run.failure and (router := run.failure.router) and router.choices:
            unmapped = (each for each in router.returned if each not in router.choices and not _is_send(each))
            yield from (_not_in_the_map(scene, run.node, router, each) for each in unmapped)


def _is_send(value: Value) -> bool:
    return isinstance(value, Object) and value.name == "<Send>"


def _not_in_the_map(scene: Scene, node: str, router: FailedRouter, value: Value) -> Finding:
    choices = {_spelled(each): each for each in router.choices}
    returned, near = _spelled(value), nearest(str(value).strip("_"), {str(each).strip("_") for each in router.choices})
    fix = f"Add {returned} to the path map, or return one of its keys."
    if meant := next((name for name, each in choices.items() if str(each).strip("_") == near), None):
        fix = f"Did you mean {meant}? If not, add {returned} to the path map."
    elif value is None:
        fix = "Have the router return a key of the path map in every case: one of its paths returns nothing."
    return scene.finding(
        node,
        f"The router after {node_name(node)} returned {returned}, which its path map lacks.",
        [f"the map's keys: {', '.join(choices)}"],
        fix=fix,
        about=[returned],
        clue=r"\breturn\b.*\bEND\b" if value == END else mention(str(value)),
        source=next(reversed(scene.sources(node)), None),
    )


def _spelled(key: Value) -> str:
    return "END" if key == END else one_line(repr(key), 80) if isinstance(key, str | int | None) else preview(key)


def _to_no_node(scene: Scene) -> Iterator[Finding]:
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
