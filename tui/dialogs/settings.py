"""Edits a showcase's settings."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Checkbox, Input, Static

from backedge.errors import BackedgeError
from backedge.showcase import Setting, Settings
from backedge.tui.dialogs.base import Dialog
from backedge.tui.ink import MUTED, ink
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.toggle import Toggle


class SettingsDialog(Dialog[Settings]):
    DEFAULT_CSS = """
    SettingsDialog {
        & > #frame { max-width: 80; height: auto; max-height: 100%; }
        VerticalScroll { height: auto; max-height: 70vh; padding: 1 1 0 1; }
        Horizontal { height: auto; margin-bottom: 1; }
        .label { width: 12; }
        .help { width: 1fr; padding-left: 2; }
        Input, Checkbox { width: 10; background: $panel; }
        Input.-text { width: 24; }
    }
    """
    AUTO_FOCUS = "Input, Checkbox"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "apply", priority=True),
        Binding("down", "app.focus_next", priority=True),
        Binding("up", "app.focus_previous", priority=True),
    ]

    def __init__(self, settings: Sequence[Setting], current: Settings) -> None:
        hints = [Hint("enter", "apply"), Hint("down", "next"), Hint("space", "on or off")]
        super().__init__("Settings", hints, cancel="cancel")
        self._fields = {setting: _field(setting, current.get(setting.key, setting.default)) for setting in settings}

    def compose_body(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            for setting, field in self._fields.items():
                label, about = Static(ink(setting.label), classes="label"), ink((setting.help, MUTED))
                yield Horizontal(label, field, Static(about, classes="help"))

    def on_checkbox_changed(self, event: Checkbox.Changed) -> None:
        event.checkbox.label = _on_or_off(event.value)

    def action_apply(self) -> None:
        chosen = {}
        for setting, field in self._fields.items():
            try:
                chosen[setting.key] = field.value if isinstance(field, Checkbox) else parse(setting, field.value)
            except BackedgeError as error:
                field.focus()
                return self.complain(str(error))
        return self.finish(chosen)


def parse(setting: Setting, text: str) -> Any:
    """A setting's value, of the type of its default and within its bounds."""
    kind, low, high = type(setting.default), setting.minimum, setting.maximum
    if kind is str:
        return text.strip()
    try:
        number = int(text) if kind is int else float(text)
        if math.isfinite(number) and (low is None or number >= low) and (high is None or number <= high):
            return number
    except (ValueError, OverflowError):
        pass
    bounds = [f"{words} {bound:g}" for words, bound in (("at least", low), ("at most", high)) if bound is not None]
    wanted = ", ".join(["a whole number" if kind is int else "a number", *bounds])
    raise BackedgeError(f"{setting.label} must be {wanted}.")


def _field(setting: Setting, value: Any) -> Input | Checkbox:
    if isinstance(setting.default, bool):
        return Toggle(_on_or_off(value), bool(value))
    return Input(str(value), compact=True, classes="-text" if isinstance(setting.default, str) else "")


def _on_or_off(value: object) -> str:
    return "on" if value else "off"
