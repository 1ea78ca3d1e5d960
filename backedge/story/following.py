"""Follows a text back through a thread, from where it ended up to where it entered.

At each call or node it looks only at what that one was given, and at what its own calls and subgraphs gave back. Where
several of those hold the text, it takes the one with the most of the same words around it, and then the nearest.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from backedge.base.text import one_line, plural
from backedge.history.blame import ancestry
from backedge.history.calls import parsed, spelled_arguments
from backedge.history.conversation import Conversation
from backedge.history.questions import questions_from
from backedge.model import ABSENT, CALLER, END, START, Call, Message, Step, Task
from backedge.model.conventions import PREVIOUS
from backedge.model.messages import as_message, is_conversation
from backedge.model.values import at
from backedge.model.wording import node_list, node_name, path_text
from backedge.story import mentions
from backedge.story.code import code_of
from backedge.story.hops import Hop, HopKind, Placer, call_name
from backedge.story.mentions import Mention, Sightings
from backedge.story.work import Work, WorkIndex

Next: TypeAlias = "Callable[[], Next] | None"
"""Takes the path one place further back. None stands at the origin."""
_UNSEEN = "Backedge did not watch this run, so the request is not known. No earlier message or value holds the text."
_NAMED_RIVALS = 3


class Lead(NamedTuple):
    """A place that the text may have been taken from."""

    mention: Mention
    follow: Callable[[], Next]


class Follower:
    """Takes one path back, place by place. A method that returns `Next` adds the hops of the place that it is given."""

    def __init__(self, sightings: Sightings, works: WorkIndex, conversation: Conversation) -> None:
        self._sightings, self._needle, self._timeline = sightings, sightings.needle, sightings.history.timeline
        self._works, self._conversation = works, conversation
        self._placer = Placer(conversation, self._timeline, self._needle)
        self._hops: list[Hop] = []
        self._passed: set[Hashable] = set()
        """The writes and calls on the path. None is taken twice, so a damaged thread cannot make it a ring."""

    def path(self, start: Next) -> list[Hop]:
        """Returns the hops, the origin first."""
        while start:
            start = start()
        return self._hops[::-1]

    # Through the state.

    def _held(self, step: Step, mention: Mention) -> Next:
        """Finds the step that wrote a part of this step's state."""
        for outline in ancestry(self._sightings.history, self._timeline.outlines[step.id]):
            written = self._sightings.written_at(outline.entry.id)
            copies = [each for each in written if each.path[0] == mention.path[0] and each.is_copy_of(mention)]
            if copies := [each for each in copies if (outline.entry.id, each.path, each.key) not in self._passed]:
                own = next((each for each in copies if each.path == mention.path), copies[0])
                return partial(self.written, outline.entry.id, own)
        hop = self.at_step("node", "", f"{path_text(mention.path)} held it", mention, step)
        return self._add(replace(hop, remark="No stored write explains it, so it may be a starting value."))

    def written(self, checkpoint_id: str, mention: Mention) -> Next:
        """Finds which of a step's tasks wrote a part of its state."""
        self._passed.add((checkpoint_id, mention.path, mention.key))
        step, channel = self._works.step(checkpoint_id), mention.path[0]
        change, place = step.change_to(channel), one_line(path_text(mention.path), 80)
        assert change

        def hop(kind: HopKind, name: str, what: str) -> Hop:
            return replace(self.at_step(kind, name, what, mention, step), path=mention.path)

        if step.entry.kind == "update":
            return self._add(hop("input", "edit", f"an edit put it in {place}"))
        if (task := self._writer(step, mention)) and step.entry.parent_id:
            work = Work(self._works.step(step.entry.parent_id), task)
            if task.node != START:
                verb = "returned it" if channel in (END, PREVIOUS) else f"wrote it to {place}"
                return self.made(work, mention, hop("node", task.node, f"{node_name(task.node)} {verb}"))
            if not step.entry.ns:
                return self._add(hop("input", "input", "the input had it"))
            return self._entered(work.step, mention)
        if any(each.node == CALLER and any(mentions.in_value(self._needle, each.value)) for each in change.writes):
            return self._add(hop("input", "update", f"the command that resumed the run put it in {place}"))
        if not change.writes and mention.message:
            return self._said_unwatched(step, mention, hop)
        if step.entry.parent_id in self._timeline.outlines:
            before = self.in_state(self._works.step(step.entry.parent_id or ""), (channel,))
            if kept := _closest(mention, before):
                return kept.follow
        writers = node_list(each.node for each in change.writes)
        what = f"the reducer of {one_line(channel, 60)} made it" if writers else f"{place} gained it"
        remark = f"No single write holds it. It came of those of {writers}." if writers else "No write is stored here."
        return self._add(replace(hop("node", writers or channel, what), remark=remark))

    def _writer(self, step: Step, mention: Mention) -> Task | None:
        """Of parallel tasks that wrote the same, each is known by its place in the order of reduction."""
        channel = mention.path[0]
        values = ((task, value) for task in step.tasks for name, value in task.writes if name == channel)
        written = [
            (task, each) for task, value in values for each in mentions.in_value(self._needle, value, (channel,))
        ]
        if copies := [task for task, each in written if each.is_copy_of(mention)]:
            twins = [
                each
                for each in self._sightings.written_at(step.id)
                if each.path[0] == channel and each.key == mention.key
            ]
            return copies[twins.index(mention)] if len(twins) == len(copies) else copies[-1]
        return max(written, key=lambda each: each[1].found.shares(mention.found))[0] if written else None

    def _said_unwatched(self, step: Step, mention: Mention, hop: Callable[[HopKind, str, str], Hop]) -> Next:
        """Follows a message whose step stored no writes, as with `durability="exit"`, by the messages before it."""
        assert mention.message
        role, name = mention.message.role, one_line(mention.message.name or "tool", 80)
        earlier = [each for each in self.in_state(step, mention.path[:1]) if each.mention.path < mention.path]
        if role == "tool":
            self._add(hop("tool", name, f"the tool {name} returned it"))
            return _asking(earlier, mention.message.answers)
        if role != "ai":
            return self._add(hop("input" if role == "human" else "prompt", role, f"a {role} message had it"))
        self._add(replace(hop("model", "model", _reply_words(mention)), remark="" if earlier else _UNSEEN))
        return self._read_unwatched(step, earlier, mention, mention.path[-1])

    def in_state(self, step: Step, channels: Iterable[str] = ()) -> list[Lead]:
        """Returns the mentions in some channels, or in all, the last first."""
        state = {name: step.values.get(name) for name in channels} or dict(step.values)
        return [Lead(each, partial(self._held, step, each)) for each in mentions.in_value(self._needle, state)][::-1]

    # Through tasks and subgraphs.

    def made(self, work: Work, mention: Mention, hop: Hop) -> Next:
        """Follows what a task put out. The task is a hop unless it only passed a call's or a subgraph's result on."""
        work = self._works.as_tool(work, mention.message) or work
        if work.call:
            return partial(self.returned, work, mention)
        results = self._results_within(work)
        if whole := next((each for each in results if each.mention.is_copy_of(mention)), None):
            return whole.follow
        given = self._given(work)
        lead = _closest(mention, [*results, *given])
        self._add(replace(hop, remark=_other_channels(given, lead)) if lead else hop)
        return lead.follow if lead else None

    def _results_within(self, work: Work, before: Work | Step | None = None) -> list[Lead]:
        """Returns what the calls and subgraphs of a task or a call gave back, the last first."""
        leads = []
        for last in self._works.subgraphs(work, before):
            step = self._works.step(last)
            leads += self.in_state(step)
            # A node that leaves by a command to its parent stores no step.
            leads += (each for call in self._works.outermost_calls(step) for each in self._results_of(call))
        return leads + [each for call in self._works.calls_within(work, before) for each in self._results_of(call)]

    def _results_of(self, work: Work) -> list[Lead]:
        found = [] if work.key in self._passed else mentions.in_result(self._needle, work.the_call)
        return [Lead(each, partial(self.returned, work, each)) for each in found]

    def _given(self, work: Work) -> list[Lead]:
        """Returns the mentions in a task's input, or in a call's arguments."""
        step, task = work.step, work.task
        if work.call:
            given = mentions.in_arguments(self._needle, work.call)
            passed = [Lead(given, partial(self._passed_to, work, given))] if given else []
            return [*passed, *self._answers(step, task), *self._injected(work)]
        outside = self.from_outside(step, task)
        if task.sent is not ABSENT:
            sent = mentions.in_value(self._needle, task.sent, ("",))
            return [*outside, *(Lead(each, partial(self._sent, work, each)) for each in sent)]
        node = step.graph.nodes.get(task.node) if step.graph else None
        held, code = self.in_state(step, node.reads if node else ()), code_of(step, task.node)
        # Most nodes are given the whole state. Among equals, a channel that its code names comes first.
        named = set(re.findall(r"\w+", code.text)) if code and held[1:] else ()
        return [*outside, *sorted(held, key=lambda each: each.mention.path[0] not in named)]

    def _around(self, work: Work, before: Work | Step) -> list[Lead]:
        """Returns all that a task or a call had when it made a call, or started a subgraph."""
        return [*self._results_within(work, before), *self._given(work)]

    def from_outside(self, step: Step, task: Task) -> list[Lead]:
        """Returns the mentions in the answers to a task's questions, and in the input that it started from."""
        given = mentions.in_value(self._needle, step.checkpoint.input, ("",))
        return [*self._answers(step, task), *(Lead(each, partial(self._entered, step, each)) for each in given)]

    def _answers(self, step: Step, task: Task) -> Iterator[Lead]:
        what = f"the answer to the question of {node_name(task.node)} had it"
        answers = [each.answer for each in questions_from(step) if each.task.id == task.id]
        for each in mentions.in_value(self._needle, answers, ("",)):
            yield Lead(each, partial(self._add, self.at_step("input", "answer", what, each, step)))

    def _sent(self, work: Work, mention: Mention) -> Next:
        """Follows a `Send`, which a task of the step before made of the state and of its own calls."""
        step = work.step
        senders = [task for task in step.tasks if work.task.node in task.routes]
        parent = self._works.step(step.entry.parent_id) if senders and step.entry.parent_id else step
        leads = self.in_state(step)
        if lead := _closest(mention, leads):
            return lead.follow
        leads = [each for task in senders for each in self._results_within(Work(parent, task))]
        sender = senders[0].node if senders else ""
        what = f"{node_name(sender) if sender else 'a router'} sent it to {node_name(work.task.node)}"
        self._add(self.at_step("node", sender, what, mention, step))
        lead = _closest(mention, [*leads, *self.from_outside(parent, senders[0])] if senders else [])
        return lead.follow if lead else None

    def _entered(self, first: Step, mention: Mention) -> Next:
        """Follows the input of the root graph, or of a subgraph."""
        if (caller := self._works.caller_of(first)) is None:
            return self._add(self.at_step("input", "input", "the input had it", mention, first))
        if lead := _closest(mention, self._around(caller, first)):
            return lead.follow
        return self._add(self._by(caller, mention, "gave it to its subgraph"))

    # Through calls.

    def returned(self, work: Work, mention: Mention) -> Next:
        """Follows what a call gave back."""
        self._passed.add(work.key)
        call = work.the_call
        if call.kind != "model":
            self._add(self._by(work, mention, "failed with it" if call.error else "returned it"))
            lead = _closest(mention, [*self._results_within(work), *self._stored(work), *self._given(work)])
            return lead.follow if lead else None
        hop = replace(self._by(work, mention, ""), what=_reply_words(mention))
        if not call.inferred:
            self._add(hop)
            return partial(self.requested, work, mention)
        leads = self._around(self._works.holder_of(work), work)
        self._add(replace(hop, remark="" if leads else _UNSEEN))
        return self._read_unwatched(work.step, leads, mention) or (leads[0].follow if leads else None)

    def requested(self, work: Work, said: Mention | None = None) -> Next:
        """Follows the text into a model's request, if it is there. `said` is where the reply has it."""
        call = work.the_call
        found = mentions.in_messages(self._needle, call.prompt)
        if not found:
            if schema := mentions.in_settings(self._needle, call):
                self._add(self._in_prompt(work, schema, "its tools or parameters"))
            return None
        chosen = mentions.read_by_model(found, call.prompt, said)
        assert chosen.message
        role = one_line(chosen.message.role, 20)
        leads = self._around(self._works.holder_of(work), work)
        lead = next((each for each in leads if each.mention.is_copy_of(chosen)), None)
        if lead is None:
            # A message that the request holds as it is was not also pasted into another.
            sent = {each.key for each in found}
            leads = [each for each in leads if not (each.mention.message and each.mention.key in sent)]
            if role == "system":  # It is mostly a constant.
                leads = [e for e in leads if e.mention.found.is_whole or e.mention.found.shares(chosen.found)]
            lead = _closest(chosen, leads)
        hop = self._in_prompt(work, chosen, f"message {chosen.path[0] + 1}, {role}")
        self._add(replace(hop, remark=_rivals(found, chosen)))
        return lead.follow if lead else None

    def _read_unwatched(self, step: Step, leads: list[Lead], said: Mention, until: int | None = None) -> Next:
        """Takes the conversation in a state for the request of a model that was not watched."""
        told = [each for each in leads[::-1] if each.mention.message and len(each.mention.path) == 2]
        held = at(dict(step.values), told[0].mention.path[:1]) if told else []
        if not is_conversation(held):
            return None
        own = {each.mention: each for each in told if each.mention.path[0] == told[0].mention.path[0]}
        messages = (as_message(each) or Message("", "") for each in held[:until])
        return own[mentions.read_by_model(list(own), messages, said)].follow

    def handed(self, work: Work, mention: Mention) -> Next:
        self._add(self._by(work, mention, "was given it"))
        return partial(self._passed_to, work, mention)

    def _passed_to(self, work: Work, mention: Mention) -> Next:
        """Follows a call's arguments: to the model that asked for the call, or else to the code that made it."""
        call, holder = work.the_call, self._works.holder_of(work)
        leads = self._around(holder, work)
        asked_as = call.tool_call_id or (call.reply[0].answers if call.reply else None)
        held = self.in_state(work.step)
        if asked := _asking([*leads, *held], asked_as):
            return asked
        passed = {each.found.text for each in mentions.in_value(self._needle, parsed(spelled_arguments(call)))}
        edits = [each for each in held if asked_as in each.mention.path]  # A person's edit is kept by the call's id.
        if lead := _closest(mention, edits or [each for each in leads if each.mention.found.text in passed] or leads):
            return lead.follow
        return self._add(self._by(holder, mention, f"passed it to {call_name(call)}"))

    def _injected(self, work: Work) -> list[Lead]:
        """Returns the values of the state that a tool was given beside its arguments. Its messages do not count."""
        call = work.the_call
        arguments = call.replay.arguments if call.kind == "tool" else None
        given = {each.found.text for each in mentions.in_value(self._needle, arguments) if not each.message}
        own = (
            {each.found.text for each in mentions.in_value(self._needle, parsed(call.prompt[0].text))} if given else ()
        )
        held = self.in_state(work.step) if given.difference(own) else []
        return [each for each in held if not each.mention.message and each.mention.found.text in given]

    def _stored(self, work: Work) -> list[Lead]:
        """Returns the earlier writes of this thread to the items that a call of the store read."""
        item = self._placer.item_of(work.step, work.position) if work.the_call.kind == "store" else None
        leads = []
        for each in reversed(self._conversation.calls[: (item.number or 1) - 1] if item else ()):
            if each.call and (each.kind, each.name) == ("store", "put"):
                put = self._works.call(*each.call[1:])
                given, arguments = (
                    mentions.in_arguments(self._needle, put.the_call),
                    parsed(put.the_call.prompt[0].text),
                )
                places = [(at(hit, ("namespace",)), at(hit, ("key",))) for hit in _hits(work.the_call)]
                if given and (at(arguments, ("namespace",)), at(arguments, ("key",))) in places:
                    leads.append(Lead(given, partial(self.handed, put, given)))
        return leads[:1]

    # Hops.

    def _add(self, hop: Hop) -> Next:
        self._hops.append(hop)
        return None

    def at_step(self, kind: HopKind, name: str, what: str, mention: Mention, step: Step) -> Hop:
        return self._placer.at_step(kind, name, what, mention.found, step, name if kind == "node" else "")

    def _by(self, work: Work, mention: Mention, verb: str, kind: HopKind | None = None) -> Hop:
        """Returns a hop for something that a task or a call did."""
        if (call := work.call) is None:
            return self.at_step("node", work.task.node, f"{node_name(work.task.node)} {verb}", mention, work.step)
        kind = kind or ("node" if call.kind == "task" else call.kind)
        hop = self._placer.at_step(kind, call.name, f"{call_name(call)} {verb}", mention.found, work.step, call.node)
        if item := self._placer.item_of(work.step, work.position):
            return replace(hop, checkpoint_id=item.step_id, step=item.root_step, call=item.number, call_id=call.id)
        return replace(hop, step=hop.step + (not work.step.entry.ns))

    def _in_prompt(self, work: Work, mention: Mention, part: str) -> Hop:
        return replace(self._by(work, mention, "", "prompt"), what=f"the prompt had it ({part})")


def _closest(mention: Mention, leads: list[Lead]) -> Lead | None:
    return max(leads, key=lambda each: each.mention.found.shares(mention.found), default=None)


def _asking(leads: Iterable[Lead], tool_call_id: str | None) -> Next:
    """Returns the way to the model's request for one tool call, if that is among the leads."""
    return next((each.follow for each in leads if each.mention.ask and each.mention.ask.id == tool_call_id), None)


def _reply_words(mention: Mention) -> str:
    return f"the model passed it to {one_line(mention.ask.name, 80)}" if mention.ask else "the model said it"


def _other_channels(given: list[Lead], chosen: Lead) -> str:
    """Names the other channels of a node's input that hold the text."""
    own = chosen.mention.path[:1] if chosen in given else ()
    others = dict.fromkeys(each.mention.path[0] for each in given if each.mention.path[:1] not in (own, (), ("",)))
    return f"Its input has it in {one_line(', '.join(others), 100)} too." if others else ""


def _rivals(found: list[Mention], chosen: Mention) -> str:
    """Names the other messages of a request that hold the text, and that the model did not write."""
    others = {each.path[0] + 1: each.message.role for each in found if each.message and each.message.role != "ai"}
    named = [f"{number} ({one_line(role, 20)})" for number, role in others.items() if number != chosen.path[0] + 1]
    more = f" and {len(named) - _NAMED_RIVALS:,} more" if len(named) > _NAMED_RIVALS else ""
    count = plural(len(named), "other message")
    return f"The prompt has it in {count} too: {', '.join(named[:_NAMED_RIVALS])}{more}." if named else ""


def _hits(call: Call) -> list[object]:
    return [parsed(each.text) for each in call.reply]
