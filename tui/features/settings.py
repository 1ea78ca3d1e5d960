"""Changes a showcase's settings, and takes over those that a stored thread ran with."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Checkbox, Input, Static

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model import ABSENT, Launch
from backedge.model.protocol import Ability
from backedge.project.showcase import Setting, Settings
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.base import Dialog
from backedge.tui.keys import Keymap
from backedge.tui.opening import Opening
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.view import View
from backedge.tui.styles import MUTED, WARNING, styled
from backedge.tui.textual_private import Toggle
from backedge.tui.widgets.key_bar import Hint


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
                label, about = Static(styled(setting.label), classes="label"), styled((setting.help, MUTED))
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
                return self.show_error(str(error))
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


@dataclass
class ChangingSettings(Feature):
    TITLE = "Starting a run"

    control: ScreenControl
    opening: Opening
    keys: Keymap

    def badge(self) -> Content | None:
        shown, program = self.ui.showcase, self.view.program
        words = shown.badge(program.settings) if shown and program else None
        return styled((one_line(words, 40), f"bold {WARNING}")) if words else None

    def view_changed(self, before: View) -> None:
        view, opening = self.view, self.opening
        if view.thread_id is None or view.thread_id == before.thread_id or not view.line or view.live:
            return
        # A run that the command line asked for keeps the command line's settings.
        if self.ui.showcase and view.thread and (before.thread_id is not None or opening.input is ABSENT):
            self.ui.in_background(view.thread.launches, partial(self._adopt, view.thread_id))

    @command(
        "settings.edit",
        "comma f2",
        "settings",
        "Change the graph's settings",
        needs=Ability.RELOAD,
        when=lambda view: bool(view.program and view.program.settings),
        mode=None,
        footer=70,
    )
    def edit(self) -> None:
        shown, program = self.ui.showcase, self.view.program
        if not (shown and shown.settings and program):
            raise BackedgeError("This graph has no settings.")
        self.ui.ask(SettingsDialog(shown.settings, program.settings), lambda chosen: self._apply(chosen, "Settings"))

    def _adopt(self, thread_id: str, launches: Mapping[str, Launch]) -> None:
        shown, program, last = self.ui.showcase, self.view.program, next(reversed(list(launches.values())), None)
        if shown and program and last and last.target == program.target and self.view.thread_id == thread_id:
            # Other keys may name files or hosts, which a database must not choose.
            offered = {each.key: last.settings[each.key] for each in shown.settings if each.key in last.settings}
            self._apply(offered, "Using this thread's settings")

    def _apply(self, chosen: Settings, heading: str) -> None:
        program = self.view.program
        if program is None:
            return
        if changed := {key: value for key, value in chosen.items() if program.settings.get(key) != value}:
            stopped = f" The run was stopped; {self.keys.first('run.continue')} continues it." if self.view.live else ""
            self.control.stop()
            self.control.reload(replace(program, settings={**program.settings, **changed}))
            listed = ", ".join(f"{key} = {json.dumps(value)}" for key, value in changed.items())
            self.ui.tell(f"{heading}: {listed}.{stopped}")
