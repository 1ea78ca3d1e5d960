"""The main screen. It paints each view on the panels, and runs the features' commands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import Screen
from textual.signal import Signal
from textual.widget import Widget

from backedge import targets
from backedge.errors import BackedgeError, internal_error
from backedge.model.protocol import Ability
from backedge.session import Session
from backedge.showcase import Showcase
from backedge.text import printable
from backedge.tui.commands import Command, Mode
from backedge.tui.features import feature_classes
from backedge.tui.ink import KEY, ink
from backedge.tui.messages import NoticeReady, Relay, TerminalRequest, ViewReady
from backedge.tui.opening import Opening
from backedge.tui.panels.banner import Banner
from backedge.tui.panels.footer import CommandFooter
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.panels.header import HeaderBar
from backedge.tui.panels.history import HistoryPane
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.screen import ScreenState
from backedge.tui.state.view import View
from backedge.tui.widgets.lines import retitle

_Result = TypeVar("_Result")
_NARROW = 70
"""Below this width, the graph and the inspector take turns."""
_SHORT = 18
_NOTICE_CHARACTERS = 600


class Workbench(Screen[None]):
    AUTO_FOCUS = ""

    def __init__(self, session: Session, state: ScreenState, opening: Opening) -> None:
        super().__init__()
        self.session, self.state, self.opening = session, state, opening
        self.view = state.view
        self.mode: Mode = "thread"
        self.zoomed: Widget | None = None
        self.header = HeaderBar()
        self.graph = GraphPanel(classes="panel")
        self.inspector = Inspector(self)
        self.banner = Banner()
        self.start = StartPanel()
        self.history = HistoryPane(state.cursor)
        self.footer = CommandFooter()
        self.features = [feature(self) for feature in feature_classes()]
        self._commands = {each.id: (feature, each) for feature in self.features for each in feature.commands()}
        self.painted = Signal[View](self, "painted")
        """Published once a view is on the panels, for whatever lives outside them."""
        self._relay = Relay(self, self.view)
        for _, command in self._commands.values():
            for key in command.keys:
                self._bindings.bind(key, f"command({command.id!r}, {key!r})", command.label, show=False)

    @property
    def showcase(self) -> Showcase | None:
        """That of the program that is loaded now."""
        first, now = self.session.program, self.view.program
        return (
            targets.showcase_of(now.target) if first and now and now.target != first.target else self.session.showcase
        )

    def compose(self) -> ComposeResult:
        yield self.header
        with Horizontal(id="panels"):
            yield self.graph
            yield Vertical(self.start, self.inspector, self.banner, id="side")
        yield self.history
        yield self.footer

    def on_mount(self) -> None:
        self.watch(self, "focused", self._paint_footer)
        self.state.start(self._relay)
        self.switch_to("thread")
        for feature in self.features:
            feature.started()

    def tell(self, text: str, severity: Literal["information", "warning", "error"] = "information") -> None:
        """Show a toast. The text may be untrusted."""
        text = text if len(text) <= _NOTICE_CHARACTERS else text[:_NOTICE_CHARACTERS] + "…"
        self.notify(printable(text), severity=severity, markup=False, timeout=10 if severity == "error" else 4)

    def ask(self, dialog: Screen[_Result | None], then: Callable[[_Result], object] | None = None) -> None:
        """Open a dialog. `then` gets its result, unless it was cancelled."""

        def closed(result: _Result | None) -> None:
            if then and result is not None:
                self._guarded(lambda: then(result))

        self.app.push_screen(dialog, closed)

    def switch_to(self, mode: Mode) -> None:
        self.mode, self.zoomed = mode, None
        self._show(self.view)
        (self.start if mode == "start" else self.inspector).take_focus()

    def zoom(self, panel: Widget | None) -> None:
        """Give one panel the whole screen or, with None, bring the others back."""
        self.zoomed = panel
        self._arrange()
        if panel is self.graph:
            self.graph.focus()
        elif not self.graph.display and panel is not self.history:
            self.inspector.take_focus()

    def available_commands(self) -> list[Command]:
        return [command for _, command in self._commands.values() if command.is_available(self.view, self.mode)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command" or self._commands[str(parameters[0])][1].is_available(self.view, self.mode)

    def action_command(self, id: str, key: str = "") -> None:
        feature, command = self._commands[id]
        if command.is_available(self.view, self.mode):
            self._guarded(lambda: command.handler(feature, key) if command.takes_key else command.handler(feature))

    def on_view_ready(self, _: ViewReady) -> None:
        self._guarded(lambda: self._show(self._relay.take_view()))

    def on_notice_ready(self, message: NoticeReady) -> None:
        self.tell(message.notice.text, message.notice.severity)

    def on_screen_resume(self) -> None:
        # After the closed dialog's own callback, which may open another.
        self.call_later(lambda: self._show(self.view))

    def on_screen_suspend(self) -> None:
        self._paint_footer()

    def on_resize(self) -> None:
        self._arrange()

    def on_graph_panel_selection_moved(self) -> None:
        if self.mode == "thread":
            self.inspector.show(self.view)

    @on(GraphPanel.NodeClicked)
    @on(TerminalRequest)
    def _pass_to_features(self, message: Message) -> None:
        for feature in self.features:
            feature.hear(message)

    def _show(self, view: View) -> None:
        before, self.view = self.view, view
        self.header.show(view, [badge for feature in self.features if (badge := feature.badge())])
        self.graph.show(view.topology, view.marks)
        self.history.show(view)
        self.banner.show(view, self.showcase)
        if self.mode == "start":
            self.start.show(view, self.showcase)
        else:
            self.inspector.show(view)
        self._arrange()
        self._paint_footer()
        for feature in self.features:
            feature.view_changed(before)
        self.painted.publish(view)

    def _paint_footer(self) -> None:
        # Under a dialog, none of these keys would work.
        self.footer.show(self.available_commands() if self.is_active else (), self.focused)
        retitle(self.graph, ink("Graph"), self._graph_hint())

    def _graph_hint(self) -> Content | None:
        if Ability.RUN not in self.view.abilities or not self.view.topology.nodes:
            return None
        if self.graph.has_focus:
            return ink(("↑↓", KEY), " select  ", ("b", KEY), " break")
        return ink("click a node or ", ("F9", KEY), " to break")

    def _arrange(self) -> None:
        width, height = self.app.size
        zoomed, starting = self.zoomed, self.mode == "start"
        self.set_class(height < _SHORT, "-short")
        self.graph.display = zoomed is self.graph or (zoomed is None and width >= _NARROW)
        self.start.display = starting
        self.inspector.display = not starting
        self.banner.display = not starting and zoomed is None and self.banner.has_news
        self.history.display = not starting
        self.history.set_class(zoomed is self.history, "-zoomed")
        self.query_one("#side").display = zoomed is not self.graph
        panels = self.query_one("#panels")
        panels.display = zoomed is not self.history
        panels.set_class(zoomed is self.graph, "-alone")

    def _guarded(self, job: Callable[[], object]) -> None:
        try:
            job()
        except BackedgeError as error:
            self.tell(str(error), "error")
        except Exception as error:  # A run may be live, and must not end because a panel failed.
            self.tell(internal_error(error), "error")
