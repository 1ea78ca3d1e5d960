"""The JSON that every front end gives. These fields are public, so a change needs an upgrade step."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from backedge.history.agents import agent_of
from backedge.history.calls import arguments_of, error_of
from backedge.history.instances import instance_of
from backedge.history.questions import Asked, answered_at
from backedge.history.usage import Usage
from backedge.model import ABSENT, Call, Change, Finding, Interrupt, Message, Step, Thread, Topology
from backedge.model.values import to_json
from backedge.service.listing import thread_json

if TYPE_CHECKING:
    from backedge.project.showcase import Showcase
    from backedge.replays.results import Replayed
    from backedge.service.queries import Cut, Failed, PlacedCall, StateDiff
    from backedge.service.tracing import Result
    from backedge.sources.export import Exported
    from backedge.story.hops import Hop

Json = dict[str, Any]


def step_json(step: Step, changes: Iterable[Change] | None = None) -> Json:
    """Returns a step with all of its changes, or with only the given ones."""
    entry = step.entry
    errors = [{"node": task.node, "error": task.error} for task in step.checkpoint.tasks if task.error]
    answered = [asked_json(each) for each in answered_at(step)]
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
        "edges": [{"from": edge.source, "to": edge.target, "back": edge.back} for edge in step.edges],
        "changes": [_change(change) for change in (step.changes if changes is None else changes)],
        **({"errors": errors} if errors else {}),
        **({"answered": answered} if answered else {}),
        **({"departed": [list(path) for path in step.departed]} if step.departed else {}),
        **({"cached": list(step.cached)} if step.cached else {}),
        **({"inferred": list(step.inferred)} if step.inferred else {}),
        **({"caveats": list(step.caveats)} if step.caveats else {}),
    }


def call_json(placed: "PlacedCall") -> Json:
    return call_fields(placed.call, placed.origin, placed.node.step_id, placed.agent, placed.node.activity.usage)


def call_fields(call: Call, origin: Step, step_id: str, agent: str | None, usage: Usage) -> Json:
    """`origin` is the step that the call's task started from, and `step_id` the one that shows the call."""
    arguments = to_json(arguments_of(call))
    request = arguments if call.kind == "http" and arguments else {"arguments": arguments}
    if call.kind == "model":
        messages = [message_json(message) for message in call.prompt]
        request = {
            "messages": messages,
            "tools": to_json(call.settings.tools),
            "parameters": to_json(call.settings.parameters or {}),
        }
    reply = message_json(call.reply[0]) if call.reply else {}
    return {
        "type": "call",
        "kind": call.kind,
        "name": call.name,
        "node": call.node,
        "namespace": list(origin.entry.namespace),
        "instance": instance_of(origin.entry),
        "agent": agent_of(origin) or agent,
        "checkpoint_id": step_id,
        "seconds": None if call.inferred else call.seconds,
        "reused": call.replay.reuse in ("exact", "masked"),
        "error": call.error or error_of(call),
        "request": request,
        "reply": reply | ({"blocks": to_json(call.blocks)} if call.blocks else {}),
        "stop_reason": call.stop_reason,
        "usage": {
            "input": call.tokens.input_tokens or 0,
            "cached": call.tokens.cached_tokens,
            "output": call.tokens.output_tokens or 0,
        },
        **({"cost": {"dollars": usage.cost, "estimated": usage.estimated}} if usage.dollars else {}),
        **({"choices": [message_json(message) for message in call.reply]} if len(call.reply) > 1 else {}),
        **({"inferred": True} if call.inferred else {}),
        **({"match": call.replay.reuse} if call.replay.reuse else {}),
        **({"why_made": call.replay.why_made} if call.replay.why_made else {}),
    }


def hop_json(hop: "Hop") -> Json:
    return {
        "type": "hop",
        "kind": hop.kind,
        "name": hop.name,
        "agent": hop.agent,
        "node": hop.node or None,
        "step": hop.step,
        "call": hop.call,
        "checkpoint_id": hop.checkpoint_id,
        "what": hop.what,
        "excerpt": hop.excerpt.text,
        "location": {"file": hop.location[0], "line": hop.location[1]} if hop.location else None,
        **({"remark": hop.remark} if hop.remark else {}),
    }


def replay_json(replayed: "Replayed") -> Json:
    found = replayed.divergence
    place = found and {"node": found.node, "namespace": list(found.namespace), "step": found.step}
    return {
        "type": "replay",
        "thread_id": replayed.thread_id,
        "input": replayed.input,
        "result": replayed.result,
        "unchecked": [{"what": each.what, "why": each.why} for each in replayed.unchecked],
        "reused": replayed.reused,
        "live": replayed.live,
        "masked": replayed.masked,
        "ran_again": [{"name": name, "reason": reason} for name, reason in replayed.ran_again],
        "divergence": found and place and {"kind": found.kind, **place, "message": found.message},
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


def asked_json(asked: Asked) -> Json:
    answer = {} if asked.answer is ABSENT else {"answer": to_json(asked.answer)}
    return {"node": asked.task.node, "question": to_json(asked.question), **answer}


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


def failed_json(failed: "Failed") -> Json:
    entry = failed.entry
    return {"type": "failure", "step": entry.step, "checkpoint_id": entry.id, "error": failed.failure.message}


def cut_json(cut: "Cut") -> Json:
    return {"type": "cut", "step": cut.entry.step, "checkpoint_id": cut.entry.id, "reason": cut.reason}


def result_json(result: "Result") -> Json:
    return {
        "type": "end",
        "status": result.status,
        "thread_id": result.thread_id,
        "values": to_json(result.values),
        "error": result.failure.message if result.failure else None,
    }


def diff_json(diff: "StateDiff") -> Json:
    changes = [
        {
            "channel": channel,
            **sides_json(diff.old.values.get(channel, ABSENT), diff.new.values.get(channel, ABSENT)),
            "deltas": [{"path": to_json(list(delta.path[1:])), **sides_json(delta.old, delta.new)} for delta in deltas],
        }
        for channel, deltas in groupby(diff.deltas, lambda delta: delta.path[0])
    ]
    ends = {"from": diff.old.id, "to": diff.new.id}
    return {
        "thread_id": diff.thread_id,
        **ends,
        "changes": changes,
        "unknown": list(diff.unknown),
        "masked": list(diff.masked),
    }


def export_json(thread_id: str, file: str, done: "Exported") -> Json:
    counts = {"checkpoints": done.checkpoints, "caveat": done.caveat, "masked": done.masked}
    return {"thread_id": thread_id, "file": file, **counts}


def prune_json(chosen: Iterable[Thread], spared: Iterable[Thread], *, deleted: bool) -> Json:
    return {"deleted": deleted, "threads": [*map(thread_json, chosen)], "spared": [*map(thread_json, spared)]}


def examples_json(showcases: Mapping[str, "Showcase"]) -> Json:
    listed = [
        {
            "name": showcase.name,
            "target": target,
            "summary": showcase.summary,
            "samples": [
                {"title": each.title, "input": each.input} for each in showcase.samples(showcase.with_defaults({}))
            ],
        }
        for target, showcase in showcases.items()
    ]
    return {"examples": listed}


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


def sides_json(before: object, after: object) -> Json:
    return {side: to_json(value) for side, value in (("before", before), ("after", after)) if value is not ABSENT}


def message_json(message: Message) -> Json:
    calls = [
        {"id": call.id, "name": call.name, "arguments": call.args, "error": call.problem} for call in message.tool_calls
    ]
    optional = {"name": message.name, "tool_calls": calls, "tool_call_id": message.answers}
    return {"role": message.role, "content": message.text, **{key: value for key, value in optional.items() if value}}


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
