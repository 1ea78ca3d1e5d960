"""Each call that the step made to a model or a tool: what went in, what came back, and what it took."""

from collections.abc import Iterator, Sequence
from functools import partial

from backedge.history.usage import Prices, usage_of_notes
from backedge.model import Call, Message
from backedge.model.wording import duration, node_name
from backedge.text import one_line, plural
from backedge.tui.ink import BAD, MUTED, NAME, STRONG, ink
from backedge.tui.state.view import View
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.messages import MESSAGE_LINES, call_text, message_text
from backedge.tui.widgets.rows import Row, paged


class CallsTab(Tab):
    TITLE = "Calls"

    def __init__(self, prices: Prices) -> None:
        super().__init__()
        self._prices = prices

    def has_content(self, view: View) -> bool:
        return any(_calls(view))

    def basis(self, view: View) -> tuple[object, ...]:
        return (*super().basis(view), view.at_end)

    def rows(self, view: View) -> Iterator[Row]:
        made, since = _calls(view)
        if not made:
            yield Row(ink(("No call to a model or a tool was recorded in this step.", MUTED)), lines=None)
        yield from paged((self._row(("made", n), call, len(made) < 4) for n, call in enumerate(made)), total=len(made))
        if since:
            yield Row(ink(("Since this checkpoint", STRONG)), key="since")
            yield from (self._row(("since", n), call, len(since) < 4) for n, call in enumerate(since))

    def _row(self, key: tuple[str, int], call: Call, opened: bool) -> Row:
        text = ink((f"{call.kind} ", MUTED), (one_line(call.name, 60), NAME), (f" in {node_name(call.node)}", MUTED))
        spent = " · ".join(filter(None, [duration(call.seconds), str(usage_of_notes([call], self._prices))]))
        return Row(text, key, partial(_details, call), opened, lines=2, aside=ink((spent, MUTED)))


def _calls(view: View) -> tuple[list[Call], list[Call]]:
    """Those that produced the step, and those of tasks that have produced none: they run, wait or failed."""
    if view.step is None:
        return [], []
    return view.step.noted(Call), view.step.own_noted(Call) if view.at_end else []


def _details(call: Call) -> Iterator[Row]:
    if call.kind == "model":
        heading = ink(("prompt", STRONG), (f" {plural(len(call.prompt), 'message')}", MUTED))
        yield Row(heading, "prompt", lambda: paged(_messages(call.prompt)), opened=len(call.prompt) <= 4)
        if call.reply:
            yield Row(ink(("reply", STRONG)), "reply", partial(_messages, call.reply), opened=True)
    else:
        yield from _messages((*call.prompt, *call.reply))
    if call.error:
        yield Row(ink((f"✗ {one_line(call.error, 600)}", BAD)), "error", lines=4, value=call.error)


def _messages(messages: Sequence[Message]) -> Iterator[Row]:
    for message in messages:
        yield Row(partial(message_text, message), lines=MESSAGE_LINES, value=message.text)
        yield from (Row(partial(call_text, call), lines=3, hang=2, value=call.args) for call in message.tool_calls)
