"""Moving through a thread's checkpoints and branches."""

from dataclasses import dataclass

from backedge.tui.commands import Feature, command
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View


def _has_history(view: View) -> bool:
    return bool(view.line)


def _has_branches(view: View) -> bool:
    return len(view.branches) > 1


@dataclass
class Scrubbing(Feature):
    TITLE = "History"

    cursor: Cursor

    @command("history.back", "left", "back", "Show the checkpoint before", when=_has_history, footer=30)
    def back(self) -> None:
        self.cursor.scrub(-1)

    @command("history.forward", "right", "forward", "Show the checkpoint after", when=_has_history, footer=31)
    def forward(self) -> None:
        self.cursor.scrub(1)

    @command("history.first", "home", "first checkpoint", "Show the first checkpoint", when=_has_history)
    def first(self) -> None:
        self.cursor.seek(0)

    @command("history.last", "end", "last checkpoint", "Show the last checkpoint, and follow a run", when=_has_history)
    def last(self) -> None:
        self.cursor.seek(-1)

    @command("history.above", "left_square_bracket", "branch above", "Show the branch above", when=_has_branches)
    def above(self) -> None:
        self.cursor.switch_branch(-1)

    @command("history.below", "right_square_bracket", "branch below", "Show the branch below", when=_has_branches)
    def below(self) -> None:
        self.cursor.switch_branch(1)
