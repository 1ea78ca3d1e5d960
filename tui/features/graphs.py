"""Switches to another of the project's graphs, or to a bundled example."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from backedge.model.protocol import Ability, Program
from backedge.model.thread import new_thread_id
from backedge.project import targets
from backedge.service.session import Session
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.panels.start import StartPanel
from backedge.tui.panels.start_offers import Offer, example_offers, graph_offers
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.view import View
from backedge.tui.styles import MUTED, styled
from backedge.tui.widgets.key_bar import Hint


class GraphsDialog(RowsDialog[str]):
    """Its result is a target."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "app.quit", id="app.quit")]

    def __init__(self, offers: Sequence[Offer], current: str) -> None:
        super().__init__("Graphs", [Hint("enter", "open"), Hint("down", "move")])
        marked = [
            replace(o, title=styled(o.title, ("  open now", MUTED))) if o.target == current else o for o in offers
        ]
        self._list.set_rows(lambda: (each.row(partial(self.finish, each.target), with_why=True) for each in marked))
        self._list.move_to(0)


@dataclass
class Graphs(Feature):
    TITLE = "Starting a run"

    control: ScreenControl
    start: StartPanel
    session: Session
    _choices: tuple[str, ...] = ()
    """The project's graphs, which are kept while an example is loaded in their place."""
    _replaces_graph = False
    """The switch that is under way is not just the first choice of what the command line named."""

    def handle_message(self, message: Message) -> None:
        if isinstance(message, StartPanel.Chosen) and message.target:
            self._switch(message.target)

    def view_changed(self, before: View) -> None:
        view, start = self.view, self.start
        self._choices = view.loading.choices or view.loading.siblings or self._choices
        is_new = view.program != before.program
        is_chosen_again = view.program is not None and view.program.target == start.switching_to
        if start.switching_to and view.loading.state == "ready" and (is_new or is_chosen_again):
            start.switching_to = ""
            if self._replaces_graph and is_new:
                self._leave_old_graph()
        elif view.loading.state == "failed" and view.loading is not before.loading:
            start.switching_to = ""

    @command(
        "graphs.choose",
        "g ctrl+g",
        "graphs",
        "Open another of the project's graphs or the server's assistants, or an example",
        needs=Ability.RUN,
        mode="start",
        footer=73,
    )
    def choose(self) -> None:
        program = self.view.program
        if program is None:
            return
        if Ability.RELOAD in self.view.abilities:
            offers = [*graph_offers(self._own_targets()), *example_offers()]
            self.ui.ask(GraphsDialog(offers, program.target), self._switch)
        elif self._choices:
            self.ui.ask(GraphsDialog(graph_offers(self._choices), program.target), self._switch)
        else:
            # Asked for no assistant in particular, a server names them all.
            self.control.reload(replace(program, target=self.view.source))

    def _own_targets(self) -> tuple[str, ...]:
        first = self.session.program
        if self._choices or first is None or self.session.showcase:
            return self._choices
        return (first.target,)

    def _switch(self, target: str) -> None:
        first, now = self.session.program, self.view.program
        if first is None or now is None or (target == now.target and self.view.loading.state == "ready"):
            return
        self.start.switching_to = target
        self._replaces_graph = self.view.loaded is not None or target.startswith(targets.EXAMPLE)
        self.control.reload(_program_for(target, first))

    def _leave_old_graph(self) -> None:
        """Its thread and its breakpoints mean nothing to the new one."""
        for breakpoint in self.view.breakpoints:
            self.control.toggle_breakpoint(breakpoint)
        if self.view.line:
            self.control.open_thread(new_thread_id(), may_be_new=True)
        self.start.reset()
        self.ui.switch_to("start")


def _program_for(target: str, first: Program) -> Program:
    """What the command line gave is for the graph that it named, and for that graph's neighbours."""
    if target != first.target and (showcase := targets.showcase_of(target)):
        return Program(target, first.db, showcase.with_defaults({}), stream=True)
    return replace(first, target=target)
