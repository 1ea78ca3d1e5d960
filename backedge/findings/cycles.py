"""Rules about loops that do not end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from backedge.base.text import one_line
from backedge.findings.chat import read_messages
from backedge.findings.scene import Scene
from backedge.findings.trail import Trail
from backedge.model import START, Finding, OutOfSteps
from backedge.model.progress import LONGEST_LAP
from backedge.model.wording import node_list, preview

_LAPS_SHOWN = 5
_STOP_THE_AGENT = (
    "Have the tool's result tell the model what to do next, say in the prompt when to stop, "
    "and cap the calls, as ToolCallLimitMiddleware does."
)


def repeated_tool_call(scene: Scene) -> Iterator[Finding]:
    for channel in scene.trail.progress.repeating:
        turns = scene.trail.progress.turns[channel]
        tools = sorted({call.name for call, _ in turns.results})
        finding = scene.finding(
            scene.step.last_writer(channel) or scene.trail.nodes[-1],
            f"{turns.length} turns in a row made the same call to {one_line(', '.join(tools))} "
            "and got the same result. Each further lap is another model call.",
            _STOP_THE_AGENT,
            (
                f"{one_line(f'{call.name}({call.args})', 120)} → {preview(result, 120)}"
                for call, result in turns.results
            ),
            about=tools,
            shared=True,
        )
        yield replace(finding, cycle=scene.trail.nodes)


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
            fix = f"The model is not coming to an answer, and more laps would only cost more. {_STOP_THE_AGENT}"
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
    finding = scene.finding(node, message, fix, map(_changes, laps), about=about, shared=True, source=source)
    return replace(finding, cycle=tuple(nodes))


def _cycle(lap: Sequence[Trail]) -> str:
    return " → ".join(node_list(each.nodes) for each in (*lap, lap[0]))


def _changes(lap: Sequence[Trail]) -> str:
    steps = f"step {lap[0].step}" if len(lap) == 1 else f"steps {lap[0].step} to {lap[-1].step}"
    return f"{steps}: {'; '.join(each.changed for each in lap if each.changed) or 'nothing changed'}"
