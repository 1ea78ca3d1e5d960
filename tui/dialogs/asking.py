"""What the dialogs that ask about an interrupt share: their place, their buttons, and the guard on early keys."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from backedge.base.text import one_line
from backedge.inputs.agenda import AgendaItem, Resolution
from backedge.inputs.forms import json_text
from backedge.model import ABSENT, Finding
from backedge.tui.dialogs.base import Dialog
from backedge.tui.styles import GOOD, MUTED, WARNING, styled
from backedge.tui.typeahead import Typeahead
from backedge.tui.widgets.key_bar import Buttons, Hint

_LEAST = Size(35, 12)

TurnResult = Resolution | Literal["next", "raw"]
"""An answer, or a wish to see the next question, or to see this one without its showcase."""


@dataclass(frozen=True)
class AgendaTurn:
    question: AgendaItem
    number: int
    count: int
    given: Any
    """An earlier answer to it, not yet sent."""
    draft: Any
    """A resume value to start from, as raw JSON."""
    refusal: str
    """Why it can be read but not answered."""


@dataclass(frozen=True)
class Backdrop:
    """What a question needs of the screen behind it."""

    side: Widget
    """The panels that it takes the place of."""
    scrub: Callable[[int], object]
    typeahead: Typeahead
    scrub_hints: Sequence[Hint]


class AskingDialog(Dialog[TurnResult]):
    """It stands beside the graph and above the history, which the arrow keys still move."""

    MOMENT: ClassVar[float] = 0.6
    """For this many seconds after it has been drawn, no key decides. That outlasts a held key's wait to repeat."""

    DEFAULT_CSS = """
    AskingDialog {
        align: left top;
        background: $background 25%;

        & > #frame { max-width: 100%; border: heavy $warning; border-title-color: $text-warning; }
        & > KeyBar { dock: bottom; }
        RowView { min-height: 1; }
        #notes { height: auto; max-height: 40%; padding: 0 1; background: $foreground 7%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit", id="app.quit"),
        Binding("left", "scrub(-1)", id="history.back"),
        Binding("right", "scrub(1)", id="history.forward"),
        Binding("ctrl+n", "next"),
    ]

    def __init__(self, title: str, turn: AgendaTurn, backdrop: Backdrop) -> None:
        super().__init__(f"{turn.number} of {turn.count} · {title}" if turn.count > 1 else title)
        self.turn, self._backdrop = turn, backdrop
        self.notes = Static(id="notes")
        self.decides_from = math.inf
        """The time from which a key may decide, on the clock of Textual's events."""
        self._buttons = Buttons()
        self._timer: Timer | None = None
        self.warn(())

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._key_bar

    def compose_foot(self) -> ComposeResult:
        yield self._buttons

    def on_mount(self) -> None:
        self._place()
        self._backdrop.side.screen.screen_layout_refresh_signal.subscribe(self, lambda _: self._place())

    def on_screen_resume(self, _: events.ScreenResume) -> None:
        self.decides_from = math.inf
        self.call_after_refresh(lambda: self._wait_from(Message().time))

    def may_decide(self) -> bool:
        """Says whether the key in hand came late enough. An early one restarts the wait, so a held key never does."""
        pressed_at = self._backdrop.typeahead.pressed_at
        if pressed_at >= self.decides_from:
            self.show_error("")
            return True
        if self.decides_from < math.inf:
            self._wait_from(max(pressed_at, self.decides_from - self.MOMENT))
        self.show_error("That key came too soon. Press it again.")
        return False

    def _wait_from(self, start: float) -> None:
        self.decides_from = start + self.MOMENT
        if self._timer:
            self._timer.stop()
        self._buttons.arm(not self.MOMENT)
        self._timer = self.set_timer(self.MOMENT, partial(self._buttons.arm, True)) if self.MOMENT else None

    @on(events.Resize)
    def _place(self) -> None:
        """Covers the side panels exactly or, where they are too small, all but the header and the footer."""
        side, (width, height) = self._backdrop.side.region, self.app.size
        if side.width < _LEAST.width or side.height < _LEAST.height:
            top = int(height > _LEAST.height)
            side = Region(0, top, width, height - top - 1)
        for frame in self.query("#frame"):
            frame.styles.offset, frame.styles.width, frame.styles.height = side.offset, side.width, side.height

    def action_quit(self) -> None:
        if self.may_decide():  # An early key is a letter of something else.
            self.app.exit()

    def action_scrub(self, by: int) -> None:
        self._backdrop.scrub(by)

    def warn(self, findings: Sequence[Finding]) -> None:
        """Of what the answer will cause. Findings may arrive after the dialog has opened."""
        lines = [styled((f"! {one_line(f.message, 400)} ", WARNING), one_line(f.fix, 400)) for f in findings]
        if self.turn.given is not ABSENT:
            lines.append(styled(("✓ Answered, not yet sent: ", GOOD), one_line(json_text(self.turn.given))))
        if self.turn.refusal:
            lines.append(styled((self.turn.refusal, MUTED)))
        self.notes.display = bool(lines)
        self.notes.update(Content("\n").join(lines))

    def offer(self, buttons: Sequence[Hint], hints: Sequence[Hint], *, is_first_page: bool = True) -> None:
        """Shows the keys that decide as buttons, and the others in the last line."""
        self._buttons.set_hints(buttons)
        if not is_first_page:
            return self.set_hints(hints, cancel="back")
        following = [Hint("ctrl+n", "next")] if self.turn.count > 1 else []
        scrubs = [] if any(hint.key == "right" for hint in hints) else self._backdrop.scrub_hints
        return self.set_hints([*following, *hints, *scrubs], cancel="close" if self.turn.refusal else "decide later")

    def action_next(self) -> None:
        if self.turn.count > 1:
            self.finish("next")
