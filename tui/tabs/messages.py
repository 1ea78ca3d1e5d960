"""The state's messages as a conversation, with the reply that a model is streaming now."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from textual.content import Content

from backedge.base.text import ELLIPSIS, one_line, plural
from backedge.history.diff import pair_items
from backedge.model import Change, Message, Step, Value
from backedge.model.messages import as_message, is_conversation
from backedge.model.wording import node_name
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, BAD, GOOD, MUTED, NAME, WARNING, Piece, cut, styled
from backedge.tui.tabs._turns import Turn, turns
from backedge.tui.tabs.base import TailTab
from backedge.tui.widgets.calls import MESSAGE_LINES, call_text, message_text
from backedge.tui.widgets.rows import Row, note
from backedge.tui.widgets.values import value_row

_RECENT_MESSAGES = 20
_STREAMED_CHARACTERS = 2_000


class MessagesTab(TailTab):
    TITLE = "Messages"

    def has_content(self, view: View) -> bool:
        return bool(view.streaming or (view.step and _conversations(view.step)))

    def caption(self, view: View) -> str:
        return self.TITLE + (ELLIPSIS if view.streaming else "")

    def basis(self, view: View) -> tuple[object, ...]:
        return (*super().basis(view), view.following and view.streaming)

    def rows(self, view: View) -> Iterator[Row]:
        conversations = _conversations(view.step) if view.step else {}
        streaming = view.streaming if view.following else ()
        if not conversations and not streaming:
            yield note("The state holds no messages at this step.")
        for channel, items in conversations.items():
            remark = " inferred, without the graph's code" if view.step and channel in view.step.inferred else ""
            if len(conversations) > 1 or remark:
                yield Row(
                    styled((one_line(channel), NAME), (remark, WARNING)), key=channel, value=items, path=(channel,)
                )
            change = next((each for each in view.step.changes if each.channel == channel), None) if view.step else None
            yield from _Conversation(channel, items, change).rows(len(items), _RECENT_MESSAGES)
        for index, (node, text) in enumerate(streaming):
            tail = text if len(text) <= _STREAMED_CHARACTERS else ELLIPSIS + text[-_STREAMED_CHARACTERS:]
            heading = styled((node_name(node), f"bold {GOOD}"), (" streaming, not stored yet", MUTED))
            yield Row(styled(heading, "\n", tail, ("▌", ACCENT)), key=("streaming", index), lines=None)


class _Conversation:
    """Only the end of a conversation is read, so a frame costs the same however long it is."""

    def __init__(self, channel: str, items: Sequence[Value], change: Change | None) -> None:
        self._channel, self._items = channel, items
        before = change.before if change and isinstance(change.before, list) else []
        pairs: Iterable[tuple[int | None, int | None]] = ()
        if change and change.effect == "append":
            pairs = ((None, index) for index in range(len(before), len(items)))
        elif change and change.effect != "unchanged":
            pairs = pair_items(before, items)
        self._marks = {new: " + new" if old is None else " ~ replaced" for old, new in pairs if new is not None}

    def rows(self, end: int, count: int) -> Iterator[Row]:
        start = max(end - count, 0)
        while start and (message := as_message(self._items[start])) and message.answers:
            start -= 1  # A result stays with its call.
        if start:
            text = styled((f"… {plural(start, 'earlier message')}", MUTED))
            yield Row(
                text, key=(self._channel, "…"), children=partial(self.rows, start, count * 5), is_placeholder=True
            )
        yield from self._rows(turns(self._items[start:end]), start)

    def _rows(self, some: Sequence[Turn], start: int) -> Iterator[Row]:
        for turn in some:
            index = start + turn.index
            path, item = (self._channel, index), self._items[index]
            if turn.message is None:
                yield value_row((f"[{index}] ", MUTED), item, key=path, path=path)
                continue
            text = partial(message_text, turn.message, self._mark(index))
            yield Row(text, path, lines=MESSAGE_LINES, value=turn.message.text or item, path=path)
            for number, (call, result) in enumerate(turn.calls):
                yield Row(partial(call_text, call), (*path, number), lines=3, hang=2, value=call.args, path=path)
                if result and result.message:
                    place = (self._channel, start + result.index)
                    text = partial(_result_text, result.message, self._mark(place[1]))
                    yield Row(text, place, lines=4, hang=4, value=result.message.text, path=place)
                else:
                    yield Row(styled(("  ← no result follows", WARNING)), (*path, number, "result"), path=path)

    def _mark(self, index: int) -> Piece:
        return (self._marks.get(index, ""), ACCENT)


def _result_text(result: Message, mark: Piece) -> Content:
    return styled(("  ✗ ", BAD) if result.failed else ("  ← ", WARNING), cut(result.text), mark)


def _conversations(step: Step) -> dict[str, list[Value]]:
    return {channel: value for channel, value in step.values.items() if is_conversation(value)}
