"""Makes rows that read back as a given entry and checkpoint, for a source that has no rows of its own."""

import json
from collections.abc import Iterator
from typing import Any

from backedge.model import ABSENT, START, Checkpoint, Entry, Object, Task, Unknown, Value
from backedge.model import conventions as lg
from backedge.model.packing import pack
from backedge.sources.tables import RawCheckpoint, RawWrite


def restate(entry: Entry, checkpoint: Checkpoint) -> RawCheckpoint:
    sent = _sent_nodes(checkpoint)
    paths = {task.id: (task.id, lg.pulled_path(task.node)) for task in checkpoint.tasks}
    packets: list[Value] = []
    unmatched = list(checkpoint.tasks)
    for index, node in enumerate(sent):
        task = next((task for task in unmatched if task.node == node), None)
        packets.append(Object(lg.TYPES, "Send", {"args": [node, task.sent if task else ABSENT]}))
        # Such a task is named by its id, which is a hash of where it started.
        if task and (ids := lg.task_ids(entry.id, entry.ns, entry.step, node, lg.PUSH, str(index))):
            unmatched.remove(task)
            paths[task.id] = ids[0], lg.sent_path(index)
    writes = [
        RawWrite(*paths[task.id], index, channel, "msgpack", pack(value))
        for task in checkpoint.tasks
        for index, (channel, value) in enumerate(_writes(task))
    ]
    decoded = Unknown(checkpoint.problem) if checkpoint.problem else _decoded(entry, checkpoint, sent, packets)
    metadata = {"source": entry.kind, "step": entry.step, "parents": {"": entry.anchor_id} if entry.anchor_id else {}}
    return RawCheckpoint("msgpack", pack(decoded), json.dumps(metadata).encode(), writes)


def _sent_nodes(checkpoint: Checkpoint) -> list[str]:
    """The tasks that `Send` started come first, and the others follow by name, once each."""
    nodes = list(checkpoint.next)
    given_input = {task.node for task in checkpoint.tasks if task.sent is not ABSENT}
    for count in range(len(nodes)):
        rest = nodes[count:]
        if rest == sorted(set(rest)) and given_input.isdisjoint(rest) and set(nodes[:count]).isdisjoint(rest):
            return nodes[:count]
    return nodes


def _decoded(entry: Entry, checkpoint: Checkpoint, sent: list[str], packets: list[Value]) -> dict[str, Any]:
    values = dict(checkpoint.values)
    for node in checkpoint.next[len(sent) :]:
        values[START if node == START else lg.BRANCH + node] = checkpoint.input if node == START else None
    for join in checkpoint.joins:
        values[f"{lg.JOIN}{'+'.join((*join.arrived, *join.missing))}:{join.node}"] = list(join.arrived)
    if packets:
        values[lg.SENDS] = packets
    return {
        "v": 4,
        "id": entry.id,
        "ts": checkpoint.created_at.isoformat() if checkpoint.created_at else "",
        "channel_values": values,
        "channel_versions": dict.fromkeys(values, "1"),
        "versions_seen": {},
        "updated_channels": checkpoint.updated,
    }


def _writes(task: Task) -> Iterator[tuple[str, Value]]:
    yield from task.writes
    yield from ((lg.BRANCH + route, None) for route in task.routes)
    if task.finished and not task.writes and not task.routes:
        yield lg.NO_WRITES, None
    if task.error is not None:
        yield lg.ERROR, task.error
    if task.answers:
        yield lg.RESUME, task.answers
    if task.interrupts:
        fields = [
            {"value": each.value, "id": each.id}
            | ({"response_schema": schema} if (schema := each.response_schema) else {})
            for each in task.interrupts
        ]
        yield lg.INTERRUPT, [Object(lg.TYPES, "Interrupt", each) for each in fields]
