"""Pinned values, one a line, with a sparkline for numbers. A click on one's × removes it."""

import math
from collections.abc import Callable, Sequence

from textual import events
from textual.content import Content

from backedge.base.text import one_line
from backedge.model import Path
from backedge.model.wording import path_text
from backedge.tui.state.view import Pin
from backedge.tui.styles import ACCENT, INFO, MUTED, styled
from backedge.tui.widgets.lines import LineWidget
from backedge.tui.widgets.values import counted_text

_BARS = "▁▂▃▄▅▆▇█"
_LONGEST_SPARKLINE = 60


def sparkline(series: Sequence[float]) -> str:
    """A bar for each number, from the least to the greatest. A gap stands for one that is not finite."""
    finite = [number for number in series if _is_finite(number)]
    low, high = min(finite, default=0), max(finite, default=0)
    span = (high / 2 - low / 2) or 1  # Halved, since the difference of two floats can overflow.
    return "".join(
        _BARS[round((number / 2 - low / 2) / span * (len(_BARS) - 1))] if _is_finite(number) else " "
        for number in series
    )


class PinBar(LineWidget):
    DEFAULT_CSS = "PinBar { display: none; height: auto; max-height: 40%; padding: 0 1; background: $panel; }"

    def __init__(self, unpin: Callable[[Path], object], zoom_key: str) -> None:
        super().__init__()
        self._unpin, self._zoom_key = unpin, zoom_key
        self._pins: Sequence[Pin] = ()

    def show(self, pins: Sequence[Pin]) -> None:
        if pins or self._pins:
            self.refresh(layout=len(pins) != len(self._pins))
            self._pins, self.display = pins, bool(pins)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._pins)

    def line_at(self, y: int) -> Content:
        if (pin := self._pin_at(y)) is None:
            return styled((f"… {len(self._pins) - y} more pins; {self._zoom_key} makes room", MUTED))
        room = max(self.size.width - 2, 1)
        text = counted_text(styled((one_line(path_text(pin.path), max(room // 2, 8)), ACCENT), " "), pin.value)
        if (bars := min(room - text.cell_length - 1, _LONGEST_SPARKLINE)) > 1 and len(pin.series) > 1:
            text = styled(text, " ", (sparkline(pin.series[-bars:]), INFO))
        return styled(text.truncate(room, ellipsis=True, pad=True), (" ×", MUTED))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset_capture(self)
        if offset.x >= self.size.width - 2 and (pin := self._pin_at(offset.y)):
            self._unpin(pin.path)

    def _pin_at(self, y: int) -> Pin | None:
        height = self.size.height
        is_overflow = 0 < y == height - 1 and len(self._pins) > height
        return self._pins[y] if 0 <= y < len(self._pins) and not is_overflow else None


def _is_finite(number: float) -> bool:
    try:
        return math.isfinite(number)
    except OverflowError:
        return False
