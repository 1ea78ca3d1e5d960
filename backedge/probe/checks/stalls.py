"""Follows a live run by `model.progress`, to say where it should be held."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from backedge.model import START, Namespace
from backedge.model.finding import is_ignored
from backedge.model.messages import is_message
from backedge.model.progress import NO_PROGRESS, REPEATED_TOOL_CALL, Progress, Stall, new_items


class Stalls:
    """Follows one run of a graph or subgraph."""

    def __init__(self) -> None:
        self._progress = Progress()
        self._conversations: dict[str, list[Any]] = {}
        self._held: set[Stall] = set()
        self.has_waited = False
        """The step that led to the next checkpoint to be taken has waited."""
        self.was_answered = False
        """A task of that step has been given an answer."""

    def at(
        self,
        namespace: Namespace,
        mark: Hashable,
        values: Mapping[str, Any],
        ran: Sequence[str],
        *,
        by_step: bool,
        ignore: Collection[str],
    ) -> Stall | None:
        """Takes each checkpoint in turn. Each kind of stall is given once, since a user who continues means it."""
        nodes = tuple(dict.fromkeys(ran))
        before, self._conversations = self._conversations, _conversations(values)
        if by_step and nodes != (START,) and not self.was_answered:
            added = {
                name: [_fields(each) for each in new]
                for name, messages in self._conversations.items()
                if (new := new_items(before.get(name, []), messages, _identity))
            }
            self._progress = self._progress.after(mark, nodes, added, waited=self.has_waited)
        else:
            self._progress = Progress.start(mark)
        self.was_answered = False
        for stall, places in self._stalls(nodes):
            if stall not in self._held and not is_ignored(ignore, stall.code, namespace, places):
                self._held.add(stall)
                return stall
        return None

    def _stalls(self, nodes: Sequence[str]) -> Iterator[tuple[Stall, Sequence[str]]]:
        """Yields each stall with the nodes at which it can be silenced."""
        if self._progress.lap:
            yield NO_PROGRESS, [node for step in self._progress.lap for node in step]
        if self._progress.repeating:
            yield REPEATED_TOOL_CALL, nodes


def _conversations(values: Mapping[str, Any]) -> dict[str, list[Any]]:
    lists = ((name, value) for name, value in values.items() if type(value) is list and value)
    return {name: value.copy() for name, value in lists if is_message(_fields(value[-1]))}


def _fields(message: Any) -> Any:
    return vars(message) if isinstance(message, BaseMessage) else message


def _identity(message: Any) -> Hashable:
    return (message.id if isinstance(message, BaseMessage) else None) or id(message)
