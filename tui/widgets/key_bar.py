"""Shows keys and what they do, as a line of hints or as buttons. A click presses the key."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from backedge.tui.keys import spell
from backedge.tui.styles import FAINT, KEY, flow, styled
from backedge.tui.widgets.lines import LineWidget


class Hint(NamedTuple):
    key: str
    label: str
    tooltip: str = ""
    essential: bool = False
    """Stays when room is short."""
    spelling: str = ""
    """Stands for the key, where the hint is about several."""

    @property
    def text(self) -> Content:
        return styled(" ", (self.spelling or spell(self.key), KEY), f" {self.label} ")


class KeyBar(LineWidget):
    DEFAULT_CSS = "KeyBar { height: 1; background: $panel; }"

    def __init__(self) -> None:
        super().__init__()
        self._hints: list[Hint] = []

    def set_hints(self, hints: Sequence[Hint]) -> None:
        if list(hints) != self._hints:
            self._hints = list(hints)
            self.refresh()

    def line_at(self, y: int) -> Content:
        return styled(*(hint.text for hint in self._fitting()))

    def on_click(self, event: events.Click) -> None:
        if hint := self._hint_at(event.x):
            self.app.simulate_key(hint.key)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        hint = self._hint_at(event.x)
        self.tooltip = styled(hint.tooltip) if hint and hint.tooltip else None

    def _fitting(self) -> list[Hint]:
        hints = self._hints.copy()
        for hint in reversed(self._hints):
            if not hint.essential and sum(each.text.cell_length for each in hints) > self.size.width:
                hints.remove(hint)
        return hints

    def _hint_at(self, x: int) -> Hint | None:
        for hint in self._fitting():
            x -= hint.text.cell_length
            if x < 0:
                return hint
        return None


class Buttons(Widget):
    """Buttons that wrap. They take no focus, so Enter never presses one, and they are dim until they are armed."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Buttons { height: auto; text-align: center; text-wrap: nowrap; pointer: pointer; }"

    def __init__(self) -> None:
        super().__init__()
        self._hints: Sequence[Hint] = ()
        self._is_armed = False

    def set_hints(self, hints: Sequence[Hint]) -> None:
        self._hints, self.display = hints, bool(hints)
        self.refresh(layout=True)

    def arm(self, is_armed: bool) -> None:
        self._is_armed = is_armed
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)

    def _lines(self, width: int) -> list[Content]:
        pad, buttons = " " * (width > 60), []
        for hint in self._hints:
            if self._is_armed:
                face = styled(f"[{pad}", (spell(hint.key), KEY), f" {hint.label}{pad}]").stylize_before(
                    "bold on $primary 30%"
                )
            else:
                face = styled((f" {pad}{spell(hint.key)} {hint.label}{pad} ", FAINT))
            buttons.append(face.stylize(Style.from_meta({"key": hint.key})))
        return flow(buttons, width, f" {pad}")
