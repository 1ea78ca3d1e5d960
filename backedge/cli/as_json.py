"""The JSON that commands print. These fields are a public contract: add, but never remove or rename."""

from collections.abc import Iterable
from typing import Any

from backedge.history.agents import agent_of
from backedge.history.instances import instance_of
from backedge.model import ABSENT, Change, Crossing, Finding, Interrupt, Step, Thread, Topology
from backedge.model.values import to_json

Json = dict[str, Any]


def step_json(step: Step, changes: Iterable[Change] | None = None) -> Json:
    entry = step.entry
    errors = [{"node": task.node, "error": task.error} for task in step.checkpoint.tasks if task.error]
    return {
        "type": "step",
        "namespace": list(entry.namespace),
        "instance": instance_of(entry),
        "agent": agent_of(step),
        "step": entry.step,
        "checkpoint_id": entry.id,
        "parent_id": entry.parent_id,
        "source": entry.kind,
        "nodes": list(step.nodes),
        "next": list(step.next),
        "edges": [_crossing(edge) for edge in step.edges],
        "changes": [_change(change) for change in (step.changes if changes is None else changes)],
        **({"errors": errors} if errors else {}),
        **({"departed": [list(path) for path in step.departed]} if step.departed else {}),
        **({"inferred": list(step.inferred)} if step.inferred else {}),
        **({"caveats": list(step.caveats)} if step.caveats else {}),
    }


def interrupt_json(interrupt: Interrupt) -> Json:
    return {
        "type": "interrupt",
        "id": interrupt.id,
        "node": interrupt.node,
        "namespace": list(interrupt.namespace),
        "value": to_json(interrupt.value),
        **({"response_schema": to_json(interrupt.response_schema)} if interrupt.response_schema else {}),
    }


def finding_json(finding: Finding) -> Json:
    return {
        "type": "finding",
        "code": finding.code,
        "node": finding.node,
        "namespace": list(finding.namespace),
        "step": finding.step,
        "checkpoint_id": finding.checkpoint_id,
        "message": finding.message,
        "fix": finding.fix,
        "evidence": list(finding.evidence),
        "location": {"file": finding.location[0], "line": finding.location[1]} if finding.location else None,
    }


def thread_json(thread: Thread) -> Json:
    return {
        "thread_id": thread.id,
        "status": thread.status,
        "checkpoints": thread.checkpoints,
        "updated_at": thread.updated_at.isoformat() if thread.updated_at else None,
        "next": list(thread.next),
        "program_thread_id": thread.program_thread_id,
    }


def topology_json(topology: Topology) -> Json:
    edges = [
        {
            "from": edge.source,
            "to": edge.target,
            "conditional": edge.conditional,
            "back": edge.link in topology.back_edges,
            **({"label": edge.label} if edge.label else {}),
        }
        for edge in topology.edges
    ]
    subgraphs = {name: topology_json(sub) for name, sub in topology.subgraphs.items()}
    return {"nodes": list(topology.nodes), "edges": edges, **({"subgraphs": subgraphs} if subgraphs else {})}


def _crossing(edge: Crossing) -> Json:
    return {"from": edge.source, "to": edge.target, "back": edge.back}


def _change(change: Change) -> Json:
    return {
        "channel": change.channel,
        "effect": change.effect,
        "reducer": change.reducer,
        "writes": [{"node": write.node, "value": to_json(write.value)} for write in change.writes],
        **({"value": to_json(change.after)} if not change.writes else {}),
        **({"cleared": True} if change.after is ABSENT else {}),
        **({"inferred": True} if change.inferred else {}),
    }
