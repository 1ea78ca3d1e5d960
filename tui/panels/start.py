"""The start view: pick a sample or type an input, on a new thread or as the shown thread's next turn."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input, Static

from backedge.debugger.view import View
from backedge.errors import BackedgeError
from backedge.explain.wording import short_id
from backedge.model import ABSENT
from backedge.showcase import Sample, Showcase
from backedge.text import one_line
from backedge.tui.ink import BAD, FAINT, MUTED, WARNING, ink
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row
from backedge.tui.widgets.toggle import Toggle

_REPORT_LINES = 20
_ROOMY = 30
"""From this height, every sample says why it is there. Below it, only the selected one does."""


class StartPanel(Vertical):
    DEFAULT_CSS = """
    StartPanel {
        height: 1fr;
        #report, &.-failed #form { display: none; }
        &.-failed #report { display: block; }
        Static { height: auto; padding: 0 1; }
        #summary { margin-bottom: 1; }
        #why { height: 5; background: $surface; }
        #status { max-height: 60%; }
        Input { border: round $foreground 25%; background: $background; padding: 0 1; }
        Input:focus { border: round $primary; background-tint: $background 0%; }
        Checkbox { margin: 0 1; background: $background; }
    }
    """

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._showcase: Showcase | None = None
        self._samples: Sequence[Sample] = ()
        self._basis: object = None
        self._problem = self._failure = ""
        self._report = RowView(id="report")
        self._summary, self._why, self._status = Static(id="summary"), Static(id="why"), Static(id="status")
        self._list = RowView()
        self._line = Input(select_on_focus=False)
        self._next_turn = Toggle()
        self._next_turn.can_focus = False  # A click on it must not change what Enter does.
        self.border_title = ink("Start a run")

    @property
    def same_thread(self) -> bool:
        return self._next_turn.display and self._next_turn.value

    def compose(self) -> ComposeResult:
        yield Vertical(self._summary, self._list, self._why, self._status, self._line, self._next_turn, id="form")
        yield self._report

    def show(self, view: View, showcase: Showcase | None) -> None:
        settings = view.program.settings if view.program else {}
        if (showcase, settings) != self._basis:
            self._basis, self._showcase, self._problem = (showcase, settings), showcase, ""
            try:
                self._samples = showcase.samples(settings) if showcase else ()
            except BackedgeError as error:
                self._samples, self._problem = (), str(error)
            self._summary.update(ink((showcase.summary if showcase else "Give the graph's input as JSON.", MUTED)))
            self._line.placeholder = showcase.prompt if showcase and showcase.from_text else '{"key": "value"}'
            self._fill()
        self._next_turn.display = view.thread_id is not None
        self._next_turn.label = ink(f"Next turn of thread {short_id(view.thread_id or '')}")
        self._show_status(view)
        self._show_failure(view.loading.message if view.loading.state == "failed" and view.graph is None else "")

    def reset(self, *, same_thread: bool) -> None:
        self._next_turn.value = same_thread
        self._line.clear()

    def take_focus(self) -> None:
        self.screen.set_focus(self._report if self._failure else self._list if self._samples else self._line)

    def swap_focus(self) -> None:
        if self._list.has_focus:
            self.screen.set_focus(self._line)
        else:
            self.take_focus()

    def toggle_thread(self) -> None:
        self._next_turn.toggle()

    def select(self, index: int) -> None:
        if index < len(self._samples):
            self._list.move_to(index)

    def chosen_input(self) -> Any:
        """The typed line if it has the focus, and else the selected sample. ABSENT if there is neither."""
        if not self._line.has_focus and (sample := self._sample):
            return sample.input
        if not (text := self._line.value.strip()):
            return ABSENT
        if self._showcase and self._showcase.from_text:
            return self._showcase.from_text(text)
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BackedgeError(f"The input is not JSON: {error}.") from error

    def on_input_submitted(self) -> None:
        self._submit()

    def on_row_view_cursor_moved(self) -> None:
        self._why.update(ink((self._sample.why if self._sample else "", MUTED)))

    def on_resize(self, _: events.Resize) -> None:
        self._fill()

    @property
    def _sample(self) -> Sample | None:
        row = self._list.current
        return self._samples[row.key] if row and isinstance(row.key, int) else None

    def _submit(self) -> None:
        self.call_later(self.run_action, "screen.command('start.run')")

    def _fill(self) -> None:
        roomy = self.size.height >= _ROOMY
        self._summary.display = roomy or not self._samples
        self._why.display = bool(self._samples) and not roomy and self.size.height >= 16
        self._list.can_focus = bool(self._samples)
        self._list.set_rows(partial(self._rows, roomy))
        if self._list.current is None:
            self._list.move_to(0)

    def _rows(self, roomy: bool) -> Iterator[Row]:
        for index, sample in enumerate(self._samples):
            number = f"{index + 1} "
            why = f"\n{sample.why}" if roomy and sample.why else ""
            text = ink((number, FAINT), one_line(sample.title), (why, MUTED))
            yield Row(text, key=index, lines=4, hang=len(number), action=self._submit)

    def _show_status(self, view: View) -> None:
        loading = view.loading
        if loading.state == "failed" and view.graph is not None:
            cause = one_line(loading.message.strip().rpartition("\n")[2], 400)
            text = ink((f"✗ Loading failed, so the earlier code and settings are in use: {cause}", BAD))
        elif loading.state == "loading" and loading.message:
            text = ink((one_line(loading.message), WARNING))
        else:
            text = ink((self._problem, BAD))
        self._status.display = bool(text)
        self._status.update(text)

    def _show_failure(self, message: str) -> None:
        """With no graph there is nothing to start, so the cause takes the whole panel."""
        if message == self._failure:
            return
        self._failure = message
        self.set_class(bool(message), "-failed")
        self.border_title = ink("✗ The graph did not load" if message else "Start a run")
        self._report.set_rows(lambda: (Row(ink(line), lines=_REPORT_LINES) for line in message.splitlines()))
        self._report.move_to(-1)
        self.take_focus()
