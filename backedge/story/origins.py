"""Finds where a text ended up in a thread, and from there its path."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from backedge.history.conversation import Conversation, Item
from backedge.history.timeline import Line
from backedge.model import START, Path
from backedge.model.wording import node_name
from backedge.story import mentions
from backedge.story.following import Follower, Next
from backedge.story.hops import Hop
from backedge.story.mentions import Sightings
from backedge.story.work import Work, WorkIndex


class Tracer:
    """Finds one path. Each public method returns its hops, the origin first, or none if the text is not there."""

    def __init__(self, sightings: Sightings, line: Line, conversation: Conversation) -> None:
        self._sightings, self._needle, self._line, self._conversation = sightings, sightings.needle, line, conversation
        self._works = WorkIndex(sightings.history)
        self._follower = Follower(sightings, self._works, conversation)

    def from_end(self) -> list[Hop]:
        """Starts where the branch last has the text. A mere input or request counts only if nothing else has it."""
        return self._follower.path(next(self._ends(), None))

    def from_value(self, checkpoint_id: str, path: Path) -> list[Hop]:
        step = self._works.step(checkpoint_id)
        held = self._follower.in_state(step, path[:1])
        within = (each for each in held if all(a == b for a, b in zip(each.mention.path, path, strict=False)))
        return self._follower.path(next((each.follow for each in within), None))

    def from_item(self, item: Item) -> list[Hop]:
        """Starts at a row of the conversation."""
        for each in filter(None, [item.caller or item, *(item.children[-1:] if item.kind == "agent" else ())]):
            if each.call and (start := self._in_call(self._works.call(*each.call[1:]))):
                return self._follower.path(start)
            if each.path and (hops := self.from_value(each.step_id, each.path)):
                return hops
        return []

    def _ends(self) -> Iterator[Callable[[], Next]]:
        line = self._line
        stopped = next((index for index in reversed(range(len(line))) if not line[index].entry.ns), 0)
        yield from (start for each in reversed(line[stopped:]) for start in self._in_stops(each.entry.id))
        nested: Next = None
        given: Next = None
        for outline in reversed(line):
            entry = outline.entry
            if nested and entry.kind == "input" and not entry.ns:
                break
            if written := self._sightings.written_at(entry.id):
                last = max(reversed(written), key=lambda each: bool(each.message and each.message.role == "ai"))
                start = partial(self._follower.written, entry.id, last)
                if outline.flow.nodes == (START,):
                    given = start
                elif entry.ns:
                    nested = nested or start
                else:
                    yield start
        yield from filter(None, [nested, self._in_any_call(), given])
        for outline in line:
            if outline.entry.kind == "input" or any(task.failed or task.interrupted for task in outline.entry.tasks):
                yield from self._in_stops(outline.entry.id)
                step = self._works.step(outline.entry.id)
                yield from (
                    each.follow for task in step.checkpoint.tasks for each in self._follower.from_outside(step, task)
                )

    def _in_stops(self, checkpoint_id: str) -> Iterator[Callable[[], Next]]:
        """Yields a start for each error and question of a step's tasks that holds the text."""
        step = self._works.step(checkpoint_id)
        for task in step.checkpoint.tasks:
            for verb, value in (("raised", task.error), *(("asked about", each.value) for each in task.interrupts)):
                for mention in mentions.in_value(self._needle, value):
                    hop = self._follower.at_step("node", task.node, f"{node_name(task.node)} {verb} it", mention, step)
                    yield partial(self._follower.made, Work(step, task), mention, hop)

    def _in_any_call(self) -> Next:
        """Returns the last result that holds the text, or else the first request."""
        placed = (each.call for each in self._conversation.calls if each.call)
        request: Next = None
        for _, checkpoint_id, position in reversed(
            [each for each in placed if self._sightings.may_be_in_calls(each.checkpoint_id)]
        ):
            work = self._works.call(checkpoint_id, position)
            if mentions.in_result(self._needle, work.the_call):
                return self._in_call(work)
            request = self._in_call(work) or request
        return request

    def _in_call(self, work: Work) -> Next:
        call = work.the_call
        if found := mentions.in_result(self._needle, call):
            return partial(self._follower.returned, work, found[0])
        if call.kind == "model":
            is_asked = mentions.in_messages(self._needle, call.prompt) or mentions.in_settings(self._needle, call)
            return partial(self._follower.requested, work) if is_asked else None
        given = mentions.in_arguments(self._needle, call)
        return partial(self._follower.handed, work, given) if given else None
