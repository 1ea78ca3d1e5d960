"""How long a run lingers at each step, so that the eye can follow it."""

from dataclasses import dataclass

from backedge.model.protocol import Ability
from backedge.tui.commands import Feature, command
from backedge.tui.opening import Opening
from backedge.tui.state.control import Control

DEFAULT_DELAY = 0.6
_DELAYS = (0.0, 0.1, 0.3, DEFAULT_DELAY, 1.0, 2.0)


@dataclass
class Pace(Feature):
    TITLE = "Running"

    control: Control
    opening: Opening

    # Kept here because a view may lag behind a key that is pressed twice.
    _delay = DEFAULT_DELAY

    def __post_init__(self) -> None:
        if self.opening.delay is not None:
            self._delay = self.opening.delay
        self.control.set_delay(self._delay)

    @command(
        "pace.faster", "plus equals_sign", "faster", "Play faster, up to no pause at all", needs=Ability.RUN, mode=None
    )
    def faster(self) -> None:
        self._set(max((delay for delay in _DELAYS if delay < self._delay), default=0.0))

    @command("pace.slower", "minus", "slower", "Play more slowly", needs=Ability.RUN, mode=None)
    def slower(self) -> None:
        self._set(min((delay for delay in _DELAYS if delay > self._delay), default=self._delay))

    def _set(self, delay: float) -> None:
        self._delay = delay
        self.control.set_delay(delay)
        self.ui.tell(f"Pace: {delay:g} s a step" if delay else "Pace: no pause between steps")
