"""Moving through a thread's checkpoints and branches."""

from dataclasses import dataclass

from backedge.history import instances
from backedge.tui.commands import Feature, command, has_branches, has_step
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View


def _has_inner(view: View) -> bool:
    return bool(view.line) and instances.inward(view.line, view.position) is not None


def _is_inner(view: View) -> bool:
    return bool(view.step and view.step.entry.ns)


def _has_sibling(view: View) -> bool:
    return _is_inner(view) and instances.sibling(view.line, view.position, 1) is not None


@dataclass
class Scrubbing(Feature):
    TITLE = "History"

    cursor: Cursor

    @command("history.back", "left", "back", "Show this graph's step before", when=has_step, footer=30)
    def back(self) -> None:
        self.cursor.scrub(-1)

    @command("history.forward", "right", "forward", "Show this graph's step after", when=has_step, footer=31)
    def forward(self) -> None:
        self.cursor.scrub(1)

    @command(
        "history.in", "j shift+down", "go in", "Show the subgraph that ran in this step", when=_has_inner, footer=32
    )
    def go_in(self) -> None:
        self.cursor.go_in()

    @command("history.out", "k shift+up", "go out", "Show the graph that called this one", when=_is_inner, footer=33)
    def go_out(self) -> None:
        self.cursor.go_out()

    @command(
        "history.sibling",
        "full_stop shift+right",
        "sibling",
        "Show the next parallel subgraph",
        when=_has_sibling,
        footer=34,
    )
    def next_sibling(self) -> None:
        self.cursor.go_to_sibling(1)

    @command("history.sibling_before", "shift+left", "sibling before", "Show the one before", when=_has_sibling)
    def previous_sibling(self) -> None:
        self.cursor.go_to_sibling(-1)

    @command(
        "history.fold",
        "h",
        "middleware",
        "Show every hook of middleware and every input, or fold them again",
        when=has_step,
    )
    def toggle_folding(self) -> None:
        self.cursor.toggle_folding()

    @command("history.turn_before", "left_curly_bracket", "turn before", "Go back to a turn's start", when=has_step)
    def previous_turn(self) -> None:
        self.cursor.go_to_turn(-1)

    @command("history.turn", "right_curly_bracket", "next turn", "Go to the next turn", when=has_step)
    def next_turn(self) -> None:
        self.cursor.go_to_turn(1)

    @command("history.first", "home", "first checkpoint", "Show the first checkpoint", when=has_step)
    def first(self) -> None:
        self.cursor.go_to_start()

    @command("history.last", "end", "last checkpoint", "Show the last checkpoint, and follow a run", when=has_step)
    def last(self) -> None:
        self.cursor.seek(-1)

    @command("history.above", "left_square_bracket", "branch above", "Show the branch above", when=has_branches)
    def above(self) -> None:
        self.cursor.switch_branch(-1)

    @command("history.below", "right_square_bracket", "branch below", "Show the branch below", when=has_branches)
    def below(self) -> None:
        self.cursor.switch_branch(1)
