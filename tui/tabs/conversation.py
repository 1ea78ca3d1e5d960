"""The branch as a conversation. Its cursor and the history's follow each other."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from textual.content import Content
from textual.message import Message

from backedge.base.text import ELLIPSIS, one_line
from backedge.history.calls import parsed
from backedge.history.conversation import Conversation, Item
from backedge.history.instances import instance_of
from backedge.history.streaming import spelled_call
from backedge.model import ABSENT
from backedge.model.notes import Streaming
from backedge.model.topology import NodePath
from backedge.model.wording import node_name, running_time
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, FAINT, GOOD, INFO, MUTED, WARNING, styled
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.items import (
    STREAMED,
    Margin,
    edit_keys,
    edit_lines,
    heading,
    item_lines,
    reply_lines,
    speaker,
)
from backedge.tui.widgets.rows import Address, Row, note, paged
from backedge.tui.widgets.values import value_row

_PASSING_LINES, _LAST_LINES = 6, 200
"""The most lines of a message on the way, and of the last one in a turn."""
_SHORT = 60
"""Arguments or a result of more characters than this unfold."""
_DIFF_LINES = 12
_STREAMED_CHARACTERS = 2_000


class ConversationTab(Tab):
    TITLE = "Conversation"
    SHORT_TITLE = "Chat"
    TINTS_FIRST_LINE_ONLY = True

    @dataclass
    class CallChosen(Message):
        item: Item

    def __init__(self, show_checkpoint: Callable[[str], object]) -> None:
        super().__init__()
        self._show_checkpoint = show_checkpoint
        self._index = _Index(Conversation())
        self.unfolds_all = False
        self._entered: Address = ()
        """The agents that are open because the shown step is in them."""
        self._asked_for: list[str] = []
        """The steps that this tab has sent the history to, and that it has yet to show."""
        self._awaits_step = False
        self._sought: tuple[str, bool] | None = None
        self._followed: tuple[object, ...] = ()
        self._kept: tuple[tuple[object, ...], list[Row]] = ((), [])
        """The rows of the turns and what they depend on, so that a streamed token does not build them again."""

    def has_content(self, view: View) -> bool:
        return view.has_messages or bool(view.streaming or view.gathered.visits)

    def basis(self, view: View) -> tuple[object, ...]:
        return (
            self._index,
            self._entered,
            self.unfolds_all,
            (view.marked, view.live),
            view.scanning,
            _streaming(view),
            _slow(view),
        )

    @property
    def item(self) -> Item | None:
        """That of the row under the cursor, or of the row that holds it."""
        return next(filter(None, map(self._index.items.get, reversed(self.address))), None)

    @property
    def call_id(self) -> str:
        """An agent's row stands for the tool that called it."""
        call = (item.caller or item).call if (item := self.item) else None
        return call.activity.id if call else ""

    @property
    def selection(self) -> Row | None:
        """A message's place is known only at the step that wrote it."""
        item, step = self.item, self.view.step
        return super().selection if item and step and item.step_id == step.id else None

    def unfold_all(self, is_wanted: bool) -> None:
        self.unfolds_all, self._chosen, self._followed = is_wanted, {}, ()

    def seek_call(self, call_id: str, *, opens: bool) -> None:
        """Puts the cursor on a call once its step is shown, and may open it whole."""
        self._sought = call_id, opens

    def show(self, view: View) -> None:
        if view.conversation is not self._index.conversation:
            self._index = _Index(view.conversation)
        step_id, is_running = view.step and view.step.id, view.phase == "running"
        wanted = (self._index, step_id, is_running, _streaming(view), dict(_slow(view)).keys())
        address = self._to_follow(view) if wanted != self._followed else None
        self._followed = wanted
        if self._sought and view.step and (found := self._index.calls.get(self._sought[0])):
            item, (_, opens) = found[0], self._sought
            if item.step_id == view.step.id:
                address, self._sought = found[1], None
                if opens:
                    self._open_call(item)
        if address is not None:
            self._entered = address[:-1]
        super().show(view)
        if address is not None:
            if turn := self._index.opened_by.get(address[0]):
                self.point_at((turn,))  # Its heading comes into view too.
            self.point_at(address)
        self._paint_move()

    def rows(self, view: View) -> Iterator[Row]:
        if (basis := self.basis(view)[:4]) != self._kept[0]:
            self._kept = basis, list(self._turn_rows(view.conversation))
        yield from self._kept[1]
        room = max(self.size.height // max(len(view.streaming), 1) - 1, 1)
        for index, (node, text) in enumerate(_streaming(view)):
            yield Row(styled(text), ("streaming", index), lay_out=partial(_streamed_lines, node, text, room))
        for path, seconds in _slow(view):
            words = styled((f"▶ {one_line('/'.join(path))} ", GOOD), (f"has run {running_time(seconds)}", MUTED))
            yield Row(words, ("running", path))
        if view.scanning and not view.live:
            yield note("Still reading…", key="reading")
        elif not (self._kept[1] or view.live):
            yield note("No message or call is stored on this branch.")

    def on_resize(self) -> None:
        if self._wanted:  # A tab that has just been opened had no size to scroll within.
            self.point_at(self._wanted)

    def action_move(self, by: int) -> None:
        """A move to another step is painted with that step, in one frame and not two."""
        before, self._awaits_step = self.address, True
        super().action_move(by)
        if self.address == before or not self._other_step():
            self._paint_move()

    def repaint(self) -> None:
        if not self._awaits_step:
            super().repaint()

    def on_row_view_cursor_moved(self) -> None:
        if step_id := self._other_step():
            self._asked_for.append(step_id)
            self._show_checkpoint(step_id)
        else:
            self._paint_move()

    def _other_step(self) -> str | None:
        """Returns the step of the row under the cursor, if the history must be sent there."""
        item, step = self.item, self.view.step
        return item.step_id if item and step and (self._asked_for or item.step_id != step.id) else None

    def _paint_move(self) -> None:
        if self._awaits_step:
            self._awaits_step = False
            self.repaint()

    def _to_follow(self, view: View) -> Address | None:
        """Returns the row for the shown step, or None if the cursor is to stay."""
        if view.step is None or (view.step.id in self._asked_for[:-1] and view.step.id != self._asked_for[-1]):
            return None
        self._asked_for.clear()
        if streaming := _streaming(view):
            return (("streaming", len(streaming) - 1),)
        if view.following and (slow := _slow(view)):
            return (("running", slow[-1][0]),)
        if view.following and view.phase == "running":
            return self._index.last  # Subagents stay folded, or each of their steps would open another.
        if (item := self.item) and item.step_id == view.step.id:
            return None
        return self._index.address_at(view)

    def _turn_rows(self, conversation: Conversation) -> Iterator[Row]:
        if any(each.call and each.call.activity.inferred for each in conversation.calls):
            yield note("Calls with no time are inferred from stored messages.", WARNING, key="inferred")
        streaming: tuple[Streaming, ...] = ()
        for turn in conversation.turns:
            margin = Margin.of(turn, len(conversation.calls))
            if len(conversation.turns) > 1 or self.unfolds_all or not _opens_with_message(turn):
                yield Row(styled(turn.text), turn.key, lay_out=partial(_turn_lines, turn, margin))
            if turn.streaming != streaming and (streaming or any("stream" in each.method for each in turn.streaming)):
                yield _streaming_row(turn)
                streaming = turn.streaming
            last = next((each for each in reversed(turn.children) if each.kind not in ("finding", "store")), None)
            yield from (self._row(item, margin, is_last=item is last) for item in turn.children)

    def _row(self, item: Item, margin: Margin, *, is_last: bool = False) -> Row:
        is_edit = '"old' in item.arguments and edit_keys(parsed(item.arguments)) is not None
        is_long = item.kind not in _SPOKEN and max(len(item.arguments), len(item.text)) > _SHORT
        folds = bool(item.children or item.caller) or (item.kind != "agent" and (is_edit or is_long))
        is_open = item.is_handover or self.unfolds_all if item.kind == "agent" else is_edit or bool(item.children)
        return Row(
            partial(heading, item),
            item.key,
            partial(self._children, item, margin, is_last) if folds else None,
            is_open or item.key in self._entered,
            lay_out=partial(self._item_lines, item, margin, _LAST_LINES if is_last else _PASSING_LINES),
            value=item.text or item.arguments or ABSENT,
            path=item.path,
            action=partial(self._open_call, item) if item.call and not folds else None,
        )

    def _children(self, item: Item, margin: Margin, is_last: bool) -> Iterator[Row]:
        if item.caller:
            yield self._whole_call(item.caller)
        elif item.kind != "agent" and not item.children:
            yield from _details(item)
        ends_turn = is_last and item.is_handover
        yield from (self._row(each, margin, is_last=ends_turn and each is item.children[-1]) for each in item.children)
        if item.call:
            yield self._whole_call(item)

    def _whole_call(self, item: Item) -> Row:
        if item.call is None:
            return value_row(("called with ", MUTED), parsed(item.arguments), key="call")
        text = styled((f"open the call to {item.name}", f"italic {MUTED}"))
        return Row(text, "call", action=partial(self._open_call, item))

    def _item_lines(self, item: Item, margin: Margin, most: int, width: int) -> list[Content]:
        call = (item.caller or item).call
        is_marked = call is not None and call.activity.id in self.view.marked
        return item_lines(
            item, margin.figures(item, self.size.width), width, most=most, is_marked=is_marked, is_live=self.view.live
        )

    def _open_call(self, item: Item) -> None:
        self.post_message(self.CallChosen(item))


_SPOKEN = ("message", "model", "change", "node", "question", "finding")


class _Index:
    """Finds the items of a conversation by key, and its rows by step."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.items: dict[Hashable, Item] = {turn.key: turn for turn in conversation.turns}
        self.calls: dict[str, tuple[Item, Address]] = {}
        """By id, each call and its row."""
        self._at: dict[str, Address] = {}
        """By step, the row that stands for it."""
        self.opened_by = {turn.children[0].key: turn.key for turn in conversation.turns if turn.children}
        """The key of each turn, by that of its first item."""
        self.last: Address = ()
        for turn in conversation.turns:
            self._add(turn.children, ())
            self._at.setdefault(turn.step_id, (turn.children[0].key if _opens_with_message(turn) else turn.key,))
            self.last = (turn.children[-1].key if turn.children else turn.key,)
            while (item := self.items[self.last[-1]]).is_handover and item.children:
                self.last = (*self.last, item.children[-1].key)

    def address_at(self, view: View) -> Address | None:
        """Returns the row of the shown step or, if that has none, of the nearest step before it in the same agent."""
        here = view.line[view.position].entry
        instance, before = instance_of(here), (view.line[at].entry for at in range(view.position, -1, -1))
        own = (entry for entry in before if not entry.ns or instance_of(entry) == instance)
        return next((self._at[entry.id] for entry in own if entry.id in self._at), None)

    def _add(self, items: Sequence[Item], within: Address) -> None:
        for item in items:
            address = (*within, item.key)
            self.items[item.key] = item
            if call := (item.caller or item).call:
                self.calls[call.activity.id] = item.caller or item, address
            # Of a history that was given whole, the last message is the new one. A run's end shows what stopped it.
            is_stop = item.kind == "question" and not item.arguments
            if item.kind == "message" or is_stop or item.error:
                self._at[item.step_id] = address
            self._at.setdefault(item.step_id, address)
            if item.kind == "agent":
                self._at.setdefault(item.first_id, address)
            self._add(item.children, address)


def _streaming(view: View) -> tuple[tuple[str, str], ...]:
    return view.streaming if view.following else ()


def _streaming_row(turn: Item) -> Row:
    """Says how the program called the graph from this turn on."""
    calls = ", then ".join(map(spelled_call, turn.streaming)) or "Backedge"
    asks_for_tokens = any("messages" in each.modes or each.method == "astream_events" for each in turn.streaming)
    legend = styled((STREAMED, f"bold {ACCENT}"), (" sent", MUTED)) if asks_for_tokens else None
    return Row(styled((f"caller {calls}", MUTED)), (turn.key, "streaming"), lines=3, hang=7, aside=legend)


def _slow(view: View) -> list[tuple[NodePath, int]]:
    """Returns the nodes that have run for a second or more and stream nothing, with their seconds."""
    streaming = {node for node, _ in view.streaming}
    return [each for each in view.elapsed.items() if each[1] and each[0][-1] not in streaming] if view.at_head else []


def _opens_with_message(turn: Item) -> bool:
    return bool(turn.children) and turn.children[0].kind == "message"


def _turn_lines(turn: Item, margin: Margin, width: int) -> list[Content]:
    figures = margin.figures(turn, width + 4)
    room = max(width - figures.cell_length - 2, 1)
    title = styled((f"turn {turn.number} ", f"bold {INFO}"), "" if _opens_with_message(turn) else f"{turn.text} ")
    return [styled(title.truncate(room, ellipsis=True), ("─" * (room - title.cell_length), FAINT), "  ", figures)]


def _streamed_lines(node: str, text: str, most: int, width: int) -> list[Content]:
    """Returns a heading and at most `most` lines, the last of the reply so far."""
    tail = text if len(text) <= _STREAMED_CHARACTERS else ELLIPSIS + text[-_STREAMED_CHARACTERS:]
    *lines, last = reply_lines(tail, width - 3)[-most:] or [Content()]
    place = "" if node == "model" else f"in {node_name(node)}, "
    head = styled(speaker("ai"), (f"{place}streaming, not stored yet", MUTED))
    return [head, *(styled("  ", line) for line in (*lines, styled(last, ("▌", ACCENT))))]


def _details(item: Item) -> Iterator[Row]:
    """Yields an edit as a diff, and else the arguments and the result as values that unfold."""
    arguments = parsed(item.arguments)
    if keys := edit_keys(arguments):
        lines = edit_lines(*(arguments[key] for key in keys))
        yield from paged((Row(line, lines=3, hang=2) for line in lines), _DIFF_LINES)
        return
    for name, text in (("given", item.arguments), ("result", item.error or item.text)):
        if text:
            yield value_row((f"{name} ", MUTED), parsed(text), key=name, opened=True)
