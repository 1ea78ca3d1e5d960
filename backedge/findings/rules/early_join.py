from collections.abc import Iterator
from itertools import islice

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.findings.trail import Trail
from backedge.model import ABSENT, UNNAMED, Finding
from backedge.model.wording import node_list, node_name

_LONGEST_BRANCH = 50


@Rule(
    "early-join",
    Topic.STATE,
    what="A node with separate incoming edges ran before one of its branches had finished, and then again.",
    fix="Join them with add_edge([…], node), or use defer=True.",
    not_reported="the head of a loop; branches of which only one runs; `defer=True`; `Send`",
    limits="It looks back 50 steps.",
    unwatched="whole",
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
            [f"step {first.step}: after {node_list(early)}", f"step {step.entry.step}: after {node_list(late)}"],
            fix=f"Join the branches with one edge, add_edge({sources!r}, {node!r}), or give the node defer=True.",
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
