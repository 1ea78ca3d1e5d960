from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.wording import node_list, node_name


@Rule(
    "stalled-join",
    Topic.STATE,
    what="The run ended while a join waited. It says for whom.",
    fix="Use one edge from each node, and defer=True.",
    not_reported="a run that is paused",
    unwatched="whole",
)
def stalled_join(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    for join in step.checkpoint.joins if step.entry.kind == "loop" and not step.next else ():
        missing = node_list(join.missing)
        yield scene.finding(
            join.node,
            f"The run ended with {node_name(join.node)} still waiting for {missing}.",
            [f"arrived: {node_list(join.arrived)}", f"missing: {missing}"],
            fix=f"If {missing} need not always run, give {node_name(join.node)} one edge from each node, "
            "and defer=True.",
        )
