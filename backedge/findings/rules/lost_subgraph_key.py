from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, SubgraphRun
from backedge.findings.source import state_keys_read
from backedge.model import ABSENT, START, Call, Finding, SourceSpan, Step, Unknown
from backedge.model.values import same
from backedge.model.wording import node_name, preview


class _Use(NamedTuple):
    """What one run of a subgraph has done with its keys so far."""

    unread: Mapping[str, str] = {}
    """The keys that nothing has read since they were written, each with its writer."""
    missed: Mapping[str, tuple[str, int]] = {}
    """The keys that were read and have never had a value, each with the line that read it."""
    held: frozenset[str] = frozenset()
    extended: frozenset[str] = frozenset()
    """The keys that a step read while they were empty, and then filled, as by `state.get("cart", []) + [item]`."""


class _Dropped(dict[tuple[str, str, str], str]):
    """By a subgraph's node, its name and a key, what it last left there in vain."""


@Rule(
    "lost-subgraph-key",
    Topic.INTERRUPTS,
    what="A subgraph reads a key that its earlier run wrote, and that its parent dropped.",
    fix="Add the key to the parent's state, or compile the subgraph with checkpointer=True.",
    not_reported="a scratch key: one that the earlier run read back, or that the later run writes itself",
    limits="It reads the own text of nodes and tools, and passes over their helpers.",
)
def lost_subgraph_key(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    if step.entry.ns:
        scene.remember(_use_after(scene))
    dropped = scene.memory(_Dropped).get(step.entry.parent_id or "") or _Dropped()
    for run in scene.subgraph_runs:
        if (use := scene.memory(_Use).get(run.last.id)) is None or run.last.graph is None:
            continue
        place = run.task.node, run.last.graph.name
        for key in use.missed.keys() - step.values.keys():
            if left := dropped.get((*place, key)):
                yield replace(_finding(scene, run, key, left), location=use.missed[key])
        dropped = _Dropped(
            {name: left for name, left in dropped.items() if name[:2] != place or name[2] not in use.held}
        )
        for key, writer in use.unread.items():
            value = run.last.values.get(key, ABSENT)
            if key not in step.values and not any(same(value, each) for _, each in run.task.writes):
                dropped[*place, key] = f"{node_name(writer)} wrote {preview(value, 100)} in step {step.entry.step}"
    if dropped:
        scene.remember(dropped)


def _use_after(scene: Scene) -> _Use:
    step = scene.step
    use = (scene.memory(_Use).get(step.entry.parent_id or "") if step.tasks else None) or _Use()
    read = {key: (span.path, line) for span in _code_run(scene) for key, line in state_keys_read(span).items()}
    filled = {key for key, value in step.values.items() if value and not isinstance(value, Unknown)}
    unread = {key: writer for key, writer in use.unread.items() if key not in read and key in filled}
    for task in step.tasks:
        info = scene.node(task.node)
        routed = {key for router in (info.routers if info else ()) for key in state_keys_read(router)}
        unread |= {key: task.node for key, _ in task.writes if key in filled - routed and task.node != START}
        unread = {key: writer for key, writer in unread.items() if key not in routed}
    held = use.held | filled
    extended = use.extended | {key for key in read.keys() & (filled - use.held) if _is_extended(step, key)}
    missed = {key: line for key, line in {**read, **use.missed}.items() if key not in held - extended}
    return _Use(unread, missed, held, extended)


def _is_extended(step: Step, key: str) -> bool:
    """Within a loop, a collection that grows may be meant for the next lap. Without one, it is for the next run."""
    return isinstance(step.values[key], list | dict) and not (step.graph and step.graph.topology.back_edges)


def _code_run(scene: Scene) -> Iterator[SourceSpan]:
    """Yields the user's functions that ran in the step."""
    for node in dict.fromkeys(scene.step.nodes):
        if info := scene.node(node):
            yield from (*scene.sources(node), *info.middleware.values())
    yield from filter(None, (scene.tool_source(call.name) for call in scene.step.noted(Call) if call.kind == "tool"))


def _finding(scene: Scene, run: SubgraphRun, key: str, left: str) -> Finding:
    return scene.finding(
        run.task.node,
        f"The subgraph in {node_name(run.task.node)} read {key!r} and found nothing. Its earlier run wrote that key, "
        "but the parent's state lacks it, so the value was dropped.",
        [f"earlier, {left}"],
        about=[key],
    )
