"""The frame that every dialog shares: a title, a body, a line for a problem, and its keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.widgets import Static

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.tui.styles import BAD, styled
from backedge.tui.textual_private import Shrinking
from backedge.tui.widgets.key_bar import Hint, KeyBar
from backedge.tui.widgets.notices import NoticeBar
from backedge.tui.widgets.row_view import RowView

_GAP = 1
"""Blank lines under the rows, where there is room."""


class Frame(Shrinking):
    """With `height: auto` a frame is as tall as what it holds, and past its limit its rows scroll."""

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        height = 0
        for placed in self.arrange(Size(width, viewport.height)).placements:
            widget = placed.widget
            if isinstance(widget, RowView) and widget.styles.is_relative_height:
                height += widget.lines_needed(width, at_most=viewport.height) + _GAP
            else:
                height += placed.region.height
            height += placed.margin.height
        return height


_Result = TypeVar("_Result")


class Dialog(ModalScreen[_Result | None]):
    """Is dismissed with its result, or with None when it is cancelled. Open it with `Shell.ask`."""

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 55%;

        & > #frame {
            width: 100%;
            max-width: 100;
            height: 92%;
            background: $surface;
            border: round $primary;
            border-title-color: $text-primary;
            border-title-style: bold;
        }
        #problem { display: none; height: auto; max-height: 4; padding: 0 1; }
    }
    """
    SCOPED_CSS = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel"),
        Binding("ctrl+c", "app.command('run.interrupt')", id="run.interrupt"),
        Binding("ctrl+z", "app.command('app.suspend')", id="app.suspend"),
    ]

    @classmethod
    def fixed_keys(cls) -> set[str]:
        """Returns the keys that cannot be remapped, of this kind of dialog and of every kind derived from it."""
        own = {each.key for each in Binding.make_bindings(cls.BINDINGS) if not each.id}
        return own.union(*(kind.fixed_keys() for kind in cls.__subclasses__()))

    def __init__(self, title: str, hints: Sequence[Hint] = (), *, cancel: str = "close") -> None:
        super().__init__()
        self._heading = title
        self._problem = Static(id="problem")
        self._key_bar = KeyBar()
        self.set_hints(hints, cancel=cancel)

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Frame(id="frame") as frame:
            frame.border_title = styled(one_line(self._heading))
            yield from self.compose_body()
            yield self._problem
            yield NoticeBar()
            yield from self.compose_foot()

    def compose_foot(self) -> ComposeResult:
        yield self._key_bar

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # Each widget got its own as it was mounted.

    def set_hints(self, hints: Sequence[Hint], *, cancel: str = "close") -> None:
        self._key_bar.set_hints([*hints, Hint("escape", cancel, essential=True)])

    def show_error(self, problem: str) -> None:
        """Says what is wrong, and stays open. An empty text clears it."""
        self._problem.update(styled((problem, BAD)))
        self._problem.display = bool(problem)

    @contextmanager
    def showing_errors(self, prefix: str = "") -> Iterator[None]:
        """Shows a `BackedgeError` that ends the block."""
        try:
            yield
        except BackedgeError as error:
            self.show_error(f"{prefix}{error}")

    def finish(self, result: _Result | None) -> None:
        # Keys that were typed ahead may still arrive, and must not close the screen underneath.
        if self.is_active:
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.finish(None)


class RowsDialog(Dialog[_Result]):
    """Holds nothing but rows, and is no taller than they are."""

    DEFAULT_CSS = "RowsDialog > #frame { height: auto; max-height: 92%; }"

    def __init__(self, title: str, hints: Sequence[Hint], *, cancel: str = "close") -> None:
        super().__init__(title, hints, cancel=cancel)
        self._list = RowView()

    def compose_body(self) -> ComposeResult:
        yield self._list
