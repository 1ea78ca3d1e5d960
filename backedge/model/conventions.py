"""How LangGraph spells things inside checkpoints: reserved channels, triggers, task paths and ids.

None of it is public API, so the tests hold each rule against the library.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, Final

import xxhash

from backedge.model.checkpoint import Join, Namespace
from backedge.model.topology import START
from backedge.model.values import ABSENT, Object, Unknown, Value, at

SENDS: Final = "__pregel_tasks"
ERROR: Final = "__error__"
INTERRUPT: Final = "__interrupt__"
RESUME: Final = "__resume__"
NO_WRITES: Final = "__no_writes__"
RETURN: Final = "__return__"
"""Holds the result of a `@task`."""
PREVIOUS: Final = "__previous__"
"""Holds what an entrypoint saved for its next run."""
STRUCTURED_RESPONSE: Final = "structured_response"
"""Where LangChain's agents put their structured output."""
ROOT: Final = "__root__"
"""The only channel of a state that is one value."""
NO_TASK: Final = "00000000-0000-0000-0000-000000000000"
PULL: Final = "__pregel_pull"
PUSH: Final = "__pregel_push"
HANDLER: Final = "node_error_handler"
BRANCH: Final = "branch:to:"
JOIN: Final = "join:"
EARLY_ROUTES: Final = ("start:", "branch:")
STATUS_CHANNELS: Final = frozenset({ERROR, "__error_source_node__", INTERRUPT, RESUME, "__scheduled__"})
"""Writes that say what happened to a task. Any other write means that it finished."""
CANCELLED: Final = "CancelledError("
"""Starts the error of a task that was cancelled, by a stop or because a sibling failed."""
REMOVE_ALL: Final = "__remove_all__"
"""The id of a `RemoveMessage` that empties the conversation."""
OVERWRITE: Final = "__overwrite__"
TYPES: Final = "langgraph.types"
"""The module under which a `Send`, an `Interrupt` or an `Overwrite` is stored."""
DELTA_COUNTERS: Final = "counters_since_delta_snapshot"
"""The entry of a checkpoint's metadata that names the channels which it leaves out."""
OWN_METADATA: Final = ("source", "step", "parents", "run_id", DELTA_COUNTERS)
"""The entries of a checkpoint's metadata that do not come from the config."""
COPY_OF: Final = "backedge_copy_of"
"""In the metadata of a copy that was made for a fork, the id of the original thread."""
IN_WRITES: Final = Unknown("a delta channel: only the graph's code can rebuild it from its writes")
"""Stands for a channel that a checkpoint leaves out between two snapshots."""

_HIDDEN = STATUS_CHANNELS | {START, SENDS, PUSH, NO_WRITES, RETURN}
_ADDED_METADATA = frozenset({"thread_id", "run_id", "checkpoint_id", "checkpoint_ns", COPY_OF})
_ADDED_PREFIXES = ("__", "langgraph_", "lc_", "ls_")
_PULLED = f"~{PULL}, "
_FALSE = f"{False:010d}"
"""A path ends with a flag, which is spelled like any other number."""
_CALL = f"~{PUSH}, ~"
_SENT = re.compile(rf"~{PUSH}, (\d+)(, {_FALSE})?")
_HANDLED = f", {HANDLER}, {_FALSE}"
_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=timezone.utc)
_SEND_NODE = re.compile(rb"\xa4Send[\x92\x93]((?:\xc7.|\xd7|\xd8)\x00\x93)?", re.DOTALL)
"""What comes before a `Send`'s node. The group opens a member of an enum: its module, its class and its value."""
_SHORT_TEXT = re.compile(rb"([\xa0-\xbf])|\xd9(.)", re.DOTALL)
_JAVASCRIPT_SEND_NODE = re.compile(rb'\{"node":"([^"\\]+)"')


@lru_cache(maxsize=1024)
def is_state(channel: str, *, early: bool = False) -> bool:
    """Says whether a channel is a key of the state. `early` is as for `route_of`."""
    return channel not in _HIDDEN and route_of(channel, early=early) is None


@lru_cache(maxsize=1024)
def route_of(channel: str, *, early: bool = False) -> str | None:
    """Returns the node that a write to this channel leads to.

    An `early` checkpoint also has `start:node` and `branch:source:router:node`, which later are keys like any other.
    """
    if channel.startswith(BRANCH):
        return channel.removeprefix(BRANCH)
    is_join = channel.startswith(JOIN) and channel.count(":") > 1
    return channel.rpartition(":")[2] if is_join or (early and channel.startswith(EARLY_ROUTES)) else None


def is_users_metadata(key: object) -> bool:
    """Tells an entry of a run's or a checkpoint's metadata from those that LangGraph and LangChain add."""
    return isinstance(key, str) and key not in _ADDED_METADATA and not key.startswith(_ADDED_PREFIXES)


def node_name(name: object) -> str:
    """Returns a node's name as plain text. It may have been given as a member of an enum, live or decoded."""
    if type(name) is str:
        return name
    value = name.fields.get("value", name) if isinstance(name, Object) else name
    return str.__str__(value) if isinstance(value, str) else str(value)


def handlers_of(node: str) -> tuple[str, ...]:
    """The nodes that may run, in the same step, in place of one that has failed."""
    return f"__error_handler__{node}", "__default_error_handler__"


def is_handler_node(node: str) -> bool:
    return node.startswith(handlers_of(""))


def is_overwrite(value: Value) -> bool:
    if isinstance(value, Object):
        return (value.module, value.name) == (TYPES, "Overwrite")
    return isinstance(value, dict) and (
        value.keys() == {OVERWRITE} or (value.get("type") == OVERWRITE and "value" in value)
    )


def value_of_overwrite(write: Value) -> Value:
    return at(write, (OVERWRITE if isinstance(write, dict) and len(write) == 1 else "value",))


def is_early(checkpoint: Mapping[str, Any]) -> bool:
    """Early on, a plain edge left no route: a node wrote to a channel of its own name, which its successors heard."""
    return checkpoint.get("v") in (1, 2)


def just_ran(checkpoint: Mapping[str, Any]) -> list[str]:
    """In an early checkpoint, the channels that stand for nodes."""
    if not is_early(checkpoint):
        return []
    return [name for name in checkpoint["channel_values"] if name != START and name in checkpoint["versions_seen"]]


def namespace_of(ns: str) -> Namespace:
    """`team:<task>|1|writer:<task>` is ("team", "writer"). A bare number counts a node's calls of subgraphs."""
    return tuple(part.partition(":")[0] for part in ns.split("|") if part and not part.isdigit())


def shared_ns(ns: str) -> str:
    """The namespace that a subgraph has in all its runs if it has a checkpointer of its own."""
    return "|".join(namespace_of(ns))


def is_per_task(ns: str) -> bool:
    """Says whether a namespace names a task, as any but a shared one does."""
    return ":" in ns


def task_ns(ns: str, node: str, task_id: str) -> str:
    return f"{ns}|{node}:{task_id}".removeprefix("|")


def task_id_in(ns: str) -> str:
    """The id of the innermost task that a namespace names, or nothing."""
    return next((part.partition(":")[2] for part in reversed(ns.split("|")) if ":" in part), "")


def is_within(inner: str, outer: str) -> bool:
    return inner.startswith(f"{outer}|") if outer else bool(inner)


def prefixes_of(ns: str) -> list[str]:
    """The root's namespace, that of each subgraph on the way to `ns`, and `ns` itself."""
    parts = ns.split("|") if ns else []
    return ["|".join(parts[:length]) for length in range(len(parts) + 1)]


def anchor_of(ns: str, parents: Mapping[str, str]) -> str | None:
    """The enclosing graph's checkpoint, among the `parents` in a checkpoint's metadata. A fork lists itself too."""
    outer = [each for each in parents if each != ns]
    return str(parents[max(outer, key=lambda each: (each.count("|"), bool(each)))]) if outer else None


def time_of(checkpoint_id: str) -> datetime | None:
    """A checkpoint's id is a version 6 UUID, which starts with its time."""
    digits = checkpoint_id.replace("-", "")
    try:
        ticks = int(digits[:12] + digits[13:16], 16)
        return _UUID_EPOCH + timedelta(microseconds=ticks // 10) if digits[12:13] == "6" else None
    except ValueError:
        return None


def id_at(moment: datetime) -> str:
    """Sorts after the id of every checkpoint stored before `moment`, and before the rest."""
    digits = f"{max(moment - _UUID_EPOCH, timedelta()) // timedelta(microseconds=1) * 10:015x}"
    return f"{digits[:8]}-{digits[8:12]}-6{digits[12:]}"


@lru_cache(maxsize=1024)
def pulled_node(task_path: str) -> str | None:
    """The node of a task that an edge started, which is most tasks."""
    is_pulled = task_path.startswith(_PULLED) and not is_handler(task_path)
    return task_path.removeprefix(_PULLED) if is_pulled else None


@lru_cache(maxsize=1024)
def is_node_task(task_path: str) -> bool:
    """Tells a node's writes from those of an edit, of a `@task` call, and of later steps with durability="exit"."""
    return not task_path.startswith((f"~{INTERRUPT}", _CALL, "~~"))


def is_call(task_path: str) -> bool:
    return task_path.startswith(_CALL)


def is_handler(task_path: str) -> bool:
    return task_path.endswith(_HANDLED)


def pulled_path(node: str) -> str:
    return _PULLED + node


def sent_path(index: int) -> str:
    return f"~{PUSH}, {index:010d}, {_FALSE}"


def send_index(order: str) -> int | None:
    found = _SENT.fullmatch(order)
    return int(found[1]) if found else None


def task_ids(checkpoint_id: str, ns: str, step: int, node: str, *how: str) -> tuple[str, ...]:
    """The ids that current and early releases give a task of `node` that starts from a checkpoint at `step`."""
    try:
        seed = bytes.fromhex(checkpoint_id.replace("-", ""))
    except ValueError:
        return ()
    seed += "".join((f"{ns}|{node}" if ns else node, str(step + 1), node, *how)).encode(errors="replace")
    digests = xxhash.xxh3_128_hexdigest(seed), hashlib.sha1(seed, usedforsecurity=False).hexdigest()
    return tuple(f"{d[:8]}-{d[8:12]}-{d[12:16]}-{d[16:20]}-{d[20:32]}" for d in digests)


def interrupt_id(fields: Mapping[str, Any]) -> str:
    """Older releases stored no id, but the namespace that it is a hash of."""
    if not fields.get("id") and isinstance(ns := fields.get("ns"), list):
        return xxhash.xxh3_128_hexdigest("|".join(map(str, ns)).encode(errors="replace"))
    return str(fields.get("id") or "")


def answered_ids(ns: str, node: str, task_id: str, status: Mapping[str, Any]) -> set[str]:
    """Returns the ids of the interrupts whose answers a failed task has taken. `status` is its writes, by channel.

    A task keeps its last error and its last interrupt, in no order. An interrupt's id tells which came first, since it
    is a hash of how many answers the task had. Older releases leave that number out, so a task with no error is not
    judged: it stored its answers because it asked again.
    """
    answers = status.get(RESUME) if ERROR in status else None
    own = task_ns(ns, node, task_id)
    slots = range(len(answers) if isinstance(answers, list) else 0)
    return {xxhash.xxh3_128_hexdigest((f"{own}|{n}" if n else own).encode(errors="replace")) for n in slots}


def peek_send(head: bytes) -> str | None:
    """The node of a stored `Send`, from its first bytes: the rest can be as large as the state."""
    found = _SEND_NODE.search(head)
    if found is None:
        return found[1].decode(errors="replace") if (found := _JAVASCRIPT_SEND_NODE.match(head)) else None
    start = end = found.end()
    for _ in range(3 if found[1] else 1):
        if (text := _SHORT_TEXT.match(head, end)) is None:
            return None
        start = text.end()
        end = start + (text[1][0] - 0xA0 if text[1] else text[2][0])
    return head[start:end].decode(errors="replace")


def sends_of(checkpoint: Mapping[str, Any]) -> list[tuple[str, Value]]:
    """(node, input) for each `Send` that a checkpoint holds, decoded or live."""
    held = checkpoint["channel_values"].get(SENDS) or checkpoint.get("pending_sends")
    return [send_of(packet) for packet in held] if isinstance(held, list) else []


def send_of(packet: Any) -> tuple[str, Value]:
    if isinstance(packet, dict):  # As JavaScript stores it.
        return str(packet.get("node", "?")), packet.get("args", ABSENT)
    if isinstance(packet, Object):
        args = packet.fields.get("args")
        is_positional = isinstance(args, list) and len(args) >= 2
        node, arg, *_ = args if args and is_positional else (packet.fields.get("node", "?"), packet.fields.get("arg"))
        return node_name(node), arg
    return node_name(getattr(packet, "node", "?")), getattr(packet, "arg", ABSENT)


def next_nodes(checkpoint: Mapping[str, Any]) -> tuple[str, ...]:
    """The tasks that a checkpoint triggers, by LangGraph's rule: a trigger is ready and its node has not seen it."""
    pulled: set[str] = set()
    early = is_early(checkpoint)
    for channel, value in checkpoint["channel_values"].items():
        node = START if channel == START else route_of(channel, early=early)
        if node is None or not _is_ready(channel, value):
            continue
        version = checkpoint["channel_versions"].get(channel)
        seen = checkpoint["versions_seen"].get(node, {}).get(channel)
        if version is not None and (seen is None or version > seen):
            pulled.add(node)
    for ran in just_ran(checkpoint):  # Only a node that has heard it before is known to listen.
        version = checkpoint["channel_versions"].get(ran)
        pulled.update(node for node, seen in checkpoint["versions_seen"].items() if seen.get(ran, version) != version)
    return (*(node for node, _ in sends_of(checkpoint)), *sorted(pulled))


def waiting_joins(checkpoint: Mapping[str, Any]) -> tuple[Join, ...]:
    joins = []
    for channel, value in checkpoint["channel_values"].items():
        if channel.startswith(JOIN) and route_of(channel) and (arrived := _arrived(_without_defer(value)[0])):
            missing = tuple(name for name in _awaited(channel, arrived) if name not in arrived)
            if missing:
                joins.append(Join(channel.rpartition(":")[2], tuple(sorted(arrived)), missing))
    return tuple(joins)


def _is_ready(channel: str, value: Any) -> bool:
    if channel == START:
        return True
    value, released = _without_defer(value)
    if channel.startswith(JOIN):
        arrived = _arrived(value)
        return released and arrived.issuperset(_awaited(channel, arrived))
    return released


def _without_defer(value: Any) -> tuple[Any, bool]:
    """A deferred node's trigger is stored with a flag, which is set once nothing else is left to run."""
    deferred = isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], bool)
    return (value[0], value[1]) if deferred else (value, True)


def _arrived(value: Any) -> set[str]:
    names = value.fields.get("value") if isinstance(value, Object) else value
    return set(map(node_name, names)) if isinstance(names, list | set) else set()


def _awaited(channel: str, arrived: Iterable[str]) -> list[str]:
    """The nodes in `join:a+b:target`. A name may hold a plus, so those that are known are taken out first."""
    rest = f"+{channel.removeprefix(JOIN).rpartition(':')[0]}+"
    known = [name for name in arrived if "+" in name]
    for name in known:
        rest = rest.replace(f"+{name}+", "+")
    return [*known, *filter(None, rest.split("+"))]
