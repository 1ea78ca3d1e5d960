"""Setting breakpoints, by key or by a click on the graph."""

from textual.content import Content
from textual.message import Message

from backedge.model.protocol import Ability, Breakpoint
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.breakpoints import BreakpointsDialog
from backedge.tui.ink import BAD, ink
from backedge.tui.panels.graph import GraphPanel


class Breakpoints(Feature):
    TITLE = "Running"

    @command(
        "breakpoints.toggle",
        "b",
        "break",
        "Break before the graph's selected node, as a click on a node does. Elsewhere, list and set breakpoints",
        needs=Ability.RUN,
        mode=None,
        when=lambda view: bool(view.topology.nodes),
        footer=75,
    )
    def toggle_or_list(self) -> None:
        graph = self.bench.graph
        if graph.has_focus and graph.selected:
            self._toggle(Breakpoint("before", graph.selected))
        else:
            self._list()

    @command(
        "breakpoints.list",
        "B f9",
        "breakpoints",
        "List breakpoints; set one on a node, a visit, a change or a condition",
        needs=Ability.RUN,
        mode=None,
        when=lambda view: bool(view.topology.nodes),
    )
    def list_all(self) -> None:
        self._list()

    def hear(self, message: Message) -> None:
        if isinstance(message, GraphPanel.NodeClicked) and Ability.RUN in self.view.abilities:
            self._toggle(Breakpoint("before", message.path))

    def badge(self) -> Content | None:
        return ink((f"● {len(self.view.breakpoints)}", BAD)) if self.view.breakpoints else None

    def _list(self) -> None:
        self.bench.ask(BreakpointsDialog(self.view), self._toggle)

    def _toggle(self, breakpoint: Breakpoint) -> None:
        self.bench.tell(f"{'Cleared' if breakpoint in self.view.breakpoints else 'Breaks'} {breakpoint}")
        self.control.toggle_breakpoint(breakpoint)
