"""Edits one model call, sends it, and shows its reply beside the recorded one."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.prices import Prices
from backedge.history.requests import tool_name
from backedge.history.usage import usage_of_call
from backedge.model import Call
from backedge.model.messages import as_message
from backedge.model.verdicts import Trial
from backedge.model.wording import duration, node_name, preview
from backedge.replays.editing import Part, text_of, trial_of, with_text
from backedge.tui.dialogs.base import Dialog
from backedge.tui.dialogs.text import TextDialog
from backedge.tui.styles import ACCENT, BAD, INFO, MUTED, styled
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.calls import call_text
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note

_LABEL_CELLS = 12


class TrialDialog(Dialog[Call]):
    """Closes with the call whose reply the run is to go on from. It stores nothing."""

    DEFAULT_CSS = """
    TrialDialog {
        & > #frame { max-width: 150; height: 100%; max-height: 40; }
        #request { height: auto; max-height: 40%; }
        #replies { height: 1fr; }
        #replies RowView { width: 1fr; border: round $foreground 30%; border-title-color: $foreground 85%; }
        #replies RowView:focus { border: round $primary; }
    }
    """
    AUTO_FOCUS = "#request"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s,ctrl+s", "send"),
        Binding("u", "use"),
        Binding("m", "edit('messages')"),
    ]

    def __init__(
        self, call: Call, prices: Prices, send: Callable[[Trial], Awaitable[Call]], close: Callable[[], None]
    ) -> None:
        super().__init__(f"Try {call.name} in {node_name(call.node)}")
        self._call, self._prices, self._send, self._close = call, prices, send, close
        self._recorded = self._trial = trial_of(call)
        self._tried: Call | None = None
        self._is_sending = False
        self._request = RowView(id="request")
        self._before, self._after = RowView(has_cursor=False), RowView(has_cursor=False)

    def compose_body(self) -> ComposeResult:
        yield self._request
        yield Horizontal(self._before, self._after, id="replies")

    def on_mount(self) -> None:
        self._request.set_rows(self._request_rows)
        self._request.move_to(0)
        self._show_reply(self._before, "Recorded", self._call)
        self._show_tried("Nothing has been sent. Sending is a real call, and stores nothing.")

    def on_unmount(self) -> None:
        threading.Thread(target=self._close).start()  # Ending a program may take seconds.

    def action_edit(self, part: Part) -> None:
        def edited(trial: Trial | None) -> None:
            self._trial = trial or self._trial
            self._request.set_rows(self._request_rows)

        title = f"Edit message {part + 1}" if isinstance(part, int) else f"Edit the {part}"
        self.app.push_screen(
            TextDialog(title, *text_of(self._trial, part), partial(with_text, self._trial, part)), edited
        )

    def action_send(self) -> None:
        if not self._is_sending:
            self._is_sending, self._tried = True, None
            self.show_error("")
            self._show_tried("Sending…")
            self._wait_for_reply()

    def action_use(self) -> None:
        if self._tried:
            self.finish(self._tried)

    @work
    async def _wait_for_reply(self) -> None:
        with self.showing_errors("✗ "):
            self._tried = await self._send(self._trial)
        self._is_sending = False
        self._show_tried("It got no reply.")

    def _show_tried(self, if_none: str) -> None:
        if self._tried:
            self._show_reply(self._after, f"Tried on {one_line(self._tried.name, 30)}", self._tried)
        else:
            retitle(self._after, styled("Tried"), None)
            self._after.set_rows(lambda: [note(if_none)])
        use = [Hint("u", "go on from this reply", essential=True)] if self._tried else []
        self.set_hints([Hint("enter", "edit"), Hint("s", "send", essential=True), *use, Hint("m", "all messages")])

    def _show_reply(self, pane: RowView, title: str, call: Call) -> None:
        usage = usage_of_call(call.with_replay(reuse=None), self._prices)
        figures = [
            duration(call.replay.recorded_seconds or call.seconds),
            f"{usage.output_tokens:,} out" if usage.tokens else "",
            usage.dollars,
        ]
        retitle(pane, styled(title), styled((" · ".join(filter(None, figures)), MUTED)))
        pane.set_rows(partial(_reply_rows, call))

    def _request_rows(self) -> Iterator[Row]:
        trial, recorded = self._trial, self._recorded
        yield self._row("model", "model", trial.model, trial.model != recorded.model)
        yield self._row(
            "parameters", "parameters", preview(trial.parameters, 300), trial.parameters != recorded.parameters
        )
        if trial.tools or recorded.tools:
            names = ", ".join(map(tool_name, trial.tools))
            yield self._row("tools", plural(len(trial.tools), "tool"), names, trial.tools != recorded.tools)
        for index, fields in enumerate(trial.messages):
            message = as_message(fields)
            said = (
                " ".join([message.text[:400], *(f"→ {each.name} {each.args[:100]}" for each in message.tool_calls)])
                if message
                else preview(fields)
            )
            yield self._row(index, str(fields["role"]), said, fields not in recorded.messages)

    def _row(self, part: Part, label: str, text: str, is_edited: bool) -> Row:
        def content() -> Content:
            return styled(
                ("✎ " if is_edited else "  ", ACCENT),
                (one_line(label, 11).ljust(_LABEL_CELLS), INFO),
                one_line(text, 400),
            )

        return Row(content, part, action=partial(self.action_edit, part))


def _reply_rows(call: Call) -> Iterator[Row]:
    if call.error:
        yield note(f"✗ {call.error}", BAD)
    for message in call.reply:
        yield from (Row(partial(styled, line), lines=None) for line in message.text.splitlines())
        yield from (Row(partial(call_text, each), lines=None, hang=2) for each in message.tool_calls)
