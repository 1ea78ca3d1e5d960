"""The panel that explains the shown step: a strip of tabs, the chosen tab, pins, and where the run goes next."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from backedge.base.text import one_line
from backedge.history.wording import from_cache, label, what_next
from backedge.model import Path
from backedge.model.wording import short_id
from backedge.tui.keys import Keymap, spell
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, CHOSEN, FAINT, MUTED, styled
from backedge.tui.tabs.base import RevealingTab, Tab
from backedge.tui.tabs.calls import CallsTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.state import StateTab
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.lines import LineWidget
from backedge.tui.widgets.pins import PinBar
from backedge.tui.widgets.rows import Row

_NEXT_CHARACTERS = 160
_WIDE = Size(60, 20)
"""From this size on, the state is shown under the diff."""
_VERY_WIDE = 110
"""From this width on, it is shown beside it."""


class _Caption(NamedTuple):
    text: str
    is_shown: bool
    has_content: bool


class TabStrip(LineWidget):
    """Every tab keeps its number and its place. Where the names do not all fit, the last and the empty ones go."""

    DEFAULT_CSS = "TabStrip { height: 1; background: $surface; }"

    def __init__(self, keys: Sequence[str], choose: Callable[[int], None]) -> None:
        super().__init__()
        self._keys, self._choose = [spell(key) for key in keys], choose
        self._captions: list[_Caption] = []

    def show(self, captions: list[_Caption]) -> None:
        if captions != self._captions:
            self._captions = captions
            self.refresh()

    def line_at(self, y: int) -> Content:
        captions = self._captions
        labels = [self._label(index, named=each.is_shown) for index, each in enumerate(captions)]
        room = self.size.width - sum(label.cell_length for label in labels)
        for index in sorted(range(len(captions)), key=lambda index: not captions[index].has_content):
            named = self._label(index, named=True)
            if (room := room - named.cell_length + labels[index].cell_length) < 0:
                break
            labels[index] = named
        return styled(*labels)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("tab")) is not None:
            self._choose(index)

    def _label(self, index: int, *, named: bool) -> Content:
        caption, key = self._captions[index], self._keys[index] if index < len(self._keys) else "·"
        if caption.is_shown:
            label = styled((f"[{key} {caption.text}]", CHOSEN))
        else:
            label = styled((f"{key} {caption.text}" if named else key, "" if caption.has_content else f"dim {FAINT}"))
        return styled(" " if index else "", label).stylize(Style.from_meta({"tab": index}))


class Inspector(Vertical):
    DEFAULT_CSS = """
    Inspector {
        height: 1fr;
        & > #tabs { height: 1fr; min-height: 0; }
        & > #next { height: auto; max-height: 2; padding: 0 1; background: $surface; }
        &.-both DiffTab { height: 3fr; }
        &.-both StateTab { height: 2fr; border-top: solid $foreground 25%; border-title-color: $foreground 80%; }
        &.-both.-across > #tabs { layout: horizontal; }
        &.-both.-across DiffTab { width: 3fr; height: 1fr; }
        &.-both.-across StateTab { width: 2fr; height: 1fr; border-top: none; border-left: solid $foreground 25%; }
    }
    """

    class Opened(Message):
        """The user asked for a tab."""

    def __init__(self, tabs: Sequence[Tab], unpin: Callable[[Path], object], keys: Keymap) -> None:
        super().__init__(classes="panel")
        self._view = View("")
        self.tabs = tabs
        self._diff = next(tab for tab in tabs if isinstance(tab, DiffTab))
        self._state = next(tab for tab in tabs if isinstance(tab, StateTab))
        self._state.border_title = "State"
        numbers = [*keys.commands["layout.tab"].keys, *"·" * len(tabs)][: len(tabs) - 1]
        self._strip = TabStrip([*numbers, *keys.commands["layout.tree"].keys], self.open_nth)
        self._pins = PinBar(unpin, keys.first("layout.zoom"))
        self._to_reveal: tuple[str, Path] | None = None
        self._next = Static(id="next")
        self._chosen = tabs[0]

    @property
    def tab(self) -> Tab:
        """The tab in use: the chosen one, or the state beside the diff while that has the focus."""
        return self._state if self._state.display and self.screen.focused is self._state else self._chosen

    @property
    def selection(self) -> Row | None:
        """The row under the cursor, if it is about a part of the state."""
        return row if (row := self.tab.current) and row.path else None

    def compose(self) -> ComposeResult:
        yield from (self._strip, Vertical(*self.tabs, id="tabs"), self._pins, self._next)

    def show(self, view: View) -> None:
        self._view = view
        # Not by its own height, which changes as the banner comes and goes.
        width, height = self.size.width, self.parent.size.height if isinstance(self.parent, Widget) else 0
        both = self._diff.is_beside_state = (
            self._chosen is self._diff and width >= _WIDE.width and height >= _WIDE.height
        )
        self.set_class(both, "-both")
        self.set_class(width >= _VERY_WIDE, "-across")
        for tab in self.tabs:
            tab.display = tab is self._chosen or (both and tab is self._state)
            if tab.display:
                tab.show(view)
        if self._to_reveal and view.step and view.step.id == self._to_reveal[0]:
            if isinstance(self.tab, RevealingTab):
                self.call_after_refresh(self.tab.reveal, self._to_reveal[1])  # A tab just opened has no size yet.
            self._to_reveal = None
        self._pins.show(view.pins)
        self._strip.show([_Caption(tab.caption(view), tab is self._chosen, tab.has_content(view)) for tab in self.tabs])
        retitle(self, _title(view), styled(short_id(view.step.id)) if view.step else None)
        self._show_next(view)

    def on_resize(self) -> None:
        self.show(self._view)

    def on_tree_tab_call_chosen(self) -> None:
        self.open_tab(CallsTab)

    def open_tab(self, kind: type[Tab]) -> None:
        self._chosen = next(tab for tab in self.tabs if type(tab) is kind)
        self.show(self._view)
        self.take_focus()
        self.post_message(self.Opened())

    def reveal(self, kind: type[RevealingTab], checkpoint_id: str, path: Path) -> None:
        """Open a tab and, once that checkpoint is shown, put its cursor on a part of the state."""
        self._to_reveal = (checkpoint_id, path)
        self.open_tab(kind)

    def open_nth(self, index: int) -> None:
        self.open_tab(type(self.tabs[index]))

    def take_focus(self) -> None:
        self.screen.set_focus(self._chosen)

    def _show_next(self, view: View) -> None:
        text = one_line(what_next(view.step), _NEXT_CHARACTERS) if view.step else ""
        if text != self._next.content:
            goes_back = view.step is not None and any(edge.back for edge in view.step.exits)
            self._next.update(styled((text, f"bold {ACCENT}" if goes_back else MUTED)))


def _title(view: View) -> Content:
    if (step := view.step) is None:
        return styled("Step")
    produced_by = " › ".join(filter(None, [view.instance_name(step.entry), label(step.entry, step.nodes)]))
    return styled(one_line(" · ".join(filter(None, [produced_by, from_cache(step), str(view.step_usage)]))))
