"""The state's messages as a conversation, with the reply that a model is streaming now."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.content import Content

from backedge.history.conversation import Turn, turns
from backedge.history.diff import pair_items
from backedge.model import GraphInfo, Message, Step, Value
from backedge.model.messages import is_conversation
from backedge.model.wording import node_name
from backedge.text import ELLIPSIS, one_line
from backedge.tui.ink import ACCENT, BAD, GOOD, MUTED, NAME, WARNING, Piece, ink
from backedge.tui.state.view import View
from backedge.tui.tabs.base import TailTab
from backedge.tui.widgets.messages import MESSAGE_LINES, call_text, cut, message_text
from backedge.tui.widgets.rows import Row
from backedge.tui.widgets.values import value_row

_RECENT_TURNS = 100
_STREAMED_CHARACTERS = 2_000


class MessagesTab(TailTab):
    TITLE = "Messages"
    _offered_on: str | None = None

    def applies(self, view: View) -> bool:
        """Once offered on a thread it stays, so that the tabs keep their numbers."""
        if view.streaming or _has_messages(view.graph) or (view.step and _conversations(view.step)):
            self._offered_on = view.thread_id
        return view.thread_id is not None and self._offered_on == view.thread_id

    def caption(self, view: View) -> str:
        return self.TITLE + (ELLIPSIS if view.streaming else "")

    def basis(self, view: View) -> tuple[object, ...]:
        return (*super().basis(view), view.following and view.streaming)

    def rows(self, view: View) -> Iterator[Row]:
        conversations = _conversations(view.step) if view.step else {}
        streaming = view.streaming if view.following else ()
        if not conversations and not streaming:
            yield Row(ink(("The state holds no messages at this step.", MUTED)), lines=None)
        for channel, items in conversations.items():
            if len(conversations) > 1:
                yield Row(ink((one_line(channel), NAME)), key=channel, value=items, path=(channel,))
            before = view.step.before.get(channel) if view.step else None
            yield from _Conversation(channel, items, before).rows()
        for index, (node, text) in enumerate(streaming):
            tail = text if len(text) <= _STREAMED_CHARACTERS else ELLIPSIS + text[-_STREAMED_CHARACTERS:]
            heading = ink((node_name(node), f"bold {GOOD}"), (" streaming, not stored yet", MUTED))
            yield Row(ink(heading, "\n", tail, ("▌", ACCENT)), key=("streaming", index), lines=None)


class _Conversation:
    def __init__(self, channel: str, items: Sequence[Value], before: Value) -> None:
        self._channel, self._items = channel, items
        pairs = pair_items(before if isinstance(before, list) else [], items)
        self._news = {new: " + new" if old is None else " ~ replaced" for old, new in pairs if new is not None}

    def rows(self) -> Iterator[Row]:
        every = turns(self._items)
        earlier, recent = every[:-_RECENT_TURNS], every[-_RECENT_TURNS:]
        if earlier:
            text = ink((f"… {recent[0].index:,} earlier messages", MUTED))
            yield Row(text, key=(self._channel, "…"), children=partial(self._rows, earlier), gives_way=True)
        yield from self._rows(recent)

    def _rows(self, some: Sequence[Turn]) -> Iterator[Row]:
        for turn in some:
            path = (self._channel, turn.index)
            if turn.message is None:
                yield value_row((f"[{turn.index}] ", MUTED), self._items[turn.index], key=path, path=path)
                continue
            text = partial(message_text, turn.message, self._mark(turn))
            yield Row(text, path, lines=MESSAGE_LINES, value=turn.message.text or self._items[turn.index], path=path)
            for number, (call, result) in enumerate(turn.calls):
                yield Row(partial(call_text, call), (*path, number), lines=3, hang=2, value=call.args, path=path)
                if result and result.message:
                    text, place = (
                        partial(_result_text, result.message, self._mark(result)),
                        (self._channel, result.index),
                    )
                    yield Row(text, place, lines=4, hang=4, value=result.message.text, path=place)
                else:
                    yield Row(ink(("  ← no result follows", WARNING)), (*path, number, "result"), path=path)

    def _mark(self, turn: Turn) -> Piece:
        return (self._news.get(turn.index, ""), ACCENT)


def _result_text(result: Message, mark: Piece) -> Content:
    return ink(("  ✗ ", BAD) if result.failed else ("  ← ", WARNING), cut(result.text), mark)


def _conversations(step: Step) -> dict[str, list[Value]]:
    return {channel: value for channel, value in step.values.items() if is_conversation(value)}


def _has_messages(graph: GraphInfo | None) -> bool:
    return graph is not None and any(each.reducer == "add_messages" for each in (graph.channels or {}).values())
