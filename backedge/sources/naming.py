"""Finds which node a stored task belongs to."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from backedge.model import START, UNNAMED
from backedge.model import conventions as lg

_MOST_PLAIN_EDGES = 3
"""In an early checkpoint, a task is recognised if this many plain edges led to it at once, or all that could."""


class Stub(NamedTuple):
    """What a task's rows say of it, values apart."""

    path: str
    first_channel: str


class TaskOrigin(NamedTuple):
    """The checkpoint that a task started from."""

    checkpoint_id: str
    ns: str
    step: int


class Name(NamedTuple):
    node: str
    order: str
    """Sorts tasks as their writes were reduced."""
    after: tuple[str, ...] = ()
    """The nodes whose plain edges led to it, where they stored no route."""


class TaskNamer:
    """A task's path names its node, unless `Send` started it or the file is too old to have paths.

    Then the name is found by trying candidates against the task's id, which is a hash of it. The checkpoint is read
    only when the candidates seen so far do not serve.
    """

    def __init__(self, known: Mapping[str, str]) -> None:
        """`known` holds the nodes of tasks that have been named before, by the tasks' ids."""
        self._known = known
        self.sent: set[str] = set()
        self.routed: set[str] = set()
        """The candidates: the nodes that a `Send`, or an edge, has been seen to lead to."""

    def names(
        self, origin: TaskOrigin, stubs: Mapping[str, Stub], load: Callable[[], Mapping[str, Any] | None]
    ) -> dict[str, Name]:
        """Names for tasks, by id. A task with no path that proves to be no node's is left out."""
        names = {task_id: name for task_id, stub in stubs.items() if (name := self._recall(origin, task_id, stub.path))}
        if pathless := {task_id for task_id, stub in stubs.items() if not stub.path} - names.keys():
            sends = ((index, node) for node in self.sent for index in range(len(stubs)))
            expected = [*_pulled_task(origin, START, START), *_sent_tasks(origin, sends)]
            names |= {task_id: name for task_id, name in expected if task_id in pathless}
        if len(names) == len(stubs):
            return names
        checkpoint = load()
        possible = dict(_possible_tasks(origin, checkpoint)) if checkpoint else {}
        early = checkpoint is not None and lg.is_early(checkpoint)
        if checkpoint and early:
            possible |= _early_tasks(origin, checkpoint, {stub.first_channel for stub in stubs.values()})
        sent = [node for node, _ in lg.sends_of(checkpoint)] if checkpoint else []
        explained = bool(names) or not possible.keys().isdisjoint(stubs)
        for task_id, stub in sorted(stubs.items(), key=lambda item: item[1].path):  # A handler after its node.
            if task_id in names:
                continue
            if lg.is_handler(stub.path):
                names[task_id] = Name(_handler(origin, task_id, names.items()), stub.path)
            elif task_id in possible:
                names[task_id] = possible[task_id]
            elif (index := lg.send_index(stub.path)) is not None and index < len(sent):  # JavaScript hashes otherwise.
                names[task_id] = Name(sent[index], stub.path)
            elif task_id in self._known and not stub.path:
                names[task_id] = Name(self._known[task_id], lg.pulled_path(self._known[task_id]))
            elif stub.path or not checkpoint or (stub.first_channel in lg.STATUS_CHANNELS and (early or not explained)):
                names[task_id] = Name(UNNAMED, stub.path)
        return names

    def _recall(self, origin: TaskOrigin, task_id: str, path: str) -> Name | None:
        if named := lg.pulled_node(path):
            return Name(named, path)
        if not path:
            pulled = (node for node in self.routed if task_id in lg.task_ids(*origin, node, lg.PULL, lg.BRANCH + node))
            return next((Name(node, lg.pulled_path(node)) for node in pulled), None)
        if (index := lg.send_index(path)) is None:
            return None
        if task_id in self._known:
            return Name(self._known[task_id], path)
        sent = (node for node in self.sent if task_id in lg.task_ids(*origin, node, lg.PUSH, str(index)))
        return next((Name(node, path) for node in sent), None)


def names_among(
    ran: Sequence[str], stubs: Mapping[str, Stub], before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
) -> dict[str, Name]:
    """Names the tasks of a release whose ids cannot be worked out, given the nodes that the step's metadata lists.

    There a task's first write is to the channel of its node's name. `after` shows whose channels each node has heard.
    """
    names = {}
    for task_id, stub in stubs.items():
        is_alone = len(ran) == len(stubs) == 1
        if node := ran[0] if is_alone else stub.first_channel if stub.first_channel in ran else None:
            heard = after["versions_seen"].get(node, ()) if after else ()
            causes = tuple(each for each in lg.just_ran(before) if each in heard) if before else ()
            names[task_id] = Name(node, lg.pulled_path(node), causes)
    return names


def _sent_tasks(origin: TaskOrigin, sends: Iterable[tuple[int, str]]) -> Iterator[tuple[str, Name]]:
    for index, node in sends:
        for task_id in lg.task_ids(*origin, node, lg.PUSH, str(index)):
            yield task_id, Name(node, lg.sent_path(index))


def _pulled_task(origin: TaskOrigin, node: str, *triggers: str) -> Iterator[tuple[str, Name]]:
    return ((task_id, Name(node, lg.pulled_path(node))) for task_id in lg.task_ids(*origin, node, lg.PULL, *triggers))


def _possible_tasks(origin: TaskOrigin, checkpoint: Mapping[str, Any]) -> Iterator[tuple[str, Name]]:
    yield from _sent_tasks(origin, enumerate(node for node, _ in lg.sends_of(checkpoint)))
    triggers: dict[str, set[str]] = {START: {START}}
    for channel in checkpoint["channel_versions"]:
        if node_name := lg.route_of(channel, early=lg.is_early(checkpoint)):
            triggers.setdefault(node_name, set()).add(channel)
    for node, channels in triggers.items():
        # The id covers all of a node's triggers, and a node that only a join has started still has its own.
        joined = all(channel.startswith(lg.JOIN) for channel in channels)
        yield from _pulled_task(origin, node, *sorted(channels | {lg.BRANCH + node} if joined else channels))


def _early_tasks(origin: TaskOrigin, checkpoint: Mapping[str, Any], written: set[str]) -> Iterator[tuple[str, Name]]:
    """An early task's id covers the triggers that fired, and its first write is to the channel of its node's name."""
    ran = sorted(lg.just_ran(checkpoint))
    causes = {tuple(ran), *(some for count in range(_MOST_PLAIN_EDGES + 1) for some in combinations(ran, count))}
    fired = {channel: node for channel in checkpoint["channel_values"] if (node := lg.route_of(channel, early=True))}
    for node in {*written, *fired.values(), *checkpoint["versions_seen"]}:
        own = [channel for channel in fired if fired[channel] == node]
        for after in causes:
            for task_id in lg.task_ids(*origin, node, lg.PULL, *sorted([*own, *after])):
                yield task_id, Name(node, lg.pulled_path(node), after)


def _handler(origin: TaskOrigin, task_id: str, failed: Iterable[tuple[str, Name]]) -> str:
    for failed_id, name in failed:
        inside = origin._replace(ns=lg.task_ns(origin.ns, name.node, failed_id))
        for node in lg.handlers_of(name.node):
            if task_id in lg.task_ids(*inside, node, lg.PUSH, lg.HANDLER, failed_id):
                return node
    return UNNAMED
