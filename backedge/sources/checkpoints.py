"""Turns the rows of checkpoint tables into entries and checkpoints."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, TypeVar, get_args

from backedge.model import ABSENT, START, UNNAMED, Checkpoint, Entry, Interrupt, Kind, Task, TaskOutline, Unknown, Value
from backedge.model import conventions as lg
from backedge.model.codec import decode
from backedge.model.secrets import Secrets
from backedge.model.values import listed, parts
from backedge.sources.naming import Name, Stub, TaskNamer, TaskOrigin, names_among
from backedge.sources.tables import CheckpointRow, WriteOutline, WriteRow

Decoded = Mapping[str, Any]
_Row = TypeVar("_Row", WriteOutline, WriteRow)
_KINDS = get_args(Kind)
_DAMAGED = "damaged"
"""In place of the id of a parent that a checkpoint cannot have."""


def checked(decoded: Mapping[str, Any] | Unknown) -> Decoded | Unknown:
    """The checkpoint if it has the shape of one."""
    if isinstance(decoded, Unknown):
        return decoded
    tables: list[Any] = [decoded.get(key) for key in ("channel_values", "channel_versions", "versions_seen")]
    sound = _all_are(dict, tables) and _all_are(str, chain(*tables))
    return decoded if sound and _all_are(dict, decoded["versions_seen"].values()) else Unknown("damaged")


def _all_are(kind: type, values: Iterable[object]) -> bool:
    return all(map(isinstance, values, repeat(kind)))


def entries(
    rows: Sequence[CheckpointRow], writes: Iterable[WriteOutline], load: Callable[[str, str], Decoded | None]
) -> list[Entry]:
    """`load` reads a checkpoint by namespace and id. It is slow, and seldom needed."""
    stored: defaultdict[str, list[WriteOutline]] = defaultdict(list)
    namer, namespaces = TaskNamer({}), {row.id: row.ns for row in rows}
    targets: dict[str, str | None] = {}  # For each channel, the node that a write to it leads to.
    for write in writes:
        stored[write.checkpoint_id].append(write)
        if write.channel not in targets and (ns := namespaces.get(write.checkpoint_id)) is not None:
            may_be_early = write.channel.startswith(lg.EARLY_ROUTES) and not write.channel.startswith(lg.BRANCH)
            early = may_be_early and _is_early(load(ns, write.checkpoint_id))
            targets[write.channel] = lg.route_of(write.channel, early=early)
        if write.channel == lg.SENDS and (node := lg.peek_send(write.head or b"")):
            namer.sent.add(node)
        elif not write.task_path and write.channel.startswith(lg.BRANCH):
            namer.routed.add(write.channel.removeprefix(lg.BRANCH))
    found: dict[str, Entry] = {}
    steps: dict[str | None, int] = {}
    children = {row.parent_id: row for row in reversed(rows) if "writes" in row.metadata}
    for row in rows:
        if row.parent_id and (row.parent_id == row.id or namespaces.get(row.parent_id, row.ns) != row.ns):
            row = row._replace(parent_id=_DAMAGED)  # To compare it with another graph's state would invent changes.
        step = row.metadata.get("step")
        steps[row.id] = step = step if isinstance(step, int) else steps.get(row.parent_id, -2) + 1
        tasks = _by_task(stored.get(row.id, ()))
        if not tasks:
            found[row.id] = entry_of(row, step, ())
            continue
        if len(tasks) == 1:  # Nearly every step of a long thread, so it is worth a short cut.
            ((task_id, own),) = tasks.items()
            if node := lg.pulled_node(own[0].task_path):
                found[row.id] = entry_of(row, step, (_outline(task_id, node, own, targets),))
                continue
        names = namer.names(TaskOrigin(row.id, row.ns, step), _stubs(tasks), partial(load, row.ns, row.id))
        if len(names) < len(tasks) and (child := children.get(row.id)):
            ran = (START,) if row.metadata.get("source") == "input" else _ran(child)
            names = names_among(ran, _stubs(tasks), load(row.ns, row.id), load(row.ns, child.id)) | names
        outlines = tuple(_outline(task_id, name.node, tasks[task_id], targets) for task_id, name in _in_order(names))
        found[row.id] = entry_of(row, step, outlines)
        if row.parent_id in found and any(name.after for name in names.values()):
            found[row.parent_id] = _with_plain_edges(found[row.parent_id], list(names.values()))
    return list(found.values())


def _ran(row: CheckpointRow) -> tuple[str, ...]:
    """Older releases keep each node's output in the metadata."""
    writes = row.metadata.get("writes")
    return tuple(writes) if isinstance(writes, dict) and row.metadata.get("source") == "loop" else ()


def _is_early(decoded: Decoded | None) -> bool:
    return decoded is not None and lg.is_early(decoded)


def _with_plain_edges(parent: Entry, started: Sequence[Name]) -> Entry:
    """Early releases show a plain edge only in the task that it started."""

    def routes(task: TaskOutline) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*task.routes, *(name.node for name in started if task.node in name.after)]))

    return replace(parent, tasks=tuple(replace(task, routes=routes(task)) for task in parent.tasks))


def entry_of(row: CheckpointRow, step: int, tasks: tuple[TaskOutline, ...]) -> Entry:
    kind: Any = row.metadata.get("source")
    parents = row.metadata.get("parents")
    return Entry(
        id=row.id,
        parent_id=row.parent_id,
        step=step,
        kind=kind if kind in _KINDS else "unknown",
        tasks=tasks,
        ns=row.ns,
        namespace=lg.namespace_of(row.ns) if row.ns else (),
        anchor_id=lg.anchor_of(row.ns, parents) if row.ns and isinstance(parents, dict) else None,
        deltas=left_out(row.metadata),
        metadata=row.copied,
        ran=_ran(row),
    )


def with_settings(rows: Iterable[CheckpointRow], secrets: Secrets) -> Iterator[CheckpointRow]:
    """Learns the keys in the config that other savers copy to the metadata, since a node may put them in the state."""
    settings, masked = None, None
    for row in rows:
        if not row.metadata.keys() - lg.OWN_METADATA:
            yield row
            continue
        if (copied := {key: each for key, each in row.metadata.items() if key not in lg.OWN_METADATA}) != settings:
            secrets.learn_settings(settings := copied)
            masked = secrets.mask({k: each for k, each in copied.items() if lg.is_users_metadata(k) and k != "writes"})
        yield CheckpointRow(row.ns, row.id, row.parent_id, row.metadata, masked)


def left_out(metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """Returns the delta channels of which a checkpoint holds no snapshot."""
    counters = metadata.get(lg.DELTA_COUNTERS)
    return tuple(counters) if isinstance(counters, dict) else ()


def checkpoint(entry: Entry, decoded: Decoded | Unknown, writes: Sequence[WriteRow]) -> Checkpoint:
    if not isinstance(decoded, Unknown):
        try:
            return _checkpoint(entry, decoded, writes)
        except (TypeError, ValueError, AttributeError) as error:
            decoded = Unknown(f"damaged ({error})")
    tasks, moment = _tasks(entry, None, writes), lg.time_of(entry.id)
    return Checkpoint(tasks=tasks, created_at=moment, problem=decoded.reason, writes=_replayed(writes))


def ends(first: bytes, head: bytes, head_id: str, secrets: Secrets) -> Checkpoint | None:
    """Returns what a listing needs of a head with no writes, and the first input, or None if either is damaged."""
    try:
        first_values, last = secrets.decode("msgpack", first)["channel_values"], checked(decode("msgpack", head))
        if isinstance(last, Unknown):
            return None
        return Checkpoint(
            next=lg.next_nodes(last), input=first_values.get(START, ABSENT), created_at=lg.time_of(head_id)
        )
    except (TypeError, ValueError, AttributeError, KeyError):
        return None


def _checkpoint(entry: Entry, decoded: Decoded, writes: Sequence[WriteRow]) -> Checkpoint:
    stored = decoded["channel_values"]
    nodes, early = lg.just_ran(decoded), lg.is_early(decoded)
    values = {name: value for name, value in stored.items() if lg.is_state(name, early=early) and name not in nodes}
    for name in entry.deltas:
        if name in decoded["channel_versions"]:
            values.setdefault(name, lg.IN_WRITES)
    tasks, upcoming = _tasks(entry, decoded, writes), lg.next_nodes(decoded)
    if early:
        tasks = tuple(replace(task, writes=tuple(w for w in task.writes if w[0] != task.node)) for task in tasks)
        upcoming += tuple(task.node for task in tasks if task.node not in upcoming)
    return Checkpoint(
        values=values,
        next=upcoming,
        tasks=tasks,
        updated=tuple(decoded.get("updated_channels") or ()),
        input=stored.get(START, ABSENT),
        callers_writes=_state_writes(row for row in writes if row.task_id == lg.NO_TASK),
        asking_calls=_asking_calls(entry, writes),
        joins=lg.waiting_joins(decoded),
        may_lead_on=bool(nodes),
        created_at=lg.time_of(entry.id),
        writes=_replayed(writes),
    )


def _tasks(entry: Entry, decoded: Decoded | None, writes: Iterable[WriteRow]) -> tuple[Task, ...]:
    if not (rows := _by_task(writes)):
        return ()
    namer = TaskNamer({task.id: task.node for task in entry.tasks})
    names = namer.names(TaskOrigin(entry.id, entry.ns, entry.step), _stubs(rows), lambda: decoded)
    sends = lg.sends_of(decoded) if decoded else []
    tasks = []
    for task_id, name in _in_order(names):
        index = lg.send_index(name.order)
        sent = sends[index][1] if index is not None and index < len(sends) else ABSENT
        tasks.append(_task(entry, task_id, name.node, rows[task_id], sent, _is_early(decoded)))
    return tuple(tasks)


def _asking_calls(entry: Entry, writes: Sequence[WriteRow]) -> tuple[Task, ...]:
    asking = [
        (row.task_path, row.task_id) for row in writes if row.channel == lg.INTERRUPT and lg.is_call(row.task_path)
    ]
    if not asking:
        return ()
    rows = {task_id: [row for row in writes if row.task_id == task_id] for _, task_id in sorted(asking)}
    return tuple(_task(entry, task_id, UNNAMED, own, ABSENT, False) for task_id, own in rows.items())


def _task(entry: Entry, task_id: str, node: str, rows: Sequence[WriteRow], sent: Value, early: bool) -> Task:
    status: dict[str, Value] = {}
    writes, routes, finished = [], {}, False
    for _, _, channel, value in rows:
        if channel in lg.STATUS_CHANNELS:
            status[channel] = value
            continue
        finished = True
        if lg.is_state(channel, early=early):
            writes.append((channel, value))
        elif route := _sent_to(value) if channel == lg.SENDS else lg.route_of(channel, early=early):
            routes[route] = True
    task = Task(task_id, node, tuple(writes), tuple(routes), finished, sent=sent)
    return _with_status(task, entry, status) if status else task


def _with_status(task: Task, entry: Entry, status: Mapping[str, Value]) -> Task:
    """Adds a task's error, interrupts and answers, from its writes to those channels."""
    error = status.get(lg.ERROR)
    error = error.reason if isinstance(error, Unknown) else error
    if isinstance(error, dict) and error.keys() >= {"name", "message"}:  # As JavaScript stores it.
        error = f"{error['name']}: {error['message']}"
    answered, raised = lg.answered_ids(entry.ns, task.node, task.id, status), listed(status.get(lg.INTERRUPT, []))
    return replace(
        task,
        error=None if error is None or str(error).startswith(lg.CANCELLED) else str(error),
        interrupts=tuple(_interrupt(each, task.node, entry, answered) for each in raised),
        answers=tuple(listed(status.get(lg.RESUME, []))),
    )


def _state_writes(rows: Iterable[WriteRow]) -> tuple[tuple[str, Value], ...]:
    return tuple([(row.channel, row.value) for row in rows if lg.is_state(row.channel)])


def _replayed(rows: Iterable[WriteRow]) -> tuple[tuple[str, Value], ...]:
    return _state_writes(sorted(rows, key=attrgetter("task_path", "task_id")))


def _outline(task_id: str, node: str, rows: Sequence[WriteOutline], targets: Mapping[str, str | None]) -> TaskOutline:
    routes: dict[str, None] = {}
    finished = failed = interrupted = False
    for row in rows:
        if row.channel in lg.STATUS_CHANNELS:
            failed |= row.channel == lg.ERROR and lg.CANCELLED.encode() not in (row.head or b"")[:20]
            interrupted |= row.channel == lg.INTERRUPT
            continue
        finished = True
        if route := lg.peek_send(row.head or b"") if row.channel == lg.SENDS else targets[row.channel]:
            routes[route] = None
    return TaskOutline(task_id, node, tuple(routes), finished, failed, interrupted)


def _interrupt(raised: Value, node: str, entry: Entry, answered: set[str]) -> Interrupt:
    fields = parts(raised)
    if not isinstance(fields, dict):
        return Interrupt("", node, raised, namespace=entry.namespace)
    schema = fields.get("response_schema")
    schema = schema if isinstance(schema, dict) else None
    id_ = lg.interrupt_id(fields)
    return Interrupt(id_, node, fields.get("value"), schema, entry.namespace, id_ in answered)


def _sent_to(packet: Value) -> str | None:
    node, _ = lg.send_of(packet)
    return None if node == UNNAMED else node


def _by_task(rows: Iterable[_Row]) -> dict[str, list[_Row]]:
    tasks: dict[str, list[_Row]] = {}
    for row in rows:
        if row.task_id != lg.NO_TASK and lg.is_node_task(row.task_path):
            tasks.setdefault(row.task_id, []).append(row)
    return tasks


def _stubs(tasks: Mapping[str, Sequence[WriteOutline | WriteRow]]) -> dict[str, Stub]:
    return {task_id: Stub(rows[0].task_path, rows[0].channel) for task_id, rows in tasks.items()}


def _in_order(names: Mapping[str, Name]) -> list[tuple[str, Name]]:
    return sorted(names.items(), key=lambda item: item[1].order)
