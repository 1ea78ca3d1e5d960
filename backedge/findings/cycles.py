"""Rules about loops that do not end."""

from collections.abc import Iterator, Sequence
from itertools import islice

from backedge.findings.scene import Scene
from backedge.findings.trail import Trail
from backedge.model import START, Finding, OutOfSteps
from backedge.model.wording import node_list

_LONGEST_LAP = 100
_LAPS_SHOWN = 5


def no_progress(scene: Scene) -> Iterator[Finding]:
    if not scene.step.next or scene.trail.mark is None:
        return
    recent = list(islice(scene.trail.stretch(), _LONGEST_LAP + 1))
    length = next((count for count in range(1, len(recent)) if recent[count].mark == scene.trail.mark), 0)
    if length:
        lap = recent[length - 1 :: -1]
        message = f"The cycle {_cycle(lap)} came round with its state unchanged since step {recent[length].step}."
        fix = "Have a node in the cycle change what its router reads, or count the laps and stop at a limit."
        yield _finding(scene, [lap], message, fix)
    elif scene.step.own_noted(OutOfSteps) and (laps := _last_laps(scene.trail)):
        message = f"The run met its recursion limit in the cycle {_cycle(laps[-1])}."
        fix = "Check that what changes in each lap can meet the router's way out; if it can, raise the recursion limit."
        yield _finding(scene, laps, message, fix)


def _last_laps(trail: Trail) -> list[list[Trail]]:
    """Oldest first. A lap ends each time that the nodes of the last step run."""
    laps: list[list[Trail]] = []
    for each in islice(trail.stretch(), _LONGEST_LAP * _LAPS_SHOWN):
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
    return scene.finding(node, message, fix, map(_changes, laps), about=about, shared=True, source=source)


def _cycle(lap: Sequence[Trail]) -> str:
    return " → ".join(node_list(each.nodes) for each in (*lap, lap[0]))


def _changes(lap: Sequence[Trail]) -> str:
    steps = f"step {lap[0].step}" if len(lap) == 1 else f"steps {lap[0].step} to {lap[-1].step}"
    return f"{steps}: {'; '.join(each.changed for each in lap if each.changed) or 'nothing changed'}"
