"""The panel that explains the shown step: a strip of tabs, the chosen tab, pins, and where the run goes next."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from backedge.base.text import one_line
from backedge.history.wording import from_cache, label, what_after_hooks, what_next
from backedge.model import Path
from backedge.model.wording import short_id
from backedge.tui.keys import Keymap
from backedge.tui.panels.tab_strip import Caption, TabStrip
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, MUTED, styled
from backedge.tui.tabs.base import RevealingTab, Tab
from backedge.tui.tabs.compare import CompareTab
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.state import StateTab
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.lines import LineWidget
from backedge.tui.widgets.pins import PinBar
from backedge.tui.widgets.rows import Row

_Tab = TypeVar("_Tab", bound=Tab)
_NEXT_CHARACTERS = 160
_WIDE = Size(60, 20)
"""From this size on, the state is shown under the diff."""
_VERY_WIDE = 110
"""From this width on, it is shown beside it."""


_BESIDE_CONVERSATION = 100
"""From this width on, the diff stands beside the conversation, and not under it."""
_TALL = 24
"""Under the conversation, the diff is more than its headlines from this height on."""


class Inspector(Vertical):
    DEFAULT_CSS = """
    Inspector {
        height: 1fr;
        & > #tabs { height: 1fr; min-height: 0; }
        & > #next { height: auto; max-height: 2; padding: 0 1; background: $surface; }
        .-companion { height: 2fr; border-top: solid $foreground 25%; border-title-color: $foreground 80%; }
        DiffTab.-companion { height: 8; }
        .-chosen { height: 3fr; }
        &.-brief DiffTab.-companion { border-top: none; background: $surface; }
        &.-brief > #next { max-height: 1; }
        &.-across > #tabs { layout: horizontal; }
        &.-across .-chosen { width: 5fr; height: 1fr; }
        &.-across #tabs .-companion { width: 3fr; height: 1fr; border-top: none; border-left: solid $foreground 25%; }
    }
    """

    class Opened(Message):
        """The user asked for a tab."""

    def __init__(self, tabs: Sequence[Tab], unpin: Callable[[Path], object], keys: Keymap) -> None:
        super().__init__(classes="panel")
        self._view = View("")
        self.tabs = tabs
        self._diff, self._state, self._compare = self.find(DiffTab), self.find(StateTab), self.find(CompareTab)
        self._conversation = self.find(ConversationTab)
        self._state.border_title = "State"
        self._numbered = [tab for tab in tabs if tab is not self._compare]
        self._strip = TabStrip(keys.commands["layout.tab"].keys, self.open_nth)
        self._pins = PinBar(unpin, keys.first("layout.zoom"))
        self._to_reveal: tuple[str, Path] | None = None
        self._next = _NextLine(id="next")
        self._chosen = tabs[0]
        self._companion: Tab | None = None
        """The tab that is in view beside the chosen one."""
        self._is_users_choice = False
        self._brief_lines: int | None = None

    @property
    def tab(self) -> Tab:
        """The tab in use: the chosen one, or its companion while that has the focus."""
        return self._companion if self._companion and self.screen.focused is self._companion else self._chosen

    @property
    def selection(self) -> Row | None:
        return self.tab.selection

    @property
    def shows_conversation(self) -> bool:
        return self._chosen is self._conversation

    def find(self, kind: type[_Tab]) -> _Tab:
        return next(tab for tab in self.tabs if isinstance(tab, kind))

    def compose(self) -> ComposeResult:
        # Each companion comes after the tab that it stands beside.
        tabs = sorted(self.tabs, key=lambda tab: tab is not self._conversation)
        yield from (self._strip, Vertical(*tabs, id="tabs"), self._pins, self._next)

    def show(self, view: View) -> None:
        self._view = view
        had_focus, before = self.has_focus_within, self._chosen
        if view.step and not self._is_users_choice:
            self._chosen = self._conversation if view.has_messages else self._diff
        self._arrange()
        if had_focus and self._chosen is not before:
            self.take_focus()
        for tab in self.tabs:
            if tab.display:
                tab.show(view)
        if self._to_reveal and view.step and view.step.id == self._to_reveal[0]:
            if isinstance(self.tab, RevealingTab):
                self.call_after_refresh(self.tab.reveal, self._to_reveal[1])  # A tab just opened has no size yet.
            self._to_reveal = None
        self._pins.show(view.pins)
        self._strip.show([self._caption(tab, view) for tab in self._numbered])
        retitle(self, _title(view), styled(short_id(view.step.id)) if view.step else None)
        self._show_next(view)

    def on_resize(self) -> None:
        self.show(self._view)

    def open_tab(self, kind: type[Tab]) -> None:
        self._chosen, self._is_users_choice = self.find(kind), True
        self.show(self._view)
        self.take_focus()
        self.post_message(self.Opened())

    def reveal(self, kind: type[RevealingTab], checkpoint_id: str, path: Path) -> None:
        """Open a tab and, once that checkpoint is shown, put its cursor on a part of the state."""
        self._to_reveal = (checkpoint_id, path)
        self.open_tab(kind)

    def open_nth(self, index: int) -> None:
        """While a checkpoint is marked, the first tab is the comparison and the diff by turns."""
        if index == 0 and self._view.comparison and self._chosen is not self._compare:
            self.open_tab(CompareTab)
        elif index < len(self._numbered):
            self.open_tab(type(self._numbered[index]))

    def open_default(self) -> None:
        """Opens the conversation, or the diff where there is none."""
        self.open_tab(ConversationTab if self._view.has_messages else DiffTab)
        self._is_users_choice = False

    def take_focus(self) -> None:
        self.screen.set_focus(self._chosen)

    def _arrange(self) -> None:
        # Not by its own height, which changes as the banner comes and goes.
        width, height = self.size.width, self.parent.size.height if isinstance(self.parent, Widget) else 0
        self._diff.is_beside_state = self._chosen is self._diff and width >= _WIDE.width and height >= _WIDE.height
        self._companion = self._diff if self.shows_conversation else self._state if self._diff.is_beside_state else None
        is_across = width >= (_BESIDE_CONVERSATION if self.shows_conversation else _VERY_WIDE)
        self._diff.is_brief = self.shows_conversation and not is_across and height < _TALL
        self.set_class(is_across, "-across")
        self.set_class(self._diff.is_brief, "-brief")
        # Even to set the same height again would have the screen laid out and the diff painted afresh.
        if (lines := self._diff.brief_height(self._view) if self._diff.is_brief else None) != self._brief_lines:
            self._diff.styles.height = self._brief_lines = lines
        for tab in self.tabs:
            tab.display = tab is self._chosen or tab is self._companion
            tab.set_class(tab is self._chosen, "-chosen")
            tab.set_class(tab is self._companion, "-companion")

    def _caption(self, tab: Tab, view: View) -> Caption:
        if tab is self._diff and (self._chosen is self._compare or (view.comparison and self._chosen is not tab)):
            tab = self._compare
        return Caption(tab.TITLE, tab.SHORT_TITLE or tab.TITLE, tab is self._chosen, tab.has_content(view))

    def _show_next(self, view: View) -> None:
        words = what_after_hooks(view.hooks_ahead) if view.hooks_ahead else what_next(view.step) if view.step else ""
        goes_back = view.step is not None and any(edge.back for edge in view.step.exits)
        self._next.show(styled((one_line(words, _NEXT_CHARACTERS), f"bold {ACCENT}" if goes_back else MUTED)))


class _NextLine(LineWidget):
    """A `Static` would have the whole screen laid out again for each new text."""

    _text = Content()

    def show(self, text: Content) -> None:
        before, self._text, (width, height) = self._text, text, self.size
        limit = int(self.styles.max_height.value) if self.styles.max_height else height
        if min(len(self._lines(width)), limit) != height and text != before:
            self.refresh(layout=True)
        else:
            self.repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def line_at(self, y: int) -> Content:
        width, height = self.size
        lines = [self._text.truncate(width, ellipsis=True)] if height == 1 else self._lines(width)
        return lines[y] if y < len(lines) else Content()

    def _lines(self, width: int) -> list[Content]:
        return [self._text] if self._text.cell_length <= width else self._text.wrap(max(width, 2))


def _title(view: View) -> Content:
    if (step := view.step) is None:
        return styled("Step")
    produced_by = " › ".join(filter(None, [view.instance_name(step.entry), label(step.entry, step.nodes)]))
    return styled(one_line(" · ".join(filter(None, [produced_by, from_cache(step), str(view.step_usage)]))))
