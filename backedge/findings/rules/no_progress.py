from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from backedge.findings.chat import read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.rules.repeated_tool_call import repeated_tool_call
from backedge.findings.scene import Scene
from backedge.findings.trail import Trail
from backedge.model import START, Finding, OutOfSteps
from backedge.model.progress import LONGEST_LAP
from backedge.model.wording import node_list

_LAPS_SHOWN = 5


@Rule(
    "no-progress",
    Topic.STATE,
    what="A cycle came round with its state unchanged. The screen holds the run there. Or the recursion limit "
    "was met in a cycle, and the last laps are shown with what each changed.",
    fix="Change what the router reads, or count the laps.",
    not_reported="a counter; a loop that waits and polls; a change in a dict's order; a lap in which a person "
    "answered; progress in an untracked value or in `Send` payloads",
    limits="It looks back 100 steps. A step counts as waiting if a task spends 0.1 s or more outside its model "
    "calls, so a loop on a slow tool is reported only at its recursion limit.",
    unwatched="part",
)
def no_progress(scene: Scene) -> Iterator[Finding]:
    if not scene.step.next:
        return
    if length := len(scene.trail.progress.lap):
        start, *lap = list(islice(scene.trail.back(), length + 1))[::-1]
        message = f"The cycle {_cycle(lap)} came round with its state unchanged since step {start.step}."
        fix = "Have a node in the cycle change what its router reads, or count the laps and stop at a limit."
        yield _finding(scene, [lap], message, fix)
    elif scene.step.own_noted(OutOfSteps) and (laps := _last_laps(scene.trail)):
        message = f"The run met its recursion limit in the cycle {_cycle(laps[-1])}."
        fix = "Check that what changes in each lap can meet the router's way out; if it can, raise the recursion limit."
        said = (message for each in laps[-1] for added in each.added.values() for message in read_messages(added))
        if any(each.role == "ai" for each in said):
            fix = f"The model is not coming to an answer, and more laps would only cost more. {repeated_tool_call.fix}"
        yield _finding(scene, laps, message, fix)


def _last_laps(trail: Trail) -> list[list[Trail]]:
    """Returns the last laps, oldest first. A lap ends each time that the nodes of the last step run."""
    laps: list[list[Trail]] = []
    for each in islice(trail.stretch(), LONGEST_LAP * _LAPS_SHOWN):
        if each.nodes == trail.nodes:
            laps.append([])
        laps[-1].insert(0, each)
    return laps[:-1][:_LAPS_SHOWN][::-1]  # The oldest holds the way into the cycle.


def _finding(scene: Scene, laps: Sequence[Sequence[Trail]], message: str, fix: str) -> Finding:
    nodes = [node for each in laps[-1] for node in each.nodes if node != START]
    graph = scene.step.graph
    # The node to look at is the one whose router could have left the cycle.
    deciders = [node for node in nodes if graph and graph.nodes.get(node) and graph.nodes[node].routers]
    node = (deciders or nodes or [START])[-1]
    source = scene.sources(node)[-1] if scene.sources(node) else None
    about = [*scene.step.entry.namespace, *sorted(set(nodes))]
    finding = scene.finding(node, message, map(_changes, laps), fix=fix, about=about, shared=True, source=source)
    return replace(finding, cycle=tuple(nodes))


def _cycle(lap: Sequence[Trail]) -> str:
    return " → ".join(node_list(each.nodes) for each in (*lap, lap[0]))


def _changes(lap: Sequence[Trail]) -> str:
    steps = f"step {lap[0].step}" if len(lap) == 1 else f"steps {lap[0].step} to {lap[-1].step}"
    return f"{steps}: {'; '.join(each.changed for each in lap if each.changed) or 'nothing changed'}"
