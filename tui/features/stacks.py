"""Shows the line at which each running node waits, with its stack."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import ClassVar

from textual.binding import Binding, BindingType

from backedge.base.text import one_line, plural
from backedge.errors import BackedgeError
from backedge.model.notes import Frame
from backedge.model.protocol import Ability, Reply, TaskStack
from backedge.model.wording import duration
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.state.screen import ScreenState
from backedge.tui.styles import ACCENT, FAINT, GOOD, MUTED, NAME, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.rows import Row, note

_OPEN_UP_TO = 4


@dataclass
class Stacks(Feature):
    TITLE = "Running"

    state: ScreenState

    @command(
        "run.stack",
        "W",
        "where",
        "Show the line at which each running node waits, with its stack",
        needs=Ability.STACKS,
        when=lambda view: bool(view.elapsed),
        footer=15,
    )
    def show(self) -> None:
        self.ui.wait_for(self.state.list_stacks(self.view.thread_id or ""), self._open)

    def _open(self, reply: Reply) -> None:
        if not reply.stacks:
            raise BackedgeError(reply.error or "No node is running now.")
        self.ui.ask(StackDialog(reply.stacks))


class StackDialog(RowsDialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "cancel")]

    def __init__(self, stacks: Sequence[TaskStack]) -> None:
        super().__init__("Where the run waits, innermost first", [Hint("down", "move"), Hint("enter", "unfold")])
        self._list.set_rows(lambda: (_stack_row(each, is_open=len(stacks) <= _OPEN_UP_TO) for each in stacks))


def _stack_row(stack: TaskStack, *, is_open: bool) -> Row:
    within = f", in {one_line(' › '.join(stack.calls))}" if stack.calls else ""
    text = styled((one_line("/".join(stack.path)), NAME), (f" has run {duration(stack.seconds)}", GOOD), within)
    return Row(text, children=partial(_frame_rows, stack), opened=is_open, lines=2)


def _frame_rows(stack: TaskStack) -> Iterator[Row]:
    """Yields the user's frames, with their innermost open, and between them each stretch of libraries' as one row."""
    if not stack.frames:
        yield note("Its stack cannot be seen.")
    end = len(stack.frames)
    for index in (*reversed(stack.users), -1):
        if between := stack.frames[index + 1 : end][::-1]:
            place = styled((f"{_place(between[0])}, and {plural(len(between) - 1, 'more library frame')}", MUTED))
            rows = partial(map, partial(_frame_row, style=MUTED, is_open=False), between)
            yield Row(place, children=rows, opened=not stack.users) if between[1:] else next(rows())
        if index >= 0:
            yield _frame_row(stack.frames[index], style="bold", is_open=index == stack.users[-1])
        end = index


def _frame_row(frame: Frame, *, style: str, is_open: bool) -> Row:
    line = "" if is_open else dict(_numbered(frame)).get(frame.line, "").strip()
    text = styled((_place(frame), style), "  ", (one_line(line), MUTED))
    return Row(text, children=partial(_source_rows, frame), opened=is_open, value=f"{frame.file}:{frame.line}")


def _source_rows(frame: Frame) -> Iterator[Row]:
    for number, text in _numbered(frame):
        gutter, style = (f"▶{number:>4} ", f"bold {ACCENT}") if number == frame.line else (f" {number:>4} ", "")
        yield Row(styled((gutter, style or FAINT), (text, style)), lines=3, hang=len(gutter), value=text)
    yield note(frame.file, FAINT)


def _numbered(frame: Frame) -> Iterator[tuple[int, str]]:
    return enumerate(textwrap.dedent(frame.source).splitlines(), frame.first_line)


def _place(frame: Frame) -> str:
    return one_line(f"{PurePath(frame.file).name}:{frame.line} in {frame.function}")
