"""Finds which node a stored task belongs to."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from backedge.model import START, UNNAMED
from backedge.sources.conventions import JOIN, PULL, PUSH, route_of, sends_of, task_ids

_PULLED = f"~{PULL}, "
_SENT = re.compile(rf"~{PUSH}, (\d+)(, False)?")
_HANDLER = ", node_error_handler, False"


class Place(NamedTuple):
    """The checkpoint that a task started from."""

    checkpoint_id: str
    ns: str
    step: int


class Name(NamedTuple):
    node: str
    order: str
    """Sorts tasks as their writes were reduced."""


def is_node_task(task_path: str) -> bool:
    """False for the writes of `update_state` and of `@task` calls, which share the table with those of nodes."""
    return not task_path.startswith(("~__interrupt__", f"~{PUSH}, ~"))


def send_index(order: str) -> int | None:
    found = _SENT.fullmatch(order)
    return int(found[1]) if found else None


class TaskNamer:
    """A task's path names its node, unless `Send` started it or the file is too old to have paths.

    Then the name is found by trying candidates against the task's id, which is a hash of it. The checkpoint is read
    only when the candidates seen so far do not serve.
    """

    def __init__(self) -> None:
        self._sent: dict[str, None] = {}

    def learn_sent(self, node: str) -> None:
        self._sent[node] = None

    def names(
        self, place: Place, paths: Mapping[str, str], load: Callable[[], Mapping[str, Any] | None]
    ) -> dict[str, Name]:
        """Names for tasks, given their paths by id. A task with no path that proves to be no node's is left out."""
        names: dict[str, Name] = {}
        for task_id, path in paths.items():
            if node := self._from_path(place, task_id, path):
                names[task_id] = Name(node, path)
        if len(names) == len(paths):
            return names
        checkpoint = load()
        possible = dict(_possible_tasks(place, checkpoint)) if checkpoint else {}
        for task_id, path in paths.items():
            if task_id in names:
                continue
            if path.endswith(_HANDLER):
                names[task_id] = Name(_handler(place, task_id, names.items()), path)
            elif task_id in possible:
                names[task_id] = possible[task_id]
            elif path or not checkpoint:
                names[task_id] = Name(UNNAMED, path)
        return names

    def _from_path(self, place: Place, task_id: str, path: str) -> str | None:
        if path.startswith(_PULLED) and not path.endswith(_HANDLER):
            return path.removeprefix(_PULLED)
        if (index := send_index(path)) is None:
            return None
        return next((node for node in self._sent if task_id in task_ids(*place, node, PUSH, str(index))), None)


def _possible_tasks(place: Place, checkpoint: Mapping[str, Any]) -> Iterator[tuple[str, Name]]:
    for index, (node, _) in enumerate(sends_of(checkpoint)):
        for task_id in task_ids(*place, node, PUSH, str(index)):
            yield task_id, Name(node, f"~{PUSH}, {index:010d}, False")
    triggers: dict[str, set[str]] = {START: {START}}
    for channel in checkpoint["channel_versions"]:
        if node_name := route_of(channel):
            triggers.setdefault(node_name, set()).add(channel)
    for node, channels in triggers.items():
        # The id covers all of a node's triggers, and a node that only a join has started still has its own.
        joined = all(channel.startswith(JOIN) for channel in channels)
        for task_id in task_ids(*place, node, PULL, *sorted(channels | {f"branch:to:{node}"} if joined else channels)):
            yield task_id, Name(node, f"{_PULLED}{node}")


def _handler(place: Place, task_id: str, failed: Iterable[tuple[str, Name]]) -> str:
    for failed_id, name in failed:
        for node in (f"__error_handler__{name.node}", "__default_error_handler__"):
            if task_id in task_ids(*place, node, PUSH, "node_error_handler", failed_id):
                return node
    return UNNAMED
