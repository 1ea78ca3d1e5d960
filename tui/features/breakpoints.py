"""Sets and clears breakpoints: on the graph, from a list, or as typed."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.inputs.breakpoints import parse_breakpoint, simple_breakpoints
from backedge.model.protocol import Ability, Breakpoint
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.base import Dialog
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, MUTED, styled
from backedge.tui.widgets.key_bar import Hint

_HELP = """\
before NODE · after NODE, visit 3 · before NODE if EXPRESSION
when FIELD changes · if EXPRESSION (Python, over the state's fields)"""


class BreakpointsDialog(Dialog[Breakpoint]):
    """Its result is the breakpoint to toggle."""

    DEFAULT_CSS = """
    BreakpointsDialog {
        & > #frame { max-width: 80; max-height: 26; }
        Input { margin: 0 1; background: $panel; }
        #forms { height: auto; padding: 0 1 1 1; }
        OptionList { height: 1fr; border: none; padding: 0 1; background: $surface; }
    }
    """
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", priority=True, id="field.rows.up"),
        Binding("down", "move(1)", priority=True, id="field.rows.down"),
        Binding("tab", "complete", priority=True),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(
            "Breakpoints", [Hint("enter", "set or clear"), Hint("down", "choose"), Hint("tab", "complete")]
        )
        self._view = view
        # With no driver, breakpoints stop only the player, which can watch anything.
        self._can_watch = Ability.WATCH in view.abilities or not view.abilities
        step = view.step if self._can_watch else None
        self._fields = [(*step.entry.namespace, name) for name in step.values] if step else []
        self._simple = simple_breakpoints(view.topology, view.graph if self._can_watch else None, self._fields)
        self._offered: list[Breakpoint] = []
        self._line = Input(placeholder="Type to filter, or write one", compact=True, select_on_focus=False)
        self._list = OptionList()
        self._list.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield self._line
        yield Static(styled((_HELP if self._can_watch else "before NODE · after NODE", MUTED)), id="forms")
        yield self._list

    def on_mount(self) -> None:
        self._offer("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self.show_error("")
        self._offer(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        with self.showing_errors():
            chosen = self._list.highlighted
            self.finish(self._parse(event.value) if chosen is None else self._offered[chosen])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(self._offered[event.option_index])

    def action_move(self, by: int) -> None:
        self._list.action_cursor_down() if by > 0 else self._list.action_cursor_up()

    def action_complete(self) -> None:
        if self._list.highlighted is not None:
            self._line.value = f"{self._offered[self._list.highlighted]} "
            self._line.action_end()

    def _parse(self, text: str) -> Breakpoint:
        parsed = parse_breakpoint(text, self._view.topology, self._view.graph, self._fields)
        if not self._can_watch and parsed not in self._simple:
            raise BackedgeError("This source can only break before or after a node.")
        return parsed

    def _offer(self, text: str) -> None:
        chosen, words = self._view.breakpoints, text.lower().split()
        matching = [each for each in (*chosen, *self._simple) if all(word in str(each).lower() for word in words)]
        with suppress(BackedgeError):  # It may be half typed.
            matching.insert(0, self._parse(text))
        self._offered = list(dict.fromkeys(matching))
        self._list.set_options(
            styled(("● ", BAD) if each in chosen else ("○ ", MUTED), one_line(str(each))) for each in self._offered
        )
        self._list.highlighted = 0 if self._offered else None


@dataclass
class Breakpoints(Feature):
    TITLE = "Running"

    control: ScreenControl
    graph: GraphPanel

    @command(
        "breakpoints.toggle",
        "b",
        "break",
        "Break before the graph's selected node. Elsewhere, list and set breakpoints",
        mode=None,
        when=lambda view: bool(view.topology.nodes),
        footer=75,
    )
    def toggle_or_list(self) -> None:
        if self.graph.has_focus and self.graph.selected:
            self._toggle(Breakpoint("before", self.graph.selected))
        else:
            self.list_all()

    @command(
        "breakpoints.list",
        "B f9",
        "breakpoints",
        "List breakpoints; set one on a node, a visit, a change or a condition",
        mode=None,
        when=lambda view: bool(view.topology.nodes),
    )
    def list_all(self) -> None:
        self.ui.ask(BreakpointsDialog(self.view), self._toggle)

    def handle_message(self, message: Message) -> None:
        if isinstance(message, GraphPanel.BreakpointRequested):
            self._toggle(Breakpoint("before", message.path))

    def badge(self) -> Content | None:
        return styled((f"● {len(self.view.breakpoints)}", BAD)) if self.view.breakpoints else None

    def _toggle(self, breakpoint: Breakpoint) -> None:
        self.ui.tell(f"{'Cleared' if breakpoint in self.view.breakpoints else 'Breaks'} {breakpoint}")
        self.control.toggle_breakpoint(breakpoint)
