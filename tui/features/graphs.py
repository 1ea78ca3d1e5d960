"""Switching to another of the project's graphs, or to a bundled example."""

from contextlib import suppress
from dataclasses import replace

from backedge import targets
from backedge.debugger.planning import new_thread_id
from backedge.errors import BackedgeError
from backedge.model.protocol import Ability, Program
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.graphs import GraphsDialog
from backedge.tui.panels.start_offers import example_offers, graph_offers
from backedge.tui.state.view import View


class Graphs(Feature):
    TITLE = "Starting a run"

    _choices: tuple[str, ...] = ()
    """Kept, because the loader names them only while none is chosen."""
    _has_loaded = False
    _replaces_graph = False
    """The switch that is under way is not just the first choice of what the command line named."""

    def started(self) -> None:
        self.bench.start.choose_graph = self._switch

    def view_changed(self, before: View) -> None:
        view, start = self.view, self.bench.start
        self._choices = view.loading.choices or self._choices
        is_new = view.program != before.program
        is_chosen_again = view.program is not None and view.program.target == start.switching_to
        if start.switching_to and view.loading.state == "ready" and (is_new or is_chosen_again):
            start.switching_to = ""
            if self._replaces_graph and is_new:
                self._leave_old_graph()
        elif view.loading.state == "failed" and view.loading is not before.loading:
            start.switching_to = ""
        self._has_loaded |= view.loading.state == "ready"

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
            self.bench.ask(GraphsDialog(offers, program.target), self._switch)
        elif self._choices:
            self.bench.ask(GraphsDialog(graph_offers(self._choices), program.target), self._switch)
        else:
            # Asked for no assistant in particular, a server names them all.
            self.control.reload(replace(program, target=self.view.source))

    def _own_targets(self) -> tuple[str, ...]:
        first = self.bench.session.program
        if self._choices or first is None or self.bench.session.showcase:
            return self._choices
        return _project_graphs(first.target) or (first.target,)

    def _switch(self, target: str) -> None:
        first, now = self.bench.session.program, self.view.program
        if first is None or now is None or (target == now.target and self.view.loading.state == "ready"):
            return
        self.bench.start.switching_to = target
        self._replaces_graph = self._has_loaded or target.startswith(targets.EXAMPLE)
        self.control.reload(_program_for(target, first))

    def _leave_old_graph(self) -> None:
        """Its thread and its breakpoints mean nothing to the new one."""
        for breakpoint in self.view.breakpoints:
            self.control.toggle_breakpoint(breakpoint)
        if self.view.line:
            self.control.open_thread(new_thread_id(), may_be_new=True)
        self.bench.start.reset()
        self.bench.switch_to("start")


def _program_for(target: str, first: Program) -> Program:
    """What the command line gave is for the graph that it named, and for that graph's neighbours."""
    if target != first.target and (showcase := targets.showcase_of(target)):
        return Program(target, first.db, showcase.with_defaults({}))
    return replace(first, target=target)


def _project_graphs(target: str) -> tuple[str, ...]:
    file = target.rpartition(":")[0]
    if file.endswith(".json"):
        with suppress(BackedgeError):
            try:
                targets.locate(file)
            except targets.AmbiguousTargetError as several:
                return several.choices
    return ()
