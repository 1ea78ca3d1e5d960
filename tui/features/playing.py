"""Playing the stored steps, and the pace at which they and live runs go by."""

from dataclasses import dataclass

from textual.content import Content

from backedge.base.text import one_line
from backedge.tui.commands import Feature, command
from backedge.tui.opening import Opening
from backedge.tui.state.screen import ScreenState
from backedge.tui.state.view import View
from backedge.tui.styles import INFO, styled

DEFAULT_DELAY = 0.6
_DELAYS = (0.0, 0.1, 0.3, DEFAULT_DELAY, 1.0, 2.0)


def _can_play(view: View) -> bool:
    return len(view.line) > 1 and not view.playing


@dataclass
class Playing(Feature):
    TITLE = "History"

    state: ScreenState
    opening: Opening

    # Kept here because a view may lag behind a key that is pressed twice.
    _delay = DEFAULT_DELAY

    def __post_init__(self) -> None:
        if self.opening.delay is not None:
            self._delay = self.opening.delay
        self.state.control.set_delay(self._delay, is_chosen=self.opening.delay is not None)

    def badge(self) -> Content | None:
        return styled((f"■ {one_line(self.view.stopped_by)}", INFO)) if self.view.stopped_by else None

    @command(
        "play.forwards",
        "space",
        "play",
        "Play the stored steps, up to a breakpoint or a finding. No code runs",
        when=_can_play,
        footer=28,
    )
    def forwards(self) -> None:
        self.state.player.toggle(1)

    @command("play.backwards", "backspace", "play back", "Play them backwards", when=_can_play, footer=60)
    def backwards(self) -> None:
        self.state.player.toggle(-1)

    @command("play.pause", "space backspace", "pause", "Pause playing", when=lambda view: bool(view.playing), footer=28)
    def pause(self) -> None:
        self.state.player.play(0)

    @command("pace.faster", "plus equals_sign", "faster", "Play and run faster, up to no pause at all", mode=None)
    def faster(self) -> None:
        self._set_pace(max((delay for delay in _DELAYS if delay < self._delay), default=0.0))

    @command("pace.slower", "minus", "slower", "Play and run more slowly", mode=None)
    def slower(self) -> None:
        self._set_pace(min((delay for delay in _DELAYS if delay > self._delay), default=self._delay))

    def _set_pace(self, delay: float) -> None:
        self._delay = delay
        self.state.control.set_delay(delay)
        self.ui.tell(f"Pace: {delay:g} s a step" if delay else "Pace: no pause between steps")
